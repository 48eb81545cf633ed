package ledger_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ledger/internal/ledger"
	"ledger/test/testkit"
)

const tips = `extends: standard
accounts:
  tips: liabilities:tips:{courier_id}
types:
  order.tipped:
    of: payment
    fields: {amount: money, courier_id: id}
    after: captured > 0
    lines:
      - {debit: receivable, amount: amount}
      - {credit: tips, amount: amount}
    totals: {tipped: amount}
    caps:
      - {total: tipped, at_most: captured / 2}
`

// edited replaces the first of each pair with the second.
func edited(text string, pairs ...string) string { return strings.NewReplacer(pairs...).Replace(text) }

func parse(t testing.TB, text string) *ledger.Rulebook {
	t.Helper()
	rules, err := ledger.Parse("own.yaml", []byte(text))
	testkit.Check(t, err)
	return rules
}

func shop(t testing.TB) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/examples/shop.yaml")
	testkit.Check(t, err)
	return string(text)
}

func expectFault(t *testing.T, err error, line int, cause string) {
	t.Helper()
	fault, is := errors.AsType[*ledger.Fault](err)
	if !is || fault.File != "own.yaml" || fault.Line != line || !strings.Contains(fault.Cause, cause) {
		t.Errorf("wanted %q at own.yaml:%d, got %v", cause, line, err)
	}
}

func TestAFaultHasItsFileLineAndCause(t *testing.T) {
	manyTypes := "extends: standard\ntypes:\n"
	for i := range 200 {
		manyTypes += fmt.Sprintf("  own.t%d: {}\n", i)
	}
	const list = "courier_id: id, parts: {type: list, fields: {amount: money}}}"
	for _, c := range []struct {
		text  string
		line  int
		cause string
	}{
		{"", 1, "a YAML mapping"},
		{edited(tips, "standard", "standrad"), 1, "can extend platform, standard"},
		{edited(tips, "accounts", "acounts"), 2, `has no "acounts"`},
		{edited(tips, "liabilities:tips", "owed:tips"), 3, "begin with one of"},
		{edited(tips, "    of:", "\tof:"), 6, "indent with spaces"},
		{edited(tips, "of: payment", "of: order"), 6, `no subject "order"`},
		{edited(tips, "amount: money", "amount: float"), 7, "not a type of field"},
		{edited(tips, "amount: money", "amount: id"), 7, "always of type money"},
		{edited(tips, "courier_id: id}", "courier_id: id, metadata: text}"), 7, "cannot declare it"},
		{edited(tips, "captured > 0", "captrued > 0"), 8, "captrued"},
		{edited(tips, "captured > 0", "captured"), 8, "true or false belongs here"},
		{edited(tips, "captured > 0", `"[1, 2].all(x, x > 0)"`), 8, "undeclared reference"},
		{edited(tips, "captured > 0", `reference.matches("a+")`), 8, "matches() cannot be used"},
		{edited(tips, "captured > 0", strings.Repeat("1 + ", 300)+"1 > 0"), 8, "at most 1000 bytes"},
		{edited(tips, "debit: receivable", "debit: recievable"), 10, `no account "recievable"`},
		{edited(tips, "receivable, amount: amount", "receivable, amount: amount * 0.5"), 10, "share("},
		{edited(tips, "receivable, amount: amount", "receivable, amount: min(amount, 5)"), 10, "put quotes"},
		{edited(tips, "receivable, amount: amount", "receivable, amount: amount, currency: PTS"), 10, "declare it under assets"},
		{edited(tips, ", courier_id: id", ""), 11, "no id field courier_id"},
		{edited(tips, "{tipped: amount}", "{tipped: amount, captrued: amount}"), 12, "nothing reads it"},
		{edited(tips, "    caps:", "    after: 'true'\n    caps:"), 13, "also on line 8"},
		{edited(tips, "at_most: captured / 2", "at_most: captured / 2, at_least: 0"), 14, `no "at_least"`},
		{edited(tips, "fields: {", "fields: &f {", "totals: {tipped: amount}", "totals: *f"), 12, "no YAML aliases"},
		{edited(tips, "courier_id: id}", list, "receivable, amount: amount", "receivable, each: parts, amount: sum(parts.amount)"), 5, "steps"},
		{edited(tips, "      - {credit: tips, amount: amount}\n", ""), 10, "can never balance"},
		{edited(tips, "amount: money", "amount: {type: money, in: EUR}"), 10, "add `currency: EUR`"},
		{edited(tips, "id}\n    after", "id, gold: {type: money, in: EUR}}\n    after", "tipped: amount", "tipped: gold"), 12, "as a count"},
		{edited(tips, "captured > 0", "google.protobuf.NullValue.NULL_VALUE == 0"), 8, "CEL itself"},
		{edited(tips, "tipped: amount", "tipped: payment.processor, processor: 1"), 12, "a total cannot have that name"},
		{edited(tips, "amount: money", "amount: money, tipped: money"), 14, "both a field and a total"},
		{edited(tips, "    lines:", "    lines+:"), 9, "check the name above"},
		{edited(tips, "      - {credit", "\t- {credit"), 11, "indent with spaces"},
		{tips + "# caf\xe9", 15, "not UTF-8"},
		{tips + "assets: {USD: 2}\n", 15, "is a currency"},
		{tips + "---\nmore: 1\n", 15, "one YAML document"},
		{tips + strings.Repeat("# padding\n", 30_000), 1, "at most 256 KiB"},
		{manyTypes, 203 - len(ledger.Standard().Types), "at most 200 types"},
	} {
		_, err := ledger.Parse("own.yaml", []byte(c.text))
		expectFault(t, err, c.line, c.cause)
	}
}

func TestOnlyWhatARulebookSaysIsInItsDigest(t *testing.T) {
	digest := parse(t, tips).Digest
	for name, same := range map[string]string{
		"Windows line ends": edited(tips, "\n", "\r\n"),
		"a capital letter":  edited(tips, "standard", "Standard"),
		"a comment":         "# ours\n" + tips,
		"another layout":    edited(tips, "{tipped: amount}", "\n      tipped: \"amount\""),
		"an example":        tips + "examples: [{events: [x], dead: [malformed]}]",
		"its whole text":    parse(t, tips).Text,
	} {
		testkit.Equal(t, "the digest with "+name, parse(t, same).Digest, digest)
	}
	if parse(t, edited(tips, "/ 2", "/ 3")).Digest == digest {
		t.Error("another cap has the same digest")
	}
	testkit.Equal(t, "a file that only extends", parse(t, "extends: standard").Digest, ledger.Standard().Digest)
}

func TestTheWholeTextReadsBack(t *testing.T) {
	for _, text := range []string{
		"types:\n  payment.captured:\n    fields:\n      tax: # vat\n        type: optional money\n        hint:\n",
		"subjects:\n  card:\n    keeps: {customer_id, shop_id: {hint: x}}\n",
		"types:\n  payment.captured:\n    fields: {tax: optional money, # vat\n      tip: optional money}\n",
		"types:\n  transfer:\n    if_short+:\n    after: >\n      amount > 1\n\n      && true\n",
	} {
		rules := parse(t, "extends: standard\n"+text)
		testkit.Equal(t, "the digest of "+text, parse(t, rules.Text).Digest, rules.Digest)
	}
}

func TestExtendingMergesAndRemoves(t *testing.T) {
	rules := parse(t, "extends: standard\naccounts: {cash: 'assets:bank'}\ntypes: {transfer: null, payment.settled: {once: no}}")
	testkit.Equal(t, "accounts", []string{rules.Accounts["cash"].Pattern, rules.Accounts["fees"].Pattern}, []string{"assets:bank", "revenue:fees"})
	testkit.Equal(t, "types", len(rules.Types), len(ledger.Standard().Types)-1)
	settled := rules.Types["payment.settled"]
	testkit.Equal(t, "once, and the fields that were left alone", []bool{settled.Once, settled.Field("fee") != nil}, []bool{false, true})
}

func TestAClosedChartKnowsItsAccounts(t *testing.T) {
	rules := parse(t, shop(t))
	for account, known := range map[string]bool{
		"assets:cash": true, "assets:cahs": false, "assets:cash:more": false, "assets:receivable": true, "assets:receivable:acme": true,
		"liabilities:wallets:c1": true, "liabilities:wallets": false, "liabilities:merchants:a:b": true,
	} {
		testkit.Equal(t, account, rules.InChart(account), known)
	}
}

// A damaged file is refused with a place, or else is stored as a text that reads back the same.
func TestSeededDamageIsAFaultOrARulebook(t *testing.T) {
	random, lines, accepted := rand.New(rand.NewPCG(1, 1)), strings.Split(shop(t), "\n"), 0
	words := regexp.MustCompile(`[\w.]+|[^\w\s]`)
	pieces := append(words.FindAllString(shop(t), -1), "null", "[]", "{}", "", "\t", "~", "!x", "*a", "-1", "lines+")
	for range 300 {
		at := random.IntN(100)
		found := words.FindAllStringIndex(lines[at], -1)
		if len(found) == 0 {
			continue
		}
		word := found[random.IntN(len(found))]
		damaged := lines[at][:word[0]] + pieces[random.IntN(len(pieces))] + lines[at][word[1]:]
		rules, err := ledger.Parse("own.yaml", []byte(strings.Join(append(append(lines[:at:at], damaged), lines[at+1:]...), "\n")))
		if fault, is := errors.AsType[*ledger.Fault](err); is && fault.Line > 0 && fault.File != "" {
			continue
		}
		testkit.Check(t, err)
		stored, err := ledger.ParseWhole("stored", rules.Text)
		testkit.Check(t, err)
		testkit.Equal(t, "the digest after "+damaged, stored.Digest, rules.Digest)
		accepted++
	}
	if accepted < 10 {
		t.Errorf("only %d damaged files were accepted, so few were read back", accepted)
	}
}

func TestTheEngineNamesNoType(t *testing.T) {
	var names []string
	for name := range parse(t, "extends: platform").Types {
		names = append(names, regexp.QuoteMeta(name))
	}
	pattern, searched := regexp.MustCompile(`(?i)`+strings.Join(names, "|")), 0
	for _, glob := range []string{"*.go", "../book/*.go", "../decode/*.go", "../dedup/*.go", "../dlq/*.go", "../dlq/*/*.go", "../store/*/*.go"} {
		files, err := filepath.Glob(glob)
		testkit.Check(t, err)
		for _, file := range files {
			source, err := os.ReadFile(file)
			testkit.Check(t, err)
			if searched++; pattern.Match(source) && !strings.HasSuffix(file, "_test.go") {
				t.Errorf("%s names the type %s, which belongs in a rulebook", file, pattern.Find(source))
			}
		}
	}
	if searched < 50 {
		t.Errorf("only %d files were searched", searched)
	}
}

func TestAFaultInTablesPartsOrTimersHasItsLineAndCause(t *testing.T) {
	plan := func(entry string) string { return "tables: {plan: {entries: {pro: " + entry + "}}}" }
	for text, cause := range map[string]string{
		plan("{fee_percent: '2,9'}"):                            "is not a percentage",
		plan("{fee_percent: 100.0001}"):                         "is not a percentage",
		plan("{fee_percent: 0.00001}"):                          "up to 4 decimals",
		plan("{fee_fixed: 30}"):                                 "money needs its currency",
		plan("{fee_fixed: {USD: 0.30}}"):                        "not a whole number",
		plan("{fee_fixed: {DOLLAR: 30}}"):                       "is not a currency",
		plan("{delay: 7}"):                                      "it can have from, fee_percent",
		plan("{rounding: bankers}"):                             "half_even",
		plan("{from: 01.03.2026}"):                              "write 2026-03-01",
		plan("[{from: 2026-03-02}, {from: 2026-03-01}]"):        "later than the one before",
		"subjects: {payment: {parts: {by: seller}}}":            "an id field that the subject keeps",
		"subjects: {payment: {parts: {totals+: [authorized]}}}": "other than a highest",
		"subjects: {payment: {find_by: [order_id]}}":            "metadata.order_id",
		"subjects: {hold: {totals: {t: timer of payout.sent}}}": "must be a type of the subject hold",
		"subjects: {hold: {totals: {t: timer of hold.placed}}}": "no field that must be sent",
		"types: {payout.sent: {split: all}}":                    "whose subject has parts",
		"types: {payment.refunded: {split: undone}}":            "a type that undoes another",
		"types: {payment.settled: {split: all}}":                "has no sign",
		"types: {payment.disputed: {split: {tip: captured}}}":   `"tip" is not one`,
		"types: {hold.voided: {cancels: placed}}":               "that are timers",

		"types: {hold.voided: {totals: {taken: {amount: 1, until: occurred_at}}}}":            "timer of TYPE",
		"types: {hold.voided: {lines: [{debit: [held, merchant], credit: fees, amount: 1}]}}": "the last takes the rest",
	} {
		_, err := ledger.Parse("own.yaml", []byte("extends: platform\n"+text))
		expectFault(t, err, 2, cause)
	}
	undivided := parse(t, "extends: platform\nsubjects: {payment: {parts: {totals: [plan_fees, returnable_fees]}}}")
	expectFault(t, undivided.CanFollow(parse(t, "extends: platform")), 2, "for each part")
}
