package bench

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"ledger/api"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var (
	grown   = flag.Int("grown", 10_000_000, "the events in a grown ledger")
	rewound = flag.Int("rewound", 2_300_000, "the booked events that a rewind reads again")
	crowd   = flag.Int("crowd", 1_000_000, "the dead letters, and the merchants, of a crowded ledger")
)

// timeRequest gives the median time of a request.
func timeRequest(b *testing.B, service *testkit.Instance, path string) time.Duration {
	var times []time.Duration
	for began := time.Now(); len(times) < 101 && time.Since(began) < 3*time.Second; {
		request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, service.URL+path, nil)
		testkit.Check(b, err)
		started := time.Now()
		response, err := http.DefaultClient.Do(request)
		testkit.Check(b, err)
		_, err = io.Copy(io.Discard, response.Body)
		times = append(times, time.Since(started))
		if testkit.Check(b, errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
			b.Fatal(path, ": ", response.Status)
		}
	}
	return median(times)
}

type request struct{ name, path string }

// compare times the requests that each of two ledgers is asked, turn and turn about.
func compare(b *testing.B, small, large *testkit.Instance, requests func(*testkit.Instance) []request) {
	fmt.Printf("\n%-34s %10s %10s %6s\n", "", "small", "large", "ratio")
	ofLarge := requests(large)
	for i, r := range requests(small) {
		var smalls, larges []time.Duration
		for range 3 {
			smalls, larges = append(smalls, timeRequest(b, small, r.path)), append(larges, timeRequest(b, large, ofLarge[i].path))
		}
		fmt.Printf("%-34s %10v %10v %6.2f\n", r.name, median(smalls).Round(time.Microsecond), median(larges).Round(time.Microsecond),
			float64(median(larges))/float64(median(smalls)))
	}
}

// BenchmarkGrowth drains ten million captures, and then asks that ledger and a small one the same questions.
func BenchmarkGrowth(b *testing.B) {
	server := durablePostgres(b)
	small, large := newBacklog(b, server, traffic.Mix{}, *grown/100), newBacklog(b, server, traffic.Mix{}, *grown)
	smallService := small.serve(1)[0]
	small.awaitBooked(small.size)

	empty, started := databaseSize(large.DB), time.Now()
	largeService := large.serve(1)[0]
	var rates []float64
	for tenth := 1; tenth <= 10; tenth++ {
		large.awaitBooked(large.size * tenth / 10)
		rates, started = append(rates, float64(large.size/10)/time.Since(started).Seconds()), time.Now()
	}
	fmt.Printf("\nevents/s by tenths of %d: %.0f\nlast against first: %.0f%%; resident: %d MiB; bytes per capture: %.0f\n",
		large.size, rates, 100*rates[9]/rates[0], largeService.PeakMemory(), (databaseSize(large.DB)-empty)/float64(large.size))

	compare(b, smallService, largeService, func(service *testkit.Instance) []request {
		half := service.CaughtUp().Seq / 2
		db := map[*testkit.Instance]*testkit.Database{smallService: small.DB, largeService: large.DB}[service]
		middle := testkit.Value[time.Time](db, `SELECT booked_at FROM journal WHERE seq = $1`, half)
		// Of 99 moments spread over the backlog, the one with the most entries out of order around it.
		occurred := testkit.Value[time.Time](db, `SELECT occurred_at FROM journal WHERE seq = ANY(ARRAY(SELECT generate_series(1, 99) * $1::bigint / 50))
			ORDER BY (SELECT count(*) FROM stretches WHERE disorder @> occurred_at) DESC LIMIT 1`, half)
		const account = "/v1/accounts/assets:receivable"
		return []request{
			{"a balance", account},
			{"a statement page", account + "/entries"},
			{"a past balance, by seq", fmt.Sprint(account, "?through_seq=", half)},
			{"a past balance, by booking time", account + "?at=" + middle.UTC().Format(time.RFC3339Nano)},
			{"by event time, after the backlog", account + "?effective_at=" + middle.UTC().Format(time.RFC3339Nano)},
			{"by event time, inside the backlog", account + "?effective_at=" + occurred.UTC().Format(time.RFC3339Nano)},
		}
	})
}

// BenchmarkRewind books a topic, and then reads all of it again.
func BenchmarkRewind(b *testing.B) {
	l := newBacklog(b, durablePostgres(b), traffic.Mix{}, *rewound)
	booking := l.drain(1).rate
	var rates []float64
	for range *rounds {
		l.Run("rewind", "--since=7d", "--group", l.DB.Name).Expect(b, 0)
		started := time.Now()
		service := l.serve(1)[0]
		service.CaughtUp()
		rates = append(rates, float64(l.size)/time.Since(started).Seconds())
		service.Stop()
	}
	fmt.Printf("\nbooking: %.0f events/s; reading again: %.0f events/s, %.1f times as fast\n", booking, median(rates), median(rates)/booking)
}

// BenchmarkCrowd looks for anything that scans: it sets a ledger with a million dead letters, a million merchants and
// a payment of ten thousand events beside one with a hundredth of each.
func BenchmarkCrowd(b *testing.B) {
	server := durablePostgres(b)
	fill := func(size int) (*backlog, *testkit.Instance) {
		l, serial := newBacklog(b, server, traffic.Mix{Poison: 1}, size), 0
		capture := func(payment, merchant func() string) func() traffic.Event {
			return func() traffic.Event {
				serial++
				return traffic.Event{ID: fmt.Sprint("e", serial), Content: traffic.Content{
					Type: "payment.captured", Payment: payment(), Merchant: merchant(), Amount: 1, Currency: "USD",
				}}
			}
		}
		each, long := func() string { return fmt.Sprint("m", serial) }, func() string { return "long" }
		l.PublishTraffic(capture(each, each), size, nil)
		l.PublishTraffic(capture(long, long), size/100, nil)
		service := l.serve(1, "--retry-backoff=10ms", "--max-retries=1")[0]
		service.Drain()
		l.DB.Do(`VACUUM ANALYZE`)
		return l, service
	}
	small, smallService := fill(*crowd / 100)
	large, largeService := fill(*crowd)

	compare(b, smallService, largeService, func(*testkit.Instance) []request {
		return []request{
			{"status", "/v1/status"}, {"metrics", "/metrics"}, {"a page of dead letters", "/v1/dlq"}, {"their summary", "/v1/dlq/summary"},
			{"a page of balances", "/v1/balances?prefix=liabilities:merchants:m5"}, {"an account", "/v1/accounts/liabilities:merchants:long"},
			{"a page of the long payment", "/v1/payments/long?limit=50"},
		}
	})
	// Neither of these can be asked of the API alone: an event is published, and its outcome awaited.
	for name, event := range map[string]string{
		"booking onto the long payment": `{"id":"%s","type":"payment.refunded","payment_id":"long","amount":1}`,
		"a refusal, retried until dead": `{"id":"%s","type":"payment.refunded","payment_id":"none-%[1]s","amount":1}`,
	} {
		took := map[*backlog][]time.Duration{}
		for i := range 21 {
			for l, service := range map[*backlog]*testkit.Instance{small: smallService, large: largeService} {
				id, started := fmt.Sprint(name[:1], i), time.Now()
				l.Publish(fmt.Sprintf(event, id))
				testkit.Get[api.Event](service, "/v1/events/"+id+"?wait=60s")
				took[l] = append(took[l], time.Since(started))
			}
		}
		fmt.Printf("%-34s %10v %10v %6.2f\n", name, median(took[small]).Round(time.Microsecond), median(took[large]).Round(time.Microsecond),
			float64(median(took[large]))/float64(median(took[small])))
	}
}
