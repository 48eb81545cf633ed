package upgrade

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"ledger/test/testkit"
)

func TestTodayDecidesAsAReleaseDid(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		released := testkit.Released(t, r.commit)
		check := func(name string, events []string, flags ...string) {
			file := testkit.File(t, strings.Join(events, "\n"))
			args := slices.Concat([]string{"check", file, "--json"}, flags)
			// A file is checked in memory, so these worlds need no servers.
			was := testkit.Run(t, (&testkit.World{T: t, DB: &testkit.Database{}, Binary: released}).Command(args...))
			is := testkit.Run(t, testkit.Command(t, args...))
			if was.Stdout == "" || is.Status != was.Status {
				t.Errorf("%s: status %d, and now %d:\n%s%s", name, was.Status, is.Status, was.Stderr, is.Stderr)
				return
			}
			report(t, fmt.Sprint(name, flags), broken("", parse(t, was.Stdout), parse(t, is.Stdout), looseCheck))
		}
		for seed := range uint64(5) {
			check(fmt.Sprint("seed ", seed), chaos(seed, 3000))
		}
		all := slices.Concat(everyType, refused, chaos(9, 1000))
		check("every type", all, "--ignore-types=customer.*")
		check("every type", all, "--amount-unit=major", "--overcapture-percent=50", "--max-retries=0")
		// One file for each type, so that a difference names its type, and is not evened out by another's.
		for eventType, fields := range usualFields() {
			check("odd "+eventType, oddEvents(eventType, fields))
			check("odd "+eventType, oddEvents(eventType, fields), "--default-merchant=house", "--amount-unit=major")
		}
	})
}

// usualFields gives a valid event of each type. A # stands for the number of the case.
func usualFields() map[string][]string {
	money := []string{`"currency":"USD"`, `"amount":100`}
	types := map[string][]string{
		"transfer": append([]string{`"from":"m#"`, `"to":"n#"`}, money...),
		"journal.posted": {`"lines":[{"account":"assets:cash","currency":"USD","debit":5},` +
			`{"account":"equity:e#","currency":"USD","credit":5}]`},
	}
	for _, verb := range strings.Fields(`created failed canceled dispute_lost authorized imported captured refunded
		refund_failed disputed dispute_won settled`) {
		types["payment."+verb] = append([]string{`"payment_id":"p#"`, `"merchant_id":"m#"`}, money...)
	}
	for _, verb := range []string{"sent", "returned"} {
		types["payout."+verb] = append([]string{`"payout_id":"o#"`, `"merchant_id":"m#"`}, money...)
	}
	return types
}

// oddFields each take the place of a usual field, or come on top. Most do not belong in most types.
var oddFields = []string{
	`"amount":0`, `"amount":-100`, `"amount":1.5`, `"amount":"100"`, `"amount":1e2`, `"amount":null`, `"amount":true`,
	`"amount":1000`, `"amount":1001`, `"amount":1000000000000000`, `"amount":1000000000000001`,
	`"fee":0`, `"fee":-1`, `"fee":30`, `"fee":100`, `"fee":101`, `"fee":"x"`, `"fee":null`,
	`"currency":"usd"`, `"currency":"EUR"`, `"currency":"KWD"`, `"currency":"ZZZ"`, `"currency":""`, `"currency":5`,
	`"merchant_id":"other"`, `"merchant_id":"a:b"`, `"merchant_id":7#`, `"merchant_id":""`, `"merchant_id":"\u0000"`,
	`"payment_id":"new#"`, `"payment_id":""`, `"paymentId":"twice#"`, `"payment_id":"` + strings.Repeat("p", 256) + `"`,
	`"payout_id":"new#"`, `"payout_id":{}`, `"processor":"adyen"`, `"processor":[]`, `"reference":"first"`, `"reference":1`,
	`"unsettled":40`, `"unsettled":-40`, `"unsettled":101`, `"to":"m#"`, `"to":""`, `"from":"empty#"`,
	`"if_short":"reject"`, `"if_short":"overdraw"`, `"if_short":"beg"`, `"amount_unit":"major"`, `"amount_unit":"cents"`,
	`"occurred_at":1583143200`, `"occurred_at":"2020-03-02 10:00:00"`, `"occurred_at":"yesterday"`,
	`"metadata":{"a":1}`, `"metadata":"text"`, `"unknown":1`, `"lines":[]`, `"lines":"none"`,
	oddLines(`"account":"assets:a#","currency":"USD","debit":5`),
	oddLines(`"account":"assets:a#","currency":"USD","debit":4`),
	oddLines(`"account":"assets:a#","currency":"EUR","debit":5`),
	oddLines(`"account":"assets:a#","currency":"USD","credit":-5`),
	oddLines(`"account":"assets:a#","currency":"USD","debit":6,"credit":1`),
	oddLines(`"account":"assets:a#","debit":5`),
	oddLines(`"account":"things:a#","currency":"USD","debit":5`),
	oddLines(`"account":"equity:e#","currency":"USD","debit":5`),
}

// corrected reports whether docs/corrections.md lists what an odd field gave in a type.
func corrected(eventType, odd string) bool {
	const noMoney = "payment.created payment.failed payment.canceled payment.dispute_lost payment.authorized"
	types, listed := map[string]string{
		`"amount":1e2`: eventType, `"amount_unit":"cents"`: eventType, `"amount_unit":"major"`: "journal.posted",
		`"amount":0`: "payment.authorized payment.captured", `"reference":"first"`: "payment.failed payment.imported",
		`"payment_id":"new#"`: "payment.dispute_lost", `"currency":"EUR"`: noMoney, `"currency":"KWD"`: noMoney, `"processor":"adyen"`: noMoney,
	}[odd]
	return listed && slices.Contains(strings.Fields(types), eventType)
}

func oddLines(first string) string {
	return `"lines":[{` + first + `},{"account":"equity:e#","currency":"USD","credit":5}]`
}

// oddEvents varies one field at a time. Each case has a merchant of its own, whose balance shows what became of it.
// Each is tried on a new payment or payout, and on one with a history.
func oddEvents(eventType string, usual []string) (events []string) {
	var cases [][]string
	for i := range usual {
		cases = append(cases, slices.Delete(slices.Clone(usual), i, i+1))
	}
	for _, odd := range oddFields {
		if corrected(eventType, odd) {
			continue
		}
		name, _, _ := strings.Cut(odd, ":")
		others := slices.DeleteFunc(slices.Clone(usual), func(field string) bool { return strings.HasPrefix(field, name) })
		cases = append(cases, append(others, odd))
	}
	const ids = `"payment_id":"p#","merchant_id":"m#","currency":"USD"`
	history := []string{
		event("a#", "payment.captured", ids, `"amount":1000,"fee":50,"reference":"first"`),
		event("b#", "payment.refunded", ids, `"amount":200`),
		event("c#", "payment.disputed", ids, `"amount":200`),
		event("d#", "payout.sent", `"payout_id":"o#","merchant_id":"m#","currency":"USD","amount":200,"fee":50`),
	}
	for i, fields := range append(cases, usual) {
		odd := event("e#", eventType, fields...)
		if eventType != "payment.dispute_lost" { // it now waits for its dispute
			events = append(events, strings.ReplaceAll(odd, "#", fmt.Sprint(2*i)))
		}
		for _, e := range append(slices.Clone(history), odd) {
			events = append(events, strings.ReplaceAll(e, "#", fmt.Sprint(2*i+1)))
		}
	}
	return events
}
