package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// BenchmarkLatency publishes 1,000 captures a second, and times each from the moment it was due to be sent until a
// balance read through the API includes it.
func BenchmarkLatency(b *testing.B) {
	const perSecond, warmUp, count = 1000, 5000, 20_000
	server := durablePostgres(b)
	l := newBacklog(b, server, traffic.Mix{}, 0)
	service, next := l.serve(1)[0].Ready(), traffic.Stream(2, traffic.Mix{})

	// A new broker spends a whole core on compiling itself, which no broker in production does.
	for started := time.Now(); time.Since(started) < 90*time.Second; {
		e := next()
		l.PublishRecords(&kgo.Record{Key: []byte(e.Key()), Value: e.JSON()})
	}

	var p99s, yardsticks, alone []time.Duration
	for range *rounds {
		_, busy := baseline(b, server, 4)
		_, single := baseline(b, server, 1)
		yardsticks, alone = append(yardsticks, busy), append(alone, single)

		first, due := service.CaughtUp().Seq, map[string]time.Time{}
		seen := make([]time.Time, 0, count) // when each entry after first could first be read
		var done atomic.Bool
		go func() {
			defer done.Store(true)
			for len(seen) < count && b.Context().Err() == nil {
				account, _ := client.Get[api.Account](b.Context(), service.Client, "/v1/accounts/assets:receivable", nil)
				for now := time.Now(); first+int64(len(seen)) < account.Seq; {
					seen = append(seen, now)
				}
				time.Sleep(time.Millisecond)
			}
		}()
		started := time.Now()
		for i := range count {
			e, at := next(), started.Add(time.Duration(i)*time.Second/perSecond)
			time.Sleep(time.Until(at))
			due[e.ID] = at
			l.Producer.Produce(b.Context(), &kgo.Record{Key: []byte(e.Key()), Value: e.JSON()}, nil)
		}
		testkit.Eventually(b, "all are readable", done.Load)

		var latencies []time.Duration
		for i, id := range testkit.Value[[]string](l.DB, `SELECT array_agg(id ORDER BY seq) FROM journal JOIN events ON number = event_number WHERE seq > $1`, first) {
			latencies = append(latencies, seen[i].Sub(due[id]))
		}
		p99s = append(p99s, percentile(latencies[warmUp:], 99))
		fmt.Printf("median %v, p99 %v\n", median(latencies[warmUp:]), p99s[len(p99s)-1])
	}
	fmt.Printf("\np99 %v: %.0f times the baseline's median transaction (%v), and %.0f times that of one connection alone (%v)\n", median(p99s),
		float64(median(p99s))/float64(median(yardsticks)), median(yardsticks), float64(median(p99s))/float64(median(alone)), median(alone))
}

// BenchmarkMemory drains backlogs of the largest events that are allowed, and of larger ones that become dead letters.
func BenchmarkMemory(b *testing.B) {
	server, noise := durablePostgres(b), make([]byte, 900_000)
	for i := range noise {
		noise[i] = 'a' + byte(rand.IntN(26))
	}
	fmt.Println()
	for _, run := range []struct {
		name    string
		padding []byte
		count   int
	}{
		{"256 KiB events", noise[:261_000], 2000},
		{"256 KiB events, compressed 1,000 to 1", bytes.Repeat([]byte("x"), 261_000), 8000},
		{"900 KB poison", noise, 600},
	} {
		l, next := newBacklog(b, server, traffic.Mix{}, 0), traffic.Stream(3, traffic.Mix{})
		producer := l.Client(kgo.ProducerBatchCompression(kgo.ZstdCompression()))
		for l.size = 0; l.size < run.count; l.size++ {
			e := next()
			value := fmt.Appendf(nil, `{"metadata":{"padding":"%s"},%s`, run.padding, e.JSON()[1:])
			testkit.Check(b, producer.ProduceSync(b.Context(), &kgo.Record{Key: []byte(e.Key()), Value: value}).FirstErr())
		}
		service := l.serve(1)[0]
		service.Drain()
		fmt.Printf("%-40s %5d of them, %4d MiB resident\n", run.name, run.count, service.PeakMemory())
		service.Stop()
		l.drop(b)
	}
}
