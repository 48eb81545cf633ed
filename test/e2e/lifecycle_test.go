package e2e

import (
	"net/http"
	"strings"
	"testing"

	"ledger/api"
	"ledger/test/testkit"
)

func TestADuplicateThatWasARetryIsBookedAndShown(t *testing.T) {
	w := world(t, 1)
	// The mapping must not apply to the message that the ledger writes for itself.
	service := w.Serve("--amount-unit=major", "--mapping", testkit.File(t, `{"fields":{"payout_id":"/id","id":"/event"}}`))
	payout := func(id, verb, day string) string {
		return `{"event":"` + id + `","type":"payout.` + verb + `","id":"o1","merchant_id":"m1","currency":"USD","amount":60,"occurred_at":"202603` + day + `"}`
	}
	w.Publish(payout("sent", "sent", "01"), payout("retry", "sent", "03"), payout("returned", "returned", "02"))
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), map[string]int64{"assets:cash USD": -6000, "liabilities:merchants:m1 USD": -6000})

	first := testkit.Get[api.Event](service, "/v1/events/retry")
	second := testkit.Get[api.Event](service, "/v1/events/retry?source="+first.DecidedAgainAs.Source)
	testkit.Equal(t, "outcomes", []any{string(first.Outcome), string(second.Outcome), len(second.Entries)}, []any{"duplicate", "applied", 1})
	service.Run("", "payment", "o1", "--payout").Expect(t, 0, "retry payout.sent 60.00 USD applied, when decided again")

	testkit.Call[api.Accepted](service, http.StatusAccepted, http.MethodPost, "/v1/events", `{"event":"undo","type":"journal.reversed","reverses":"retry"}`)
	service.Drain()
	testkit.Equal(t, "balances after the reversal", service.Balances(), map[string]int64{})
	testkit.Equal(t, "reversed by", testkit.Get[api.Event](service, "/v1/events/retry?source="+second.Source).ReversedBy.ID, "undo")
}

func TestOnlyAnOperatorPostsAReversal(t *testing.T) {
	service := world(t, 1).Serve("--tokens=app:producer:app-secret")
	service.Token = "app-secret"
	testkit.Call[api.Problem](service, http.StatusForbidden, http.MethodPost, "/v1/events", `{"id":"x","type":"journal.reversed","reverses":"e"}`)
}

func TestWhatBooksNoMoneyIsReportedAndNotShownAsBooked(t *testing.T) {
	w := world(t, 1)
	const ofPayment = `"payment_id":"p1","merchant_id":"m1","currency":"USD","amount":1000`
	events := []string{
		`{"id":"a","type":"payment.authorized",` + ofPayment + `,"fee":30}`,
		`{"id":"c","type":"payment.captured",` + ofPayment + `,"splits":[{"merchant_id":"m2","amount":400}],"TipAmount":5}`,
	}
	mapping := testkit.File(t, `{"fields":{"fee":"/fees/total"}}`)
	w.Run("check", testkit.File(t, strings.Join(events, "\n")), "--mapping", mapping).Expect(t, 0,
		"fee on payment.authorized is not booked: 1 message", "splits on payment.captured is not booked: 1 message",
		"the mapping of fee never matches: 2 messages", "No message has anything at /fees/total")

	service := w.Serve("--mapping", mapping)
	w.Publish(append(events, events...)...)
	service.Drain()
	testkit.Eventually(t, "the metric counts each event once", func() bool {
		_, text := service.Request(http.MethodGet, "/metrics", "")
		return strings.Contains(string(text), strings.Join([]string{
			`ledger_unread_fields_total{cause="not_booked",field="fee"} 1`, `ledger_unread_fields_total{cause="unknown",field="other"} 1`,
			`ledger_unread_fields_total{cause="unknown",field="splits"} 1`, `ledger_unread_fields_total{cause="unmatched",field="fee"} 2`,
		}, "\n"))
	})
	authorized := testkit.Get[api.Event](service, "/v1/events/a")
	testkit.Equal(t, "the fee, and the one that is not booked", []int64{authorized.Fee, authorized.UnbookedFee}, []int64{0, 30})

	slip := `{"id":"j","type":"journal.posted","currency":"USD","lines":[{"account":"assets:cash ","debit":5},{"account":"equity:e","credit":5}]}`
	testkit.Call[api.Problem](service, http.StatusUnprocessableEntity, http.MethodPost, "/v1/events", slip)
}
