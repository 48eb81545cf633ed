package bench

import (
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

var webhooks = flag.Int("webhooks", 300_000, "the backlog of each run with presets")

// stripeSale has about the size and the number of members of a real charge, nearly all of which no rule reads.
func stripeSale(number int) *kgo.Record {
	var unread strings.Builder
	for group := range 6 {
		fmt.Fprintf(&unread, `"details_%d":{"fingerprint":"%024x"`, group, number*7919+group)
		for member := range 10 {
			fmt.Fprintf(&unread, `,"some_detail_%d":"a value"`, member)
		}
		fmt.Fprintf(&unread, `},"flag_%d":false,"absent_%[1]d":null,"text_%[1]d":"%[2]s",`, group, strings.Repeat("x", 100))
	}
	id := fmt.Sprintf("ch_%024d", number)
	return kgo.KeyStringRecord(id, traffic.Stripe(number, "charge.succeeded", fmt.Sprintf(`%s"id":%q,"amount":%d,"amount_captured":%[3]d,`+
		`"captured":true,"application_fee_amount":30,"transfer_data":{"destination":"acct_%d"},"payment_intent":"pi_%024d",`+
		`"metadata":{"order_id":"%[5]d"}`, &unread, id, 100+number%10_000, number%1000, number)))
}

// BenchmarkWebhooks drains Stripe's charges, and our own captures with and without presets to try first.
func BenchmarkWebhooks(b *testing.B) {
	server, presets := durablePostgres(b), []string{"--preset=stripe", "--preset=adyen"}
	own := newBacklog(b, server, traffic.Mix{}, *webhooks)
	stripe := &backlog{testkit.NewWorldOn(b, server, testkit.SharedBroker(b), partitions), server, *webhooks}
	var records []*kgo.Record
	for number := range stripe.size {
		if records = append(records, stripeSale(number)); len(records) == 5000 || number == stripe.size-1 {
			stripe.PublishRecords(records...)
			records = nil
		}
	}
	runs := []struct {
		name    string
		backlog *backlog
		flags   []string
		ratios  []float64
		rates   []float64
		memory  int
	}{
		{name: "our own captures", backlog: own}, {name: "the same, with two presets", backlog: own, flags: presets},
		{name: fmt.Sprintf("Stripe's, of %d bytes", len(stripeSale(0).Value)), backlog: stripe, flags: presets},
	}
	for round := range *rounds {
		for i := range runs {
			run := &runs[i]
			d := run.backlog.drain(1, run.flags...)
			testkit.Equal(b, "entries", run.backlog.DB.Count("journal"), *webhooks)
			run.backlog.drop(b)
			run.rates, run.memory = append(run.rates, d.rate), max(run.memory, d.memory)
			run.ratios = append(run.ratios, d.rate/runs[0].rates[round])
		}
	}
	fmt.Printf("\n%-28s %9s %8s %9s\n", "", "events/s", "of ours", "resident")
	for _, run := range runs {
		fmt.Printf("%-28s %9.0f %7.0f%% %5d MiB\n", run.name, median(run.rates), 100*median(run.ratios), run.memory)
	}
}
