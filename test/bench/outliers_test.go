package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
)

var dated = flag.Int("dated", 500_000, "the captures in each of the books that are read by event time")

// BenchmarkOutliers reads balances by event time from clean books, and from books where one event in a hundred is dated
// 1970 or 9999. The released binary books both, so the second part shows what an upgrade does for existing books.
func BenchmarkOutliers(b *testing.B) {
	server, released := durablePostgres(b), testkit.Released(b, *release)
	first := time.Now().UTC().Add(-time.Duration(*dated) * time.Second)
	fill := func(wrongDates ...time.Time) *backlog {
		l := &backlog{testkit.NewEmptyWorldOn(b, server, testkit.SharedBroker(b), 1), server, *dated}
		var records []*kgo.Record
		for i := range l.size {
			at := first.Add(time.Duration(i) * time.Second)
			if i%100 == 0 && len(wrongDates) > 0 {
				at = wrongDates[i/100%len(wrongDates)]
			}
			records = append(records, kgo.StringRecord(fmt.Sprintf(`{"id":"e%d","type":"payment.captured","payment_id":"p%[1]d",`+
				`"merchant_id":"m%d","currency":"USD","amount":100,"fee":3,"occurred_at":%q}`, i, i%997, at.Format(time.RFC3339))))
		}
		l.PublishRecords(records...)
		l.Binary = released
		l.drain(1)
		l.DB.Do(`VACUUM ANALYZE`)
		return l
	}
	clean, wrong := fill(), fill(time.Unix(0, 0).UTC().AddDate(0, 0, 1), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))

	measure := func(heading string) {
		cleanService, wrongService := clean.serve(1)[0].Ready(), wrong.serve(1)[0].Ready()
		defer cleanService.Stop()
		defer wrongService.Stop()
		fmt.Printf("\n%-22s %10s %12s %6s\n", heading, "clean", "wrong dates", "ratio")
		middle := "?effective_at=" + first.Add(time.Duration(*dated/2)*time.Second).Format(time.RFC3339)
		for _, r := range []request{
			{"a balance", "/v1/accounts/assets:receivable" + middle}, {"a page of balances", "/v1/balances" + middle},
			{"the trial balance", "/v1/trial-balance" + middle},
		} {
			var cleans, wrongs []time.Duration
			for range 3 {
				cleans, wrongs = append(cleans, timeRequest(b, cleanService, r.path)), append(wrongs, timeRequest(b, wrongService, r.path))
			}
			fmt.Printf("%-22s %10v %12v %6.1f\n", r.name, median(cleans).Round(time.Microsecond), median(wrongs).Round(time.Microsecond),
				float64(median(wrongs))/float64(median(cleans)))
		}
	}
	measure("the release")
	for name, l := range map[string]*backlog{"clean": clean, "wrong dates": wrong} {
		l.Binary = ""
		l.Run("migrate").Expect(b, 0)
		started := time.Now()
		service := l.serve(1)[0]
		testkit.Eventually(b, "the service has trimmed the stretches", func() bool {
			return l.DB.Count("trimmed_stretches") == l.DB.Count("stretches")
		})
		took := time.Since(started)
		service.Stop()
		l.DB.Do(`VACUUM ANALYZE`)
		fmt.Printf("trimming, %s: %.0f entries/s, %.1f bytes an entry\n", name, float64(l.size)/took.Seconds(), testkit.Value[float64](l.DB,
			`SELECT sum(pg_total_relation_size(t)) FROM unnest('{trimmed_stretches,outliers,outlier_totals}'::regclass[]) AS t`)/float64(l.size))
	}
	measure("after the upgrade")
}
