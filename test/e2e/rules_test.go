package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

const shop = "../../docs/examples/shop.yaml"

// shopWith is a file of the example rulebook, with some text replaced.
func shopWith(t *testing.T, pairs ...string) string {
	text, err := os.ReadFile(shop)
	testkit.Check(t, err)
	return testkit.File(t, strings.NewReplacer(pairs...).Replace(string(text)))
}

func own(id, eventType string, amount int, more string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"currency":"USD","merchant_id":"m1","amount":%d,%s}`, id, eventType, amount, more)
}

func TestRulesAreCheckedWithoutServers(t *testing.T) {
	t.Parallel()
	run := func(args ...string) testkit.Output { return testkit.Run(t, testkit.Command(t, args...)) }
	run("rules", "test", shop).Expect(t, 0, "ok a gift card waits")
	run("rules", "test", testkit.File(t, "\ufeff"+run("rules", "show", "Standard").Expect(t, 0).Stdout)).Expect(t, 0, "4 examples")
	run("rules", "test", shopWith(t, "PTS: 50", "PTS: 51")).Expect(t, 3, "FAIL the wallet pays first", "PTS is 50, and the example expects 51")
	run("rules", "test", shopWith(t, "issued > 0", "isued > 0")).Expect(t, 2, "file:44:", "isued")
	run("rules", "test", "nothing.yaml").Expect(t, 2, "give a file, or platform or standard")
	run("rules", "schema").Expect(t, 0, `"$schema"`)

	events := testkit.File(t, capture("e1", 500)+"\n"+own("w", "wallet.topped_up", 300, `"customer_id":"c1"`))
	run("check", events, "--rules", shopWith(t, "accounts:", "accounts:\n  receivable: assets:owed"), "--against", "standard").Expect(t, 0,
		"dead (unknown_type) applied 1 line 2", "assets:owed USD 0.00 5.00 5.00 assets:receivable USD 5.00 0.00 -5.00")
	run("check", events, "--against", shop, "--json").Expect(t, 3,
		`"before": "applied", "after": "dead", "after_reason": "unknown_type", "count": 1, "example": { "line": 2 }`, `"change": -300`)
	run("check", events, "--rules", shop, "--against", shop).Expect(t, 0, "Every message has the same outcome. Every balance is the same.")
}

func TestOwnTypesGetAllThatOursGet(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	service := w.Serve()
	const card = `"gift_card_id":"g1"`
	w.Publish(capture("e1", 5), own("issued", "gift_card.issued", 2500, card))
	service.Drain()

	rules := shopWith(t, "PTS: 0", "PTS: 1", "by_card: amount - by_wallet", "by_card: amount - by_wallet\n      unlucky: 1 / (amount - 13)")
	w.Run("rules", "apply", rules, "--dry-run").Expect(t, 0, "would be version 2")
	w.Run("rules", "apply", rules, "--note=gift cards").Expect(t, 0, "Version 2 is in force, from journal entry 2 on")
	w.Run("rules", "apply", rules).Expect(t, 0, "already in force")
	testkit.Call[api.Accepted](service, http.StatusAccepted, http.MethodPost, "/v1/events", own("spent", "gift_card.spent", 1000, card))
	w.Publish(own("unlucky", "order.paid", 13, `"payment_id":"o1","customer_id":"c1"`), own("paid", "order.paid", 2500, `"payment_id":"o2","customer_id":"c1"`))
	service.Drain()
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"out_of_order", "rule_failed", "unknown_type"})
	service.Run("", "dlq", "list", "--subject=gift_card:g1").Expect(t, 0, "out_of_order spent gift_card:g1 10.00 USD")

	issued := service.Letters()[0].ID
	service.Run("", "dlq", "replay", issued, "--dry-run").Expect(t, 0, "unblocks spent", "liabilities:gift_cards:g1 USD 0.00 15.00")
	service.Run("", "dlq", "replay", issued).Expect(t, 0, "applied")
	w.Publish(own("again", "gift_card.spent", 1501, card), own("paid", "order.paid", 2500, `"payment_id":"o2","customer_id":"c2"`))
	service.Drain()
	service.Run("", "payment", "g1", "--of=gift_card").Expect(t, 0, "Gift card g1 Issued 25.00 USD Spent 10.00 USD Uses 1", "15.01 USD rejected")
	service.Run("", "balance", "liabilities:points").Expect(t, 0, "PTS 0.0 2.5 2.5")
	service.Run("", "export", "trial-balance", "--currency=pts").Expect(t, 0, "liabilities:points:c1,PTS,0.0,2.5,2.5")
	service.Run("", "dlq", "show", service.Letters()[1].ID).Expect(t, 0, "customer_id c1 c2")
	service.Run("", "dlq", "audit").Expect(t, 0, "apply_rules", "rules/2 gift cards (file, after entry 1)")

	paid, spent := testkit.Get[api.Event](service, "/v1/events/paid"), testkit.Get[api.Event](service, "/v1/events/spent")
	testkit.Equal(t, "an event", []any{paid.RulesVersion, paid.Fields, spent.Subject, spent.Entries[0].Subject},
		[]any{int32(2), ledger.Values{"customer_id": "c1"}, api.Subject{Kind: "gift_card", ID: "g1"}, api.Subject{Kind: "gift_card", ID: "g1"}})
	testkit.Equal(t, "versions", len(testkit.Get[api.Rules](service, "/v1/rules").Versions), 2)
	testkit.Call[api.Problem](service, http.StatusNotFound, http.MethodGet, "/v1/payments/g1", "")

	w.Run("rules", "apply", shop).Expect(t, 2, "shop.yaml:1:", "PTS with 1 decimals", "Nothing was applied")
	w.Run("rules", "show", "1").Expect(t, 0, "The standard rulebook")
	w.Run("rules", "show").Expect(t, 0, "version 2", "unlucky")
	w.Run("rules", "list").Expect(t, 0, "1 standard")
	w.Run("rules", "apply", shopWith(t, "PTS: 0", "PTS: 1", "gift_card.spent", "gift_card.used")).Expect(t, 0, "gift_card.spent is removed")
	testkit.Call[api.Accepted](service, http.StatusAccepted, http.MethodPost, "/v1/events", own("used", "gift_card.used", 1, card))
	testkit.Call[api.Accepted](service, http.StatusAccepted, http.MethodPost, "/v1/events", own("spent", "gift_card.spent", 1000, card))
	testkit.Call[api.Problem](service, http.StatusUnprocessableEntity, http.MethodPost, "/v1/events", own("new", "gift_card.spent", 1, card))
	service.Drain()
	w.Run("verify").Expect(t, 0, "sound", "each with an outcome")
}

func TestAStartIsHeldToTheStoredRules(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	later := shopWith(t, "expenses:rewards", "expenses:loyalty")
	mapping := testkit.File(t, `{"types": {"TopUp": "wallet.topped_up"}, "fields": {"customer_id": "/user"}}`)
	w.Run("serve", "--http-addr=127.0.0.1:0", "--mapping", mapping).Expect(t, 2, "--mapping")
	w.Publish(own("w", "TopUp", 300, `"user":"c1"`))
	first := w.Serve("--rules", shop, "--mapping", mapping)
	testkit.Equal(t, "entries", first.Drain().Seq, int64(1))
	first.Stop()

	w.Run("serve", "--http-addr=127.0.0.1:0", "--rules", later).Expect(t, 1, "not a stored version", "ledger rules apply")
	w.Run("rules", "apply", later).Expect(t, 0, "What is in expenses:rewards stays there")
	for _, flags := range [][]string{{"--rules", shop}, {"--rules", later}, nil} {
		service := w.Serve(flags...)
		testkit.Equal(t, "the version in force", testkit.Get[api.Rules](service, "/v1/rules").Version, int32(3))
		service.Stop()
	}
}
