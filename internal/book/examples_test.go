package book_test

import (
	"os"
	"regexp"
	"testing"

	"ledger/internal/book"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func readDoc(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + name)
	testkit.Check(t, err)
	return string(text)
}

func parseRules(t *testing.T, text string) *ledger.Rulebook {
	t.Helper()
	rules, err := ledger.Parse("own.yaml", []byte(text))
	testkit.Check(t, err)
	return rules
}

func TestDecideEveryPublishedExample(t *testing.T) {
	platform, err := ledger.Shipped("platform")
	testkit.Check(t, err)
	rulebooks := []*ledger.Rulebook{
		ledger.Standard(), platform, parseRules(t, readDoc(t, "examples/shop.yaml")), parseRules(t, readDoc(t, "examples/recipes.yaml")),
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(readDoc(t, "rules.md")+readDoc(t, "marketplace.md"), -1) {
		rulebooks = append(rulebooks, parseRules(t, block[1]))
	}
	ran := 0
	for _, rules := range rulebooks {
		testkit.Check(t, rules.CanFollow(ledger.Standard()))
		for _, example := range rules.Examples {
			failures, err := book.RunExample(t.Context(), rules, example, ledger.Flags{})
			testkit.Check(t, err)
			testkit.Equal(t, example.Name, failures, []string{})
			ran++
		}
	}
	if len(rulebooks) < 6 || ran < 8 {
		t.Errorf("only %d rulebooks and %d examples were found", len(rulebooks), ran)
	}
}

func TestDecideAnExampleThatFails(t *testing.T) {
	rules := parseRules(t, `extends: standard
examples:
  - events:
      - {type: payment.captured, payment_id: p, merchant_id: m, currency: USD, amount: 5}
      - {type: payment.refunded, payment_id: p, amount: 6}
    balances: {assets:receivable USD: 4}`)
	failures, err := book.RunExample(t.Context(), rules, rules.Examples[0], ledger.Flags{})
	testkit.Check(t, err)
	testkit.Equal(t, "failures", failures, []string{
		"the dead letters are [exceeds], and the example expects []",
		`event 2 is dead as exceeds: refunds of payment "p" would come to 0.06 USD, more than the 0.05 USD captured`,
		"assets:receivable USD is 5, and the example expects 4",
		"liabilities:merchants:m USD is 5, and the example expects 0",
	})
}
