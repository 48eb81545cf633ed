package traffic

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Split is one seller's share of an event.
type Split struct {
	Merchant string `json:"merchant_id"`
	Amount   int64  `json:"amount"`
	Fee      int64  `json:"fee,omitzero"`
}

// Orders gives the captures of a Stream, each split among three sellers and available at some time.
func Orders(seed uint64, occurredAt, availableAt time.Time) func() Event {
	captures, sellers := Stream(seed, Mix{}), Stream(seed+1, Mix{})
	return func() Event {
		e, splits := captures(), new([3]Split)
		for i := range splits {
			for slices.ContainsFunc(splits[:i], func(other Split) bool { return other.Merchant == e.Merchant }) {
				e.Merchant = sellers().Merchant
			}
			splits[i] = Split{e.Merchant, e.Amount / 3, 10}
		}
		e.Splits, e.Merchant, e.Amount, e.Fee = splits, "", e.Amount/3*3, 0
		e.OccurredAt, e.AvailableAt = occurredAt, availableAt.Format(time.RFC3339)
		return e
	}
}

// marketStory has the types that only the platform rules know. Its few sellers often lack the money that is asked for.
func marketStory(random *rand.Rand, id func(string) string) (events []Event) {
	const sellers = 40
	first := random.IntN(sellers)
	seller := func(n int) string { return fmt.Sprint("s_", (first+n)%sellers) }
	soon := time.Now().Add(time.Duration(random.IntN(20_000)) * time.Millisecond).UTC().Format(time.RFC3339Nano)
	c := Content{Merchant: seller(0), Amount: 1 + random.Int64N(30_000), Currency: "USD", IfShort: "reject"}
	add := func(eventType string) {
		c.Type = eventType
		events = append(events, Event{Content: c})
	}
	switch roll := random.IntN(10); {
	case roll < 2:
		c.Payout = id("po")
		add("payout.requested")
		c.IfShort = ""
		add("payout.sent")
	case roll < 4:
		c.Hold, c.ExpiresAt = id("hold"), soon
		add("hold.placed")
	case roll < 5:
		c.Hold, c.IfShort = id("hold"), "overdraw"
		add("hold.placed")
		c.IfShort, c.To = "", seller(1)
		add([]string{"hold.captured", "hold.voided"}[random.IntN(2)])
	default:
		third := 100 + c.Amount/6
		c = Content{Payment: id("pay"), Amount: 3 * third, Currency: "USD", AvailableAt: soon}
		c.Splits = &[3]Split{{seller(0), third, 10}, {seller(1), third, 20}, {seller(2), third, 30}}
		if add("payment.captured"); roll < 7 {
			c.Amount, c.AvailableAt, c.Splits = 60+third, "", &[3]Split{{seller(0), 20, 1}, {seller(1), third, 20},
				{seller(2), 40, 0}}
			add("payment.refunded")
		}
	}
	return events
}
