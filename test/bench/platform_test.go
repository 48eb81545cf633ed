package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var (
	orders   = flag.Int("orders", 500_000, "the backlog of each run of orders")
	releases = flag.Int("releases", 1_000_000, "how many releases are due at once")
)

// BenchmarkOrders drains orders of three sellers whose money is pending, beside plain captures under both rulebooks.
func BenchmarkOrders(b *testing.B) {
	server, platform := durablePostgres(b), []string{"--rules=platform"}
	plain := newBacklog(b, server, traffic.Mix{}, *orders)
	split := &backlog{testkit.NewWorldOn(b, server, testkit.SharedBroker(b), partitions), server, *orders}
	split.PublishTraffic(traffic.Orders(1, time.Time{}, time.Now().AddDate(0, 0, 7)), *orders, nil)
	runs := []struct {
		name          string
		backlog       *backlog
		flags         []string
		ratios, rates []float64
		memory        int
		bytes         float64
	}{
		{name: "captures, standard", backlog: plain}, {name: "captures, platform", backlog: plain, flags: platform},
		{name: "three sellers and a delay", backlog: split, flags: platform},
	}
	for round := range *rounds {
		for i := range runs {
			run := &runs[i]
			d := run.backlog.drain(1, run.flags...)
			testkit.Equal(b, "entries", run.backlog.DB.Count("journal"), *orders)
			run.backlog.drop(b)
			run.rates, run.memory, run.bytes = append(run.rates, d.rate), max(run.memory, d.memory), d.stored
			run.ratios = append(run.ratios, d.rate/runs[0].rates[round])
		}
	}
	fmt.Printf("\n%-28s %9s %11s %9s %8s\n", "", "events/s", "of captures", "resident", "B/event")
	for _, run := range runs {
		fmt.Printf("%-28s %9.0f %10.0f%% %5d MiB %8.0f\n", run.name, median(run.rates), 100*median(run.ratios), run.memory, run.bytes)
	}
}

// BenchmarkReleases books orders whose releases are all due, and then publishes 200 captures a second while those run.
func BenchmarkReleases(b *testing.B) {
	const perSecond = 200
	server := durablePostgres(b)
	l := &backlog{testkit.NewWorldOn(b, server, testkit.SharedBroker(b), partitions), server, *releases}
	l.PublishTraffic(traffic.Orders(1, time.Now().AddDate(0, 0, -8), time.Now().AddDate(0, 0, -1)), l.size, nil)
	service := l.serve(1, "--rules=platform")[0].Ready()
	l.awaitBooked(l.size)
	due, started := l.DB.Count("alarms"), time.Now()

	next, sent := traffic.Stream(9, traffic.Mix{}), map[string]time.Time{}
	for len(sent)%perSecond != 0 || testkit.Value[bool](l.DB, `SELECT EXISTS (SELECT FROM alarms ORDER BY run_at DESC LIMIT 1)`) {
		e, at := next(), started.Add(time.Duration(len(sent))*time.Second/perSecond)
		time.Sleep(time.Until(at))
		sent[e.ID] = at
		l.Producer.Produce(b.Context(), &kgo.Record{Key: []byte(e.Key()), Value: e.JSON()}, nil)
	}
	took := time.Since(started)
	l.awaitBooked(l.size + len(sent))
	testkit.Equal(b, "entries, and pending money", []int{l.DB.Count("journal"),
		l.DB.Count("balances WHERE account LIKE '%pending%' AND debits <> credits")},
		[]int{2*l.size + len(sent), 0})

	var latencies []time.Duration
	for id, at := range sent {
		booked := testkit.Value[time.Time](l.DB, `SELECT booked_at FROM events JOIN journal ON number = event_number WHERE id = $1`, id)
		latencies = append(latencies, booked.Sub(at))
	}
	fmt.Printf("\n%d releases were due, and ran in %v (%.0f/s) within %d MiB.\n"+
		"%d live captures were booked after %v at the median, %v at p99 and %v at most\n",
		due, took.Round(time.Second), float64(due)/took.Seconds(), service.PeakMemory(), len(sent),
		median(latencies).Round(time.Millisecond), percentile(latencies, 99).Round(time.Millisecond),
		slices.Max(latencies).Round(time.Millisecond))
}
