package console

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp"

	"ledger/test/testkit"
)

const marchReport = "payment_id,type,amount,fee,currency,date\npay_e1,capture,10.00,0.30,USD,13/03/2026\n" +
	"<script>,capture,7.00,,USD,13/03/2026\norder 9,capture,25.00,,USD,13/03/2026\n"

func TestAFileIsPreviewedImportedAndItsDifferencesAreClosed(t *testing.T) {
	w, service := serve(t, capture("e1", 1000), capture("e2", 2500))
	u, reader := signedInAs(t, service, operatorSecret), signedInAs(t, service, readerSecret)
	reader.upload("/reconcile", "", marchReport).expect(403, "needs the role operator")
	u.upload("/reconcile", "", "payment_id,type,amount,currency,date\np,capture,1,USD,1/2/2026\n").expect(400, "give the date order, under Options")

	before := service.Balances()
	preview := u.upload("/reconcile", "", marchReport).expect(200, "Preview of <b>march.csv", "2 differences", "assets:cash +41.70 USD")
	testkit.Equal(t, "after the preview", service.Balances(), before)
	reader.post(preview.address).expect(403)
	imported := u.post(preview.address).expect(200)
	testkit.Equal(t, "a second click", u.post(preview.address).address, imported.address)
	u.get(preview.address).expect(200, "It was imported")
	w.Settled(service)

	links := u.get(imported.address).expect(200, "Booked, with 2 open differences", "No event is booked for <script>").all(`href="(/differences/\d+)"`)
	u.get("/").expect(200, "2 differences from imported files")
	reader.get("/reconcile").expect(200, "unnamed USD 0.00 41.70 0.00 0.00 0.00 32.00")
	u.post(links[0], "do", "assign", "assignee", "the controller").expect(200, "Assignee the controller")
	reader.get("/differences?assignee=the+controller").expect(200, "7.00 USD")
	refused := u.post(links[0], "do", "write-off", "amount", "699", "account", "revenue:other", "note", "a gift").expect(409, "Its amount is now 7.00 USD")
	testkit.Equal(t, "the typed account", refused.field("account"), "revenue:other")
	u.post(links[0], "do", "write-off", "amount", "700", "account", "revenue:other", "note", "a gift").
		expect(200, "written off", "7.00 USD to revenue:other: a gift")
	u.post(links[1], "do", "match", "event_id", "e2").expect(200, `with event "e2"`)
	w.Settled(service)
	u.get(links[1]).expect(200, "resolved")
	testkit.Equal(t, "suspense and revenue", []int64{service.Balances()["assets:suspense USD"], service.Balances()["revenue:other USD"]}, []int64{0, 700})
	for _, page := range reader.crawl("/reconcile", "/audit") {
		page.expect(200)
	}
}

func TestAControllerImportsAFileInTheBrowser(t *testing.T) {
	needsBrowser(t)
	w, service := serve(t, capture("e1", 1000), capture("e2", 2500))
	file := filepath.Join(t.TempDir(), "march.csv")
	testkit.Check(t, os.WriteFile(file, []byte(marchReport), 0o600))
	b := openTab(t, service)

	b.leave(click(`nav a[href="/reconcile"]`))
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=report]"), []string{file}))
	b.leave(click("#preview"))
	b.expect("#changes", "assets:suspense -32.00 USD")
	b.leave(click("#import"))
	b.expect("#booked", "2 open differences")
	b.leave(click(`#differences a`))
	b.do(chromedp.SendKeys(chromedp.CSS("#write-off [name=account]"), "revenue:other"))
	b.leave(chromedp.SendKeys(chromedp.CSS("#write-off [name=note]"), "a gift\r"))
	b.expect("h1:not(:has(.running))", "written off")
	w.Settled(service)
	testkit.Equal(t, "written off", service.Balances()["revenue:other USD"], int64(700))

	b.do(chromedp.Navigate(service.URL + "/differences"))
	b.leave(click(".rows a"))
	b.expect("#reason", "order 9")
	ask(b, chromedp.Evaluate[int](`history.back(), 0`))
	testkit.Eventually(t, "Back shows the list", func() bool {
		title, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string](`document.title`)) // it fails while the page changes
		return title == "Differences · ledger"
	})
	b.do(chromedp.EmulateViewport(360, 740))
	for _, address := range []string{"/reconcile", "/previews/1", "/imports", "/differences"} {
		b.do(chromedp.Navigate(service.URL + address))
		testkit.Equal(t, address+": pixels too wide", ask(b, chromedp.Evaluate[int](`document.documentElement.scrollWidth - innerWidth`)), 0)
	}
}
