// Package kafka makes clients for one cluster, and asks it about offsets.
package kafka

import (
	"cmp"
	"slices"
	"time"

	"ledger/internal/broker"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Cluster says how to reach Kafka.
type Cluster struct {
	Brokers []string
	Security
	Compression string // of what is produced; empty for snappy
	BatchLimit  int    // 0 for DefaultBatchLimit
}

var codecs = map[string]kgo.CompressionCodec{
	"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
	"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
}

// Client makes a client. It connects on first use.
func (c Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	secured, err := c.options()
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("ledger"),
		kgo.DialTimeout(5 * time.Second),
		kgo.MetadataMinAge(250 * time.Millisecond), // kadm answers from this cache, and status must be fresh
		kgo.DisableClientMetrics(),
	}, secured, options)...)
}

// Producer makes an idempotent client whose writes succeed once all in-sync replicas have them.
func (c Cluster) Producer(options ...kgo.Opt) (*kgo.Client, error) {
	return c.Client(append([]kgo.Opt{
		kgo.RequiredAcks(kgo.AllISRAcks()),
		kgo.ProducerLinger(0),
		kgo.ProducerBatchCompression(codecs[cmp.Or(c.Compression, "snappy")]),
		// Without this, a produce outlives its context while a request is unanswered.
		kgo.AllowIdempotentProduceCancellation(),
	}, options...)...)
}

// Record is a message addressed to a topic.
func Record(topic string, m broker.Message) *kgo.Record {
	record := &kgo.Record{Topic: topic, Key: m.Key, Value: m.Value}
	for _, header := range m.Headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: header.Name, Value: header.Value})
	}
	return record
}

// Message converts a record to a broker message, or to a placeholder if it is too large to keep.
func Message(record *kgo.Record) broker.Message {
	message := broker.Message{Key: record.Key, Value: record.Value}
	// A producer can set any timestamp, and Postgres cannot store them all.
	if record.Timestamp.Unix() > 0 && record.Timestamp.Year() < 9999 {
		message.Time = record.Timestamp
	}
	for _, header := range record.Headers {
		message.Headers = append(message.Headers, broker.Header{Name: header.Key, Value: header.Value})
	}
	return withinLimit(message)
}
