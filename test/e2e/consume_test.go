// Package e2e tests the built binary against a real Postgres and a broker: the in-process one under `make test`, and
// Apache Kafka under `make test-kafka`.
package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const m1 = "liabilities:merchants:m1 USD"

func payment(id, verb, paymentID string, amount any) string {
	return fmt.Sprintf(`{"id":%q,"type":"payment.%s","payment_id":%q,"merchant_id":"m1","currency":"USD","amount":%v}`, id, verb, paymentID, amount)
}

func capture(id string, amount any) string { return payment(id, "captured", "pay_"+id, amount) }

func world(t *testing.T, partitions int32) *testkit.World {
	t.Parallel()
	return testkit.NewWorld(t, partitions)
}

// worldWithoutAutoCreation is on a broker where a missing topic stays missing.
func worldWithoutAutoCreation(t *testing.T) *testkit.World {
	t.Parallel()
	admin, _ := testkit.GuardedBroker(t)
	return testkit.NewWorldOn(t, testkit.SharedPostgres(t), admin, 1)
}

func headers(record *kgo.Record) map[string]string {
	all := map[string]string{}
	for _, header := range record.Headers {
		all[header.Key] = string(header.Value)
	}
	return all
}

func TestMembersJoinLeaveAndAreKilled(t *testing.T) {
	w, model := world(t, 6), traffic.NewModel()
	next := traffic.Stream(7, traffic.Mix{Lifecycle: true, Duplicates: 0.05, Poison: 0.01, EarlyRefunds: 0.02})
	publish := func() { w.PublishTraffic(next, 4000, model.Read) }
	midStream := func() {
		before := w.DB.Count("events")
		publish()
		testkit.Eventually(t, "booking is under way", func() bool { return w.DB.Count("events") > before })
	}

	first := w.Serve("--batch-size=100")
	midStream()
	second := w.Serve("--batch-size=37")
	midStream()
	first.End(syscall.SIGKILL)
	third := w.Serve()
	midStream()
	second.Stop()
	publish()
	third.Drain()

	testkit.Equal(t, "balances", third.Balances(), model.Balances())
	testkit.Equal(t, "balances in Postgres", w.DB.Balances(), model.Balances())
	testkit.Equal(t, "dead letters", w.DB.Dead(), model.Unbooked())
	announced := map[string]bool{}
	for _, record := range w.ReadTopic(w.Topic + ".dlq") {
		announced[headers(record)["dlq.id"]] = true
	}
	for _, letter := range third.Letters() {
		if !announced[letter.ID] {
			t.Errorf("letter %s is not on the dead-letter topic", letter.ID)
		}
	}
}

func TestADeadLetterIsPublishedWhole(t *testing.T) {
	w := world(t, 1)
	poison := &kgo.Record{Key: []byte{0, 0xff}, Value: []byte("\x00not json"), Headers: []kgo.RecordHeader{{Key: "trace", Value: []byte{1, 2}}}}
	w.PublishRecords(&kgo.Record{Value: []byte(capture("e1", 5))}, poison, &kgo.Record{Key: []byte("tombstone")})
	service := w.Serve()
	service.Drain()

	letter, sent := service.Letters()[0], w.ReadTopic(w.Topic+".dlq")
	testkit.Equal(t, "keys and values", [][]byte{sent[0].Key, sent[0].Value, sent[1].Key}, [][]byte{poison.Key, poison.Value, []byte("tombstone")})
	testkit.Equal(t, "a tombstone stays one", sent[1].Value == nil, true)
	testkit.Equal(t, "headers", headers(sent[0]), map[string]string{
		"trace": "\x01\x02", "dlq.id": letter.ID, "dlq.reason": "malformed", "dlq.error": letter.Error, "dlq.attempts": "1",
		"dlq.topic": w.Topic, "dlq.partition": "0", "dlq.offset": "1",
	})
	_, raw := service.Request("GET", "/v1/dlq/"+letter.ID+"/raw", "")
	testkit.Equal(t, "raw bytes", raw, poison.Value)
}

func TestADeadLetterThatIsFedBackDoesNotGrow(t *testing.T) {
	w := world(t, 1)
	w.PublishRecords(&kgo.Record{Value: []byte("poison"), Headers: []kgo.RecordHeader{{Key: "dlq.owner", Value: []byte("theirs")}}})
	service := w.Serve()
	for round := range 3 {
		service.Drain()
		letter := w.ReadTopic(w.Topic + ".dlq")[round]
		testkit.Equal(t, "headers", len(letter.Headers), 8)
		testkit.Equal(t, "the offset that it names", headers(letter)["dlq.offset"], fmt.Sprint(round))
		w.PublishRecords(&kgo.Record{Value: letter.Value, Headers: letter.Headers})
	}
}

func TestAMisspeltTopicIsNeverCreated(t *testing.T) {
	w := world(t, 1)
	w.Topic += "-misspelt"
	service := w.Serve()
	service.Request("GET", "/metrics", "")
	if status, _ := service.Request("POST", "/v1/events", capture("e1", 1), "Content-Type: application/json"); status != 503 {
		t.Errorf("a posted event got %d", status)
	}
	for _, command := range [][]string{{"doctor"}, {"check"}, {"verify"}, {"rewind", "--since=1h"}, {"send", testkit.File(t, capture("e1", 1))}} {
		w.Run(command...).Expect(t, 1, "exist")
	}
	if status := testkit.Get[api.Status](service, "/v1/status"); status.Lag != nil || !strings.Contains(status.KafkaError, "does not exist") {
		t.Errorf("status: %+v", status)
	}

	// The broker does create a topic for a client that allows it.
	eager := w.Client(kgo.AllowAutoTopicCreation())
	testkit.Check(t, eager.ProduceSync(t.Context(), kgo.StringRecord(capture("e1", 1))).FirstErr())
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(1))
}

func TestTheOutboxWaitsForItsTopicAndShrinksWhatIsTooLarge(t *testing.T) {
	w := worldWithoutAutoCreation(t)
	w.DeleteTopic(w.Topic + ".dlq")
	var noise bytes.Buffer
	for noise.Len() < 100_000 {
		noise.WriteString(rand.Text())
	}
	w.Publish("small", noise.String(), capture("e1", 5))
	service := w.Serve()
	service.CaughtUp()
	testkit.Equal(t, "booking continues", service.Balances()[m1], int64(5))
	testkit.Eventually(t, "the log names the topic", func() bool { return strings.Contains(service.Said(), "publish to "+w.Topic+".dlq") })

	w.CreateTopic(w.Topic+".dlq", 1, map[string]*string{"max.message.bytes": new("10000")})
	service.Drain()
	sent := w.ReadTopic(w.Topic + ".dlq")
	testkit.Equal(t, "values", []string{string(sent[0].Value), string(sent[1].Value)}, []string{"small", ""})
	testkit.Equal(t, "the mark of the cut", []string{headers(sent[1])["dlq.truncated"], headers(sent[1])["dlq.offset"]}, []string{"true", "1"})
}

func TestAbortedTransactionsAreNeverBooked(t *testing.T) {
	w := world(t, 1)
	producer, err := w.Cluster.Client(kgo.TransactionalID(w.Topic), kgo.DefaultProduceTopic(w.Topic))
	testkit.Check(t, err)
	defer producer.Close()
	for i, commit := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		testkit.Check(t, producer.BeginTransaction())
		testkit.Check(t, producer.ProduceSync(t.Context(), kgo.StringRecord(capture(fmt.Sprint("e", i), 1<<i))).FirstErr())
		testkit.Check(t, producer.EndTransaction(t.Context(), commit))
	}
	service := w.Serve()
	service.Until("lag is 0 past the last marker", func(s api.Status) bool { return s.Lag != nil && *s.Lag == 0 && s.Partitions[0].End == 6 })
	testkit.Equal(t, "balance", service.Balances()[m1], int64(2))
}

func TestAWaitingEventSurvivesARestart(t *testing.T) {
	w := world(t, 1)
	w.Publish(payment("r1", "refunded", "p1", 20))
	first := w.Serve("--retry-backoff=1h")
	testkit.Equal(t, "waiting", first.CaughtUp().Waiting, int64(1))
	first.Stop()

	w.Publish(payment("c1", "captured", "p1", 70))
	second := w.Serve("--retry-backoff=1h")
	second.Drain()
	testkit.Equal(t, "balance", second.Balances()[m1], int64(50))
}

func TestLagOnAnotherPartitionDeadLettersNothing(t *testing.T) {
	w := world(t, 2)
	records := []*kgo.Record{{Partition: 0, Value: []byte(payment("r1", "refunded", "p1", 20))}}
	for i := range 300 {
		records = append(records, &kgo.Record{Partition: 1, Value: []byte(capture(fmt.Sprint("e", i), 1))})
	}
	records = append(records, &kgo.Record{Partition: 1, Value: []byte(payment("c1", "captured", "p1", 70))})
	testkit.Check(t, w.Client(kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(t.Context(), records...).FirstErr())

	service := w.Serve("--batch-size=1", "--retry-backoff=1ms")
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(350))
	testkit.Equal(t, "letters that ever died", w.DB.Count("letters WHERE dead_at IS NOT NULL"), 0)
}

func TestSeveralTopics(t *testing.T) {
	w := world(t, 1)
	other := w.Topic + "-other"
	w.CreateTopic(other, 2, nil)
	w.CreateTopic(other+".dlq", 1, nil)
	w.Publish(capture("e1", 1))
	w.PublishRecords(&kgo.Record{Topic: other, Value: []byte(capture("e1", 1))}, &kgo.Record{Topic: other, Value: []byte(capture("e2", 2))},
		&kgo.Record{Topic: other, Value: []byte("poison")})
	service := w.Serve("--topic", w.Topic, "--topic", other)
	testkit.Equal(t, "partitions", len(service.Drain().Partitions), 3)
	testkit.Equal(t, "balance", service.Balances()[m1], int64(3))
	testkit.Equal(t, "dead letters on the other's topic", len(w.ReadTopic(other+".dlq")), 1)
}

func TestInputOverALimitIsRefusedAndThePartitionContinues(t *testing.T) {
	w := world(t, 1)
	with := func(id, member string) string { return strings.Replace(capture(id, 1), "{", "{"+member+",", 1) }
	w.Publish(
		with("large", `"metadata":{"pad":"`+strings.Repeat("x", 900_000)+`"}`),
		with("deep", `"metadata":`+strings.Repeat(`{"a":`, 40_000)+"1"+strings.Repeat("}", 40_000)),
		`{"id":"lines","type":"journal.posted","lines":[`+strings.Repeat(`{},`, 50_000)+`{}]}`,
		capture("amount", strings.Repeat("9", 200_000)),
		capture(strings.Repeat("i", 256), 1),
	)
	// These compress a thousandfold, so one fetch could hold gigabytes.
	padded := w.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for i := range 200 {
		testkit.Check(t, padded.ProduceSync(t.Context(), kgo.StringRecord(with(fmt.Sprint("e", i), `"pad":"`+strings.Repeat("x", 250_000)+`"`))).FirstErr())
	}
	service := w.Serve()
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(200))
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"invalid", "too_large", "too_large", "too_large", "too_large"})
}

func TestABacklogIsBookedOldestFirst(t *testing.T) {
	const partitions, each = 8, 300
	w := world(t, partitions)
	lastHour := time.Now().Add(-time.Hour)
	var records []*kgo.Record
	for i := range partitions * each {
		record := &kgo.Record{Partition: int32(i % partitions), Value: []byte(capture(fmt.Sprint("e", i), 5)), Timestamp: lastHour}
		if record.Partition%2 == 1 {
			record.Timestamp = lastHour.Add(-24 * time.Hour)
		}
		record.Value = append(record.Value, bytes.Repeat([]byte(" "), 16<<10)...) // so that the backlog takes many fetches
		records = append(records, record)
	}
	producer := w.Client(kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.ProducerBatchMaxBytes(128<<10))
	testkit.Check(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	w.Serve().Drain()

	const half = partitions * each / 2
	older := testkit.Value[int](w.DB, `SELECT count(*) FROM journal WHERE seq <= $1 AND occurred_at < $2`, half, lastHour.Add(-time.Hour))
	if older < half*3/4 {
		t.Errorf("of the first %d entries, only %d are from the older half of the backlog", half, older)
	}
}
