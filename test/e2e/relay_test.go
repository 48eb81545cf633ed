package e2e

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	random "math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/api"
	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

var outboxRows = flag.Int("outbox-rows", 8000, "how many rows are committed while relays are killed")

// paymentService is a producer's database, with the outbox table that most have.
type paymentService struct {
	*testkit.Database
	t testing.TB
}

func newPaymentService(t testing.TB) paymentService {
	db := testkit.EmptyDatabase(t, testkit.SharedPostgres(t))
	db.Do(`CREATE TABLE outbox (id BIGSERIAL PRIMARY KEY, event_type TEXT, payload JSONB,
		created_at TIMESTAMP DEFAULT now(), published BOOLEAN DEFAULT false, published_at TIMESTAMP)`)
	return paymentService{db, t}
}

func (p paymentService) add(eventType, payload string) {
	p.Do(`INSERT INTO outbox (event_type, payload) VALUES ($1, $2)`, eventType, payload)
}

func (p paymentService) relay(w *testkit.World, args ...string) *testkit.Instance {
	return testkit.Start(p.t, w.Command(append([]string{"relay", "--database-url", p.URL}, args...)...))
}

func (p paymentService) awaitUnpublished(rows int) {
	p.t.Helper()
	testkit.Eventually(p.t, "the rows are published", func() bool { return p.Count("outbox WHERE published IS NOT TRUE") == rows })
}

func row(paymentID string, amount int) string {
	return fmt.Sprintf(`{"payment_id":%q,"merchant_id":"m1","currency":"USD","amount":%d}`, paymentID, amount)
}

func awaitMetric(t *testing.T, i *testkit.Instance, lines ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprint("the metrics have ", lines), func() bool {
		text, _ := i.Bytes(t.Context(), http.MethodGet, "/metrics", nil, nil)
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(string(text), "\n"+line+"\n") })
	})
}

// stoppableKafka is a broker of the test's own: Apache Kafka where there is one, and otherwise the in-process broker.
func stoppableKafka(t *testing.T) (cluster kafka.Cluster, stop, start func()) {
	dir := t.TempDir()
	if os.Getenv("LEDGER_TEST_KAFKA") != "" {
		apache, err := testkit.StartApacheKafka(t.Context(), dir, 1)
		t.Cleanup(apache.Stop)
		testkit.Check(t, err)
		start = func() { testkit.Check(t, errors.Join(apache.StartNode(0), apache.Await(t.Context()))) }
		return apache.Cluster, func() { apache.StopNode(0) }, start
	}
	address, closeBroker := fmt.Sprint("127.0.0.1:", local.FreePort()), func() {}
	start = func() {
		listener, err := net.Listen("tcp", address)
		testkit.Check(t, err)
		broker, err := local.StartBroker(listener, dir)
		testkit.Check(t, err)
		closeBroker = sync.OnceFunc(broker.Close)
	}
	stop = func() { closeBroker() }
	start()
	t.Cleanup(stop)
	return kafka.Cluster{Brokers: []string{address}}, stop, start
}

// write commits rows as captures of 1, 2, 3… for each of some payments. Some transactions are slow, and some roll back.
func (p paymentService) write(ctx context.Context, writer, rows int) error {
	const perTransaction, perPayment = 10, 5
	for done := 0; done < rows; {
		commits := random.IntN(10) > 0
		var payloads []string
		for i := done; i < done+perTransaction; i++ {
			payments := 2 * perTransaction / perPayment // so that a payment has rows both within a transaction and across two
			payload := row(fmt.Sprintf("p%d-%d-%d", writer, i/(payments*perPayment), i%payments), i/payments%perPayment+1)
			if !commits {
				payload = row("rolled back", 1000)
			}
			payloads = append(payloads, payload)
		}
		tx, err := p.Begin(ctx)
		if err != nil {
			return err
		}
		_, err = tx.Exec(ctx, `INSERT INTO outbox (event_type, payload) SELECT 'payment.captured', unnest($1::text[])::jsonb`, payloads)
		if random.IntN(25) == 0 {
			time.Sleep(random.N(500 * time.Millisecond))
		}
		if commits {
			err, done = errors.Join(err, tx.Commit(ctx)), done+perTransaction
		} else {
			err = errors.Join(err, tx.Rollback(ctx))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func TestRelaysAreKilledWhileKafkaRestarts(t *testing.T) {
	t.Parallel()
	const writers = 8
	cluster, stopKafka, startKafka := stoppableKafka(t)
	w, payments := testkit.NewWorldOn(t, testkit.SharedPostgres(t), cluster, 6), newPaymentService(t)
	service := w.Serve()
	relays := []*testkit.Instance{payments.relay(w), payments.relay(w)}

	var writing sync.WaitGroup
	defer writing.Wait()
	for writer := range writers {
		writing.Go(func() {
			if err := payments.write(t.Context(), writer, *outboxRows/writers); err != nil {
				t.Error(err)
			}
		})
	}
	kills, restarts := 0, 0
	for published := 0; published < *outboxRows && !t.Failed(); {
		time.Sleep(random.N(400 * time.Millisecond)) // the moment of the kill
		if restarts < 2 && published > (restarts+1)**outboxRows/5 {
			stopKafka()
			startKafka()
			restarts++
		}
		victim := random.IntN(len(relays))
		relays[victim].End(syscall.SIGKILL)
		relays[victim], kills = payments.relay(w), kills+1
		// On a busy machine, kills that did not wait for progress would come before a relay had started.
		before := published
		testkit.Eventually(t, "more rows are published", func() bool {
			published = payments.Count("outbox WHERE published")
			return published > before
		})
	}
	service.Drain()

	t.Logf("%d rows, %d rolled back, %d kills, %d restarts of Kafka, %d records", *outboxRows,
		testkit.Value[int](payments.Database, `SELECT last_value FROM outbox_id_seq`)-*outboxRows, kills, restarts,
		testkit.Value[int](w.DB, `SELECT sum(next_offset) FROM partitions`))
	testkit.Equal(t, "events", w.DB.Count("events"), *outboxRows)
	testkit.Equal(t, "letters", w.DB.Count("letters"), 0)
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(3**outboxRows))
	testkit.Equal(t, "payments out of order", w.DB.Count(`(SELECT FROM journal JOIN events ON (events.payment_number, number) = (journal.payment_number, event_number)
		GROUP BY payment_id HAVING array_agg(amount ORDER BY seq) <> '{1,2,3,4,5}') AS wrong`), 0)
}

func TestARowThatCommitsLateIsRelayed(t *testing.T) {
	w, payments := world(t, 1), newPaymentService(t)
	relay := payments.relay(w, "--prune-after=1s")
	testkit.Check(t, pgx.BeginFunc(t.Context(), payments.Pool, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), `INSERT INTO outbox (event_type, payload, published) VALUES ('payment.captured', $1, NULL)`, row("late", 1))
		payments.add("payment.captured", row("early", 2))
		payments.awaitUnpublished(0)
		return err
	}))
	testkit.Eventually(t, "both are published and pruned", func() bool { return payments.Count("outbox") == 0 })
	sent := w.ReadTopic(w.Topic)
	testkit.Equal(t, "keys", []string{string(sent[0].Key), string(sent[1].Key)}, []string{"early", "late"})
	_, err := relay.Bytes(t.Context(), http.MethodGet, "/healthz", nil, nil)
	testkit.Check(t, err)
	testkit.Equal(t, "it asks for an index", strings.Contains(relay.Said(), "CREATE INDEX"), true)
	relay.Stop()
}

func TestARelayedEventKeepsItsKey(t *testing.T) {
	w, ours, theirs := world(t, 1), newPaymentService(t), newPaymentService(t)
	service := w.Serve()
	cloudEvent := `{"specversion":"1.0","id":"e2","source":"/shop","type":"payment.captured","time":"2026-03-01T10:00:00Z","data":` + row("p2", 10) + `}`
	for range 2 { // the service wrote each of these twice
		ours.add("payment.captured", capture("e1", 1))
		ours.add("payment.captured", cloudEvent)
		ours.add("payment.captured", capture(strings.Repeat("e", 300), 7))
	}
	for _, payments := range []paymentService{ours, theirs} {
		payments.Do(`INSERT INTO outbox VALUES (99, 'payment.captured', $1, '2026-03-02', false)`, row("p3", 100))
	}
	theirs.add("payment.captured", capture("e3", 1000))
	w.Publish(capture("e3", 1000))

	for _, zone := range []string{"UTC", "Asia/Tokyo"} { // the second time is a retry, by another process
		ours.Do(`ALTER DATABASE ` + ours.Name + ` SET timezone = '` + zone + `'`)
		ours.Do(`UPDATE outbox SET published = false`)
		relay := ours.relay(w)
		ours.awaitUnpublished(0)
		relay.Stop()
	}
	theirs.relay(w, "--unscoped")
	theirs.awaitUnpublished(0)
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(1+10+2*100+1000))
	testkit.Equal(t, "an id that cannot be read is not replaced", slices.Compact(w.DB.Dead()), []string{"invalid"})
	testkit.Equal(t, "the payload's own time", testkit.Get[api.Event](service, "/v1/events/e2?source=/shop").OccurredAt.Day(), 1)
}

func TestAStuckRowHoldsBackOnlyItsOwnKey(t *testing.T) {
	w, payments := world(t, 1), newPaymentService(t)
	var noise strings.Builder
	for noise.Len() < 2<<20 {
		noise.WriteString(rand.Text())
	}
	payments.add("payment.captured", row("p1", 1))
	payments.add("payment.captured", strings.Replace(row("p1", 2), "{", `{"note":"`+noise.String()+`",`, 1))
	const behind = 5500 // more than a pass reads
	payments.Do(`INSERT INTO outbox (event_type, payload) SELECT 'payment.captured', $1 FROM generate_series(1, $2)`, row("p1", 3), behind)
	payments.add("payment.captured", row("p2", 4))

	relay := payments.relay(w)
	awaitMetric(t, relay, "ledger_outbox_stuck 1", fmt.Sprint("ledger_outbox_depth ", behind+1), `ledger_circuit_state{dependency="kafka"} 0`)
	testkit.Equal(t, "records", len(w.ReadTopic(w.Topic)), 2)
	testkit.Equal(t, "reports of the row", strings.Count(relay.Said(), `"row":2,`), 1)

	payments.Do(`DELETE FROM outbox WHERE id > 3`)
	payments.Do(`UPDATE outbox SET payload = payload - 'note' WHERE id = 2`)
	awaitMetric(t, relay, "ledger_outbox_stuck 0", "ledger_outbox_depth 0")
	var amounts []string
	for _, record := range w.ReadTopic(w.Topic) {
		amounts = append(amounts, string(record.Value[len(`{"amount": `)]))
	}
	testkit.Equal(t, "order", amounts, []string{"1", "4", "2", "3"})
}

func TestTheRelayReportsAPolicyThatBlocksItsUpdates(t *testing.T) {
	w, payments := world(t, 1), newPaymentService(t)
	server := testkit.SharedPostgres(t)
	role, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	payments.Do(`GRANT SELECT, UPDATE ON outbox TO ` + role.Name + `;
		ALTER TABLE outbox ENABLE ROW LEVEL SECURITY; CREATE POLICY reads ON outbox FOR SELECT USING (true)`)
	payments.add("payment.captured", row("p1", 1))
	relay := testkit.Start(t, w.Command("relay", "--database-url", role.URL(server.Port, payments.Name)))
	testkit.Eventually(t, "the log says why", func() bool { return strings.Contains(relay.Said(), "cannot be marked") })
	testkit.Equal(t, "it warned at its start", strings.Contains(relay.Said(), "row-level security"), true)
}

func TestTheRelayNamesWhatIsWrongWithItsTable(t *testing.T) {
	w := world(t, 1)
	for table, say := range map[string]string{"outbox": "does not exist", "absent": "--init", "x; DROP TABLE head": "not a valid identifier"} {
		w.Run("relay", "--http-addr=127.0.0.1:0", "--table", table).Expect(t, 1, say)
	}
	if said := w.Run("relay", "--amqp-queue=q", "--amqp-url=amqp://u:hunter2#@[").Expect(t, 2, "--amqp-url"); strings.Contains(said.Stderr, "hunter2") {
		t.Error(said.Stderr)
	}

	const odd = `public."Odd ""; name%s"`
	relay := testkit.Start(t, w.Command("relay", "--init", "--table", odd))
	awaitMetric(t, relay, "ledger_outbox_depth 0")
	testkit.Equal(t, "it asks for an index", strings.Contains(relay.Said(), "CREATE INDEX"), false)
	w.DB.Do(`INSERT INTO `+odd+` (event_type, payload) VALUES ('payment.captured', $1)`, row("p1", 1))
	testkit.Eventually(t, "the row is published", func() bool { return w.DB.Count(odd+" WHERE published AND published_at IS NOT NULL") == 1 })
}
