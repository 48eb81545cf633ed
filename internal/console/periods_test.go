package console

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"ledger/test/testkit"
)

func on(day, event string) string { return strings.Replace(event, "{", `{"occurred_at":"`+day+`",`, 1) }

func TestAMonthEndViewKeepsItsMonth(t *testing.T) {
	w, service := serve(t, on("2026-02-10", capture("e0", 50)), on("2026-03-31T18:00:00Z", capture("e1", 100)), on("2026-04-02", capture("e2", 200)))
	u := signedInAs(t, service, operatorSecret)
	u.post("/periods/2026-03", "do", "close").expect(200, "2026-03 closed", "Nothing has arrived")
	var late []string
	for i := range 130 {
		late = append(late, on("2026-03-15", capture(fmt.Sprint("late", i), 1000+i)))
	}
	w.Publish(late...)
	service.Drain()

	for _, view := range []string{"period=2026-03", "through=2026-03-31", "effective_at=2026-03-31"} {
		page := u.get("/accounts?prefix=liabilities&"+view).expect(200, "1.50 USD", "closed")
		u.get(page.all(`href="(/account\?[^"]*)"`)[0]).expect(200, "Balance in USD 1.50", "e1 payment.captured")
		file := u.get(page.all(`href="(/exports/trial-balance[^"]*)"`)[0])
		if strings.Contains(file.body, "assets") || !strings.Contains(file.body, bakery+",USD,0.00,1.50,1.50") {
			t.Errorf("%s: %s", view, file.body)
		}
	}
	u.get("/account?name="+bakery+"&period=2026-03").expect(200, "Opening balance 0.50 USD")
	u.get("/account?name="+bakery+"&effective_at=2026-03-01T00:00:00Z").expect(200, "Balance in USD 0.50")
	for address, name := range map[string]string{
		"/exports/trial-balance?period=2026-03": "trial-balance-2026-03.csv", "/exports/late?period=2026-03": "late-2026-03.csv",
		"/exports/journal?from=2026-03-01&through=2026-03-15": "journal-2026-03-01-to-2026-03-15.csv",
		"/reports/income?period=2026-03&format=xlsx":          "income-2026-03.xlsx",
	} {
		testkit.Equal(t, address, u.get(address).header.Get("Content-Disposition"), `attachment; filename="`+name+`"`)
	}
	first := u.get("/late?period=2026-03").expect(200, "late0 payment.captured", "2026-04-01 assets:receivable 10.00 USD")
	u.get(first.all(`rel="next" href="([^"]*)"`)[0]).expect(200, "late129", "11.29 USD")
	testkit.Equal(t, "rows of the download", strings.Count(u.get("/exports/late?period=2026-03").body, "\n"), 1+2*130)

	u.get("/reports/general-ledger?period=2026-03&format=xero").expect(400, "have no code", "Summary journal")
	u.get("/reports/income?period=soon").expect(400, "such as 2026-03")
	u.post("/journal", "id", "j", "date", "2026-03-31", "currency", "USD", "account", bakery).expect(422, "debit or credit")
	entry := func(date, amount string) seen {
		return u.post("/journal", "id", "j", "date", date, "currency", "usd", "account", bakery, "debit", amount, "credit", "",
			"account", "assets:receivable", "debit", "", "credit", "1250,50")
	}
	entry("2026-04-01", "1.250").expect(422, "ambiguous")
	entry("2026-04-01", "-5").expect(422, "other column")
	entry("2206-04-01", "5").expect(422, "more than a year ahead")
	entry("2026-04-01", "1,250.50").expect(200, "applied", "1,250.50 USD")
	u.get("/reports/income?period=2026-04&had=days&from=2026-01-01").expect(200, "Period 2026-04,")
	u.get("/reports/income?period=2026-04&from=2026-01-01&through=2026-02-03").expect(200, "Period 2026-01-01 to 2026-02-03,")
	signedInAs(t, service, readerSecret).post("/periods/2026-03", "do", "reopen", "note", "x").expect(403, "needs the role operator")
	u.post("/periods/2026-03", "do", "reopen", "note", "late sales").expect(200, "2026-03 open", "reopen by on-call", "late sales")
}

// It takes the steps of docs/month-end.md.
func TestAControllersMonthEndInTheBrowser(t *testing.T) {
	needsBrowser(t)
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	w.Run("rules", "apply", testkit.File(t, "extends: standard\ncodes: {assets: 1000, liabilities: 2000, revenue: 4000, expenses: 6000}")).Expect(t, 0)
	w.Publish(on("2026-03-10", capture("e1", 100000)), on("2026-03-31", capture("e2", 19.99)))
	service := w.Serve(tokens+",controller:operator:controller-secret", "--require-approval", "--books-time-zone=Europe/Paris")
	service.Token = operatorSecret
	service.Drain()
	b := openTab(t, service)
	fill := func(selector, value string) { b.do(chromedp.SetValue(chromedp.CSS(selector), value)) }
	signIn := func(secret string) {
		b.leave(click("footer button"))
		b.leave(chromedp.SendKeys(chromedp.CSS("[name=token]"), secret+"\r"))
	}
	openMarch := func() {
		b.leave(click(`nav a[href="/periods"]`))
		fill("[name=period]", "2026-03")
		b.leave(click("#open-month"))
	}
	signIn("controller-secret")

	// Import the processor's report.
	b.leave(click(`nav a[href="/reconcile"]`))
	report := testkit.File(t, "payment_id,type,amount,currency,fee,date\npay_e1,capture,1000.00,USD,25.00,2026-03-12\n")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{report}))
	b.leave(click("form[enctype] .primary"))
	b.leave(click("main form .primary"))
	b.expect("#booked", "no open difference")
	testkit.Equal(t, "cash", service.Balances()["assets:cash USD"], int64(97500))

	// Clear the checklist.
	openMarch()
	b.expect("#checklist", "Dead letters 1 to correct")
	b.leave(click("#checklist a[href='/letters']"))
	b.leave(click("table a"))
	fill("textarea", on("2026-03-31", capture("e2", 1999)))
	b.leave(click("#preview"))
	b.leave(click("#replay"))

	// Post an accrual, which another operator approves.
	openMarch()
	b.leave(click("#new-entry"))
	fill("[name=currency]", "usd")
	fill("[name=memo]", "March's bank fees")
	fill("tbody tr:nth-child(1) [name=account]", "expenses:bank")
	fill("tbody tr:nth-child(1) [name=debit]", "12.50")
	fill("tbody tr:nth-child(2) [name=account]", "assets:cash")
	fill("tbody tr:nth-child(2) [name=credit]", "12.5")
	b.leave(click("#post"))
	b.expect("[role=alert]", "Nothing was ever posted to expenses:bank")
	b.do(click("[name=opens]"))
	b.leave(click("#post"))
	b.leave(click("#preview"))
	b.expect("[role=alert]", "You wrote this entry")
	openMarch()
	b.expect("#checklist", "Approvals 1 waiting")
	signIn(operatorSecret)
	b.leave(click(`nav a[href="/periods"]`))
	b.leave(click("#approvals tbody a"))
	b.expect(".facts", "March's bank fees")
	b.leave(click("#preview"))
	b.expect("#result", "expenses:bank 12.50 USD")
	b.leave(click("#replay"))
	b.expect(".timeline", "approve by on-call applied")

	// Close, and read the reports.
	signIn("controller-secret")
	openMarch()
	b.leave(click("#close"))
	b.expect("main", "2026-03 closed")
	b.expect(".facts", "Closed by controller")
	b.leave(click("#reports"))
	b.expect("#basis", "Period 2026-03, in Europe/Paris, through entry 4: closed")
	b.expect("table", "Total assets 982.49")
	b.leave(click(`.choice a[href^="/reports/income"]`))
	b.expect("table", "Net income -37.50")
	b.do(click("summary"), chromedp.SetUploadFiles(chromedp.CSS("[type=file]"), []string{testkit.File(t, "currency,rate\nUSD,0.9\n")}))
	fill("[name=reporting_currency]", "EUR")
	b.leave(click("#convert"))
	b.expect("main", "Net income -33.75")
	b.leave(click(`.choice a[href^="/reports/general-ledger"]`))
	download := ask(b, chromedp.Evaluate[string](`document.querySelector(".actions a[href*=xero]").getAttribute("href")`))
	signedInAs(t, service, readerSecret).get(download).expect(200, "31 Mar 2026,expenses:bank,6000,Tax Exempt,12.50")

	// What comes later is listed, and changes nothing.
	w.Publish(on("2026-03-20", capture("e3", 700)))
	service.Drain()
	openMarch()
	b.expect("#late", "2026-04-01 assets:receivable 7.00 USD")
	b.leave(click("#reports"))
	b.expect("table", "Total assets 982.49")
}
