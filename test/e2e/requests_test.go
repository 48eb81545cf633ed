package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"ledger/api"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func captureFor(merchant, currency string, n int) string {
	return fmt.Sprintf(`{"id":"e%d","type":"payment.captured","payment_id":"p%[1]d","merchant_id":%q,"amount":100,"currency":%q}`, n, merchant, currency)
}

func TestARequestIsNeverAnsweredAsAWiderOne(t *testing.T) {
	t.Parallel()
	w, metrics := testkit.NewWorld(t, 1), fmt.Sprint("127.0.0.1:", local.FreePort())
	w.Publish(captureFor("m_1", "USD", 1), captureFor("m_10", "EUR", 2), captureFor("m_2", "USD", 3), "poison")
	service := w.Serve("--metrics-addr", metrics)
	service.Drain()

	for request, phrase := range map[string]string{
		`POST /v1/replays `:                                              "send the filter as a JSON body",
		`POST /v1/replays null`:                                          "send the filter as a JSON body",
		`POST /v1/replays?reason=invalid {}`:                             "takes nothing in its query",
		`POST /v1/replays {"merchant_id":""}`:                            "merchant_id is empty",
		`POST /v1/replays {"merchant_id":null}`:                          "merchant_id is empty",
		`POST /v1/discards {"note":"n","reason":"invalid","since":null}`: "since is empty",
		`POST /v1/replays {"merchant":"m_1"}`:                            `it takes no "merchant"`,
		`POST /v1/discards {}`:                                           "say why",
		`POST /v1/dlq/x/replay?dryRun=true {}`:                           "takes nothing in its query",
		`GET /v1/balances?effective-at=2020-01-01 `:                      "write effective_at",
		`GET /v1/balances?EffectiveAt=2020-01-01 `:                       "write effective_at",
		`GET /v1/balances?merchant_id=m_1 `:                              `does not take "merchant_id"`,
		`GET /v1/accounts/a/entries?effective_at=48h `:                   `does not take "effective_at"`,
		`GET /v1/balances?limit=many `:                                   `limit is "many": give a whole number`,
		`GET /v1/audit?action=nap `:                                      "give one of",
	} {
		parts := strings.SplitN(request, " ", 3)
		if said := testkit.Call[api.Problem](service, http.StatusBadRequest, parts[0], parts[1], parts[2]).Detail; !strings.Contains(said, phrase) {
			t.Errorf("%s: %s", request, said)
		}
	}
	service.Run("", "dlq", "replay", "--all", "--merchant-id", "", "--yes").Expect(t, 2, "--merchant-id is empty")
	testkit.Equal(t, "jobs", w.DB.Count("replays"), 0)
	testkit.Call[api.Job](service, http.StatusAccepted, http.MethodPost, "/v1/replays", `{"reason":"invalid","since":null}`)
	service.Run("", "dlq", "list", "--merchant-id", "").Expect(t, 0, "malformed")
	testkit.Equal(t, "with a name that no route knows", len(testkit.Get[api.BalanceList](service, "/v1/balances?_=1&utm_source=x").Items), 5)

	first := testkit.Get[api.BalanceList](service, "/v1/balances?prefix=liabilities&currency=USD&limit=1")
	rest := testkit.Get[api.BalanceList](service, "/v1/balances?cursor="+*first.Next).Items
	testkit.Equal(t, "the rest of a filtered list", []any{len(rest), rest[0].Account}, []any{1, "liabilities:merchants:m_2"})
	testkit.Call[api.Problem](service, http.StatusBadRequest, http.MethodGet, "/v1/dlq?cursor="+*first.Next, "")
	service.Run("", "balance", "liabilities:merchants:m_1", "--currency", "EUR").Expect(t, 0, "No balances.")
	service.Run("", "balance", "liabilities:merchants:m_", "--currency", "EUR").Expect(t, 0, "m_10")

	testkit.Call[api.Problem](service, http.StatusNotFound, http.MethodGet, "/metrics", "")
	for path, want := range map[string]bool{"/metrics": true, "/v1/balances": false} {
		reply, err := http.Get("http://" + metrics + path)
		testkit.Check(t, err)
		text, err := io.ReadAll(reply.Body)
		testkit.Check(t, errors.Join(err, reply.Body.Close()))
		testkit.Equal(t, path+" beside the metrics", reply.StatusCode == http.StatusOK && strings.Contains(string(text), "ledger_dlq_depth 1"), want)
	}

	_, text := service.Request(http.MethodGet, "/openapi.yaml", "")
	document, err := openapi3.NewLoader().LoadFromData(text)
	testkit.Check(t, err)
	posted := document.Components.Schemas["PostedEvent"].Value
	event := map[string]any{"id": "e", "type": "payment.refunded", "payment_id": "p1", "amount": 5.0}
	testkit.Check(t, posted.VisitJSON(event))
	if delete(event, "amount"); posted.VisitJSON(event) == nil {
		t.Error("the document allows a refund without an amount")
	}
}

func TestABulkJobSaysWhereItDiffersFromItsPreview(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	transfer := `{"id":"t%d","type":"transfer","from":"m_1","to":"m_2","amount":70,"currency":"USD","if_short":%q}`
	w.Publish(fmt.Sprintf(transfer, 1, "wait"), "poison", "more poison")
	service := w.Serve()
	service.Drain()
	w.Publish(captureFor("m_1", "USD", 1))
	service.Drain()

	service.Run("", "dlq", "replay", "--reason=insufficient_funds", "--dry-run").Expect(t, 0, "--preview 1", "m_2 USD 0.70")
	w.Publish(fmt.Sprintf(transfer, 2, "reject"))
	service.Drain()
	for range 2 {
		service.Run("", "dlq", "replay", "--preview=1").Expect(t, 0, "Bulk replay 2", "not what preview 1 showed", "m_2 USD 0.00 0.70")
	}
	service.Run("", "dlq", "replay", "--preview=1", "--note=mine").Expect(t, 1, "carried out already, by local in job 2")

	service.Run("", "dlq").Expect(t, 0, "2 with no readable amount")
	service.Run("n\n", "dlq", "discard", "--reason=malformed", "--note=tests").Expect(t, 1, "nothing was discarded")
	service.Run("y\n", "dlq", "discard", "--reason=malformed", "--note=tests", "--redact").Expect(t, 0, "discarded 2")
	testkit.Equal(t, "left", w.DB.Dead(), []string{"insufficient_funds"})
	testkit.Equal(t, "bytes left", w.DB.Count("letters WHERE value IS NOT NULL"), 1)
	steps := testkit.Get[api.StepList](service, "/v1/audit?grouped=true&actor=LOCAL&since=1h").Items
	testkit.Equal(t, "the audit trail", []any{len(steps), steps[0].Action}, []any{2, "start_discard"})
	testkit.Equal(t, "discards", len(testkit.Get[api.StepList](service, "/v1/audit?grouped=true&action=discard").Items), 1)
	service.Run("", "redact", "e1", "--note=asked for").Expect(t, 0, "erased here")
	service.Run("", "redact", "none", "--note=asked for").Expect(t, 1, "no event")
}

func TestARedactionSaysIfItLeftALetter(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	w.Publish(captureFor("m", "USD", 1))
	for i := range 22 { // more bytes than one transaction takes
		w.Publish(strings.Replace(captureFor(fmt.Sprint("m", i), "USD", 1), "{", `{"metadata":{"pad":"`+strings.Repeat("x", 250_000)+`"},`, 1))
	}
	service := w.Serve()
	service.Drain()
	service.Run("", "dlq", "discard", "--all", "--yes", "--note=copies").Expect(t, 0, "discarded 22")
	service.Run("", "redact", "e1", "--note=private").Expect(t, 1, "too many letters for one step")
	for _, id := range testkit.Value[[]string](w.DB, `SELECT array_agg(id) FROM letters WHERE NOT redacted`) {
		service.Run("", "dlq", "redact", id, "--note=private").Expect(t, 0)
	}
	service.Run("", "redact", "e1", "--note=private").Expect(t, 0)
}

func TestARedactionTakesTheCopiesInOtherEvents(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	with := func(event, metadata string) string {
		return strings.Replace(event, "{", `{"reference":"ch_1","metadata":`+metadata+",", 1)
	}
	w.Publish(with(payment("c1", "captured", "p1", 100), `{"card":"4242"}`), with(payment("copy", "captured", "p1", 100), `{"card":"4242"}`),
		with(payment("r1", "refunded", "p1", 10), `{"why":"late"}`), with(payment("r2", "refunded", "p2", 10), `{}`))
	service := w.Serve()
	service.Drain()
	service.Run("", "redact", "c1", "--note=a card").Expect(t, 0)
	testkit.Equal(t, "metadata", testkit.Value[[]string](w.DB, `SELECT array_agg(convert_from(metadata, 'UTF8') ORDER BY id) FROM events`),
		[]string{`{"redacted":true}`, `{"redacted":true}`, `{"why":"late"}`})
	service.Run("", "payment", "p2").Expect(t, 0, "NOT BOOKED YET", "r2 payment.refunded 0.10 USD ch_1")
}
