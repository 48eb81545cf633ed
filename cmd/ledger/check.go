package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/broker/kafka"
	"ledger/internal/decode/jsonl"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

type checkCommand struct {
	File *os.File `arg:"" optional:"" help:"One event on each line; - reads standard input. Without it, the topic is read."`
	brokerFlags
	Topic      []string `default:"payment-events" help:"A topic to read; may be repeated."`
	StartAt    string   `placeholder:"TIME" help:"Where to begin on the topic; the default is its start."`
	MaxRetries uint16   `default:"6" help:"Further tries for an event that may succeed later. They are made at the end."`
	readingFlags
	registryFlags
	policyFlags
	outputFlags
}

// mends says what to do about each reason that a check can find.
var mends = map[ledger.Reason]string{
	ledger.Malformed:         "Send one JSON object in each message, or Avro with --schema-registry-url.",
	ledger.TooLarge:          "Keep an event within 256 KiB, 32 levels, 1,000 lines and 10^15 minor units.",
	ledger.Invalid:           "Correct the field, or say where and how you send it with --mapping, --amount-unit or --time-zone.",
	ledger.UnknownType:       "Name the type in --mapping, or pass over it with --ignore-types.",
	ledger.Conflict:          "Give each event its own id and reference, or point --mapping at the id that is unique.",
	ledger.Mismatch:          "Keep to one currency, merchant and processor in each payment.",
	ledger.OutOfOrder:        "Begin earlier with --start-at, send payment.imported for older payments, or set --default-merchant.",
	ledger.Exceeds:           "Look for a missing or repeated event of the payment; --overcapture-percent allows for tips.",
	ledger.InsufficientFunds: `Post opening balances with journal.posted, or send "if_short":"overdraw".`,
}

// findings is the document that --json prints.
type findings struct {
	Messages int                    `json:"messages"`
	Outcomes map[ledger.Outcome]int `json:"outcomes"`
	Reasons  []*finding             `json:"reasons"` // the most frequent first
	Balances []api.Balance          `json:"balances"`
}

type finding struct {
	Reason  ledger.Reason `json:"reason"`
	Count   int           `json:"count"`
	Example example       `json:"example"`
	Mend    string        `json:"mend"`
}

// example is the first message that died for a reason. It has a line, or else a place on a topic.
type example struct {
	Line      int64  `json:"line,omitzero"`
	Topic     string `json:"topic,omitzero"`
	Partition *int32 `json:"partition,omitzero"`
	Offset    *int64 `json:"offset,omitzero"`
	EventID   string `json:"event_id,omitzero"`
	Error     string `json:"error"`
}

func (c checkCommand) Run(ctx context.Context) error {
	decoder, decoderErr := c.decoder()
	schemas, registryErr := c.registry()
	policy, policyErr := c.policy()
	startAt, startErr := api.ParseMoment("--start-at", c.StartAt)
	err := cmp.Or(decoderErr, registryErr, policyErr, startErr)
	if err != nil {
		return usage("%w", err)
	}

	memory := book.NewMemory(book.Settings{Decoder: decoder, Registry: schemas, Policy: policy, MaxRetries: int(c.MaxRetries)})
	read := func(record book.Record) error { return cmp.Or(ctx.Err(), memory.Read(ctx, record)) }
	if c.File == nil {
		err = c.scanTopics(ctx, startAt, read)
	} else {
		err = jsonl.Each(c.File, func(number int, line []byte) error {
			return read(book.Record{Message: broker.Message{Value: line}, Origin: dlq.Origin{Offset: int64(number)}})
		})
	}
	if err != nil {
		return err
	}

	found := findingsOf(memory.Finish())
	if err := c.show(found, nil, found.print); err != nil {
		return err
	}
	if dead := found.Outcomes[ledger.Dead]; dead > 0 {
		return exitError{fmt.Errorf("%s would be dead", plural(dead, "message")), exitDifferences}
	}
	return nil
}

func findingsOf(report book.Report) findings {
	found := findings{Outcomes: report.Outcomes}
	for _, count := range report.Outcomes {
		found.Messages += count
	}
	byReason := map[ledger.Reason]*finding{}
	for _, letter := range report.Dead {
		if byReason[letter.Reason] == nil {
			byReason[letter.Reason] = &finding{Reason: letter.Reason, Example: exampleOf(letter), Mend: mends[letter.Reason]}
			found.Reasons = append(found.Reasons, byReason[letter.Reason])
		}
		byReason[letter.Reason].Count++
	}
	slices.SortStableFunc(found.Reasons, func(a, b *finding) int { return b.Count - a.Count })
	for _, b := range report.Balances {
		found.Balances = append(found.Balances,
			api.Balance{Account: b.Account, Currency: b.Currency, Debits: &b.Debits, Credits: &b.Credits, Balance: b.Net()})
	}
	return found
}

func exampleOf(letter *dlq.Letter) example {
	if letter.Topic == "" {
		return example{Line: letter.Offset, EventID: letter.Key.ID, Error: letter.Error}
	}
	return example{Topic: letter.Topic, Partition: &letter.Partition, Offset: &letter.Offset, EventID: letter.Key.ID, Error: letter.Error}
}

func (e example) place() string {
	if e.Topic == "" {
		return fmt.Sprint("line ", e.Line)
	}
	return fmt.Sprintf("%s, partition %d, offset %d", e.Topic, *e.Partition, *e.Offset)
}

func (f findings) print() {
	outcomes := newTable("OUTCOME", ">MESSAGES")
	for _, outcome := range []ledger.Outcome{ledger.Applied, ledger.Duplicate, book.Redelivered, ledger.Rejected, ledger.Ignored, ledger.Dead} {
		if count := f.Outcomes[outcome]; count > 0 {
			outcomes.add(outcome, count)
		}
	}
	outcomes.print("No messages.")
	for _, found := range f.Reasons {
		fmt.Printf("\n%s: %s\n  %s: %s\n  %s\n", found.Reason, plural(found.Count, "message"),
			found.Example.place(), printable(found.Example.Error), found.Mend)
	}
	fmt.Println()
	printBalances(f.Balances)
}

func (c checkCommand) scanTopics(ctx context.Context, since time.Time, visit func(book.Record) error) error {
	logs, err := c.cluster().Readable(ctx, c.Topic, since)
	if err != nil {
		return fmt.Errorf("give a file, or see --kafka-brokers and --topic: %w", err)
	}
	return c.cluster().Scan(ctx, logs, func(log int, record *kgo.Record) error {
		origin := dlq.Origin{PartitionID: int32(log), Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
		return visit(book.Record{Message: kafka.Message(record), Origin: origin})
	})
}
