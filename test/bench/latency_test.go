package bench

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// BenchmarkLatency publishes captures at a steady rate, with Postgres a millisecond away. It times each from the
// moment that it was due to be sent until a balance read through the API includes it.
func BenchmarkLatency(b *testing.B) {
	server, next := durablePostgres(b), traffic.Stream(2, traffic.Mix{})

	// A new broker spends a whole core on compiling itself, which no broker in production does.
	l := newBacklog(b, server, traffic.Mix{}, 0)
	service := l.serve(1)[0].Ready()
	for started := time.Now(); time.Since(started) < 90*time.Second; {
		e := next()
		l.PublishRecords(&kgo.Record{Key: []byte(e.Key()), Value: e.JSON()})
	}
	service.Stop()

	for _, perSecond := range []int{46, 1000} {
		released, today := inTurn(b, l, func() []time.Duration {
			binary := l.Binary
			*l = *newBacklog(b, server, traffic.Mix{}, 0)
			l.Binary = binary
			l.migrateAnew()
			wire := testkit.NewWire(b, server.Port, time.Millisecond)
			service := l.serve(1, "--database-url", wire.Through(l.DB.URL))[0].Ready()
			defer service.Stop()
			const warmUp, timed = 5, 25 // seconds
			return l.latencies(b, service, next, perSecond, (warmUp+timed)*perSecond)[warmUp*perSecond:]
		})
		var ratios []float64
		fmt.Printf("\n%d events/s\n", perSecond)
		for round := range today {
			old, now := percentile(released[round], 99), percentile(today[round], 99)
			ratios = append(ratios, float64(now)/float64(old))
			fmt.Printf("release: median %v, p99 %v; today: median %v, p99 %v\n", median(released[round]), old, median(today[round]), now)
		}
		fmt.Printf("today's p99 is %.2f of the release's: the median of %.2f\n", median(ratios), ratios)
	}
}

// latencies publishes to an empty ledger, and gives the wait of each entry in the journal's order.
func (l *backlog) latencies(b *testing.B, service *testkit.Instance, next func() traffic.Event, perSecond, count int) (waits []time.Duration) {
	seen := make([]time.Time, 0, count) // when each entry could first be read
	var done atomic.Bool
	go func() {
		defer done.Store(true)
		for len(seen) < count && b.Context().Err() == nil {
			account, _ := client.Get[api.Account](b.Context(), service.Client, "/v1/accounts/assets:receivable", nil)
			for now := time.Now(); int64(len(seen)) < account.Seq; {
				seen = append(seen, now)
			}
			time.Sleep(time.Millisecond)
		}
	}()
	started, due := time.Now(), map[string]time.Time{}
	for i := range count {
		e, at := next(), started.Add(time.Duration(i)*time.Second/time.Duration(perSecond))
		time.Sleep(time.Until(at))
		due[e.ID] = at
		l.Producer.Produce(b.Context(), &kgo.Record{Key: []byte(e.Key()), Value: e.JSON()}, nil)
	}
	testkit.Eventually(b, "all are readable", done.Load)

	for i, id := range testkit.Value[[]string](l.DB, `SELECT array_agg(id ORDER BY seq) FROM journal JOIN events ON number = event_number`) {
		waits = append(waits, seen[i].Sub(due[id]))
	}
	return waits
}
