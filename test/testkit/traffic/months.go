package traffic

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Arrival is an event, and when it reaches the topic.
type Arrival struct {
	Event
	At time.Time
}

// Months gives the events of some payments from one time until another, in the order of their arrival. Most arrive at
// once, some days late and a few weeks late. A tenth of the payments begin within hours of a month's end in start's zone.
func Months(seed uint64, start, end time.Time, payments int) (arrivals []Arrival) {
	random := rand.New(rand.NewPCG(seed, 19))
	within := func(span time.Duration) time.Duration {
		return time.Duration(random.Int64N(int64(span/time.Second))) * time.Second
	}
	const day = 24 * time.Hour
	for number := range payments {
		at := start.Add(within(end.Sub(start)))
		if random.IntN(10) == 0 {
			at = time.Date(at.Year(), at.Month()+1, 1, 0, 0, 0, 0, at.Location()).Add(within(12*time.Hour).Truncate(time.Hour) - 6*time.Hour)
		}
		var captureArrives time.Time
		add := func(c Content, after time.Duration) string {
			e := Event{ID: fmt.Sprint("e", len(arrivals)), Content: c, OccurredAt: at.Add(after)}
			delay := []time.Duration{45 * day, 6 * day, 6 * day, time.Minute}[min(random.IntN(25), 3)]
			// Nothing overtakes its capture, so that every event is booked when it arrives.
			arrives := slices.MaxFunc([]time.Time{e.OccurredAt.Add(within(delay)), captureArrives}, time.Time.Compare)
			if arrivals = append(arrivals, Arrival{e, arrives}); captureArrives.IsZero() {
				captureArrives = arrives
			}
			return e.ID
		}
		capture := Content{
			Type: "payment.captured", Payment: fmt.Sprint("p", number), Merchant: fmt.Sprint("m", random.IntN(30)), Amount: 1000 + random.Int64N(50_000),
			Fee: 30, Currency: []string{"USD", "USD", "EUR", "JPY"}[random.IntN(4)], Processor: []string{"stripe", "adyen", ""}[random.IntN(3)],
		}
		like := func(eventType string, amount, fee int64) Content {
			return Content{Type: eventType, Payment: capture.Payment, Amount: amount, Fee: fee}
		}
		captureID := add(capture, 0)
		switch roll := random.IntN(20); {
		case roll == 0:
			add(Content{Type: "journal.reversed", Payment: capture.Payment, Reverses: captureID}, within(20*day))
			continue
		case roll == 1:
			add(Content{Type: "payout.sent", Payout: fmt.Sprint("o", number), Merchant: capture.Merchant, Amount: 9 * capture.Amount,
				Currency: capture.Currency}, day)
		case roll == 2:
			add(Content{Type: "journal.posted", Currency: capture.Currency,
				Lines: [2]Line{{Account: "expenses:write_offs:old", Debit: 77}, {Account: "assets:receivable", Credit: 77}}}, day)
		case roll < 8:
			add(like("payment.refunded", capture.Amount/3, 0), within(20*day))
		}
		settlement := like("payment.settled", capture.Amount, 21)
		if capture.Currency == "JPY" {
			settlement.Type, settlement.Fee, settlement.SettledCurrency = "payment.settled_fx", 0, "USD"
			settlement.SettledAmount, settlement.SettledFee = capture.Amount*2/3, 15
		}
		if random.IntN(8) > 0 {
			add(settlement, within(10*day))
		}
	}
	slices.SortStableFunc(arrivals, func(a, b Arrival) int { return a.At.Compare(b.At) })
	return arrivals
}
