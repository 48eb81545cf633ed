package bench

import (
	"flag"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/service/local"
	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

var outboxRows = flag.Int("outbox-rows", 200_000, "the backlog of each run of the relay")

// fullOutbox is the common table, with no index but its key. Each payment has four rows.
func fullOutbox(b *testing.B, server *local.Postgres) *testkit.Database {
	db := testkit.EmptyDatabase(b, server)
	db.Do(`CREATE TABLE outbox (id bigserial PRIMARY KEY, event_type text, payload jsonb,
		created_at timestamptz DEFAULT now(), published boolean DEFAULT false, published_at timestamptz)`)
	db.Do(`INSERT INTO outbox (event_type, payload) SELECT 'payment.captured', jsonb_build_object('id', 'evt_' || n,
		'payment_id', 'pay_' || n / 4, 'merchant_id', 'm_' || n / 4 % 1000, 'amount', 500 + n % 50000, 'fee', 30, 'currency', 'USD')
		FROM generate_series(1, $1) AS n`, *outboxRows)
	db.Do(`VACUUM ANALYZE outbox`)
	db.Do(`CHECKPOINT`)
	return db
}

// rowByRow is the usual relay: it reads 100 rows, and publishes and marks each in turn.
func rowByRow(b *testing.B, w *testkit.World, db *testkit.Database) float64 {
	type row struct {
		id int64
		kgo.Record
	}
	started, sent := time.Now(), 0
	for time.Since(started) < 6*time.Second && sent < *outboxRows {
		rows, err := postgres.Collect(b.Context(), db, func(r *row) []any { return []any{&r.id, &r.Key, &r.Value} },
			`SELECT id, payload ->> 'payment_id', payload::text FROM outbox WHERE NOT published ORDER BY id LIMIT 100`)
		testkit.Check(b, err)
		for _, r := range rows {
			w.PublishRecords(&r.Record)
			db.Do(`UPDATE outbox SET published = true, published_at = now() WHERE id = $1`, r.id)
			sent++
		}
	}
	return float64(sent) / time.Since(started).Seconds()
}

// relayed times the built binary from its start until the last row is marked.
func relayed(b *testing.B, w *testkit.World, db *testkit.Database) float64 {
	command := w.Command("relay", "--database-url", db.URL)
	started := time.Now()
	relay := testkit.Start(b, command)
	defer relay.Stop()
	testkit.Eventually(b, "the last row is marked", func() bool {
		return testkit.Value[bool](db, `SELECT published FROM outbox WHERE id = $1`, *outboxRows)
	})
	rate := float64(*outboxRows) / time.Since(started).Seconds()
	testkit.Equal(b, "rows left", db.Count("outbox WHERE NOT published"), 0)
	return rate
}

func BenchmarkRelay(b *testing.B) {
	server := durablePostgres(b)
	w := testkit.NewWorldOn(b, server, testkit.SharedBroker(b), partitions)
	var rates, yardsticks, ratios []float64
	for round := range *rounds {
		yardstick, rate := rowByRow(b, w, fullOutbox(b, server)), relayed(b, w, fullOutbox(b, server))
		rates, yardsticks, ratios = append(rates, rate), append(yardsticks, yardstick), append(ratios, rate/yardstick)
		b.Logf("round %d: relay %.0f rows/s, row by row %.0f, ratio %.1f", round+1, rate, yardstick, rate/yardstick)
	}
	b.ReportMetric(median(rates), "rows/s")
	b.ReportMetric(median(yardsticks), "row-by-row/s")
	b.ReportMetric(median(ratios), "x-row-by-row")
}
