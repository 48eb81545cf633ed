package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var (
	release  = flag.String("release", "5429483", "the released commit to compare with")
	migrated = flag.Int("migrated", 5_000_000, "the events in the larger of the books that are migrated")
)

// inTurn measures with the released binary and with today's, each first in every other round.
func inTurn[T any](b *testing.B, l *backlog, measure func() T) (released, today []T) {
	results := map[string][]T{}
	binaries := []string{testkit.Released(b, *release), ""}
	for round := range *rounds {
		for turn := range binaries {
			l.Binary = binaries[(round+turn)%2]
			results[l.Binary] = append(results[l.Binary], measure())
			l.drop(b)
		}
	}
	return results[binaries[0]], results[""]
}

func compareDrains(b *testing.B, name string, l *backlog, args ...string) {
	released, today := inTurn(b, l, func() drained { return l.drain(1, args...) })
	var ratios []float64
	fmt.Printf("\n%-16s %9s %5s %7s %5s\n", name, "events/s", "MiB", "B/event", "WAL")
	for round := range today {
		ratios = append(ratios, today[round].rate/released[round].rate)
		for i, d := range []drained{released[round], today[round]} {
			fmt.Printf("%-16s %9.0f %5d %7.0f %5.0f\n", []string{"release", "today"}[i], d.rate, d.memory, d.stored, d.wal)
		}
	}
	fmt.Printf("today's rate is %.2f times the release's: the median of %.2f\n", median(ratios), ratios)
}

// BenchmarkRelease drains the same backlogs with a released binary and with today's.
func BenchmarkRelease(b *testing.B) {
	server := durablePostgres(b)
	compareDrains(b, "captures", newBacklog(b, server, traffic.Mix{}, *events))
	compareDrains(b, "mixed lifecycle", newBacklog(b, server, traffic.Mix{Lifecycle: true, Duplicates: 0.05}, *events))
}

// BenchmarkSingly gives each capture its own transaction, as a quiet topic does.
func BenchmarkSingly(b *testing.B) {
	compareDrains(b, "singly", newBacklog(b, durablePostgres(b), traffic.Mix{}, 30_000), "--batch-size=1")
}

// BenchmarkQuiet counts the round trips of a booking, and then the statements of an instance that has nothing to do.
func BenchmarkQuiet(b *testing.B) {
	const idle = 20 * time.Second
	l := newBacklog(b, durablePostgres(b), traffic.Mix{}, 2000)
	released, today := inTurn(b, l, func() string {
		l.migrateAnew()
		wire := testkit.NewWire(b, l.server.Port, 0)
		service := l.serve(1, "--batch-size=1", "--database-url", wire.Through(l.DB.URL))[0]
		defer service.Stop()
		l.awaitBooked(l.size)
		time.Sleep(idle / 4)
		before := wire.Statements.Load()
		time.Sleep(idle)
		return fmt.Sprintf("%d round trips, %.1f statements/s", median(wire.Bookings()), float64(wire.Statements.Load()-before)/idle.Seconds())
	})
	fmt.Printf("\nrelease %q\ntoday   %q\n", released, today)
}

// BenchmarkMigration has the release book a small and a large backlog, and times `ledger migrate` on copies of each.
func BenchmarkMigration(b *testing.B) {
	server := durablePostgres(b)
	var books []*backlog
	for _, size := range []int{*migrated / 1000, *migrated} {
		l := newBacklog(b, server, traffic.Mix{}, size)
		l.Binary = testkit.Released(b, *release)
		l.drain(1)
		l.DB.Close() // a database cannot be copied while it has connections
		l.Binary, books = "", append(books, l)
	}
	admin, times := testkit.EmptyDatabase(b, server), make([][]time.Duration, len(books))
	for range *rounds {
		for i, l := range books {
			admin.Do(`CREATE DATABASE copy STRATEGY FILE_COPY TEMPLATE ` + l.DB.Name)
			command := l.Command("migrate", "--database-url", server.URL("copy"))
			started := time.Now()
			testkit.Run(b, command).Expect(b, 0)
			times[i] = append(times[i], time.Since(started))
			admin.Do(`DROP DATABASE copy WITH (FORCE)`)
		}
	}
	fmt.Printf("\n%d events: %v\n%d events: %v\nratio of the medians: %.2f\n", books[0].size, times[0], books[1].size, times[1],
		float64(median(times[1]))/float64(median(times[0])))
}
