package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker/kafka"
)

const (
	// Let the broker decide what is too large, since its limit may be above the client's default.
	largestMessage = 32 << 20
	// Lingering keeps a call's records for one partition in one batch, which the broker takes or refuses whole.
	// It adds no delay, since ProduceSync ends it.
	linger = 50 * time.Millisecond
)

// Kafka is a Target that publishes with acks=all and the idempotent producer.
type Kafka struct{ *kgo.Client }

// NewKafka makes a target with a client of its own, which connects on first use.
func NewKafka(cluster kafka.Cluster, options ...kgo.Opt) (Kafka, error) {
	client, err := cluster.Producer(append(options, kgo.ProducerBatchMaxBytes(largestMessage), kgo.ProducerLinger(linger))...)
	return Kafka{client}, err
}

// Publish implements Target.
func (k Kafka) Publish(ctx context.Context, messages []Message) []Result {
	records, places := make([]*kgo.Record, len(messages)), make(map[*kgo.Record]int, len(messages))
	for i, message := range messages {
		records[i] = kafka.Record(message.Topic, message.Message)
		places[records[i]] = i
	}
	results, recreated := make([]Result, len(messages)), map[string]bool{}
	for _, produced := range k.ProduceSync(ctx, records...) {
		record := produced.Record
		results[places[record]] = Result{Err: blame(produced.Err), Place: &Place{record.Partition, record.Offset}}
		if errors.Is(produced.Err, kerr.UnknownTopicID) {
			recreated[record.Topic] = true
		}
	}
	for topic := range recreated {
		k.PurgeTopicsFromProducing(topic) // a client never notices that by itself
	}
	return results
}

func blame(err error) error {
	switch answer, _ := errors.AsType[*kerr.Error](err); answer {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed:
		return fmt.Errorf("%w (create the topic, and allow writing to it): %w", ErrNoRoute, err)
	}
	return err
}
