package bench

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
)

// BenchmarkExpansion gives the peak memory of serve on batches that expand to far more than they take on the wire.
func BenchmarkExpansion(b *testing.B) {
	const partitions = 4
	for _, c := range []struct {
		name             string
		codec            kgo.CompressionCodec
		batches, records int
		size             int
	}{
		{"zstd-200MB", kgo.ZstdCompression(), 4, 1, 200e6},
		{"gzip-200MB", kgo.GzipCompression(), 4, 1, 200e6},
		{"lz4-200MB", kgo.Lz4Compression(), 4, 1, 200e6},
		{"snappy-200MB", kgo.SnappyCompression(), 4, 1, 200e6},
		// These are just within a limit, and so are read.
		{"records-of-33MB", kgo.ZstdCompression(), 12, 1, 33e6},
		{"dead-letters-of-8MB", kgo.ZstdCompression(), 8, 4, 8e6},
		{"events-in-batches-of-30MB", kgo.ZstdCompression(), 12, 120, 250e3},
	} {
		b.Run(c.name, func(b *testing.B) {
			w := testkit.NewWorld(b, 1)
			w.Topic += "-large"
			w.CreateTopic(w.Topic, partitions, map[string]*string{"max.message.bytes": new("16000000")})
			w.CreateTopic(w.Topic+".dlq", 1, nil)
			producer := w.Client(kgo.ProducerBatchCompression(c.codec), kgo.BrokerMaxWriteBytes(1<<30), kgo.ProducerBatchMaxBytes(256<<20),
				kgo.ManualFlushing(), kgo.RecordPartitioner(kgo.ManualPartitioner()))
			for batch := range c.batches {
				var done kgo.FirstErrPromise
				for i := range c.records {
					value := bytes.Repeat([]byte(" "), c.size)
					copy(value, fmt.Sprintf(`{"id":"e%d-%d","type":"payment.captured","payment_id":"p%[1]d-%[2]d",`+
						`"merchant_id":"m1","currency":"USD","amount":1}`, batch, i))
					producer.Produce(b.Context(), &kgo.Record{Partition: int32(batch % partitions), Value: value}, done.Promise())
				}
				testkit.Check(b, producer.Flush(b.Context()))
				testkit.Check(b, done.Err())
			}
			service := w.Serve()
			status := service.Drain()
			testkit.Equal(b, "outcomes", status.Seq+status.DlqDepth, int64(c.batches*c.records))
			b.ReportMetric(float64(service.PeakMemory()), "serve-MiB")
			for _, name := range []string{"check", "verify"} {
				b.ReportMetric(float64(peakUntilExit(testkit.Start(b, w.Command(name)))), name+"-MiB")
			}
		})
	}
}

// peakUntilExit keeps asking, since Linux tells a process's peak only while it runs.
func peakUntilExit(command *testkit.Instance) int {
	for {
		select {
		case <-command.Exited:
			return command.PeakMemory()
		case <-time.After(time.Millisecond):
			command.PeakMemory()
		}
	}
}
