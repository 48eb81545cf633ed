package e2e

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/broker"
	"ledger/internal/broker/kafka"
	"ledger/internal/decode/jsonl"
	"ledger/test/testkit"
)

// The recorded payments are a capture of 10000 with a fee of 320, and a refund of 2500 with 80 given back.
var recordedBalances = map[string]int64{"assets:receivable USD": 7500, "liabilities:merchants:m_1 USD": 7260, "revenue:fees USD": 240}

func TestWhatDebeziumSendsIsBookedWithNoSettings(t *testing.T) {
	for _, name := range []string{"default", "schemaless", "expanded"} {
		t.Run(name, func(t *testing.T) {
			w := world(t, 1)
			text, err := os.ReadFile("../../internal/decode/testdata/debezium/" + name + ".jsonl")
			testkit.Check(t, err)
			testkit.Check(t, jsonl.Each(strings.NewReader(string(text)), func(_ int, line []byte) error {
				var sent struct {
					Key, Payload string
					Headers      []string
				}
				testkit.Check(t, json.Unmarshal(line, &sent, json.MatchCaseInsensitiveNames(true)))
				record := kgo.KeyStringRecord(sent.Key, sent.Payload)
				for header := range slices.Chunk(sent.Headers, 2) {
					record.Headers = append(record.Headers, kgo.RecordHeader{Key: header[0], Value: []byte(header[1])})
				}
				w.PublishRecords(record)
				return nil
			}))
			service := w.Serve()
			service.Drain()
			testkit.Equal(t, "balances", service.Balances(), recordedBalances)
			testkit.Equal(t, "events under the outbox's ids", w.DB.Count("events WHERE id LIKE '7b1c7a52-%' AND payment_id = 'pay_1'"), 3)
		})
	}
}

// avroPayment returns the records that fastavro wrote, and a fake registry that fails while down is set.
func avroPayment(t *testing.T, down *atomic.Bool) (records []*kgo.Record, registryFlag string) {
	var written struct {
		Replies map[string]jsontext.Value
		Payment []broker.Message
	}
	text, err := os.ReadFile("../../internal/decode/registry/testdata/avro.json")
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(text, &written))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); down.Load() || password != "hunter2" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		_, _ = w.Write(written.Replies[r.URL.Path])
	}))
	t.Cleanup(server.Close)
	for _, message := range written.Payment {
		records = append(records, kafka.Record("", message))
	}
	return records, "--schema-registry-url=" + strings.Replace(server.URL, "//", "//me:hunter2@", 1)
}

func TestAvroWaitsDuringARegistryOutage(t *testing.T) {
	w := world(t, 1)
	var down atomic.Bool
	records, registryFlag := avroPayment(t, &down)
	w.PublishRecords(records...)
	w.Run("check").Expect(t, 3, "dead 3", "--schema-registry-url")
	w.Run("check", registryFlag).Expect(t, 0, "applied 3", "72.60")

	down.Store(true)
	w.Run("check", registryFlag).Expect(t, 1, "schema registry: it answers 503")
	service := w.Serve(registryFlag)
	testkit.Eventually(t, "the outage is logged", func() bool { return strings.Contains(service.Said(), "schema registry") })
	down.Store(false)
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), recordedBalances)
	testkit.Equal(t, "letters", w.DB.Count("letters"), 0)
	testkit.Equal(t, "the password is in the log", strings.Contains(service.Said(), "hunter2"), false)
}

func TestAvroLettersAreBookedOnceTheRegistryIsConfigured(t *testing.T) {
	w := world(t, 1)
	records, registryFlag := avroPayment(t, new(atomic.Bool))
	w.PublishRecords(records...)
	without := w.Serve()
	without.Drain()
	without.Stop()

	service := w.Serve(registryFlag)
	for _, offset := range []int{2, 0, 1} { // the refund is early, and follows its capture in
		id := testkit.Value[string](w.DB, "SELECT id FROM letters WHERE record_offset = $1", offset)
		testkit.Post[map[string]any](service, "/v1/dlq/"+id+"/replay", "{}")
	}
	testkit.Equal(t, "balances", service.Balances(), recordedBalances)

	// The same key with another amount is a conflict, which shows both sides as read.
	other := strings.Replace(string(records[1].Value), "\xa0\x9c\x01", "\xa2\x9c\x01", 1)
	w.PublishRecords(kgo.KeyStringRecord(string(records[1].Key), other))
	service.Drain()
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"conflict"})
	testkit.Equal(t, "fields", testkit.Get[api.Letter](service, "/v1/dlq/"+service.Letters()[0].ID).Conflict.Fields, []string{"amount"})
}

func TestAForbiddenSchemaDoesNotHoldItsPartition(t *testing.T) {
	w := world(t, 1)
	var granted atomic.Bool
	registry := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/subjects":
			_, _ = reply.Write([]byte(`["other-value"]`))
		case granted.Load():
			_, _ = reply.Write([]byte(`{"schema":"\"string\""}`))
		default:
			http.Error(reply, `{"error_code":40301,"message":"denied"}`, http.StatusForbidden)
		}
	}))
	defer registry.Close()
	event := capture("e1", 100)
	w.Publish(string(binary.AppendVarint([]byte{0, 0, 0, 0, 7}, int64(len(event))))+event, capture("e2", 20))
	service := w.Serve("--schema-registry-url=" + registry.URL)
	service.Drain()
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"malformed"})
	testkit.Equal(t, "what is booked meanwhile", service.Balances()["assets:receivable USD"], int64(20))

	granted.Store(true)
	testkit.Post[api.ReplayResult](service, "/v1/dlq/"+service.Letters()[0].ID+"/replay", "{}")
	testkit.Equal(t, "what is booked after the replay", service.Balances()["assets:receivable USD"], int64(120))
}

func TestCheckAFile(t *testing.T) {
	t.Parallel()
	check := func(text string, args ...string) testkit.Output {
		return testkit.Run(t, testkit.Command(t, append([]string{"check", testkit.File(t, text)}, args...)...))
	}
	lines := []string{
		"\uFEFF" + payment("e1", "refunded", "p1", 30), "", payment("e2", "captured", "p1", 100), payment("e2", "captured", "p1", 100),
		capture("e3", "10.50"), capture("e4", "1.0"), payment("e5", "refunded", "p2", 1),
	}
	check(strings.Join(lines[:4], "\r\n")).Expect(t, 0, "applied 2 redelivered 1", "m1 USD 0.30 1.00 0.70")
	whole := strings.Join(lines, "\r\n")
	check(whole).Expect(t, 3, "invalid: 2 messages line 5: amount is 10.50", "out_of_order: 1 message line 7", "payment.imported")
	check(whole, "--json").Expect(t, 3, `"messages": 6`, `"dead": 3`, `"count": 2`, `"line": 5`, `"balance": 70`)
	check(whole, "--amount-unit=major", "--ignore-types=*.refunded").Expect(t, 0, "applied 3", "ignored 2", "111.50")
	check("").Expect(t, 0, "No messages")
	check("", "--schema-registry-url=registry").Expect(t, 2, "--schema-registry-url")
}

func TestCheckATopicReadsWhatIsCommittedAndLeavesNoTrace(t *testing.T) {
	w := world(t, 1)
	w.Run("check").Expect(t, 0, "No messages")
	w.Run("check", "--topic=no-such-topic").Expect(t, 1, "does not exist")
	w.PublishRecords(&kgo.Record{Value: []byte("{"), Timestamp: time.Now().Add(-48 * time.Hour)})

	producer, err := w.Cluster.Client(kgo.TransactionalID(w.Topic), kgo.DefaultProduceTopic(w.Topic))
	testkit.Check(t, err)
	defer producer.Close()
	for i := range 3 { // committed, aborted, and left open
		testkit.Check(t, producer.BeginTransaction())
		testkit.Check(t, producer.ProduceSync(t.Context(), kgo.StringRecord(capture(fmt.Sprint("e", i), 1<<i))).FirstErr())
		if i < 2 {
			testkit.Check(t, producer.EndTransaction(t.Context(), i == 0))
		}
	}
	w.Run("check").Expect(t, 3, "applied 1 dead 1", "partition 0, offset 0", "m1 USD 0.00 0.01 0.01")
	w.Run("check", "--start-at=24h").Expect(t, 0, "applied 1")

	groups, err := w.Admin.ListGroups(t.Context())
	testkit.Check(t, err)
	testkit.Equal(t, "a group was joined", slices.Contains(groups.Groups(), w.Topic), false)
	testkit.Equal(t, "dead letters published", len(w.ReadTopic(w.Topic+".dlq")), 0)
}

func TestCheckReadsEveryPartitionOfAHighlyCompressedTopic(t *testing.T) {
	w := world(t, 3)
	producer := w.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
	for i := range 60 {
		id := fmt.Sprint("e", i)
		value := strings.Replace(capture(id, 1), "{", `{"pad":"`+strings.Repeat("x", 250_000)+`",`, 1)
		testkit.Check(t, producer.ProduceSync(t.Context(), kgo.KeyStringRecord(id, value)).FirstErr())
	}
	w.Run("check").Expect(t, 0, "applied 60")
}
