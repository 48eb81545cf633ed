package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/internal/kafka"
)

// scanPatience is how long a scan waits for an answer from Kafka.
const scanPatience = 30 * time.Second

type topicPartition struct {
	topic     string
	partition int32
}

// stretch is the part of a partition that a scan reads.
type stretch struct {
	id         int32 // tells the partitions of several topics apart
	start, end int64
}

// scanTopics visits the committed records that some topics hold now. It joins no group and commits nothing.
func scanTopics(ctx context.Context, cluster kafka.Cluster, topics []string, since time.Time, visit func(book.Record) error) error {
	budget := kafka.NewBudget()
	client, err := cluster.Client(
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // a partition may end in a transaction's marker
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchMaxBytes(4<<20), kgo.FetchMaxWait(time.Second), kgo.WithDecompressor(budget),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	unread, err := findStretches(ctx, kadm.NewClient(client), topics, since)
	if err != nil {
		return fmt.Errorf("give a file, or see --kafka-brokers and --topic: %w", err)
	}
	for at, s := range unread {
		client.AddConsumePartitions(map[string]map[int32]kgo.Offset{at.topic: {at.partition: kgo.NewOffset().At(s.start)}})
	}

	for len(unread) > 0 {
		records, err := pollOnce(ctx, client, budget)
		if err != nil {
			return fmt.Errorf("%s not read to the end: %w", plural(len(unread), "partition"), err)
		}
		for _, record := range records {
			at := topicPartition{record.Topic, record.Partition}
			s, open := unread[at]
			if open && record.Offset < s.end && !record.Attrs.IsControl() {
				origin := dlq.Origin{PartitionID: s.id, Topic: at.topic, Partition: at.partition, Offset: record.Offset}
				if err := visit(book.Record{Message: kafka.Message(record), Origin: origin}); err != nil {
					return err
				}
			}
			if open && record.Offset+1 >= s.end {
				delete(unread, at)
				client.PauseFetchPartitions(map[string][]int32{at.topic: {at.partition}})
			}
		}
	}
	return nil
}

// findStretches leaves out the partitions that have nothing to read.
func findStretches(ctx context.Context, admin *kadm.Client, topics []string, since time.Time) (map[topicPartition]stretch, error) {
	ctx, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	logs, err := kafka.Logs(ctx, admin, topics)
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
	stretches := map[topicPartition]stretch{}
	for i, log := range logs {
		s := stretch{int32(i), max(log.Start, starts[log.Topic][log.Partition].Offset), ends[log.Topic][log.Partition].Offset}
		if s.start < s.end {
			stretches[topicPartition{log.Topic, log.Partition}] = s
		}
	}
	return stretches, nil
}

func pollOnce(ctx context.Context, client *kgo.Client, budget *kafka.Budget) ([]*kgo.Record, error) {
	ctx, cancel := context.WithTimeout(ctx, scanPatience)
	defer cancel()
	fetches := client.PollFetches(ctx)
	budget.Renew()
	for _, failure := range fetches.Errors() {
		if !errors.Is(failure.Err, kafka.ErrOverBudget) {
			return nil, failure.Err
		}
	}
	return fetches.Records(), nil
}
