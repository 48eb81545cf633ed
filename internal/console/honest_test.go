package console

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/test/testkit"
)

// These run in Chromium. Each is a way in which a page could mislead.

func (b tab) open(service *testkit.Instance, address string) {
	b.do(chromedp.Navigate(service.URL + address))
}

// doubleClick sends a button's form twice. A browser gives up the first request, and may do so before it is sent, so
// that one is sent from here.
func (b tab) doubleClick(service *testkit.Instance, selector chromedp.CSS) {
	sent := ask(b, chromedp.Evaluate[[]string](fmt.Sprintf(`{const button = document.querySelector(%q);
		[button.form.action, String(new URLSearchParams(new FormData(button.form, button)))]}`, selector)))
	signedInAs(b.t, service, operatorSecret).send(http.MethodPost, strings.TrimPrefix(sent[0], service.URL), sent[1]).expect(200)
	b.leave(click(selector))
}

func typeIn(selector chromedp.CSS, text string) chromedp.Action[chromedp.Void] {
	return chromedp.SendKeys(selector, text)
}

func bare(id, verb, paymentID string, more string) string {
	return fmt.Sprintf(`{"id":%q,"type":"payment.%s","payment_id":%q,%s}`, id, verb, paymentID, more)
}

func TestMoneyStuckSaysWhatItLeavesOut(t *testing.T) {
	needsBrowser(t)
	w, first := serve(t, capture("a", 6859.01), capture("b", 19.99), capture("c", -1000), bare("r1", "refunded", "pay_b", `"amount":500`))
	first.Stop()
	service := w.Serve(tokens, "--retry-backoff=1h")
	service.Token = operatorSecret
	w.Publish(bare("r2", "refunded", "pay_a", `"amount":700,"fee":20,"reference":"re_7","occurred_at":"2026-03-01T10:00:00Z"`))
	service.Until("the refund waits", func(s api.Status) bool { return s.Waiting == 1 })

	b := openTab(t, service)
	b.expect("#stuck", "invalid open 3")
	b.expect("#stuck", "10.00 USD and 2 with no readable amount")
	b.expect("#stuck", "out of order open 1 just now 5.00 USD")
	b.expect("#stuck", "out of order waiting 1 just now 7.00 USD")

	for i := range 120 {
		w.Publish(payment(fmt.Sprint("auth", i), "authorized", "pay_a", 100+i))
	}
	service.CaughtUp()
	b.open(service, "/payment?id=pay_a")
	b.expect("#pending", "Amount 7.00 USD Fee 0.20 USD Reference re_7 Occurred 2026-03-01 10:00:00 Received")
	b.open(service, "/search?q=re_7")
	b.expect("h1", "r2 waiting")

	b.do(chromedp.EmulateViewport(360, 740))
	b.open(service, "/")
	testkit.Equal(t, "amounts that a phone cuts off", ask(b, chromedp.Evaluate[int](`[...document.querySelectorAll("#stuck .sum")].filter(
		(sum) => sum.getBoundingClientRect().right > document.querySelector("#stuck").getBoundingClientRect().right).length`)), 0)
}

func TestACorrectedLetterShowsWhatWasBookedAndIsRedactedEverywhere(t *testing.T) {
	needsBrowser(t)
	const card = "4242424242424242"
	_, service := serve(t, strings.Replace(capture("e1", 19.99), "}", `,"metadata":{"card":"`+card+`"}}`, 1),
		payment("r1", "refunded", "pay_right", 500), payment("r2", "refunded", "pay_right", 90000))
	b := openTab(t, service)
	b.open(service, "/letters?reason=invalid&since=1h")
	b.leave(click("td.lead a"))

	editor := chromedp.CSS("textarea")
	fixed := strings.NewReplacer("19.99", "1999", "pay_e1", "pay_right").Replace(ask(b, chromedp.Value(editor)))
	b.do(chromedp.SetValue(editor, fixed), typeIn("#correct [name=note]", "asked the producer"))
	b.leave(click("#add-note"))
	b.expect(".timeline", "asked the producer")
	b.do(typeIn("#correct [name=note]", "sent in dollars"))
	b.leave(click("#preview"))
	b.leave(click("#result a.id"))
	b.back()
	testkit.Equal(t, "the correction after Back", ask(b, chromedp.Evaluate[string](`document.querySelector("textarea").value`)), fixed)
	b.leave(click("#preview"))
	b.expect("#result", "Preview of the correction applied")
	b.expect("#result", "It unblocks the payment.refunded r1")
	b.expect("#result", "The payment.refunded r2 of 900.00 USD would still not be booked exceeds")
	testkit.Equal(t, "the note is beside its button", ask(b, chromedp.Evaluate[bool](`Math.abs(
		document.querySelector("#replay").getBoundingClientRect().top - document.querySelector("#correct [name=note]").getBoundingClientRect().top) < 80`)), true)

	b.doubleClick(service, "#replay")
	b.expect("body", "What was booked applied")
	b.expect(".facts", "Amount 19.99 USD Payment pay_right")
	testkit.Equal(t, "the balance", service.Balances()[bakery+" USD"], int64(1499))
	for range 2 {
		b.back()
		b.expect("body", "What was booked applied")
	}

	b.do(click("details.card > summary"), typeIn("details.card [name=note]", "a card number"))
	b.leave(click("button[value=redact]"))
	b.leave(click(".crumb a"))
	testkit.Equal(t, "the list's filter", ask(b, chromedp.Evaluate[string](`location.search`)), "?reason=invalid&since=1h")
	for _, page := range signedInAs(t, service, operatorSecret).crawl("/", "/letters?state=resolved") {
		if page.status != 200 || strings.Contains(page.body, card) {
			t.Errorf("%s has the status %d, or the card's number", page.address, page.status)
		}
	}
}

func TestAnEventsMetadataIsRedactedByItself(t *testing.T) {
	needsBrowser(t)
	_, service := serve(t, strings.Replace(capture("e1", 100), "}", `,"metadata":{"card":"4242"}}`, 1))
	b := openTab(t, service)
	b.open(service, "/event?id=e1")
	b.do(click("#redact summary"), typeIn("#redact [name=note]", "a card number"))
	b.leave(click("#redact button"))
	testkit.Equal(t, "the metadata", string(testkit.Get[api.Event](service, "/v1/events/e1").Metadata), `{"redacted":true}`)
}

func TestAPreviewStartsOneJobWhichSaysWhatItDid(t *testing.T) {
	needsBrowser(t)
	const count = 300
	uuid := func(i int) string { return fmt.Sprintf("6f1c2a9e-77b3-4c55-9d0e-%012d", i) }
	var events []string
	for i := range count {
		events = append(events, strings.Replace(capture(uuid(i), 100), "payment.captured", "charge.paid", 1))
	}
	w, first := serve(t, append(events, payment("r1", "refunded", "pay_"+uuid(0), 30))...)
	first.Stop()
	service := w.Serve(tokens, "--mapping", testkit.File(t, `{"types": {"charge.paid": "payment.captured"}}`))
	service.Token = operatorSecret
	b := openTab(t, service)
	b.open(service, "/letters?reason=unknown_type")
	b.leave(click("#bulk"))
	b.expect("body", "Replay 300 letters")
	b.expect("#followers", "r1 payment.refunded applied")
	w.Publish(payment("r2", "refunded", "pay_"+uuid(1), 20))
	service.Drain()
	b.leave(click("#replay"))
	b.expect("[role=alert]", "the preview is out of date")

	b.leave(click("#again"))
	b.expect("body", "Replay 300 letters")
	b.expect("#changes", bakery+" +299.50 USD")
	b.doubleClick(service, "#replay")
	b.expect("body", "Bulk replay 3 done")
	b.expect("#changes", bakery+" +299.50 USD")
	testkit.Equal(t, "jobs that booked", w.DB.Count("replays WHERE NOT dry_run"), 1)
	b.back()
	b.expect("body", "This preview has been carried out")
	b.open(service, "/replays/3?reason=invalid")
	b.expect(".facts", "Reason unknown type")

	letter := testkit.Get[api.JobItemList](service, "/v1/replays/3/items").Items[0]
	testkit.Post[api.Letter](service, "/v1/dlq/"+letter.LetterID+"/notes", `{"note":"seen"}`)
	b.open(service, "/audit")
	testkit.Equal(t, "rows, and lines of an id", ask(b, chromedp.Evaluate[[]int](
		`[document.querySelectorAll("tbody tr").length, document.querySelector("tbody a.id").getClientRects().length]`)), []int{2, 1})
	b.expect("tbody", "note "+letter.EventID+" on-call")
	b.do(chromedp.SetValue(chromedp.CSS("select"), "replay"))
	b.leave(click(".filters button"))
	testkit.Equal(t, "filtered rows", ask(b, chromedp.Evaluate[int](`document.querySelectorAll("tbody tr").length`)), 1)
}

func TestLettersAreDiscardedOnceAndInBulk(t *testing.T) {
	needsBrowser(t)
	w, service := serve(t, capture("a", 1.5), capture("b", -200), capture("c", 3.5), "not JSON")
	b, first := openTab(t, service), service.Letters()[0].ID
	b.open(service, letterLink(first))
	testkit.Post[api.Letter](service, "/v1/dlq/"+first+"/discard", `{"note":"a test event"}`)
	b.do(click("details.card > summary"), typeIn("details.card [name=note]", "sent twice"), click("[name=redact]"))
	b.leave(click("button[value=discard]"))
	b.expect("[role=alert]", "had been discarded already")
	b.expect(".timeline", "sent twice")

	b.open(service, "/letters?reason=invalid")
	b.leave(click("#bulk-discard"))
	b.expect("body", "Discard 2 letters")
	b.expect(".facts", "2.00 USD and 1 with no readable amount")
	b.do(typeIn("[name=note]", "all tests"))
	b.leave(click("#discard"))
	b.expect("body", "2 discarded")
	b.expect("h1", "done")
	testkit.Equal(t, "left", w.DB.Dead(), []string{"malformed"})
}

func TestSearchFindsWhatPeoplePaste(t *testing.T) {
	needsBrowser(t)
	w, service := serve(t, strings.Replace(capture("e1", 100), "}", `,"reference":"ch_77"}`, 1))
	w.PublishRecords(&kgo.Record{Value: []byte(capture("cloud", 100)), Headers: []kgo.RecordHeader{{Key: "ce_source", Value: []byte("/shop")}}})
	w.DB.Do(`INSERT INTO gaps (kind, topic, partition, from_offset) VALUES ('retention', 't', 0, 7)`)
	service.Drain()
	b := openTab(t, service)
	for _, search := range []struct{ typed, heading string }{
		{"ch_77", "pay_e1"}, {"cloud", "cloud applied"}, {" pay_e1\u00a0\u200b", "pay_e1"},
	} {
		b.open(service, link("/search", "q", search.typed))
		b.expect("h1", search.heading)
	}

	b.open(service, "/gaps")
	testkit.Post[api.Gap](service, "/v1/gaps/1/acknowledge", `{"note":"sent again"}`)
	b.leave(typeIn("[name=note]", "seen\r"))
	b.expect("[role=alert]", "acknowledged by on-call already")
	b.open(service, "/gaps?acknowledged=true")
	b.expect(".facts", "by on-call Note sent again")

	jargon := regexp.MustCompile(`strconv|--[a-z]|\{"|/v1/|_seq`)
	for _, address := range []string{
		"/replays/x", "/differences/x", "/imports/x", "/previews/x", "/accounts?through_seq=x", "/gaps?acknowledged=perhaps", "/letters?since=x",
		"/letters?cursor=x", "/account?name=assets:none", "/event?id=none", "/reports/income?depth=x", "/audit?until=x",
	} {
		b.open(service, address)
		if said := ask(b, chromedp.Text(chromedp.CSS("[role=alert]"))); jargon.MatchString(said) {
			t.Errorf("%s says: %s", address, said)
		}
	}
}
