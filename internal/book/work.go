package book

import (
	"errors"
	"time"

	"ledger/internal/broker"
	"ledger/internal/consume/offsets"
	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/dlq/jobs"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
)

// Record is a message and where it was read.
type Record struct {
	broker.Message
	dlq.Origin
}

// Command asks for something to be done to a letter.
type Command struct {
	LetterID   string
	Event      ledger.Key     // in place of a letter, for Redact
	Action     history.Action // Retry, Replay, Discard, Redact or Note
	Actor      string
	Note       string
	Correction []byte // what a replay reads in place of the message's value
	Approves   bool   // a replay of a manual entry is Actor's approval. One in a bulk replay is not.
	Redact     bool   // a discard also erases the message
	JobID      int64
}

// Work is what one call books: records from a broker, commands, or alarms.
type Work struct {
	Records []Record // those of one partition are in its order
	Spans   []offsets.Span

	Commands []Command
	// ReadThrough is a time by which everything then on the topic has been read. A letter's last retry waits for it.
	ReadThrough time.Time
	// Job is the bulk replay that the commands belong to, if any. Its progress commits with them.
	Job *jobs.Part
	// DryRun does everything, and then rolls it back.
	DryRun bool

	Alarms []*timers.Alarm
	// Topic is the one whose dead letters take those of the events that Alarms book.
	Topic string

	unstorable *ledger.Refusal // Postgres refused the work's one event
}

// Redelivered counts a message that already had an outcome.
const Redelivered ledger.Outcome = "redelivered"

// Receipt says what a booking did.
type Receipt struct {
	Outcomes map[ledger.Outcome]int
	Results  []Result // one for each command
	Died     []*dlq.Letter
	Changes  []journal.Change
	Unread   decode.Tally
	Read     int // records
	Size     int // records, commands and alarms
	Took     time.Duration
}

// Result is what came of one command.
type Result struct {
	Command   Command
	Letter    *dlq.Letter // as it stands afterwards; nil if there is none
	Denied    error       // why the command does not apply to this letter
	Acted     bool        // false if the letter was already as the command would leave it
	Entries   []*journal.Entry
	Followers []Result      // the letters that waited for it, and are booked
	Waiting   []*dlq.Letter // those that are still not
}

// The reasons for which a command is denied, beside those of a letter's state.
var (
	ErrNoLetter = errors.New("there is no such dead letter")
	ErrNoEvent  = errors.New("no event with this id is booked or has a letter")
	ErrOtherID  = errors.New("a correction keeps the original's event id and source")
)

// Letters gives the letter of each command.
func (r *Receipt) Letters() []*dlq.Letter {
	return postgres.Column(r.Results, func(result Result) *dlq.Letter { return result.Letter })
}

// Followers gives the other letters that waited for those, booked or not.
func (r *Receipt) Followers() (letters []*dlq.Letter) {
	for _, result := range r.Results {
		for _, follower := range result.Followers {
			letters = append(letters, follower.Letter)
		}
		letters = append(letters, result.Waiting...)
	}
	return letters
}

func (w Work) size() int { return len(w.Records) + len(w.Commands) + len(w.Alarms) }

func (w Work) divisible() bool { return w.size() > 1 }

// halves splits work in two. Each half moves the offsets as far as its own records go.
func (w Work) halves() (first, second Work) {
	first, second = w, w
	if middle := len(w.Commands) / 2; middle > 0 {
		first.Commands, second.Commands = w.Commands[:middle], w.Commands[middle:]
		return first, second
	}
	if middle := len(w.Alarms) / 2; middle > 0 {
		first.Alarms, second.Alarms = w.Alarms[:middle], w.Alarms[middle:]
		return first, second
	}
	middle := len(w.Records) / 2
	first.Records, second.Records, first.Spans = w.Records[:middle], w.Records[middle:], nil
	for _, span := range w.Spans {
		for _, later := range second.Records {
			if later.PartitionID == span.PartitionID {
				span.To, span.Epoch = later.Offset, offsets.NoEpoch
				break
			}
		}
		first.Spans = append(first.Spans, span)
	}
	return first, second
}

func (r *Receipt) plus(later *Receipt) *Receipt {
	for outcome, count := range later.Outcomes {
		r.Outcomes[outcome] += count
	}
	r.Results = append(r.Results, later.Results...)
	r.Changes = append(r.Changes, later.Changes...)
	r.Died = append(r.Died, later.Died...)
	r.Unread.Merge(later.Unread)
	r.Read += later.Read
	r.Size += later.Size
	r.Took += later.Took
	return r
}
