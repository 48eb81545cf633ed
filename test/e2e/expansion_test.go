package e2e

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/broker/kafka"
	"ledger/test/testkit"
)

func TestABatchThatExpandsTooFarIsADeadLetterAndThePartitionContinues(t *testing.T) {
	w := world(t, 1)
	producer := w.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(64<<20), kgo.ManualFlushing())
	publishBatch := func(values ...[]byte) {
		var done kgo.FirstErrPromise
		for _, value := range values {
			producer.Produce(t.Context(), kgo.SliceRecord(value), done.Promise())
		}
		testkit.Check(t, producer.Flush(t.Context()))
		testkit.Check(t, done.Err())
	}
	huge := bytes.Repeat([]byte(" "), kafka.DefaultBatchLimit)
	publishBatch([]byte(capture("before", 1)))
	publishBatch([]byte(capture("beside", 2)), huge)
	publishBatch([]byte(capture("after", 4)))
	publishBatch(huge) // at the partition's end, where no later record moves the offset

	service := w.Serve()
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(5))
	var said []string
	for _, letter := range w.ReadTopic(w.Topic + ".dlq") {
		said = append(said, headers(letter)["dlq.reason"]+": "+headers(letter)["dlq.error"])
	}
	const why = "too_large: offsets %s of %s, partition 0, were not read: their batch expands beyond --kafka-batch-limit, or is damaged"
	testkit.Equal(t, "dead letters", said, []string{fmt.Sprintf(why, "1 to 2", w.Topic), fmt.Sprintf(why, "4 to 4", w.Topic)})
	w.Run("check").Expect(t, 3, "applied 2", "too_large: 2 messages", "offsets 1 to 2 of")
	w.Run("verify").Expect(t, 0, "4, each with an outcome")
	service.Stop()

	// A higher limit and a rewind book the good event. The huge record is still too large to keep.
	w.Run("rewind", "--since=1h").Expect(t, 0)
	service = w.Serve("--kafka-batch-limit=40")
	service.Until("the good event of the batch is booked", func(s api.Status) bool { return s.Seq == 3 })
	service.Drain()
	testkit.Equal(t, "letters without their bytes", w.DB.Count("letters WHERE error LIKE 'the record is 33554432 bytes%'"), 1)
}
