package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/api"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func stripeSignature(secret, body string) string {
	now, mac := time.Now().Unix(), hmac.New(sha256.New, []byte(secret))
	_, _ = fmt.Fprintf(mac, "%d.%s", now, body)
	return fmt.Sprintf("Stripe-Signature: t=%d,v1=%x", now, mac.Sum(nil))
}

func TestSignedWebhooksAreBooked(t *testing.T) {
	var signed struct{ AdyenKey, Adyen string }
	text, err := os.ReadFile("../../internal/decode/webhook/testdata/signed.json")
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(text, &signed))
	w, presets := world(t, 1), []string{"--preset=stripe", "--mapping", testkit.File(t, "extends: adyen")}
	service := w.Serve(append(presets, "--default-merchant=shop", "--stripe-webhook-secret=whsec_old,whsec_hunter2",
		"--adyen-webhook-secret="+signed.AdyenKey, "--tokens=ops:operator:a-token")...)
	post := func(want int, processor, body string, headers ...string) {
		t.Helper()
		status, reply := service.Request(http.MethodPost, "/v1/webhooks/"+processor, body, headers...)
		testkit.Equal(t, string(reply), []any{status, string(reply) == "[accepted]"}, []any{want, want == http.StatusOK})
	}

	sale := traffic.Stripe(1, "charge.succeeded", `"id": "ch_1", "amount": 500, "amount_captured": 500, "captured": true`) + "\n"
	post(http.StatusBadRequest, "stripe", sale, stripeSignature("whsec_other", sale))
	post(http.StatusUnauthorized, "adyen", strings.Replace(signed.Adyen, "800", "900", 1))
	// What Adyen does not sign cannot make its message an event of Stripe's.
	post(http.StatusUnprocessableEntity, "adyen", strings.TrimSuffix(sale, "}\n")+","+signed.Adyen[1:])
	post(http.StatusUnprocessableEntity, "stripe", oneCapture, stripeSignature("whsec_old", oneCapture))
	testkit.Equal(t, "records after refusals", len(w.ReadTopic(w.Topic)), 0)
	for range 2 {
		post(http.StatusOK, "stripe", sale, stripeSignature("whsec_hunter2", sale))
		post(http.StatusOK, "adyen", signed.Adyen)
	}
	records := w.ReadTopic(w.Topic)
	testkit.Equal(t, "what is published", []string{string(records[0].Key), string(records[0].Value), string(records[1].Key), string(records[1].Value)},
		[]string{"ch_1", sale, "A1", signed.Adyen})

	service.Token = "a-token"
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), map[string]int64{
		"assets:receivable:stripe USD": 500, "liabilities:merchants:shop USD": 500,
		"assets:receivable:adyen EUR": 800, "liabilities:merchants:Shop EUR": 800,
	})
	testkit.Equal(t, "outcome", string(testkit.Get[api.Event](service, "/v1/events/CAPTURE:C1?source=adyen").Outcome), "applied")
	w.Run(append([]string{"verify"}, presets...)...).Expect(t, 0, "sound")
	w.Run("verify").Expect(t, 3, "--preset")
	testkit.Equal(t, "a secret is in the log", strings.Contains(service.Said(), "hunter2"), false)
}

func TestAWebhookIsNotAcceptedUnlessItsRouteIsOnAndTheBrokerHasIt(t *testing.T) {
	w := world(t, 1)
	w.Run("serve", "--stripe-webhook-secret=whsec_one").Expect(t, 2, "--preset")
	w.Run("serve", "--preset=adyen", "--preset=adyen-auto-capture").Expect(t, 2, "give one")
	w.Topic += "-missing"
	service := w.Serve("--preset=stripe", "--stripe-webhook-secret=whsec_one")
	testkit.Call[api.Problem](service, http.StatusNotFound, http.MethodPost, "/v1/webhooks/adyen", "{}")
	event := traffic.Stripe(1, "customer.created", `"id":"cus_1"`)
	if status, reply := service.Request(http.MethodPost, "/v1/webhooks/stripe", event, stripeSignature("whsec_one", event)); status < 500 {
		t.Errorf("%d %s", status, reply)
	}
}

func TestAddingAPresetIsNoKeyChangeAndEditingItsIDIs(t *testing.T) {
	w := world(t, 1)
	w.Serve().Stop()
	service := w.Serve("--preset=stripe", "--default-merchant=shop")
	w.Run("send", "--preset=stripe", "../../docs/examples/stripe.jsonl").Expect(t, 0)
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), map[string]int64{
		"assets:receivable:stripe USD": 12500, "assets:cash USD": -4500, "liabilities:merchants:shop USD": 7500, "revenue:fees USD": 500,
	})
	service.Stop()
	printed := testkit.Run(t, testkit.Command(t, "mapping", "show", "stripe")).Expect(t, 0).Stdout
	w.Serve("--mapping", testkit.File(t, strings.ReplaceAll(printed, "\n", "\r\n"))).Stop()
	w.Run("serve", "--http-addr=127.0.0.1:0", "--mapping", testkit.File(t, "extends: stripe\nid: object.id")).Expect(t, 1, "keys of stripe")
}

func TestAProducerCannotPostAJournalAsASecondEvent(t *testing.T) {
	service := world(t, 1).Serve("--tokens=app:producer:a-token", "--mapping", testkit.File(t, `{source: shop, id: message.id, rules: [{book: [
		{type: payment.created, payment_id: message.id}, {type: journal.reversed, suffix: undo, reverses: message.undo}]}]}`))
	service.Token = "a-token"
	testkit.Call[api.Problem](service, http.StatusForbidden, http.MethodPost, "/v1/events", `{"id":"e2","undo":"e1"}`)
}

func TestCheckReadsWithRules(t *testing.T) {
	t.Parallel()
	check := func(messages []string, flags ...string) testkit.Output {
		return testkit.Run(t, testkit.Command(t, append([]string{"check", testkit.File(t, strings.Join(messages, "\n"))}, flags...)...))
	}
	paid := []string{traffic.Adyen(traffic.AdyenItem(1, "AUTHORISATION", "A1", 1050))}
	check(paid, "--preset=adyen").Expect(t, 0, "never captured at adyen: 1 of 1 payment", "--preset adyen-auto-capture")
	testkit.Equal(t, "a warning", strings.Contains(check(paid, "--preset=adyen-auto-capture").Expect(t, 0, "10.50").Stdout, "never"), false)

	check([]string{
		`{"shop":"a","event_number":1,"topic":"orders/paid","order":{"number":7,"total":"10.00"}}`,
		`{"shop":"b","event_number":1,"topic":"orders/paid","order":{"number":7,"total":20.50}}`,
		`{"shop":"a","event_number":2,"topic":"orders/refunded","order":{"number":7,"total_refunded":1}}`,
		`{"shop":"a","event_number":3,"topic":"orders/refunded","order":{"number":7,"total_refunded":3.25}}`,
	}, "--mapping=../../docs/examples/orders.yaml", "--against=standard").Expect(t, 0, "applied 4", "6.75", "20.50")
}
