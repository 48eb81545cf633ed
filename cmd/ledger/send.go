package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker"
	"ledger/internal/broker/kafka"
	"ledger/internal/decode"
	"ledger/internal/decode/jsonl"
	"ledger/internal/ledger"
)

type sendCommand struct {
	File *os.File `arg:"" help:"One event on each line; - reads standard input."`
	brokerFlags
	Topic string `default:"payment-events" help:"The topic to publish to."`
	Force bool   `help:"Send lines that are not JSON too. They become dead letters."`
	readingFlags
	rulesFlag
}

func (c sendCommand) Run(ctx context.Context) error {
	decoder, err := c.decoderUnder(c.Rules)
	if err != nil {
		return err
	}
	// The file is validated before any of it is sent, and a pipe can be read only once.
	spool, err := os.CreateTemp("", "ledger-send-")
	if err != nil {
		return err
	}
	defer func() { _ = spool.Close() }()
	if err := os.Remove(spool.Name()); err != nil {
		return err
	}
	if err := c.validateLines(io.TeeReader(c.File, spool), &decoder); err != nil {
		return fmt.Errorf("%w; nothing was sent", err)
	}
	if _, err := spool.Seek(0, io.SeekStart); err != nil {
		return err
	}
	count, err := publish(ctx, c.cluster(), c.Topic, &decoder, spool)
	if err == nil {
		fmt.Printf("Sent %s to %s.\n", plural(count, "event"), c.Topic)
	}
	return err
}

// validateLines refuses a file that is not JSON Lines, and warns of events that the service will refuse.
func (c sendCommand) validateLines(file io.Reader, decoder *decode.Settings) error {
	const mostWarnings = 10
	warnings := 0
	return jsonl.Each(file, func(number int, line []byte) error {
		parts := decoder.Parts(&broker.Message{Value: line})
		reading := parts[max(slices.IndexFunc(parts, func(p decode.Part) bool { return p.Reading.Refusal != nil }), 0)].Reading
		if at := slices.IndexFunc(reading.Lines, illFormed); at >= 0 && reading.Refusal == nil {
			reading.Refusal = ledger.IllFormed(reading.Lines[at].Account)
		}
		switch {
		case reading.Refusal == nil || reading.NeedsCurrency():
		case reading.Refusal.Reason == ledger.Malformed && !c.Force:
			return fmt.Errorf("line %d: %s (write one event on each line, or use --force)", number, reading.Refusal.Message)
		case warnings < mostWarnings:
			warnings++
			fmt.Fprintf(os.Stderr, "line %d will be a dead letter%s: %s\n", number, unless(reading), printable(reading.Refusal.Message))
		}
		return nil
	})
}

func illFormed(line ledger.Line) bool { return !ledger.WellFormed(line.Account) }

// unless qualifies a warning. This command does not see the books, which may have more types and accounts.
func unless(reading decode.Reading) string {
	if slices.ContainsFunc(reading.Lines, illFormed) {
		return ", unless that account exists"
	}
	if reading.Refusal.Reason == ledger.UnknownType {
		return ", unless the books have other rules (give those with --rules, to keep related events in order)"
	}
	return ""
}

// publish sends each line as it is, under the record key that keeps its payment's events in order.
func publish(ctx context.Context, cluster kafka.Cluster, topic string, decoder *decode.Settings, file io.Reader) (count int, err error) {
	producer, err := cluster.Producer(kgo.RecordDeliveryTimeout(30*time.Second), kgo.MaxBufferedBytes(16<<20))
	if err != nil {
		return 0, err
	}
	defer producer.Close()
	asking, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	if _, err := kafka.Logs(asking, kadm.NewClient(producer), []string{topic}); err != nil {
		return 0, fmt.Errorf("nothing was sent (see --kafka-brokers and --topic): %w", err)
	}

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err = jsonl.Each(file, func(number int, line []byte) error {
		record := &kgo.Record{Topic: topic, Value: line}
		if key := decoder.Decode(&broker.Message{Value: line}).PartitionKey(); key != "" {
			record.Key = []byte(key)
		}
		count++
		producer.Produce(ctx, record, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("line %d was not acknowledged: %w", number, err))
			}
		})
		return ctx.Err()
	})
	if err := errors.Join(err, producer.Flush(ctx), ctx.Err()); err != nil {
		return 0, fmt.Errorf("%w; it is safe to send the whole file again", cmp.Or(context.Cause(ctx), err))
	}
	return count, nil
}
