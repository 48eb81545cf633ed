package main

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"ledger/internal/ledger"
)

//go:embed marketplace.yaml
var marketplaceRules []byte

const (
	demoDays   = 30
	ordersADay = 4
	settleDays = 3
)

var demoSellers = []string{"bakery", "bookshop", "florist", "teahouse"}

// demoMonth writes the events of a marketplace.
type demoMonth struct {
	strings.Builder
	start   time.Time
	random  *rand.Rand
	count   int
	orders  []demoOrder
	settled map[string]int64 // each seller's sales since its last payout
}

type demoOrder struct {
	id     string
	amount int64
	shares map[string]int64
}

// marketplaceMonth gives the last 30 days of four sellers, as JSON Lines in the order of their times. Only the times
// depend on the day, and those are not content, so publishing it again on another day books nothing twice.
func marketplaceMonth(now time.Time) string {
	m := &demoMonth{random: rand.New(rand.NewPCG(1, 1)), settled: map[string]int64{}}
	m.start = now.UTC().Truncate(24*time.Hour).AddDate(0, 0, -demoDays)
	for day := range demoDays {
		for n := range ordersADay {
			m.sell(day, 9+n)
		}
		if day < settleDays {
			continue
		}
		for _, order := range m.orders[(day-settleDays)*ordersADay:][:ordersADay] {
			m.add(day, 14, "payment.settled", ledger.Values{"payment_id": order.id, "amount": order.amount,
				"fee": order.amount / 50})
			for seller, share := range order.shares {
				m.settled[seller] += share
			}
		}
		switch recent := m.orders[(day-1)*ordersADay]; {
		case day%5 == 0:
			m.add(day, 15, "payment.refunded", ledger.Values{"payment_id": recent.id, "amount": recent.amount / 2})
		case day == 17:
			m.add(day, 15, "payment.disputed", ledger.Values{"payment_id": recent.id, "amount": recent.amount, "fee": 1500})
		case day == 26:
			m.add(day, 15, "hold.placed", ledger.Values{"hold_id": "hold_1", "merchant_id": "bookshop", "amount": 2500})
		}
		if day%7 == 0 {
			m.payOut(day)
		}
	}
	return m.String()
}

func (m *demoMonth) add(day, hour int, eventType string, event ledger.Values) {
	m.count++
	event["id"], event["type"], event["currency"] = fmt.Sprintf("evt_%03d", m.count), eventType, "USD"
	event["occurred_at"] = m.start.Add(time.Duration(24*day+hour) * time.Hour).Format(time.RFC3339)
	m.Write(append(event.JSON(), '\n'))
}

func (m *demoMonth) sell(day, hour int) {
	number := 1001 + len(m.orders)
	order := demoOrder{id: fmt.Sprint("pay_", number), shares: map[string]int64{}}
	var splits []ledger.Values
	for _, i := range m.random.Perm(len(demoSellers))[:1+m.random.IntN(3)] {
		seller, share := demoSellers[i], 50*(10+m.random.Int64N(150))
		split := ledger.Values{"merchant_id": seller, "amount": share}
		if seller == "florist" {
			split["plan"] = "new_seller"
		}
		splits, order.amount, order.shares[seller] = append(splits, split), order.amount+share, share
	}
	m.orders = append(m.orders, order)
	m.add(day, hour, "payment.captured", ledger.Values{
		"payment_id": order.id, "processor": "acme", "reference": fmt.Sprint("ch_", number), "amount": order.amount,
		"splits": splits, "metadata": ledger.Values{"order_id": fmt.Sprint("order-", number)},
	})
}

// payOut has each seller ask for a round sum that its settled sales surely cover. The last week's are not sent yet.
func (m *demoMonth) payOut(day int) {
	for _, seller := range demoSellers {
		id, amount := fmt.Sprint("po_", seller, "_", day/7), m.settled[seller]/1500*1000
		payout := ledger.Values{"payout_id": id, "merchant_id": seller, "amount": amount}
		m.add(day, 16, "payout.requested", payout)
		if m.settled[seller] = 0; day < demoDays-7 {
			m.add(day, 16, "payout.sent", payout)
		}
	}
}
