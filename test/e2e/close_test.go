package e2e

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func dated(text string, moment time.Time) string {
	return strings.Replace(text, "{", `{"occurred_at":"`+moment.Format(time.RFC3339)+`",`, 1)
}

func TestAClosedMonthStaysClosed(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	march := time.Date(2026, 3, 30, 0, 0, 0, 0, time.UTC)
	w.Publish(dated(capture("e1", 100), march), dated(capture("e2", 2.5), march), dated(capture("e3", 400), march.AddDate(0, 0, 3)))
	closing := []string{"--effective-at=2026-03-31T23:59:59.999999Z", fmt.Sprint("--through-seq=", service.Drain().Seq)}
	trial := func() string {
		return service.Run("", append([]string{"export", "trial-balance"}, closing...)...).Expect(t, 0).Stdout
	}
	closed := trial()
	testkit.Equal(t, "the close", closed, "account,currency,debits,credits,balance\nassets:receivable,USD,1.00,0.00,1.00\nliabilities:merchants:m1,USD,0.00,1.00,1.00\n")
	service.Run("", append([]string{"late"}, closing...)...).Expect(t, 0, "Nothing")

	testkit.Post[api.ReplayResult](service, "/v1/dlq/"+service.Letters()[0].ID+"/replay", correction(dated(capture("e2", 250), march)))
	w.Publish(capture("e4", 800))
	service.Drain()
	testkit.Equal(t, "the close, after a late replay", trial(), closed)
	if late := service.Run("", append([]string{"late"}, closing...)...).Expect(t, 0, "pay_e2 assets:receivable 2.50 USD"); strings.Contains(late.Stdout, "pay_e4") {
		t.Error(late.Stdout)
	}
	service.Run("", "balance", closing[0]).Expect(t, 0, "3.50")
}

func TestBalancesByEventTimeEqualTheirEntries(t *testing.T) {
	w, random := world(t, 1), rand.New(rand.NewPCG(8, 8))
	const count = 3000
	hour := func(n int) time.Time { return time.Date(2026, 1, 1, n, 0, 0, 0, time.UTC) }
	var events []string
	for i := range count {
		at := i + random.IntN(10)
		if i/500%2 == 1 && random.IntN(200) == 0 { // some stretches have an entry from long before, or from the next century
			at = []int{random.IntN(i), 1_000_000}[random.IntN(2)]
		}
		text := strings.Replace(capture(fmt.Sprint("e", i), 1+random.IntN(999)), `"m1"`, fmt.Sprintf(`"m%d"`, random.IntN(1+i/300)), 1)
		events = append(events, dated(text, hour(at)))
	}
	w.Publish(events...)
	service := w.Serve("--batch-size=333")
	service.Drain()

	for round := range 40 {
		moment, seq := hour(random.IntN(count+200)-100), []int{count, random.IntN(count), 256 * random.IntN(11)}[round%3]
		query := client.Query{"effective_at": moment.Format(time.RFC3339), "through_seq": fmt.Sprint(seq), "limit": "4"}
		list, err := client.GetAll[api.Balance](t.Context(), service.Client, "/v1/balances", query, 0)
		testkit.Check(t, err)
		got := map[string]int64{}
		for _, b := range list.Items {
			got[b.Account] = b.Balance.Int64()
		}
		testkit.Equal(t, fmt.Sprint(query), got, testkit.Value[map[string]int64](w.DB, `SELECT coalesce(json_object_agg(account, net), '{}') FROM (
			SELECT account, abs(sum(amount)) AS net FROM entries WHERE seq <= $1 AND occurred_at <= $2 GROUP BY account) AS nets`, seq, moment))

		query["limit"] = "700"
		late, err := client.GetAll[api.Entry](t.Context(), service.Client, "/v1/journal/late", query, 0)
		testkit.Check(t, err)
		var seqs []int64
		for _, e := range late.Items {
			seqs = append(seqs, e.Seq)
		}
		testkit.Equal(t, fmt.Sprint("late for ", query), seqs,
			testkit.Value[[]int64](w.DB, `SELECT array_agg(seq ORDER BY seq) FROM journal WHERE seq > $1 AND occurred_at <= $2`, seq, moment))
	}
	w.Run("verify").Expect(t, 0)
}

func TestUnsettledPaymentsAreListed(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	ago := func(text string, hours time.Duration) string { return dated(text, time.Now().Add(-hours*time.Hour)) }
	w.Publish(ago(capture("lost", 20000), 80), ago(capture("paid", 500), 90), ago(capture("old", 7), 24*31), ago(capture("new", 30), 1), ago(capture("back", 9), 99))
	service.Drain()
	// The refund arrives before the settlement, but occurred after it, so it is the refund that took the payment below zero.
	w.Publish(payment("s1", "settled", "pay_paid", 500), ago(payment("r", "refunded", "pay_back", 4), 30), ago(payment("s2", "settled", "pay_back", 9), 50))
	service.Drain()

	list, err := client.GetAll[api.UnsettledPayment](t.Context(), service.Client, "/v1/payments", client.Query{"unsettled_for": "1d", "limit": "1"}, 0)
	testkit.Check(t, err)
	var found []string
	for _, p := range list.Items {
		found = append(found, fmt.Sprint(p.PaymentID, " ", p.Unsettled))
	}
	testkit.Equal(t, "unsettled for a day", found, []string{"pay_old 7", "pay_lost 20000", "pay_back -4"})
	for age, want := range map[string]string{"": "[{30 USD 1 7 } {3 USD 1 20000 } {1 USD 1 -4 } {0 USD 1 30 }]", "79h59m": "[{30 USD 1 7 } {3 USD 1 20000 }]", "80h1m": "[{30 USD 1 7 }]"} {
		var totals []string
		for _, total := range testkit.Get[api.UnsettledList](service, "/v1/payments?unsettled_for="+age).Totals {
			totals = append(totals, fmt.Sprintf("{%d %s %d %s %s}", total.AgeDays, total.Currency, total.Count, total.Unsettled, total.Processor))
		}
		testkit.Equal(t, "totals for "+age, fmt.Sprint(totals), want)
	}
	service.Run("", "unsettled").Expect(t, 0, "pay_lost m1", "200.00 USD")
	service.Run("", "unsettled", "--for=soon").Expect(t, 1, "72h")
	testkit.Equal(t, "the metric", metric(service, `ledger_unsettled_amount{age_days="3",currency="USD"}`), "20000")
}

// awkwardBooks has names that mean something to a spreadsheet or to hledger, and a currency with three decimals.
func awkwardBooks(t *testing.T) *testkit.Instance {
	w := world(t, 2)
	w.PublishTraffic(traffic.Stream(9, traffic.Mix{Lifecycle: true, Merchants: 20}), 1500, nil)
	for i, name := range []string{"=1+1", "a  b", "a%20%20b", "a ; b", "a;=b", "a ", "a\u00a0b", "(a)", "a:", `a"b,c`} {
		w.Publish(fmt.Sprintf(`{"id":"@%d","type":"payment.captured","payment_id":%[2]q,"merchant_id":%[2]q,"currency":"BHD","amount":%d}`, i, name, 1000*(i+1)))
	}
	service := w.Serve()
	service.Drain()
	return service
}

func readCSV(t *testing.T, text string) [][]string {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	testkit.Check(t, err)
	return rows[1:]
}

func TestExportsAreCompleteAndEscapeFormulas(t *testing.T) {
	service := awkwardBooks(t)
	entries := map[string]bool{}
	text := service.Run("", "export", "journal").Expect(t, 0).Stdout
	for _, row := range readCSV(t, text) {
		entries[row[0]] = true
	}
	testkit.Equal(t, "entries", int64(len(entries)), service.CaughtUp().Seq)
	if !strings.Contains(text, ",'@0,,'=1+1,") || !strings.Contains(text, "a;'=b") {
		t.Error("a formula was not made text")
	}
	statement := readCSV(t, service.Run("", "export", "statement", "assets:receivable", "--currency=usd").Expect(t, 0).Stdout)
	testkit.Equal(t, "the last running balance", strings.Replace(statement[len(statement)-1][13], ".", "", 1), fmt.Sprint(service.Balances()["assets:receivable USD"]))
	service.Run("", "export", "statement").Expect(t, 2, "needs an account")
	service.Run("", "export", "statement", "assets:cahs").Expect(t, 1, "nothing was ever posted")
}

func TestHledgerComputesTheSameTrialBalance(t *testing.T) {
	if _, err := exec.LookPath("hledger"); err != nil {
		t.Skip("hledger is not installed")
	}
	service := awkwardBooks(t)
	want := map[string]string{}
	escapes := strings.NewReplacer("%", "%25", "  ", "%20%20", ";", "%3B", "\u00a0", "%C2%A0", "a  BHD", "a%20 BHD")
	for key, balance := range service.Balances() {
		if !strings.HasPrefix(key, "assets") && !strings.HasPrefix(key, "expenses") {
			balance = -balance
		}
		want[escapes.Replace(key)] = fmt.Sprint(balance)
	}
	for _, report := range []string{"journal", "trial-balance"} {
		file := testkit.File(t, service.Run("", "export", report, "--format=hledger").Expect(t, 0).Stdout)
		hledger := exec.Command("hledger", "-f", "journal:"+file, "balance", "--flat", "--no-total", "--layout=bare", "-O", "csv")
		hledger.Env = []string{"LANG=C.UTF-8"}
		got := map[string]string{}
		for _, row := range readCSV(t, testkit.Run(t, hledger).Expect(t, 0).Stdout) {
			var minor int64
			_, _ = fmt.Sscanf(strings.Replace(row[2], ".", "", 1), "%d", &minor)
			got[row[0]+" "+row[1]] = fmt.Sprint(minor)
		}
		testkit.Equal(t, report, got, want)
	}
}

func TestAStatementReadsTheSameFromEitherEnd(t *testing.T) {
	w := world(t, 1)
	w.PublishTraffic(traffic.Stream(2, traffic.Mix{}), 350, nil)
	w.Publish(strings.Replace(capture("e1", 5), "USD", "EUR", 1), `{"id":"j","type":"journal.posted","currency":"USD","lines":[
		{"account":"assets:receivable","debit":7},{"account":"assets:receivable","credit":2},{"account":"equity:opening","credit":5}]}`)
	service := w.Serve()
	service.Drain()
	for _, query := range []client.Query{{"limit": "1"}, {"limit": "130"}, {"limit": "7", "through_seq": "150"}} {
		read := func() (lines []string) {
			list, err := client.GetAll[api.StatementLine](t.Context(), service.Client, "/v1/accounts/assets:receivable/entries", query, 0)
			testkit.Check(t, err)
			for _, line := range list.Items {
				lines = append(lines, fmt.Sprint(line.Seq, line.Currency, line.Balance))
			}
			return lines
		}
		want := read()
		slices.Reverse(want)
		query["newest_first"] = "true"
		if testkit.Equal(t, fmt.Sprint(query), read(), want); len(want) < 150 {
			t.Errorf("only %d lines", len(want))
		}
	}
}
