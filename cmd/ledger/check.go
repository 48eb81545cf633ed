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
	"ledger/internal/decode"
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
	rulesFlag
	Against string `group:"Rules" placeholder:"RULES" help:"Also show how the result differs from that under these rules, by outcome and by account."`
	policyFlags
	outputFlags
}

// fixes says what to do about each reason that a check can find.
var fixes = map[ledger.Reason]string{
	ledger.Malformed: "Send one JSON object in each message, or Avro or Protobuf with --schema-registry-url.",
	ledger.TooLarge:  "Keep an event within 256 KiB, 32 levels, 1,000 lines and 10^15 minor units.",
	ledger.Invalid: "Correct the field, or say where and how you send it with --mapping, --amount-unit or --time-zone. " +
		"A processor's webhooks need --preset.",
	ledger.UnknownType: "Name the type in --mapping, declare it in --rules, or pass over it with --ignore-types. " +
		"For a processor's webhooks, use --preset.",
	ledger.Conflict:          "Give each event its own id and reference, or point --mapping at the id that is unique.",
	ledger.Mismatch:          "Keep to one currency, merchant and processor in each payment, and undo a capture with payment.capture_failed.",
	ledger.OutOfOrder:        "Begin earlier with --start-at, send payment.imported for older payments, or set --default-merchant.",
	ledger.Exceeds:           "Look for a missing or repeated event of the payment; --overcapture-percent allows for tips.",
	ledger.InsufficientFunds: `Post opening balances with journal.posted, or send "if_short":"overdraw" if the type allows it.`,
	ledger.RuleFailed:        "Correct the rule that the error names, and add this event to its examples.",
}

// findings is the document that --json prints.
type findings struct {
	Messages    int                    `json:"messages"`
	Outcomes    map[ledger.Outcome]int `json:"outcomes"`
	Reasons     []*finding             `json:"reasons"` // the most frequent first
	Unread      []unreadField          `json:"unread"`
	Uncaptured  []uncaptured           `json:"uncaptured,omitzero"`
	Balances    []api.Balance          `json:"balances"`
	Differences *comparison            `json:"differences,omitzero"`

	assets ledger.Assets
}

type finding struct {
	Reason  ledger.Reason `json:"reason"`
	Count   int           `json:"count"`
	Example example       `json:"example"`
	Fix     string        `json:"mend"`
}

// example is the first message that died for a reason.
type example struct {
	place
	EventID string `json:"event_id,omitzero"`
	Error   string `json:"error"`
}

// place is where a message is: on a line, or else on a topic.
type place struct {
	Line      int64  `json:"line,omitzero"`
	Topic     string `json:"topic,omitzero"`
	Partition *int32 `json:"partition,omitzero"`
	Offset    *int64 `json:"offset,omitzero"`
}

func placeOf(origin dlq.Origin) place {
	if origin.Topic == "" {
		return place{Line: origin.Offset}
	}
	return place{Topic: origin.Topic, Partition: &origin.Partition, Offset: &origin.Offset}
}

func (p place) String() string {
	if p.Line == dlq.NoOffset || p.Offset != nil && *p.Offset == dlq.NoOffset {
		return "the ledger's own event"
	}
	if p.Topic == "" {
		return fmt.Sprint("line ", p.Line)
	}
	return fmt.Sprintf("%s, partition %d, offset %d", p.Topic, *p.Partition, *p.Offset)
}

// run is the records booked in memory under one rulebook.
type run struct {
	rules   *ledger.Rulebook
	mapping decode.Mapping
	memory  *book.Memory
	book.Report
}

// runs prepares one for --rules, and one for --against if that is given.
func (c checkCommand) runs() ([]*run, error) {
	decoder, decoderErr := c.decoderUnder(c.Rules)
	schemas, registryErr := c.registry()
	flags, policyErr := c.flags()
	if err := cmp.Or(decoderErr, registryErr, policyErr); err != nil {
		return nil, err
	}
	settings := book.Settings{Decoder: decoder, Registry: schemas, Flags: flags, Schedule: dlq.Schedule{MaxRetries: int(c.MaxRetries)}}
	runs := []*run{{rules: decoder.Rules, mapping: decoder.Mapping, memory: book.NewMemory(settings, decoder.Rules)}}
	if c.Against == "" {
		return runs, nil
	}
	against, err := readRules(c.Against)
	if err != nil {
		return nil, err
	}
	return append(runs, &run{rules: against, memory: book.NewMemory(settings, against)}), nil
}

func (c checkCommand) Run(ctx context.Context) error {
	runs, runsErr := c.runs()
	startAt, startErr := api.ParseMoment("--start-at", c.StartAt)
	if err := cmp.Or(runsErr, startErr); err != nil {
		return usage("%w", err)
	}
	var messages int
	var origins []dlq.Origin // of each event
	err := c.eachRecord(ctx, startAt, func(record book.Record) error {
		for _, r := range runs {
			if err := r.memory.Read(ctx, record); err != nil {
				return err
			}
		}
		for messages++; len(runs) > 1 && len(origins) < runs[0].memory.Events(); {
			origins = append(origins, record.Origin)
		}
		return ctx.Err()
	})
	for _, r := range runs {
		if err == nil {
			r.Report, err = r.memory.Finish()
		}
	}
	if err != nil {
		return err
	}

	found := findingsOf(runs[0])
	if found.Messages = messages; len(runs[0].mapping.Sources) > 0 {
		found.Uncaptured = findUncaptured(runs[0].Subjects)
	}
	found.Unread = unreadFields(runs[0].Unread, runs[0].rules, runs[0].mapping)
	if len(runs) > 1 {
		found.Differences = compare(runs[1], runs[0], origins)
	}
	if err := c.show(found, nil, found.print); err != nil {
		return err
	}
	if dead := found.Outcomes[ledger.Dead]; dead > 0 {
		return exitError{fmt.Errorf("%s would be dead", plural(dead, "message")), exitDifferences}
	}
	return nil
}

func findingsOf(r *run) findings {
	found := findings{Outcomes: r.Outcomes(), assets: r.rules.Assets}
	byReason := map[ledger.Reason]*finding{}
	for _, letter := range r.Dead {
		if byReason[letter.Reason] == nil {
			first := example{placeOf(letter.Origin), letter.Key.ID, letter.Error}
			byReason[letter.Reason] = &finding{Reason: letter.Reason, Example: first, Fix: fixes[letter.Reason]}
			found.Reasons = append(found.Reasons, byReason[letter.Reason])
		}
		byReason[letter.Reason].Count++
	}
	slices.SortStableFunc(found.Reasons, func(a, b *finding) int { return b.Count - a.Count })
	for _, balance := range r.Balances {
		found.Balances = append(found.Balances, api.ShowBalance(balance))
	}
	return found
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
			found.Example.place, printable(found.Example.Error), found.Fix)
	}
	printUnread(f.Unread)
	printUncaptured(f.Uncaptured)
	fmt.Println()
	printBalances(f.Balances, f.assets)
	if f.Differences != nil {
		f.Differences.print()
	}
}

// eachRecord reads the file, or else the topics.
func (c checkCommand) eachRecord(ctx context.Context, since time.Time, visit func(book.Record) error) error {
	if c.File != nil {
		return jsonl.Each(c.File, func(number int, line []byte) error {
			return visit(book.Record{Message: broker.Message{Value: line}, Origin: dlq.Origin{Offset: int64(number)}})
		})
	}
	logs, err := c.cluster().Readable(ctx, c.Topic, since)
	if err != nil {
		return fmt.Errorf("give a file, or see --kafka-brokers and --topic: %w", err)
	}
	return c.cluster().Scan(ctx, logs, func(log int, record *kgo.Record) error {
		origin := dlq.Origin{PartitionID: int32(log), Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
		return visit(book.Record{Message: kafka.Message(record), Origin: origin})
	})
}
