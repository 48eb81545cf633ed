package console

import (
	"strings"
	"testing"

	"ledger/test/testkit"
)

func TestAMerchantsPageAndWhatItsOwnTokenSees(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	const order = `"type":"payment.captured","currency":"USD","amount":5242,"occurred_at":"2026-03-01","metadata":{"order_id":"<b>7</b>"},` +
		`"splits":[{"merchant_id":"bakery","amount":1000,"fee":100},{"merchant_id":"rival","amount":4242}]`
	w.Publish(`{"id":"c1","payment_id":"p1",`+order+`}`, `{"id":"c2","payment_id":"p2","available_at":"2999-01-01",`+order+`}`,
		`{"id":"o","type":"payout.sent","payout_id":"o1","merchant_id":"bakery","currency":"USD","amount":400,"occurred_at":"2026-03-02"}`)
	service := w.Serve("--rules=platform", tokens+",shop:merchant=bakery:bakery-secret")
	service.Token = operatorSecret
	service.Drain()

	staff := signedInAs(t, service, readerSecret)
	staff.get("/search?q=bakery").expect(200, "Available 5.00 USD Pending 9.00", "2999-01-01 Pending 9.00")
	staff.get("/search?q=%3Cb%3E7%3C/b%3E").expect(200, "p2 Payment with this order_id p1 Payment with this order_id")
	staff.get("/payment?id=p2").expect(200, "rival 42.42", "payment.released is due at 2999-01-01")
	staff.get("/merchant?id=bakery&period=March").expect(400, "give a month", "Available 5.00")

	seller := stranger(t, service)
	seller.post("/sign-in", "token", "bakery-secret").expect(200, "Merchant bakery")
	seller.get("/merchant?id=bakery&period=2026-03").expect(200, "Opening balance 0.00", "<b>7</b> p1 10.00 1.00 9.00",
		"Closing balance 14.00")
	pages := seller.crawl("/", "/merchant?id=bakery&period=2026-03")
	for _, page := range pages {
		if page.expect(200); strings.Contains(page.body, "rival") || strings.Contains(page.body, "42.42") {
			t.Errorf("a seller sees another:\n%s", page.body)
		}
	}
	seller.get("/merchant/payout?id=bakery&payout_id=o1").expect(200, "Carried forward 5.00", "p1 9.00")
	for _, address := range []string{"/merchant?id=rival", "/merchant/statement?id=rival", "/payment?id=p1", "/accounts", "/letters", "/audit", "/search?q=rival", "/unsettled"} {
		seller.get(address).expect(403, "may only read")
	}
}
