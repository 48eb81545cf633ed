package e2e

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
	"ledger/test/testkit"
)

func TestEveryRouteChecksItsCaller(t *testing.T) {
	service := world(t, 1).Serve("--tokens=ana:reader:r-secret, bo:producer:p-secret,cy:Operator:o:secret")
	changing := 0
	for template, item := range testkit.Document().Paths.Map() {
		path := regexp.MustCompile(`\{\w+\}`).ReplaceAllString(template, "1")
		for method, operation := range item.Operations() {
			for token, role := range map[string]string{"": "", "wrong": "", "r-secret": "reader", "p-secret": "producer", "o:secret": "operator"} {
				service.Token = token
				status, _ := service.Request(method, path, "")
				want := "allowed"
				switch public := operation.Security != nil; {
				case public:
				case role == "":
					want = "401"
				case template == "/v1/reconciliations", template == "/v1/reports/{report}", template == "/v1/events" && role == "producer":
				case method != "GET" && role != "operator":
					want = "403"
					changing++
				}
				if got := fmt.Sprint(status); want == "allowed" && (status == 401 || status == 403 || status >= 500) || want != "allowed" && got != want {
					t.Errorf("%s %s with the token %q: %d, not %s", method, template, token, status, want)
				}
			}
		}
	}
	if changing < 12 || strings.Contains(service.Said(), "secret") {
		t.Errorf("%d refusals on routes that change something; the log:\n%s", changing, service.Said())
	}
}

func TestWithoutTokensOnlyThisMachineIsAnswered(t *testing.T) {
	w := world(t, 1)
	w.Run("serve", "--http-addr=:0").Expect(t, 2, "LEDGER_TOKENS")
	if said := w.Run("serve", "--tokens=ana:admin:hunter2").Expect(t, 2, "token 1"); strings.Contains(said.Stderr, "hunter2") {
		t.Error(said.Stderr)
	}
	service := w.Serve()
	for _, header := range []string{"Host: ledger.example", "Sec-Fetch-Site: cross-site"} {
		status, _ := service.Request("POST", "/v1/replays", "{}", header)
		testkit.Equal(t, header, status, 403)
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	service := world(t, 1).Serve()
	for _, c := range []struct {
		status             int
		request, body, say string
	}{
		{400, "GET /v1/balances?limit=1001", "", "1 to 1000"},
		{400, "GET /v1/balances?limit=many", "", "limit"},
		{400, "GET /v1/balances?cursor=nonsense", "", "cursor"},
		{400, "GET /v1/balances?at=yesterday", "", "2026-03-01"},
		{400, "GET /v1/balances?prefix=%00", "", "NUL"},
		{400, "GET /v1/payments/%ff", "", "UTF-8"},
		{409, "GET /v1/balances?through_seq=5", "", "could still change"},
		{400, "GET /v1/dlq?reason=bad", "", "out_of_order"},
		{400, "GET /v1/events/e1?wait=2h", "", "60s"},
		{404, "GET /v1/events/e1?wait=20ms", "", "e1"},
		{404, "GET /v1/accounts/assets:cahs", "", "assets:cahs"},
		{404, "GET /v1/nothing", "", "openapi"},
		{405, "DELETE /v1/journal", "", "DELETE"},
		{404, "POST /v1/dlq/x/replay", "", "no dead letter"},
		{400, "POST /v1/dlq/x/replay", `{"dryrun":true}`, "dryrun"},
		{400, "POST /v1/dlq/x/discard", `{"note":" "}`, "say why"},
		{413, "POST /v1/dlq/x/replay", strings.Repeat(" ", 600_000), "at most"},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		if problem := testkit.Call[api.Problem](service, c.status, method, path, c.body); !strings.Contains(problem.Detail, c.say) {
			t.Errorf("%s: %q does not say %q", c.request, problem.Detail, c.say)
		}
	}
}

func TestStatementsAndPastBalances(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	var events []string
	for i := 1; i <= 250; i++ { // several pages of one account, in two currencies, a day apart
		text := strings.Replace(capture(fmt.Sprint("e", i), i), "{", fmt.Sprintf(`{"occurred_at":%d,`, 1767225600+86400*i), 1)
		if i%50 == 0 {
			text = strings.Replace(text, "USD", "EUR", 1)
		}
		events = append(events, text)
	}
	w.Publish(events...)
	service.Drain()
	between := time.Now().UTC().Format(time.RFC3339Nano)
	first := testkit.Get[api.BalanceList](service, "/v1/balances?limit=1")
	w.Publish(`{"id":"j","type":"journal.posted","occurred_at":"2026-01-02","currency":"USD","lines":[
		{"account":"liabilities:merchants:m1","credit":7},{"account":"liabilities:merchants:m1","debit":2},{"account":"equity:opening","debit":5}]}`)
	service.Drain()

	for _, limit := range []string{"1", "7", "1000"} {
		var lines []api.StatementLine
		for cursor := new(""); cursor != nil; {
			page := testkit.Get[api.Statement](service, "/v1/accounts/liabilities:merchants:m1/entries?limit="+limit+"&cursor="+*cursor)
			lines, cursor = append(lines, page.Items...), page.Next
		}
		running := map[string]int64{}
		for i, line := range lines {
			if running[line.Currency] += line.Credit - line.Debit; line.Balance.Int64() != running[line.Currency] || line.Seq != int64(min(i+1, 251)) {
				t.Fatalf("line %d of pages of %s: %+v", i, limit, line)
			}
		}
		testkit.Equal(t, "lines", len(lines), 252)
	}

	const allUSD = 250*251/2 - 750
	for query, want := range map[string]int64{
		"": allUSD + 5, "at=" + between: allUSD, "through_seq=3": 6, "through_seq=130": 130*131/2 - 150, "through_seq=250": allUSD,
		"effective_at=2026-01-04": 6 + 5, "effective_at=2026-01-04&through_seq=250": 6,
	} {
		items := testkit.Get[api.BalanceList](service, "/v1/balances?currency=usd&prefix=liab&"+query).Items
		testkit.Equal(t, query, items[0].Balance.Int64(), want)
		testkit.Equal(t, query+" is balanced", testkit.Get[api.TrialBalance](service, "/v1/trial-balance?"+query).Balanced, true)
	}
	testkit.Equal(t, "before anything was booked", len(testkit.Get[api.BalanceList](service, "/v1/balances?at=2001-01-01").Items), 0)
	rest := testkit.Get[api.BalanceList](service, "/v1/balances?cursor="+*first.Next)
	testkit.Equal(t, "a later page keeps its seq, and knows no later account", []int64{rest.Seq, int64(len(rest.Items)), rest.Items[2].Balance.Int64()}, []int64{250, 3, allUSD})

	journal, err := client.GetAll[api.Entry](t.Context(), service.Client, "/v1/journal", client.Query{"limit": "100"}, 0)
	testkit.Check(t, err)
	testkit.Equal(t, "journal entries", len(journal.Items), 251)
}

func TestEventsAndPaymentsShowTheirOutcomes(t *testing.T) {
	w := world(t, 1)
	service := w.Serve("--retry-backoff=1h")
	const odd = "a/b %2F?é#"
	w.Publish(payment(odd, "refunded", odd, 20))
	service.CaughtUp()
	path := "/v1/events/" + url.PathEscape(odd)
	testkit.Equal(t, "before its capture", testkit.Get[api.Event](service, path).Outcome, ledger.Waiting)
	testkit.Equal(t, "open events", testkit.Get[api.Account](service, "/v1/accounts/liabilities:merchants:m1").OpenEvents, int64(1))

	waited := make(chan []byte)
	go func() {
		_, reply := service.Request("GET", path+"?wait=60s", "")
		waited <- reply
	}()
	w.Publish(strings.Replace(payment("100%", "captured", odd, 70), "{", `{"metadata":{"memo":"<b>\u0000"},`, 1), payment(odd, "refunded", odd, 21), payment("e3", "refunded", odd, 99))
	if reply := string(<-waited); !strings.Contains(reply, `"outcome":"applied"`) {
		t.Errorf("after waiting: %s", reply)
	}
	service.CaughtUp()

	testkit.Equal(t, "metadata", string(testkit.Get[api.Event](service, "/v1/events/100%25").Metadata), `{"memo":"<b>\u0000"}`)
	letter := testkit.Get[api.Letter](service, "/v1/dlq/"+testkit.Get[api.Event](service, path).DeadLetters[0].ID)
	testkit.Equal(t, "the conflict", []any{letter.Conflict.Booked.Amount, letter.Conflict.Sent.Amount, letter.Conflict.Fields}, []any{int64(20), int64(21), []string{"amount"}})

	var history []string
	for cursor := new(""); cursor != nil; {
		page := testkit.Get[api.Payment](service, "/v1/payments/"+url.PathEscape(odd)+"?limit=1&cursor="+*cursor)
		testkit.Equal(t, "totals", []int64{page.Captured, page.Refunded, page.Unsettled}, []int64{70, 20, 50})
		history, cursor = append(history, fmt.Sprint(page.History[0].Amount, " ", page.History[0].Outcome)), page.Next
	}
	testkit.Equal(t, "history", history, []string{"70 applied", "20 applied", "21 dead", "99 waiting"})
	service.Run("", "payment", odd).Expect(t, 0, "Unsettled 0.50 USD", "0.99 USD waiting exceeds")
	service.Run("", "dlq", "show", letter.ID).Expect(t, 0, "DIFFERS IN", "amount 0.20 USD 0.21 USD", "partition 0, offset 2")
}
