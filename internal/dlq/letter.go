// Package dlq holds letters: messages that could not be booked, whether they still wait or are dead.
// states.go has a letter's states, and every move between them.
package dlq

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"ledger/internal/broker"
	"ledger/internal/ledger"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/postgres"
)

// Origin is where a message was read.
type Origin struct {
	PartitionID int32 // in our partitions table; unlike the name, it tells a recreated topic from the old one
	Topic       string
	Partition   int32
	Offset      int64
}

// NoOffset is the Offset of a message that has no place in a log, and so is never the very record that was booked.
const NoOffset = -1

// Letter is a message that could not be booked, and what has become of it.
type Letter struct {
	ID      string
	Arrival int64
	Version int64 // as it was read; 0 for one that is not stored yet

	State      State
	Reason     ledger.Reason
	Error      string
	Attempts   int32
	Follows    bool           // it is tried whenever an event of its subject is booked
	Resolution ledger.Outcome // once Resolved; empty if its message was read anew and became another letter
	Corrected  bool
	Superseded bool // it was invalid, and its producer has sent the event again
	Redacted   bool

	ReceivedAt time.Time
	NextTryAt  time.Time
	DeadAt     time.Time
	ClosedAt   time.Time

	Summary
	Origin
	Digest  string
	Message broker.Message

	counted  tally // what letter_totals holds for it
	restored bool  // Message is to be stored again
}

// Summary is as much of a letter's event as could be read.
type Summary struct {
	Key          ledger.Key
	Type         string
	Subject      ledger.Subject
	MerchantID   string
	Currency     string
	Processor    string
	Reference    string
	ContentHash  string // empty unless all of it could be read
	RulesVersion int32  // that it was read under
	Amount       int64
	Accounts     []string
	OccurredAt   time.Time // zero if it is not known
}

// Topic names the topic that takes the dead letters of another.
func Topic(source string) string { return source + ".dlq" }

// Outgoing is the message that announces a letter's death.
func (l *Letter) Outgoing() outbox.Message {
	message := outbox.Message{Topic: Topic(l.Topic), Message: l.Message}
	// A dead letter that was fed back to the topic has our headers already. They are replaced, so that it does not grow.
	message.Headers = append(slices.DeleteFunc(slices.Clone(l.Message.Headers), isOurs),
		broker.Header{Name: firstHeader, Value: []byte(l.ID)},
		broker.Header{Name: "dlq.reason", Value: []byte(l.Reason)},
		broker.Header{Name: "dlq.error", Value: []byte(l.Error)},
		broker.Header{Name: "dlq.attempts", Value: []byte(strconv.Itoa(int(l.Attempts)))},
		broker.Header{Name: "dlq.topic", Value: []byte(l.Topic)},
		broker.Header{Name: "dlq.partition", Value: []byte(strconv.Itoa(int(l.Partition)))},
		broker.Header{Name: "dlq.offset", Value: []byte(strconv.FormatInt(l.Offset, 10))},
	)
	return message
}

const firstHeader = "dlq.id"

var ourHeaders = []string{
	firstHeader, "dlq.reason", "dlq.error", "dlq.attempts", "dlq.topic", "dlq.partition", "dlq.offset", "dlq.truncated",
}

func isOurs(header broker.Header) bool { return slices.Contains(ourHeaders, header.Name) }

// Truncate cuts an outgoing letter that is too large for its topic down to our own headers.
func Truncate(message outbox.Message) outbox.Message {
	ours := len(message.Headers) - 1
	for ours > 0 && message.Headers[ours].Name != firstHeader {
		ours--
	}
	headers := append(slices.Clone(message.Headers[ours:]), broker.Header{Name: "dlq.truncated", Value: []byte("true")})
	return outbox.Message{Topic: message.Topic, Message: broker.Message{Headers: headers}}
}

// EraseOutgoing truncates the announcements of some redacted letters that are not sent yet, and replaces their errors.
func EraseOutgoing(ctx context.Context, tx postgres.Tx, ids []string) error {
	if len(ids) == 0 {
		return nil
	}
	unsent, err := outbox.Withdraw(ctx, tx, firstHeader, ids)
	for i := range unsent {
		unsent[i] = Truncate(unsent[i])
		for at, header := range unsent[i].Headers {
			if header.Name == "dlq.error" {
				unsent[i].Headers[at].Value = []byte(redactedError)
			}
		}
	}
	return cmp.Or(err, outbox.Add(ctx, tx, unsent))
}
