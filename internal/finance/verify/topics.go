package verify

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"ledger/internal/store/rulebooks"
)

const pageBytes = 4 << 20

// topics reads what Kafka retains below the stored offsets, and looks for each record's outcome.
func (r *run) topics(ctx context.Context) error {
	if len(r.Cluster.Brokers) == 0 {
		return nil
	}
	logs, err := r.Cluster.Readable(ctx, r.Topics, r.start.BookedAt)
	if err != nil {
		return err
	}
	stored, err := offsets.List(ctx, r.tx, r.Topics)
	if err != nil {
		return err
	}
	ids, known := make([]int32, len(logs)), false
	var total int64
	for i, log := range logs {
		logs[i].End = log.Start
		if p := offsets.Match(stored, log); p != nil {
			ids[i], known, logs[i].Start, logs[i].End = p.ID, true, max(log.Start, p.Start), min(log.End, p.Next)
			total += max(logs[i].End-logs[i].Start, 0)
		}
	}
	if !known {
		return errors.New("these books have never read that topic on that cluster: see --topic and --kafka-brokers")
	}

	var page []book.Record
	var size int
	var rules rulebooks.Cache
	check := func() error {
		lost, err := book.WithoutOutcome(ctx, r.tx, r.Settings, &rules, page)
		if err == nil && lost != nil {
			err = fault("the record at offset %d of %s, partition %d, has no outcome: `ledger rewind` books it. "+
				"If serve reads with --mapping, --preset, --amount-unit, --kafka-batch-limit or the like, give verify the same",
				lost.Offset, lost.Topic, lost.Partition)
		}
		r.Records += int64(len(page))
		r.Progress("topic", r.Records, total)
		page, size = nil, 0
		return err
	}
	if err := r.Cluster.Scan(ctx, logs, func(log int, record *kgo.Record) error {
		origin := dlq.Origin{PartitionID: ids[log], Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
		page, size = append(page, book.Record{Message: kafka.Message(record), Origin: origin}), size+kafka.SizeOf(record)
		if len(page) < pageSize && size < pageBytes {
			return nil
		}
		return check()
	}); err != nil {
		return err
	}
	return check()
}
