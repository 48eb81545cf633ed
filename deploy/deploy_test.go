// Package deploy tests the files in this folder, and the secured connections, with the programs that use them.
// `make test-deploy` runs it.
package deploy

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func needPrograms(t *testing.T) {
	t.Helper()
	if os.Getenv("LEDGER_TEST_DEPLOY") == "" {
		t.Skip("needs Prometheus, PgBouncer and more: see `make test-deploy`")
	}
	t.Parallel()
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	testkit.Check(t, err)
	return string(text)
}

// parse reads YAML, and so JSON too.
func parse[Document any](t *testing.T, text string) (document Document) {
	t.Helper()
	testkit.Check(t, yaml.Unmarshal([]byte(text), &document))
	return document
}

// run returns the output of a program that must succeed.
func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	return testkit.Run(t, exec.Command(program, args...)).Expect(t, 0).Stdout
}

// adapt replaces parts of a file, each of which must be there.
func adapt(t *testing.T, path string, oldAndNew ...string) string {
	t.Helper()
	text := read(t, path)
	for i := 0; i < len(oldAndNew); i += 2 {
		if !strings.Contains(text, oldAndNew[i]) {
			t.Fatalf("%s has no %q", path, oldAndNew[i])
		}
	}
	return testkit.File(t, strings.NewReplacer(oldAndNew...).Replace(text))
}

var workedExample = []string{
	`{"id":"e1","type":"payment.captured","payment_id":"pay_1","merchant_id":"m_1","amount":10000,"fee":320,"currency":"USD"}`,
	`{"id":"e2","type":"payment.refunded","payment_id":"pay_1","amount":2500,"fee":80,"currency":"USD"}`,
	`{"id":"e3","type":"payment.settled","payment_id":"pay_1","amount":10000,"fee":210,"currency":"USD"}`,
	`{"id":"e4","type":"transfer","from":"m_1","to":"m_2","amount":1000,"currency":"USD"}`,
	`{"id":"e5","type":"payout.sent","payout_id":"po_1","merchant_id":"m_1","amount":5000,"currency":"USD"}`,
}

var workedBalances = map[string]int64{
	"liabilities:merchants:m_1 USD": 1260, "liabilities:merchants:m_2 USD": 1000, "revenue:fees USD": 240,
	"assets:receivable USD": -2500, "assets:cash USD": 4790, "expenses:processing USD": 210,
}

func TestEachAlertIsTestedAndLinksToItsRunbookEntry(t *testing.T) {
	entries := map[string]bool{}
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)$`).FindAllStringSubmatch(read(t, "../docs/runbook.md"), -1) {
		entries["docs/runbook.md#"+strings.ReplaceAll(strings.ToLower(heading[1]), " ", "-")] = true
	}
	type rule struct {
		Alert       string
		Annotations struct{ Runbook string }
	}
	rules := parse[struct{ Groups []struct{ Rules []rule } }](t, read(t, "prometheus/alerts.yml"))
	for _, rule := range rules.Groups[0].Rules {
		if !entries[rule.Annotations.Runbook] {
			t.Errorf("%s links to %q, which is no heading", rule.Alert, rule.Annotations.Runbook)
		}
		if !strings.Contains(read(t, "prometheus/alerts_test.yml"), "alertname: "+rule.Alert+"\n        exp_alerts:") {
			t.Errorf("no test makes %s fire", rule.Alert)
		}
	}
}
