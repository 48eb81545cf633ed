package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"ledger/internal/finance/financials"
	"ledger/internal/service/client"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// BenchmarkReports books three months, of 100,000 events and of 10,000,000, over the same thousand sellers. It then
// times the middle month's reports, while it is open and once it is closed.
func BenchmarkReports(b *testing.B) {
	server := durablePostgres(b)
	start := time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)
	var services []*testkit.Instance
	var open [2]map[string]time.Duration
	for i, size := range []int{100_000, *grown} {
		l := newBacklog(b, server, traffic.Mix{}, 0)
		service := l.serve(1)[0].Ready()
		stream, sent := traffic.Stream(1, traffic.Mix{Lifecycle: true}), 0
		step := start.AddDate(0, 3, 0).Sub(start) / time.Duration(size)
		bookUntil := func(end time.Time) {
			l.PublishTraffic(func() traffic.Event {
				e := stream()
				if e.OccurredAt, sent = start.Add(step*time.Duration(sent)), sent+1; sent%100 == 0 { // one in a hundred is two days late
					e.OccurredAt = e.OccurredAt.AddDate(0, 0, -2)
				}
				return e
			}, int(end.Sub(start)/step)-sent, nil)
			l.awaitBooked(sent)
			service.Drain()
		}
		timeEach := func() map[string]time.Duration {
			took := map[string]time.Duration{}
			for _, kind := range financials.Kinds {
				started := time.Now()
				reply, err := service.Open(b.Context(), http.MethodGet, client.Path("reports", kind.Name), client.Query{"period": "2026-03"}, "", nil)
				testkit.Check(b, err)
				testkit.Check(b, reply.Body.Close())
				took[kind.Name] = time.Since(started)
			}
			return took
		}
		closeMonth := func(month string) {
			stored, started := l.DB.Count("closed_reports"), time.Now()
			service.Run("", "close", month).Expect(b, 0)
			took := time.Since(started)
			for l.DB.Count("closed_reports") < stored+len(financials.Kinds) {
				time.Sleep(10 * time.Millisecond)
			}
			fmt.Printf("%d events: closing %s took %v, and its reports were stored after %v\n", size, month,
				took.Round(time.Millisecond), time.Since(started).Round(time.Millisecond))
		}
		bookUntil(start.AddDate(0, 1, 1))
		closeMonth("2026-02")
		bookUntil(start.AddDate(0, 2, 1))
		open[i] = timeEach()
		closeMonth("2026-03")
		bookUntil(start.AddDate(0, 3, 0))
		services = append(services, service)
	}
	fmt.Printf("\n%-34s %10s %10s %6s\n", "while it is open", "small", "large", "ratio")
	for _, kind := range financials.Kinds {
		small, large := open[0][kind.Name], open[1][kind.Name]
		fmt.Printf("%-34s %10v %10v %6.1f\n", kind.Name, small.Round(time.Millisecond), large.Round(time.Millisecond), float64(large)/float64(small))
	}
	compare(b, services[0], services[1], func(*testkit.Instance) (requests []request) {
		for _, kind := range financials.Kinds {
			requests = append(requests, request{"closed: " + kind.Name, "/v1/reports/" + kind.Name + "?period=2026-03"})
		}
		return requests
	})
}
