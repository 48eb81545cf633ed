// Package bench measures the built binary against two yardsticks, taken in the same run on the same Postgres.
// docs/performance.md has the method and the figures.
package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestMain(m *testing.M) {
	testkit.Patience = time.Hour
	testkit.JIT = "-XX:TieredStopAtLevel=4" // Java's default, as on a real broker
	testkit.Main(m)
}

// durablePostgres has fsync and synchronous commit on, which is their default.
func durablePostgres(b *testing.B) *local.Postgres {
	testkit.NeedApacheKafka(b)
	return testkit.OwnPostgres(b, "shared_buffers=2GB", "max_wal_size=8GB")
}

const baselineTables = `
CREATE TABLE seen (key text PRIMARY KEY, outcome text, at timestamptz);
CREATE TABLE charges (id text PRIMARY KEY, account int, total bigint);
CREATE TABLE totals (account int PRIMARY KEY, total bigint NOT NULL) WITH (fillfactor = 50);
CREATE TABLE lines (n bigserial PRIMARY KEY, key text, account int, amount bigint);
CREATE INDEX ON lines (account, n);
INSERT INTO totals SELECT account, 0 FROM generate_series(-1, 1000) AS account;
ANALYZE totals;`

// One capture in one transaction and one round trip. Accounts 0 and -1 are receivable and fees; they are updated last,
// which holds their locks for the least time.
const baselineScript = `
\set merchant random_zipfian(1, 1000, 1.1)
\set amount random(500, 50000)
\set key random(0, 9223372036854775806)
\startpipeline
BEGIN;
INSERT INTO seen VALUES ('evt_' || :key::bigint, 'applied', now()) ON CONFLICT DO NOTHING;
INSERT INTO charges VALUES ('pay_' || :key::bigint, :merchant, :amount);
INSERT INTO lines (key, account, amount) VALUES
	('evt_' || :key::bigint, :merchant, 30 - :amount), ('evt_' || :key::bigint, -1, -30), ('evt_' || :key::bigint, 0, :amount);
UPDATE totals SET total = total + 30 - :amount WHERE account = :merchant;
UPDATE totals SET total = total - 30 WHERE account = -1;
UPDATE totals SET total = total + :amount WHERE account = 0;
COMMIT;
\endpipeline
`

// baseline is the usual design, driven by pgbench with no broker. It gives the rate and the median transaction.
func baseline(b *testing.B, server *local.Postgres, connections int) (rate float64, latency time.Duration) {
	db, dir := testkit.EmptyDatabase(b, server), b.TempDir()
	db.Do(baselineTables)
	said, err := exec.Command(server.Program("pgbench"), "--no-vacuum", "--protocol=prepared", "--time=6", "--log", "--sampling-rate=0.1",
		"--log-prefix="+dir+"/log", fmt.Sprint("--client=", connections), "--file="+testkit.File(b, baselineScript), db.URL).CombinedOutput()
	if err != nil {
		b.Fatalf("pgbench: %v\n%s", err, said)
	}
	rate, err = strconv.ParseFloat(string(regexp.MustCompile(`tps = ([\d.]+)`).FindSubmatch(said)[1]), 64)
	testkit.Check(b, err)

	logs, _ := filepath.Glob(dir + "/log*")
	log, err := os.ReadFile(logs[0])
	testkit.Check(b, err)
	var latencies []time.Duration
	for line := range strings.Lines(string(log)) {
		took, _ := time.ParseDuration(strings.Fields(line)[2] + "us")
		latencies = append(latencies, took)
	}
	return rate, median(latencies)
}

// floor is the least that remembering keys can cost: COPY into one unique index, and nothing else.
func floor(b *testing.B, server *local.Postgres) float64 {
	const connections, batches, batchSize = 2, 125, 2000
	db := testkit.EmptyDatabase(b, server)
	db.Do(`CREATE TABLE seen (key text COLLATE "C" PRIMARY KEY)`)
	started := time.Now()
	var writers sync.WaitGroup
	for range connections {
		writers.Go(func() {
			for range batches {
				if _, err := db.CopyFrom(b.Context(), pgx.Identifier{"seen"}, []string{"key"}, pgx.CopyFromSlice(batchSize, func(int) ([]any, error) {
					return []any{"evt_" + strconv.FormatUint(rand.Uint64(), 16)}, nil
				})); err != nil {
					b.Error(err)
				}
			}
		})
	}
	writers.Wait()
	return connections * batches * batchSize / time.Since(started).Seconds()
}

func median[T cmp.Ordered](values []T) T { return percentile(values, 50) }

func percentile[T cmp.Ordered](values []T, percent int) T {
	return slices.Sorted(slices.Values(values))[len(values)*percent/100]
}
