package outbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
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
type Kafka struct {
	connect func() (*kgo.Client, error)

	inUse  sync.RWMutex // held alone to replace the client
	client *kgo.Client
	closed atomic.Bool
}

// NewKafka makes a target with a client of its own, which connects on first use.
func NewKafka(cluster kafka.Cluster, options ...kgo.Opt) (*Kafka, error) {
	options = append(options, kgo.ProducerBatchMaxBytes(largestMessage), kgo.ProducerLinger(linger))
	connect := func() (*kgo.Client, error) { return cluster.Producer(options...) }
	client, err := connect()
	return &Kafka{connect: connect, client: client}, err
}

// Close ends the client.
func (k *Kafka) Close() {
	k.inUse.RLock()
	defer k.inUse.RUnlock()
	k.closed.Store(true)
	k.client.Close()
}

// Publish implements Target.
func (k *Kafka) Publish(ctx context.Context, messages []Message) []Result {
	k.inUse.RLock()
	client := k.client
	results := produce(ctx, client, messages)
	k.inUse.RUnlock()
	if slices.ContainsFunc(results, func(result Result) bool { return lasts(result.Err) }) {
		k.replace(client)
	}
	return results
}

// lasts reports whether a client may repeat an error after its cause is gone. A client that was refused a producer id,
// as for want of a Write ACL, never asks again.
func lasts(err error) bool {
	answer, answered := errors.AsType[*kerr.Error](err)
	return answered && !answer.Retriable && isOutage(err)
}

func (k *Kafka) replace(spoiled *kgo.Client) {
	k.inUse.Lock()
	defer k.inUse.Unlock()
	if k.client != spoiled || k.closed.Load() {
		return
	}
	if client, err := k.connect(); err == nil { // otherwise the next failure tries again
		spoiled.Close()
		k.client = client
	}
}

func produce(ctx context.Context, client *kgo.Client, messages []Message) []Result {
	records, places := make([]*kgo.Record, len(messages)), make(map[*kgo.Record]int, len(messages))
	for i, message := range messages {
		records[i] = kafka.Record(message.Topic, message.Message)
		places[records[i]] = i
	}
	results, recreated := make([]Result, len(messages)), map[string]bool{}
	for _, produced := range client.ProduceSync(ctx, records...) {
		record := produced.Record
		results[places[record]] = Result{Err: blame(produced.Err), Place: &Place{record.Partition, record.Offset}}
		if errors.Is(produced.Err, kerr.UnknownTopicID) {
			recreated[record.Topic] = true
		}
	}
	for topic := range recreated {
		client.PurgeTopicsFromProducing(topic) // a client never notices that by itself
	}
	return results
}

func blame(err error) error {
	switch answer, _ := errors.AsType[*kerr.Error](err); answer {
	case kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord:
		return fmt.Errorf("%w: %w", ErrRefused, err)
	case kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.InvalidTopicException, kerr.TopicAuthorizationFailed:
		return fmt.Errorf("%w (create the topic, and allow writing to it): %w", ErrNoRoute, err)
	case kerr.ClusterAuthorizationFailed:
		return fmt.Errorf("allow Write on the topic, and before Kafka 2.8 also IdempotentWrite on the cluster: %w", err)
	}
	return err
}
