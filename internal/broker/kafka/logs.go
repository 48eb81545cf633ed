package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// NoTopicID is the id of every topic on a broker that has no topic ids.
var NoTopicID [16]byte

// Log is one partition as Kafka has it now.
type Log struct {
	Topic      string
	TopicID    [16]byte
	Partition  int32
	Start, End int64
	Leader     int32
}

// Logs describes every partition of some topics, in order.
func Logs(ctx context.Context, admin *kadm.Client, topics []string) ([]Log, error) {
	details, err := admin.ListTopics(ctx, topics...)
	if err != nil {
		return nil, err
	}
	for _, detail := range details {
		if errors.Is(detail.Err, kerr.UnknownTopicOrPartition) {
			return nil, fmt.Errorf("the topic %q does not exist: %w", detail.Topic, detail.Err)
		}
	}
	starts, startErr := admin.ListStartOffsets(ctx, topics...)
	ends, endErr := admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(details.Error(), startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return nil, err
	}

	var logs []Log
	for _, detail := range details.Sorted() {
		for _, partition := range slices.Sorted(slices.Values(detail.Partitions.Numbers())) {
			start, hasStart := starts.Lookup(detail.Topic, partition)
			end, hasEnd := ends.Lookup(detail.Topic, partition)
			if !hasStart || !hasEnd {
				return nil, fmt.Errorf("no offsets are known for partition %d of %q", partition, detail.Topic)
			}
			logs = append(logs, Log{detail.Topic, detail.ID, partition, start.Offset, end.Offset, detail.Partitions[partition].Leader})
		}
	}
	return logs, nil
}

// Commits are a group's offsets in Kafka.
type Commits struct{ kadm.OffsetResponses }

// FetchCommits asks for a group's offsets. A group that does not exist has none.
func FetchCommits(ctx context.Context, admin *kadm.Client, group string) (Commits, error) {
	responses, err := admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return Commits{}, nil
	}
	return Commits{responses}, cmp.Or(err, responses.Error())
}

// At is the group's offset in one partition, or -1.
func (c Commits) At(topic string, partition int32) int64 {
	if response, found := c.Lookup(topic, partition); found {
		return response.At
	}
	return -1
}
