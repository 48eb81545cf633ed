package kafka

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker"
)

// largestRecord is the most that a dead letter keeps. Storing and announcing a message takes several copies of it.
const largestRecord = 8 << 20

// SkipUnreadable moves a client past each batch that it could not decompress, and puts a placeholder among the fetched
// records. That has the batch's last offset, and becomes a dead letter. Call it before a rebalance is allowed.
func SkipUnreadable(client *kgo.Client, fetches kgo.Fetches) {
	for _, fetch := range fetches {
		for _, topic := range fetch.Topics {
			for i := range topic.Partitions {
				partition := &topic.Partitions[i]
				batch, unreadable := errors.AsType[*kgo.ErrDecompressTooLarge](partition.Err)
				if !unreadable {
					continue
				}
				partition.Err, partition.Records = nil, append(partition.Records, placeholder(batch, topic.TopicID))
				client.SetOffsets(map[string]map[int32]kgo.EpochOffset{
					batch.Topic: {batch.Partition: {Epoch: batch.Epoch, Offset: batch.NextOffset}},
				})
			}
		}
	}
}

// A placeholder's bytes are its letter's id. So they must differ for each batch, and never change for one.
func placeholder(batch *kgo.ErrDecompressTooLarge, topicID [16]byte) *kgo.Record {
	last := batch.NextOffset - 1
	record := Record(batch.Topic, broker.Placeholder(
		fmt.Sprintf("offsets %d to %d of %s, partition %d, were not read: their batch expands beyond --kafka-batch-limit, or is damaged",
			batch.Offset, last, batch.Topic, batch.Partition),
		fmt.Sprintf("%x", topicID)))
	record.Partition, record.Offset, record.LeaderEpoch = batch.Partition, last, batch.Epoch
	return record
}

// withinLimit gives a placeholder for a message that is too large to keep.
func withinLimit(message broker.Message) broker.Message {
	if message.Size()+headerOverhead*len(message.Headers) <= largestRecord {
		return message
	}
	why := fmt.Sprintf("the record is %d bytes with %d headers, and was not kept: the limit for that is %d bytes",
		message.Size(), len(message.Headers), largestRecord)
	return broker.Placeholder(why, message.Digest())
}
