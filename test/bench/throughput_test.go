package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"ledger/internal/service/local"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var (
	events = flag.Int("events", 1_500_000, "the backlog of each throughput run")
	rounds = flag.Int("rounds", 3, "how often each throughput run is repeated")
)

const partitions = 6

// backlog is a topic that can be drained into one empty ledger after another.
type backlog struct {
	*testkit.World
	server *local.Postgres
	size   int
}

func newBacklog(b *testing.B, server *local.Postgres, mix traffic.Mix, size int) *backlog {
	w := testkit.NewWorldOn(b, server, testkit.SharedBroker(b), partitions)
	w.PublishTraffic(traffic.Stream(1, mix), size, nil)
	return &backlog{w, server, size}
}

// serve starts instances with the service's own defaults.
func (l *backlog) serve(instances int, args ...string) (started []*testkit.Instance) {
	for range instances {
		started = append(started, testkit.Start(l.T, l.Command(append([]string{"serve", "--group", l.DB.Name}, args...)...)))
	}
	return started
}

func (l *backlog) awaitBooked(offsets int) {
	for testkit.Value[int](l.DB, `SELECT coalesce(sum(next_offset), 0) FROM partitions`) < offsets {
		time.Sleep(20 * time.Millisecond)
	}
}

// drained is what a backlog cost.
type drained struct {
	rate        float64
	memory      int     // MiB, of the largest instance
	stored, wal float64 // bytes for each event
}

// drain times an empty ledger from the start of its processes until the last offset has committed.
func (l *backlog) drain(instances int, args ...string) (d drained) {
	l.migrateAnew()
	l.DB.Do(`CHECKPOINT`)
	empty, logged, started := databaseSize(l.DB), walSize(l.DB), time.Now()
	running := l.serve(instances, args...)
	l.awaitBooked(l.size)
	d.rate = float64(l.size) / time.Since(started).Seconds()
	for _, instance := range running {
		d.memory = max(d.memory, instance.PeakMemory())
		instance.Stop()
	}
	d.stored, d.wal = (databaseSize(l.DB)-empty)/float64(l.size), (walSize(l.DB)-logged)/float64(l.size)
	return d
}

// migrateAnew gives the topic an empty ledger. That also builds the binary, before any clock starts.
func (l *backlog) migrateAnew() {
	l.DB = testkit.EmptyDatabase(l.T, l.server)
	l.Run("migrate").Expect(l.T, 0)
}

// drop removes the ledger, so that vacuuming it does not weigh on the next run.
func (l *backlog) drop(b *testing.B) {
	l.DB.Close()
	testkit.EmptyDatabase(b, l.server).Do(`DROP DATABASE ` + l.DB.Name + ` WITH (FORCE)`)
}

func databaseSize(db *testkit.Database) float64 {
	return testkit.Value[float64](db, `SELECT pg_database_size(current_database())`)
}

func walSize(db *testkit.Database) float64 {
	return testkit.Value[float64](db, `SELECT pg_current_wal_lsn() - '0/0'`)
}

func BenchmarkThroughput(b *testing.B) {
	server := durablePostgres(b)
	captures := newBacklog(b, server, traffic.Mix{}, *events)
	runs := []struct {
		name      string
		backlog   *backlog
		instances int
	}{
		{"captures", captures, 1},
		{"captures, three instances", captures, 3},
		{"captures, 1% poison, 1% early", newBacklog(b, server, traffic.Mix{Poison: 0.01, EarlyRefunds: 0.01}, *events), 1},
		{"mixed lifecycle", newBacklog(b, server, traffic.Mix{Lifecycle: true, Duplicates: 0.05}, *events), 1},
	}

	rates, notes := map[string][]float64{}, map[string]string{}
	for range *rounds {
		rate, _ := baseline(b, server, 4)
		rates["baseline"], rates["floor"] = append(rates["baseline"], rate), append(rates["floor"], floor(b, server))
		for _, run := range runs {
			d := run.backlog.drain(run.instances)
			run.backlog.drop(b)
			rates[run.name], notes[run.name] = append(rates[run.name], d.rate), fmt.Sprintf("%4d MiB %5.0f", d.memory, d.stored)
		}
	}

	// Ratios are taken round by round, so that a slow minute on the machine cancels out.
	against := func(name, yardstick string) float64 {
		var ratios []float64
		for round, rate := range rates[name] {
			ratios = append(ratios, rate/rates[yardstick][round])
		}
		return median(ratios)
	}
	fmt.Printf("\n%-30s %9s %10s %8s %11s %8s %5s\n", "", "events/s", "x baseline", "of floor", "of captures", "resident", "B/event")
	for _, name := range []string{"baseline", "floor", runs[0].name, runs[1].name, runs[2].name, runs[3].name} {
		fmt.Printf("%-30s %9.0f %10.1f %7.0f%% %10.0f%% %s\n", name, median(rates[name]), against(name, "baseline"),
			100*against(name, "floor"), 100*against(name, "captures"), notes[name])
	}
}
