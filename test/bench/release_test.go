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

// BenchmarkRelease drains the same backlogs with a released binary and with today's, turn and turn about.
func BenchmarkRelease(b *testing.B) {
	server, released := durablePostgres(b), testkit.Released(b, *release)
	fmt.Printf("\n%-16s %5s %9s %9s %6s %12s %10s\n", "", "round", "release/s", "today/s", "ratio", "release MiB", "today MiB")
	for _, workload := range []struct {
		name string
		mix  traffic.Mix
	}{{"captures", traffic.Mix{}}, {"mixed lifecycle", traffic.Mix{Lifecycle: true, Duplicates: 0.05}}} {
		l := newBacklog(b, server, workload.mix, *events)
		var ratios []float64
		for round := range *rounds {
			rates, memory := map[string]float64{}, map[string]int{}
			for turn := range 2 { // each goes first in every other round
				l.Binary = []string{released, ""}[(round+turn)%2]
				rates[l.Binary], memory[l.Binary], _ = l.drain(1)
				l.drop(b)
			}
			ratios = append(ratios, rates[""]/rates[released])
			fmt.Printf("%-16s %5d %9.0f %9.0f %5.0f%% %12d %10d\n", workload.name, round+1, rates[released], rates[""], 100*ratios[round],
				memory[released], memory[""])
		}
		fmt.Printf("%-16s median %25.0f%%\n", workload.name, 100*median(ratios))
	}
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
