package upgrade

import (
	"fmt"
	"strings"

	"ledger/test/testkit/traffic"
)

// event makes a message from its id, its type and further JSON fields.
func event(id, eventType string, fields ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"id":%q,"type":%q`, id, eventType)}, fields...), ",") + "}"
}

// payment makes an event of a payment to the cafe, in dollars.
func payment(id, verb, paymentID string, amount any, fields ...string) string {
	usual := fmt.Sprintf(`"payment_id":%q,"merchant_id":"cafe","currency":"USD","amount":%v`, paymentID, amount)
	return event(id, "payment."+verb, append([]string{usual}, fields...)...)
}

func transfer(id string, amount int, ifShort string) string {
	return event(id, "transfer", `"from":"shop","to":"kiosk","currency":"USD"`,
		fmt.Sprintf(`"amount":%d,"if_short":%q`, amount, ifShort))
}

// journal makes a journal that funds the shop in each currency.
func journal(id string, amount int, currencies ...string) string {
	var lines []string
	for _, currency := range currencies {
		lines = append(lines, fmt.Sprintf(`{"account":"equity:opening","currency":%q,"debit":%d}`, currency, amount),
			fmt.Sprintf(`{"account":"liabilities:merchants:shop","currency":%q,"credit":%d}`, currency, amount))
	}
	return event(id, "journal.posted", `"lines":[`+strings.Join(lines, ",")+`]`)
}

const (
	inMarch = `"occurred_at":"2020-03-02T10:00:00Z"`
	payout  = `"payout_id":"payout","merchant_id":"cafe","currency":"USD"`
)

// everyType is at least one event of each type. None of them becomes a letter.
var everyType = []string{
	payment("created", "created", "full", 10000),
	payment("authorized", "authorized", "full", 10000, `"processor":"adyen"`),
	payment("captured", "captured", "full", 10000, `"fee":320,"reference":"ch_1","metadata":{"order":[1,"é"]}`, inMarch),
	payment("duplicate", "captured", "full", 10000, `"fee":320,"reference":"ch_1"`),
	payment("refunded", "refunded", "full", 2500, `"fee":80,"reference":"re_1"`, inMarch),
	payment("refund_failed", "refund_failed", "full", 500, `"fee":10`),
	payment("disputed", "disputed", "full", 3000, `"fee":1500`),
	payment("dispute_won", "dispute_won", "full", 1000, `"fee":500`),
	payment("dispute_lost", "dispute_lost", "full", 2000),
	payment("settled", "settled", "full", 9000, `"fee":210,"reference":"line_1"`),
	payment("taken_back", "settled", "full", -2000, `"fee":-5`),
	payment("failed", "failed", "declined", 700),
	event("canceled", "payment.canceled", `"payment_id":"abandoned"`),
	payment("imported", "imported", "old", 5000, `"fee":100,"unsettled":1200`),
	event("inherits", "payment.refunded", `"payment_id":"old","amount":300`),
	event("yen", "payment.captured", `"payment_id":"a/b é","merchant_id":"sushi bar","currency":"JPY","amount":900`, inMarch),
	event("sent", "payout.sent", payout, `"amount":4000,"fee":25`),
	event("sent_again", "payout.sent", payout, `"amount":4000,"fee":25`),
	event("returned", "payout.returned", payout, `"amount":1500,"fee":5`),
	journal("journal", 1000, "USD", "EUR"),
	transfer("funded", 600, "wait"),
	transfer("rejected", 600, "reject"),
	transfer("overdrawn", 600, "overdraw"),
	event("ignored", "customer.created"),
	`{"specversion":"1.0","id":"captured","source":"/till","type":"payment.captured",` +
		`"data":{"paymentId":"cloud","merchantId":"cafe","currency":"usd","amount":"450"}}`,
}

// refused follows everyType with a message for each reason that needs no help from Postgres or an operator.
var refused = []string{
	`{"id":"cut`,
	"\x1b[2J\xff",
	payment("too_large", "captured", "huge", "1000000000000001"),
	payment("invalid", "captured", "fraction", 7.5),
	payment("unknown_type", "teleported", "full", 100),
	payment("captured", "captured", "full", 9999),
	payment("same_reference", "captured", "full", 1, `"reference":"ch_1"`),
	event("mismatch", "payment.refunded", `"payment_id":"full","currency":"EUR","amount":100`),
	payment("out_of_order", "refunded", "uncaptured", 100),
	payment("exceeds", "refunded", "full", 50000),
	event("returned_too_much", "payout.returned", payout, `"amount":9000`),
	journal("journal", 999, "USD", "EUR"),
	transfer("insufficient_funds", 900000, "wait"),
}

// chaos is seeded traffic that runs into every rule of the release, and into none that docs/corrections.md lists.
func chaos(seed uint64, size int) (events []string) {
	next := traffic.Chaos(seed, size)
	for len(events) < size {
		e := next()
		switch e.Type {
		case "payment.capture_failed", "payment.authorization_increased", "payout.returned":
			continue
		case "payment.authorized":
			e.Fee = 0
		case "payment.disputed", "payment.dispute_won", "payment.refund_failed":
			if e.Reference != "" {
				continue
			}
		}
		events = append(events, string(e.JSON()))
	}
	return events
}
