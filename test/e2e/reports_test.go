package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"math/big"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"ledger/api"
	"ledger/internal/finance/financials"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

const newYork = "America/New_York" // its clocks change on 8 March 2026

var quarter = []string{"2026-02", "2026-03", "2026-04"}

// figures are debits less credits in minor units, by a name and a currency. Zeros are left out.
type figures map[string]int64

func (f figures) add(amount int64, key ...string) {
	if f[strings.Join(key, " ")] += amount; f[strings.Join(key, " ")] == 0 {
		delete(f, strings.Join(key, " "))
	}
}

func debitOf(account string, amount *big.Int) int64 {
	return ledger.Line{Account: account, Amount: amount.Int64()}.OnNormalSide()
}

func reportOf(service *testkit.Instance, name, query string) api.Report {
	return testkit.Get[api.Report](service, "/v1/reports/"+name+"?"+query)
}

func balancesOf(report api.Report) figures {
	f := figures{}
	for _, line := range report.Items {
		f.add(debitOf(line.Account, line.Balance), line.Account, line.Currency)
	}
	return f
}

func partsOf(report api.Report) figures {
	f := figures{}
	for _, line := range report.Items {
		for _, part := range line.Parts {
			if part.Late {
				part.Name += " late"
			}
			f.add(debitOf(line.Account, part.Amount), line.Account, line.Currency, part.Name)
		}
	}
	return f
}

// closeQuarter books three months as they arrive, and closes each two days after its end.
func closeQuarter(t *testing.T) (*testkit.World, *testkit.Instance) {
	w := world(t, 1)
	service := w.Serve("--books-time-zone", newYork)
	zone, err := time.LoadLocation(newYork)
	testkit.Check(t, err)
	start := time.Date(2026, 2, 1, 0, 0, 0, 0, zone)
	arrivals := traffic.Months(1, start, start.AddDate(0, 3, 0), 900)
	for i, month := range append(quarter, "") {
		var events []string
		for len(arrivals) > 0 && (month == "" || arrivals[0].At.Before(start.AddDate(0, i+1, 2))) {
			events, arrivals = append(events, string(arrivals[0].JSON())), arrivals[1:]
		}
		w.Publish(events...)
		if service.Drain(); month != "" {
			service.Run("", "close", month).Expect(t, 0, "Closed by")
		}
	}
	return w, service
}

// counted is SQL for the lines of the journal, each with the month in which it counts.
const counted = `(SELECT *, greatest(own, (SELECT to_char(max(ends_at) AT TIME ZONE '` + newYork + `', 'YYYY-MM') FROM closes WHERE seq < e.seq)) AS month
	FROM entries AS e, to_char(occurred_at AT TIME ZONE '` + newYork + `', 'YYYY-MM') AS own) AS counted`

func TestThreeMonthsOfReports(t *testing.T) {
	w, service := closeQuarter(t)
	if late := w.DB.Count(counted + " WHERE month <> own"); late < 50 {
		t.Fatalf("only %d lines are late", late)
	}
	closing := figures{}
	for _, month := range append(quarter, "2026-05") {
		rolled, opening := reportOf(service, "roll-forward", "period="+month), figures{}
		for _, line := range rolled.Items {
			opening.add(debitOf(line.Account, line.Opening), line.Account, line.Currency)
		}
		testkit.Equal(t, month+" opens as the last month closed", opening, closing)
		closing = balancesOf(rolled)
		testkit.Equal(t, month+" closes", closing, testkit.Value[figures](w.DB, `SELECT json_object_agg(name, net) FROM (
			SELECT substring(account FROM '^[^:]+:[^:]+') || ' ' || currency AS name, sum(amount) AS net FROM `+counted+`
			WHERE month <= $1 GROUP BY 1 HAVING sum(amount) <> 0) AS nets`, month))
		testkit.Equal(t, month+" ages", partsOf(reportOf(service, "ageing", "period="+month)), agesByHand(w, month))
	}

	t.Run("statements", func(t *testing.T) { checkStatements(t, w, service) })
	t.Run("hledger", func(t *testing.T) { checkWithHledger(t, service) })
	w.Run("verify").Expect(t, 0, "The books are sound", "Receivable differs", "journal.posted assets:receivable -0.77")
	w.Run("verify", "--since=close").Expect(t, 0, "The books are sound after entry")

	// Today's list goes by the same times, though the events came in another order.
	today, listed := figures{}, figures{}
	for key, amount := range agesByHand(w, "2026-12") {
		if account, rest, _ := strings.Cut(key, " "); !strings.HasSuffix(key, "no payment") {
			today.add(amount, account, rest[:3])
		}
	}
	payments, err := client.GetAll[api.UnsettledPayment](t.Context(), service.Client, "/v1/payments", nil, 0)
	testkit.Check(t, err)
	since := map[string]time.Time{}
	for _, p := range payments.Items {
		listed.add(p.Unsettled, strings.TrimSuffix("assets:receivable:"+p.Processor, ":"), p.Currency)
		since[p.PaymentID] = p.UnsettledSince
	}
	testkit.Equal(t, "unsettled today", listed, today)
	testkit.Equal(t, "since when", since, testkit.Value[map[string]time.Time](w.DB,
		`SELECT json_object_agg(payment_id, since) FROM `+sharesByHand+` WHERE payment_id <> ''`, "2026-12"))
}

// sharesByHand is SQL for each payment's share of receivable at the end of the month $1, and since when it has had its sign.
const sharesByHand = `(
	SELECT account, currency, payment_id, sum(amount) AS share, max(occurred_at) FILTER (WHERE sign(after) <> sign(after - amount)) AS since FROM (
		SELECT account, counted.currency, payment_id, counted.amount, counted.occurred_at,
			sum(counted.amount) OVER (PARTITION BY payment_id ORDER BY counted.occurred_at, seq) AS after
		FROM ` + counted + ` JOIN journal USING (seq) JOIN events ON number = event_number
		WHERE month <= $1 AND account LIKE 'assets:receivable%') AS moves
	GROUP BY 1, 2, 3 HAVING sum(amount) <> 0) AS shares`

func agesByHand(w *testkit.World, month string) figures {
	return testkit.Value[figures](w.DB, `SELECT json_object_agg(name, net) FROM (
		SELECT concat_ws(' ', account, currency, CASE WHEN payment_id = '' THEN 'no payment' WHEN days < 3 THEN '0-2 days'
			WHEN days < 7 THEN '3-6 days' WHEN days < 30 THEN '7-29 days' WHEN days < 60 THEN '30-59 days' WHEN days < 90 THEN '60-89 days'
			ELSE '90+ days' END) AS name, sum(share) AS net
		FROM `+sharesByHand+`, LATERAL (SELECT (to_date($1, 'YYYY-MM') + interval '1 month')::date - 1 - (since AT TIME ZONE '`+newYork+`')::date) AS age (days)
		GROUP BY 1 HAVING sum(share) <> 0) AS ages`, month)
}

func checkStatements(t *testing.T, w *testkit.World, service *testkit.Instance) {
	for _, month := range quarter {
		want := testkit.Value[[]string](w.DB, `SELECT array_agg(concat_ws(' ', seq, currency, balance, (month <> own)::text) ORDER BY seq) FROM (
			SELECT *, sum(amount) OVER (PARTITION BY currency ORDER BY month, seq) AS balance FROM `+counted+` WHERE account = 'assets:cash') AS lines
			WHERE month = $1`, month)
		for _, newestFirst := range []string{"false", "true"} {
			query := client.Query{"period": month, "limit": "37", "newest_first": newestFirst}
			list, err := client.GetAll[api.StatementLine](t.Context(), service.Client, "/v1/accounts/assets:cash/entries", query, 0)
			testkit.Check(t, err)
			var got []string
			for _, line := range list.Items {
				got = append(got, fmt.Sprintf("%d %s %s %t", line.Seq, line.Currency, line.Balance, line.Late))
			}
			if newestFirst == "true" {
				slices.Reverse(got)
			}
			testkit.Equal(t, fmt.Sprint(query), got, want)
		}
	}
	// Days divide a month without a gap, also across the change of the clocks.
	income := figures{}
	for _, days := range []string{"from=2026-03-01&through=2026-03-08", "from=2026-03-09&through=2026-03-31"} {
		for key, amount := range balancesOf(reportOf(service, "income", days)) {
			income.add(amount, key)
		}
	}
	testkit.Equal(t, "March in two parts", income, balancesOf(reportOf(service, "income", "period=2026-03")))

	seller := testkit.Get[api.MerchantStatement](service, "/v1/merchants/m1/statement?period=2026-03&currency=USD&limit=1000")
	account := testkit.Get[api.Account](service, "/v1/accounts/liabilities:merchants:m1?period=2026-03")
	dollars := account.Balances[len(account.Balances)-1]
	net := dollars.Opening.Int64()
	for _, line := range seller.Items {
		net += line.Net
	}
	testkit.Equal(t, "a seller's month", fmt.Sprint(seller.Balances[0].Opening, seller.Balances[0].Closing, net),
		fmt.Sprint(dollars.Opening, dollars.Balance, dollars.Balance))
}

func checkWithHledger(t *testing.T, service *testkit.Instance) {
	if _, err := exec.LookPath("hledger"); err != nil {
		t.Skip("hledger is not installed")
	}
	for _, month := range quarter {
		file := testkit.File(t, service.Run("", "export", "journal", "--format=hledger", "--period", month).Expect(t, 0).Stdout)
		ask := func(visit func(account, currency string, amount int64), args ...string) {
			command := exec.Command("hledger", append([]string{"-f", "journal:" + file, "balance", "--flat", "--no-total", "--layout=bare", "-O", "csv"}, args...)...)
			command.Env = []string{"LANG=C.UTF-8"}
			for _, row := range readCSV(t, testkit.Run(t, command).Expect(t, 0).Stdout) {
				var minor int64
				_, _ = fmt.Sscanf(strings.Replace(row[2], ".", "", 1), "%d", &minor)
				visit(row[0], row[1], minor)
			}
		}
		sums := func(args ...string) figures {
			f := figures{}
			ask(func(account, currency string, amount int64) { f.add(amount, account, currency) }, args...)
			return f
		}
		ours := func(name string) api.Report { return reportOf(service, name, "period="+month) }
		testkit.Equal(t, month+" balance sheet", balancesOf(ours("balance-sheet")),
			sums("--depth=2", "--alias=/^(revenue|expenses).*/=equity:retained_earnings"))
		testkit.Equal(t, month+" income", balancesOf(ours("income")), sums("--depth=2", "-p", month, "^revenue", "^expenses"))
		testkit.Equal(t, month+" income by processor", balancesOf(reportOf(service, "income", "depth=3&period="+month)),
			sums("-p", month, "^revenue", "^expenses"))
		testkit.Equal(t, month+" summary journal", balancesOf(ours("general-ledger")), sums("--depth=2", "-p", month))
		testkit.Equal(t, month+" receivables", balancesOf(ours("ageing")), sums("^assets:receivable"))

		sides := figures{}
		ask(func(_, currency string, amount int64) {
			sides.add(amount, "liabilities:merchants", currency, map[bool]string{true: "owed", false: "overdrawn"}[amount < 0])
		}, "^liabilities:merchants:")
		testkit.Equal(t, month+" sellers", partsOf(ours("sellers")), sides)

		rolled, movements := ours("roll-forward"), figures{}
		accounts := map[string]bool{}
		for _, line := range rolled.Items {
			accounts[line.Account] = true
		}
		for account := range maps.Keys(accounts) {
			for query, suffix := range map[string]string{"not:tag:late": "", "tag:late": " late"} {
				filtered := exec.Command("hledger", "-f", "journal:"+file, "register", "-p", month, "^"+account, query, "-O", "csv")
				filtered.Env = []string{"LANG=C.UTF-8"}
				for _, row := range readCSV(t, testkit.Run(t, filtered).Expect(t, 0).Stdout) {
					var minor int64
					var currency string
					_, _ = fmt.Sscanf(strings.Replace(row[5], ".", "", 1), "%d %s", &minor, &currency)
					movements.add(minor, account, currency, strings.Fields(row[3])[0]+suffix)
				}
			}
		}
		testkit.Equal(t, month+" movements", partsOf(rolled), movements)
		testkit.Equal(t, month+" closing balances", balancesOf(rolled), sums("--depth=2"))
	}
}

// yenBooks have 5,000 JPY that were settled as 33.00 USD in February, and a sale of 100.00 EUR in March.
func yenBooks(t *testing.T) (*testkit.World, *testkit.Instance) {
	w := world(t, 1)
	w.Publish(
		`{"id":"c1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"JPY","amount":5000,"fee":100,"occurred_at":"2026-02-10"}`,
		`{"id":"s1","type":"payment.settled_fx","payment_id":"p1","amount":5000,"settled_amount":3300,"settled_currency":"USD","occurred_at":"2026-02-12"}`,
		`{"id":"c2","type":"payment.captured","payment_id":"p2","merchant_id":"m2","currency":"EUR","amount":10000,"fee":333,"processor":"=cmd","occurred_at":"2026-03-30"}`)
	service := w.Serve()
	service.Drain()
	return w, service
}

func TestAReportingCurrency(t *testing.T) {
	_, service := yenBooks(t)
	convert := func(name, rates string, more ...string) testkit.Output {
		return service.Run("", append([]string{"report", name, "--period=2026-03", "--reporting-currency=usd", "--rates", testkit.File(t, rates)}, more...)...)
	}
	const rates = "date,currency,rate\n2026-02-28,JPY,0.0067\n2026-03-31,JPY,0.0064\n2026-03-31,EUR,1.085\n2026-04-01,EUR,9\n"
	// The yen that 33.00 USD were got for are worth 33.50 in February, and 32.00 in March.
	sheet := convert("balance-sheet", rates).Expect(t, 0, "All currencies, in USD", "equity:conversion 1.00", "Total assets 141.50",
		"Total liabilities and equity 141.50", "Gain or loss in conversion 1.00", "1 EUR is worth 1.085 USD from 2026-03-31")
	convert("income", rates).Expect(t, 0, "Net income 3.61", "Gain or loss in conversion 1.50")
	convert("roll-forward", rates).Expect(t, 0, "equity:conversion opening balance -0.50 equity:conversion revaluation 1.50")

	// The journal leads from one month's converted balance sheet to the next. The sellers' 4,900 JPY have lost 1.47 USD.
	convert("general-ledger", rates).Expect(t, 0, "equity:conversion 1.50", "liabilities:merchants 103.42", "equity:retained_earnings 0.03")

	saved := "\ufeffRates from the bank\r\n\r\nDate;Currency;Rate\r\n28.02.2026;jpy;0,0067\r\n;;\r\n31.03.2026;JPY;0,0064\r\n31.03.2026; eur ;1,085\r\n"
	testkit.Equal(t, "as a spreadsheet saved them", convert("balance-sheet", saved).Expect(t, 0).Stdout, sheet.Stdout)
	for file, cause := range map[string]string{
		"currency,rate\nJPY,0.0064\n":                  "no rate for EUR on or before 2026-03-31",
		"currency,rate\nJPY,1\nEUR,1\nUSD,1.08\n":      "its rates are not in USD",
		"currency,rate\nJPY,1\nEUR,1\nEUR,2\n":         "two rates for EUR",
		"currency,rate\nEUR,1,085\n":                   "more cells than the header",
		"currency,rate\nEUR,-1\n":                      `row 2, column "rate"`,
		"date,currency,rate\n01/02/2026,EUR,1\n":       "whether the day or the month comes first",
		"as of,currency,rate\n2026-12-31,EUR,1\n":      "name that column date",
		"currency,price\nEUR,1\n":                      "the columns currency and rate",
		"date,currency,rate\n2026-03-01,EUR,1\n,JPY,1": "row 3 has no date",
	} {
		convert("balance-sheet", file).Expect(t, 1, cause)
	}
}

func TestReportsAsFiles(t *testing.T) {
	w, service := yenBooks(t)
	report := func(args ...string) testkit.Output { return service.Run("", append([]string{"report"}, args...)...) }
	testkit.Equal(t, "CSV", report("income", "--period=March 2026", "--csv").Expect(t, 0).Stdout,
		"account,currency,amount,row,period,time_zone,seq,closed\nrevenue:fees,EUR,3.33,line,2026-03,UTC,4,false\n"+
			"Total revenue,EUR,3.33,total,2026-03,UTC,4,false\nNet income,EUR,3.33,total,2026-03,UTC,4,false\n")
	for _, kind := range financials.Kinds {
		book, err := excelize.OpenReader(bytes.NewReader([]byte(report(kind.Name, "--period=2026/3", "--format=XLSX").Expect(t, 0).Stdout)))
		testkit.Check(t, err)
		rows, err := book.GetRows(kind.Name)
		testkit.Check(t, err)
		testkit.Equal(t, kind.Name, rows[1][0], "Period 2026-03, in UTC, through entry 4: open, so these figures may change.")
		if kind.Name == financials.Ageing {
			testkit.Equal(t, "a row", rows[5], []string{"assets:receivable:=cmd", "100.00", "", "", "", "", "", "", "100.00"})
			cellType, err := book.GetCellType(kind.Name, "B6")
			testkit.Equal(t, "an amount is a number", cellType != excelize.CellTypeSharedString && err == nil, true)
		}
	}
	report("profit").Expect(t, 1, "ask for one of balance-sheet")
	report("income", "--period=2026-13").Expect(t, 1, "such as 2026-03")
	report("income", "--format=xero").Expect(t, 1, "only the report general-ledger")

	summary := func(format string, more ...string) testkit.Output {
		return report(append([]string{"general-ledger", "--from=2026-02-01", "--through=2026-03-31", "--format", format}, more...)...)
	}
	summary("xero").Expect(t, 1, "these accounts have no code: assets:receivable,")
	w.Run("rules", "apply", testkit.File(t, `extends: standard
codes:
  assets: 1000
  assets:receivable:=cmd: 0120
  liabilities:merchants: Owed to sellers
  equity: 3000
  revenue: 4000
`)).Expect(t, 0)
	summary("xero").Expect(t, 1, "only one currency")
	const memo = "Ledger summary 2026-02-01-to-2026-03-31 in EUR (UTC) through entry 4"
	for format, want := range map[string]string{
		"xero":       "*Narration,*Date,Description,*AccountCode,*TaxRate,*Amount\nM,31 Mar 2026,assets:receivable:=cmd,0120,Tax Exempt,100.00\nM,31 Mar 2026,liabilities:merchants,Owed to sellers,Tax Exempt,-96.67\n",
		"quickbooks": "Journal No.,Journal Date,Account Name,Debits,Credits,Description,Currency\n20260331-EUR,03/31/2026,0120,100.00,,assets:receivable:=cmd: M,EUR\n",
		"netsuite":   "External ID,Date,Currency,Memo,Account,Debit,Credit,Line Memo\n20260331-EUR,03/31/2026,EUR,M,0120,100.00,,assets:receivable:=cmd\n",
	} {
		got := strings.ReplaceAll(summary(format, "--currency=eur").Expect(t, 0).Stdout, memo, "M")
		testkit.Equal(t, format, got[:min(len(got), len(want))], want)
	}
	var sum int64
	rates := testkit.File(t, "currency,rate\nEUR,1.00005\nJPY,0.006667\n")
	for _, row := range readCSV(t, summary("xero", "--reporting-currency=USD", "--rates", rates).Expect(t, 0, "equity:rounding").Stdout) {
		var minor int64
		_, _ = fmt.Sscanf(strings.Replace(row[5], ".", "", 1), "%d", &minor)
		sum += minor
	}
	testkit.Equal(t, "a converted journal balances", sum, int64(0))

	// A journal with a line for an account's own code is stored apart, also for a month that a later close has fixed.
	service.Run("", "close", "2026-04").Expect(t, 0)
	report("general-ledger", "--period=2026-03").Expect(t, 0, "0120")
	service.Run("", "periods").Expect(t, 0, "2026-02 closed with 2026-04")
	w.Run("verify").Expect(t, 0)
	w.DB.Do(`ALTER TABLE closed_reports DISABLE TRIGGER ALL; UPDATE closed_reports SET lines = replace(lines, '333', '334') WHERE month = '2026-03'`)
	w.Run("verify").Expect(t, 3, "the stored general-ledger of 2026-03")
}
