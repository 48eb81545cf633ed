package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// scanTimeout is how long a scan waits for an answer.
const scanTimeout = 30 * time.Second

// Readable returns the part of each partition that can be read now, starting at a time unless that is zero.
func (c Cluster) Readable(ctx context.Context, topics []string, since time.Time) ([]Log, error) {
	client, err := c.Client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	logs, err := Logs(ctx, admin, topics)
	if err != nil {
		return nil, err
	}
	// Nothing past an open transaction can be read yet, so that is where a partition ends.
	ends, err := admin.ListCommittedOffsets(ctx, topics...)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return nil, err
	}
	var starts kadm.ListedOffsets
	if !since.IsZero() {
		if starts, err = admin.ListOffsetsAfterMilli(ctx, max(since.UnixMilli(), 0), topics...); cmp.Or(err, starts.Error()) != nil {
			return nil, cmp.Or(err, starts.Error())
		}
	}
	for i, log := range logs {
		logs[i].Start, logs[i].End = max(log.Start, starts[log.Topic][log.Partition].Offset), ends[log.Topic][log.Partition].Offset
	}
	return logs, nil
}

// Scan calls visit for each committed record of the logs, with its log's index. It joins no group and commits nothing.
// A batch that cannot be read is visited as its placeholder.
func (c Cluster) Scan(ctx context.Context, logs []Log, visit func(log int, record *kgo.Record) error) error {
	budget := c.NewBudget()
	client, err := c.Client(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition may end in a transaction's marker
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(time.Second), kgo.WithDecompressor(budget),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	type place struct {
		topic     string
		partition int32
	}
	unread := map[place]int{}
	for i, log := range logs {
		if log.Start < log.End {
			unread[place{log.Topic, log.Partition}] = i
			client.AddConsumePartitions(map[string]map[int32]kgo.Offset{log.Topic: {log.Partition: kgo.NewOffset().At(log.Start)}})
		}
	}

	for len(unread) > 0 {
		records, err := pollOnce(ctx, client, budget)
		if err != nil {
			return fmt.Errorf("%d of %d partitions were not read to the end: %w", len(unread), len(logs), err)
		}
		for _, record := range records {
			at := place{record.Topic, record.Partition}
			i, open := unread[at]
			if open && record.Offset < logs[i].End && !record.Attrs.IsControl() {
				if err := visit(i, record); err != nil {
					return err
				}
			}
			if open && record.Offset+1 >= logs[i].End {
				delete(unread, at)
				client.PauseFetchPartitions(map[string][]int32{at.topic: {at.partition}})
			}
		}
	}
	return nil
}

func pollOnce(ctx context.Context, client *kgo.Client, budget *Budget) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, scanTimeout)
	defer cancel()
	fetches := client.PollFetches(ctx)
	SkipUnreadable(client, fetches)
	budget.Renew()
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, ErrOverBudget) {
			return nil, failure.Err
		}
	}
	return fetches.Records(), nil
}
