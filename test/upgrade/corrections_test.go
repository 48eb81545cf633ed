package upgrade

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"ledger/test/testkit"
)

// bookedWrongly has one case for each query of docs/corrections.md, in their order, after a payment that is right.
var bookedWrongly = []string{
	payment("right", "captured", "right", 500, `"reference":"c"`), payment("right_copy", "captured", "right", 500, `"reference":"c"`),

	event("sent", "payout.sent", payout, `"amount":400`, inMarch), event("back", "payout.returned", payout, `"amount":400`, `"occurred_at":"2020-03-03"`),
	event("retry", "payout.sent", payout, `"amount":400`, `"occurred_at":"2020-03-04"`),

	payment("c2", "captured", "twice", 500), payment("d", "disputed", "twice", 500, `"reference":"d"`),
	payment("d_copy", "disputed", "twice", 500, `"reference":"d"`),

	payment("carried", "imported", "both", 500, `"reference":"c"`), payment("again", "captured", "both", 500, `"reference":"c"`),

	payment("c3", "captured", "larger", 500), payment("r1", "refunded", "larger", 10, `"reference":"r1"`),
	payment("r2", "refunded", "larger", 90, `"reference":"r2"`), payment("too_much", "refund_failed", "larger", 90, `"reference":"r1"`),

	payment("c4", "captured", "failed", 500, `"reference":"c"`, inMarch), payment("f", "failed", "failed", 500, `"reference":"c"`),
	payment("lost", "dispute_lost", "undisputed", 500),
	payment("compact", "captured", "dated", 500, `"occurred_at":"20200301"`),
	event("slip", "journal.posted", `"currency":"USD","lines":[{"account":"assets::","debit":5},{"account":"equity:e","credit":5}]`),
	payment("fee", "authorized", "authorized", 500, `"fee":30`),

	payment("cents", "captured", "cents", 7, `"amount_unit":"cents"`), payment("each", "captured", "each", 7, `"amount_unit":"each"`),
	payment("zero", "authorized", "checked", 0),
}

func TestWhatAReleaseGotWrongStaysAndCanBeFoundAndFixed(t *testing.T) {
	t.Parallel()
	s := install(t, releases[0])
	reading := append(s.reading(), "--amount-unit=major")
	s.serve(reading...)
	s.book(bookedWrongly...)
	s.service.Stop()
	before := s.DB.Balances()

	s.upgrade()
	s.serve(reading...)
	s.Run(append([]string{"verify"}, reading...)...).Expect(t, 0)
	s.Run("check", "--amount-unit=major", "--against", testkit.File(t, s.Run("rules", "show", "1").Expect(t, 0).Stdout)).
		Expect(t, 3, "duplicate applied 1", "applied duplicate 1", "applied dead (conflict) 1",
			"applied dead (invalid) 1", "dead (invalid) applied 1")
	s.command("dlq", "replay", s.openLetter("zero"))
	s.expect("zero", "applied")
	tables := s.DB.Fingerprint()
	s.rewind()
	s.serve(reading...)
	testkit.Equal(t, "the tables and balances after a rewind", []any{s.DB.Fingerprint(), s.DB.Balances()}, []any{tables, before})

	page, err := os.ReadFile("../../docs/corrections.md")
	testkit.Check(t, err)
	var found []string
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?);\n```").FindAllStringSubmatch(string(page), -1) {
		found = append(found, testkit.Value[string](s.DB, `SELECT coalesce(string_agg(a || ' ' || b, ', '), '') FROM (`+block[1]+`) AS found (a, b)`))
	}
	testkit.Equal(t, "what the queries find", found, []string{
		"payout retry", "twice d d_copy", "both carried again", "larger too_much", "failed f", "undisputed lost",
		"dated compact", "assets:: USD", "authorized fee",
	})

	s.book(
		event("retry_again", "payout.sent", payout, `"amount":400`, `"occurred_at":"2020-03-04"`),
		event("undo_copy", "journal.reversed", `"reverses":"d_copy"`),
		event("undo_again", "journal.reversed", `"reverses":"again"`),
		payment("came_back", "capture_failed", "failed", 500, `"reference":"c"`),
		event("undo_cents", "journal.reversed", `"reverses":"cents"`), payment("cents_again", "captured", "cents", 7, `"amount_unit":"cents"`),
		event("move", "journal.posted", `"currency":"USD","lines":[{"account":"assets::","credit":5},{"account":"assets:cash","debit":5}]`),
		payment("d_third", "disputed", "twice", 500, `"reference":"d"`),
	)
	const cafe = "liabilities:merchants:cafe USD"
	after := s.DB.Balances()
	testkit.Equal(t, "the seller's change, and the odd account", []int64{after[cafe] - before[cafe], after["assets:: USD"]},
		[]int64{-40000 + 50000 - 50000 - 50000 - 700 + 7, 0})
	testkit.Equal(t, "letters", fmt.Sprint(s.letters("open"), s.letters("waiting")), "[] []")
	s.Run(append([]string{"verify"}, reading...)...).Expect(t, 0)
	testkit.Equal(t, "the audit trail has the rules", strings.Contains(s.command("dlq", "audit").body, "rules/2"), true)
}
