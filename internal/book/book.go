// Package book holds the only transaction that moves money. Consuming, retrying, replaying and previewing all call it.
//
// transaction.go is that transaction from top to bottom. The deciding in its middle (read.go, attempt.go, letters.go
// and commands.go) works on a state in memory and does no I/O.
package book

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker"
	"ledger/internal/consume/offsets"
	"ledger/internal/decode"
	"ledger/internal/decode/registry"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service/circuit"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Settings are all that decides what becomes of a message.
type Settings struct {
	Decoder      decode.Settings
	Registry     *registry.Client // nil if there is none
	Policy       ledger.Policy
	MaxRetries   int
	RetryBackoff time.Duration
}

// Booker books into one database.
type Booker struct {
	Settings
	Pool    *pgxpool.Pool
	Circuit *circuit.Breaker // may be nil
	// Committed, if set, hears of each transaction that took effect.
	Committed func(*Receipt)

	streak streak
}

// Record is a message and where it was read.
type Record struct {
	broker.Message
	dlq.Origin
}

// Command asks for something to be done to a letter.
type Command struct {
	LetterID   string
	Action     history.Action // Retry, Replay, Discard, Redact or Note
	Actor      string
	Note       string
	Correction []byte // a replay's stand-in for the message's value
	Redact     bool   // a discard also erases the message
}

// Work is what one call books: records from a broker, or commands.
type Work struct {
	Records []Record // those of one partition are in its order
	Spans   []offsets.Span

	Commands []Command
	// ReadThrough is a time by which everything then on the topic has been read. A letter's last retry waits for it.
	ReadThrough time.Time

	// DryRun does everything, and then rolls it back.
	DryRun bool
	// Assume, if set, gives what earlier parts of a dry run would have posted to the funds of transfers' senders.
	Assume func(context.Context, pgx.Tx, []journal.BalanceKey) ([]*journal.Balance, error)
	// Also, if set, writes more in the same transaction. It is called for each part if the work has to be split.
	Also func(context.Context, pgx.Tx, *Receipt) error
}

// Redelivered counts a message that already had an outcome.
const Redelivered ledger.Outcome = "redelivered"

// Receipt says what a booking did.
type Receipt struct {
	Outcomes map[ledger.Outcome]int
	Results  []Result // one for each order
	Changes  []journal.Change
	Died     []*dlq.Letter
	Size     int
	Took     time.Duration
}

// Result is what came of one command.
type Result struct {
	Command   Command
	Letter    *dlq.Letter // as it stands afterwards; nil if there is none
	Denied    error       // why the order does not apply to this letter
	Acted     bool        // false if the letter was already as the order would leave it
	Entries   []*journal.Entry
	Followers []Result
}

// The reasons for which an order is denied.
var (
	ErrNoLetter  = errors.New("there is no such dead letter")
	ErrDiscarded = errors.New("the letter was discarded, and is never booked")
	ErrResolved  = errors.New("the letter is already resolved")
	ErrNotClosed = errors.New("only a letter that was discarded or corrected can be redacted")
	ErrOtherID   = errors.New("a correction keeps the original's event id and source")
)

// Book does work, as if each record or order had a transaction of its own. After an error some of it may have been
// committed; it is always safe to book the same work again.
func (b *Booker) Book(ctx context.Context, work Work) (*Receipt, error) {
	receipt, err := b.settle(ctx, work, mode{presumeNew: b.streak.holdsFor(&work)})
	if err == nil || postgres.Blame(err) != postgres.Data && !errors.Is(err, errOversized) {
		return receipt, err
	}

	// Halve the work until it fits, or until the one event that Postgres refuses is found.
	if work.divisible() {
		first, second := work.halves()
		if receipt, err = b.Book(ctx, first); err != nil {
			return nil, err
		}
		rest, err := b.Book(ctx, second)
		if err != nil {
			return nil, err
		}
		return receipt.plus(rest), nil
	}
	// The fault may lie with an event that follows this one in.
	if receipt, err = b.settle(ctx, work, mode{noFollowers: true}); err == nil || postgres.Blame(err) != postgres.Data {
		return receipt, err
	}
	return b.settle(ctx, work, mode{noFollowers: true, refusal: ledger.Refuse(ledger.Storage, "Postgres refuses the event: %v", err)})
}

// mode is how one try at the transaction differs from the usual.
type mode struct {
	presumeNew  bool            // keys and payments are not looked up
	alone       bool            // no other booking runs meanwhile
	noFollowers bool            // letters are not brought in behind the event
	refusal     *ledger.Refusal // stands in for the rules' verdict
}

// settle runs the transaction beside others, and if it loses a race, once more by itself, which cannot lose.
func (b *Booker) settle(ctx context.Context, work Work, mode mode) (*Receipt, error) {
	for {
		var receipt *Receipt
		err := b.Circuit.Do(ctx, circuit.CannotConnect, func() (err error) {
			receipt, err = b.transact(ctx, work, mode)
			return err
		})
		switch {
		case err == nil:
			if b.Committed != nil && !work.DryRun {
				b.Committed(receipt)
			}
			return receipt, nil
		case mode.presumeNew && postgres.Blame(err) != postgres.Outage:
			mode.presumeNew = false
		case postgres.Blame(err) == postgres.Race && !mode.alone:
			mode.alone = true
		case postgres.LockTimedOut(err):
			if evicted, evictErr := b.evictStalled(ctx); evictErr != nil || !evicted {
				return nil, errors.Join(err, evictErr)
			}
		case postgres.ReadOnly(err):
			b.Pool.Reset() // after a failover, the pool's connections may all lead to the old primary
			return nil, err
		default:
			return nil, err
		}
	}
}

func (w Work) divisible() bool { return len(w.Records)+len(w.Commands) > 1 }

// halves splits work in two. Each half moves the offsets as far as its own records go.
func (w Work) halves() (first, second Work) {
	first, second = w, w
	if middle := len(w.Commands) / 2; middle > 0 {
		first.Commands, second.Commands = w.Commands[:middle], w.Commands[middle:]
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
	r.Size += later.Size
	r.Took += later.Took
	return r
}
