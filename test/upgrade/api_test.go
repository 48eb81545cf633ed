package upgrade

import (
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"ledger/test/testkit"
)

// settlementReport has a row for each result of a reconciliation.
const settlementReport = `payment_id,type,amount,currency,date,reference
full,capture,100.00,USD,2020-03-02,ch_1
full,refund,-25.00,USD,2020-03-02,re_1
full,refund,-25.00,USD,2020-03-02,re_1
first,capture,1.00,USD,2020-03-02,ch_2
cloud,capture,4.51,USD,2020-03-02,ch_3
fraction,capture,7.50,USD,2020-03-02,ch_4
,fee,-1.00,USD,2020-03-02,
`

// A period was closed at this moment and entry.
const closedAt, closedSeq = "2020-02-15", "700"

// recordAPI asks every GET route about everything in the books, and makes the POSTs that change nothing.
func (r *recording) recordAPI() {
	r.recordAccounts()
	r.recordEvents()
	r.recordLetters()
	for job := range r.DB.Count("replays") {
		path := fmt.Sprint("/v1/replays/", job+1)
		r.read(path)
		r.pages(path + "/items?")
		r.pages(path + "/changes?")
	}
	for _, path := range []string{"gaps?", "gaps?acknowledged=true", "audit?", "payments?", "payments?unsettled_for=3d"} {
		r.pages("/v1/" + path)
	}
	for _, path := range []string{"/v1/status", "/healthz", "/readyz"} {
		r.read(path)
	}
	for _, query := range []string{"", "from=2020-03-01&to=2020-03-31&emit=true", "rows=attention&limit=2", "format=csv"} {
		r.http(http.StatusOK, http.MethodPost, "/v1/reconciliations?"+query, settlementReport)
	}
	for _, path := range []string{"events/lost", "payments/lost", "payouts/full", "dlq/none", "replays/99"} {
		r.http(http.StatusNotFound, http.MethodGet, "/v1/"+path, "", looseProblem...)
	}
	r.checkEveryRouteIsAsked()
}

// pages records a whole list, and gives its items. Each cursor of the release thus becomes part of a question.
// The first pages are tiny so that a short list has cursors too.
func (r *recording) pages(path string) (items []any) {
	for page, cursor := 0, ""; page == 0 || cursor != ""; page++ {
		limit := []int{1, 2, 3, 5, 150}[min(page, 4)]
		reply := parse(r.t, r.read(fmt.Sprintf("%s&limit=%d&cursor=%s", path, limit, url.QueryEscape(cursor))).body)
		items, cursor = append(items, list(reply, "items")...), text(reply, "next")
		if resume := text(reply, "resume"); cursor == "" && resume != "" {
			r.read(path + "&cursor=" + url.QueryEscape(resume))
		}
	}
	return items
}

func (r *recording) recordAccounts() {
	entries := r.pages("/v1/journal?")
	closed := "effective_at=" + closedAt + "&through_seq=" + closedSeq
	r.pages("/v1/journal/late?" + closed)
	bookedBy := "at=" + url.QueryEscape(text(entries[len(entries)-20], "booked_at"))
	views := []string{"", bookedBy, "effective_at=" + closedAt, "effective_at=2020-03-03", "through_seq=" + closedSeq, closed}
	for _, view := range views {
		r.pages("/v1/balances?" + view)
		r.read("/v1/trial-balance?" + view)
		r.read("/v1/accounts/liabilities:merchants:cafe?" + view)
		r.read("/v1/exports/trial-balance?" + view)
	}
	for _, format := range []string{"csv", "hledger"} {
		r.read("/v1/exports/journal?format=" + format)
	}
	r.pages("/v1/balances?prefix=liabilities:&currency=USD")
	for _, account := range testkit.Value[[]string](r.DB, `SELECT array_agg(DISTINCT account) FROM balances`) {
		path := "/v1/accounts/" + url.PathEscape(account)
		r.read(path)
		r.pages(path + "/entries?")
		r.pages(path + "/entries?newest_first=true&currency=USD")
		r.read("/v1/exports/statement?account=" + url.QueryEscape(account))
	}
}

func (r *recording) recordEvents() {
	for _, key := range testkit.Value[[][]string](r.DB, `SELECT json_agg(ARRAY[id, source] ORDER BY id, source) FROM (
		SELECT id, source FROM events UNION SELECT id, source FROM ignored UNION SELECT event_id, source FROM letters
	) AS keys WHERE id <> '' AND (NOT starts_with(id, $1) OR id LIKE '%00')`, fillerID) {
		r.read("/v1/events/" + url.PathEscape(key[0]) + "?source=" + url.QueryEscape(key[1]))
	}
	for route, isPayout := range map[string]bool{"payments": false, "payouts": true} {
		for _, id := range testkit.Value[[]string](r.DB, `SELECT array_agg(id) FROM payments WHERE payout = $1`, isPayout) {
			r.pages("/v1/" + route + "/" + url.PathEscape(id) + "?")
		}
	}
}

func (r *recording) recordLetters() {
	for _, filter := range []string{
		"reason=conflict", "payment_id=full", "merchant_id=cafe", "since=2020-01-01&until=2999-01-01",
	} {
		r.pages("/v1/dlq?" + filter)
		r.read("/v1/dlq/summary?"+filter, looseTime...)
	}
	for _, state := range []string{"waiting", "open", "resolved", "discarded"} {
		r.read("/v1/dlq/summary?state="+state, looseTime...)
		for _, letter := range r.pages("/v1/dlq?state=" + state) {
			path := "/v1/dlq/" + text(letter, "id")
			r.read(path)
			if text(letter, "redacted") == "true" {
				r.http(http.StatusGone, http.MethodGet, path+"/raw", "", looseProblem...)
			} else {
				r.read(path + "/raw")
			}
			if state == "open" {
				r.http(http.StatusOK, http.MethodPost, path+"/replay", `{"dry_run":true}`, looseDryRun...)
			}
		}
	}
}

// checkEveryRouteIsAsked fails when a release brings a GET route that recordAPI does not know.
func (r *recording) checkEveryRouteIsAsked() {
	for _, route := range r.routes() {
		// These two are meant to grow, so they are compared by the names in them.
		if !strings.HasPrefix(route, "GET ") || route == "GET /metrics" || route == "GET /openapi.yaml" {
			continue
		}
		pattern := regexp.MustCompile("^" + regexp.MustCompile(`\{\w+\}`).ReplaceAllString(route, `[^/?]+`) + `(\?|$)`)
		if !slices.ContainsFunc(r.questions, func(q question) bool { return pattern.MatchString(q.name) }) {
			r.t.Errorf("%s is not recorded", route)
		}
	}
}

// routes lists those in the OpenAPI document that the instance serves.
func (s *site) routes() (routes []string) {
	document, err := openapi3.NewLoader().LoadFromData([]byte(s.request(http.MethodGet, "/openapi.yaml", "").body))
	testkit.Check(s.t, err)
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			routes = append(routes, method+" "+path)
		}
	}
	return routes
}
