package book_test

import (
	"fmt"
	"strings"
	"testing"

	"ledger/test/testkit"
)

// day gives an event a reference, and a time in March.
func day(reference string, day int) string {
	return fmt.Sprintf(`"reference":%q,"occurred_at":"2026-03-%02d"`, reference, day)
}

func reversal(id, target string, more ...string) string {
	return fmt.Sprintf(`{"id":%q,"type":"journal.reversed","reverses":%q%s}`, id, target, strings.Join(more, ""))
}

func ofProcessor(id, verb string, amount int, more string) string {
	return fmt.Sprintf(`{"id":%q,"type":"processor.%s","currency":"USD","amount":%d,%s}`, id, verb, amount, more)
}

func posted(id, account string) string {
	return fmt.Sprintf(`{"id":%q,"type":"journal.posted","currency":"USD","lines":[{"account":%q,"debit":5},{"account":"revenue:fees","credit":5}]}`, id, account)
}

const (
	refA  = `"reference":"A"`
	refB  = `"reference":"B"`
	atOne = `"processor":"one"`
	atTwo = `"processor":"two"`
)

var lifecycles = []story{
	// References
	{"a returned payout is sent again", []string{`s sent 60`, `r returned 60`, `s2 sent 60`, `s3 sent 60`}, "m1=-60 cash=-60", ""},
	{"a return is booked once", []string{`s sent 60`, `r returned 20`, `r2 returned 20`}, "m1=-40 cash=-40", ""},
	{"a payout that is returned in part is not free", []string{`s sent 60`, `r returned 20`, `s2 sent 60`}, "m1=-40 cash=-40", ""},
	{"a payout that is returned in two parts is free", []string{`s sent 60`, `r returned 20`, `r2 returned 40`, `s2 sent 55`}, "m1=-55 cash=-55", ""},
	{"a failed refund is made again", []string{`c captured 90`, `r refunded 30 ` + refA, `f refund_failed 30 ` + refA, `r2 refunded 30 ` + refA}, "m1=60 receivable=60", ""},
	{
		"a copy arrives after the failure",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 2), `f refund_failed 30 ` + day("A", 3), `r2 refunded 30 ` + day("A", 2)},
		"m1=90 receivable=90", "",
	},
	{
		"a copy arrives after a failure that has no time",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 2), `f refund_failed 30 ` + refA, `r2 refunded 30 ` + day("A", 2)},
		"m1=90 receivable=90", "",
	},
	{
		"a retry arrives after a failure that has no time",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 2), `f refund_failed 30 ` + refA, `r2 refunded 30 ` + day("A", 4)},
		"m1=60 receivable=60", "",
	},
	{
		"a late failure shows that a duplicate was a retry",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 2), `r2 refunded 30 ` + day("A", 4), `f refund_failed 30 ` + day("A", 3)},
		"m1=60 receivable=60", "",
	},
	{
		"a retry that was a duplicate still has to fit",
		[]string{
			`c captured 90`, `r refunded 60 ` + day("A", 2), `r2 refunded 60 ` + day("A", 4), `x capture_failed 50`,
			`f refund_failed 60 ` + day("A", 3),
		},
		"m1=40 receivable=40", "exceeds",
	},
	{
		"a retry for another amount is booked when the failure arrives",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 2), `r2 refunded 25 ` + day("A", 4), `f refund_failed 30 ` + day("A", 3)},
		"m1=65 receivable=65", "",
	},
	{
		"a clock that is behind does not hide an undoing",
		[]string{`c captured 90`, `r refunded 30 ` + day("A", 5), `f refund_failed 30 ` + day("A", 4), `r2 refunded 30 ` + day("A", 5)},
		"m1=90 receivable=90", "",
	},
	{"a dispute is charged once", []string{`c captured 90`, `d disputed 90 "fee":15,` + refA, `d2 disputed 90 "fee":15,` + refA}, "m1=-15 fees=15", ""},
	{
		"a failure and a win are each booked once",
		[]string{
			`c captured 90`, `r refunded 10 ` + refA, `r2 refunded 10 ` + refB, `f refund_failed 10 ` + refA, `f2 refund_failed 10 ` + refA,
			`d disputed 5 ` + refA, `d2 disputed 5 ` + refB, `w dispute_won 5 ` + refA, `w2 dispute_won 5 ` + refA,
		},
		"m1=75 receivable=75", "",
	},
	{"an undoing stops at what it names", []string{`c captured 90`, `r refunded 10 ` + refA, `r2 refunded 50 ` + refB, `f refund_failed 50 ` + refA}, "m1=30 receivable=30", "exceeds"},
	{"an undoing that names nothing stops at the totals", []string{`c captured 90`, `r refunded 10 ` + refA, `r2 refunded 50`, `f refund_failed 55 ` + refB}, "m1=85 receivable=85", ""},
	{"an undoing that names nothing frees the only reference", []string{`c captured 90`, `r refunded 30 ` + refA, `f refund_failed 30`, `r2 refunded 30 ` + refA}, "m1=60 receivable=60", ""},
	{
		"with two references it leaves the truth open",
		[]string{`c captured 90`, `r refunded 30 ` + refA, `r2 refunded 30 ` + refB, `f refund_failed 30`, `r3 refunded 30 ` + refA},
		"m1=60 receivable=60", "conflict",
	},
	{
		"it says nothing of a reference that came later",
		[]string{`c captured 90`, `r refunded 30 ` + refA, `f refund_failed 30`, `r2 refunded 30 ` + refB, `r3 refunded 30 ` + refB},
		"m1=60 receivable=60", "",
	},
	{
		"an undoing that arrives early may have freed the wrong reference",
		[]string{`c captured 100`, `r refunded 30 ` + day("A", 2), `r2 refunded 30 ` + day("A", 5), `f refund_failed 30 ` + day("B", 4), `q refunded 30 ` + day("B", 3)},
		"m1=70 receivable=70", "conflict",
	},
	{"or be too large for its movement", []string{`c captured 100`, `r refunded 30 ` + refA, `f refund_failed 20 ` + refB, `q refunded 10 ` + refB}, "m1=90 receivable=90", "exceeds"},
	{
		"an undoing's own reference is free after a retry",
		[]string{`c captured 100`, `r refunded 30 ` + day("A", 2), `f refund_failed 30 ` + day("F", 3), `f2 refund_failed 30 ` + day("F", 5), `r2 refunded 30 ` + day("A", 4), `f3 refund_failed 30 ` + day("F", 5)},
		"m1=100 receivable=100", "",
	},
	{
		"a type shares its references with the one that it counts as",
		[]string{`i imported 90 ` + refA, `c captured 90 ` + refA, `s settled 40 ` + refB, `s2 settled_fx 40 "settled_amount":3,"settled_currency":"EUR",` + refB},
		"cash=40 receivable=-40", "conflict conflict",
	},

	// Captures that fail
	{"a failed capture leaves room in the authorization", []string{`a authorized 50`, `c captured 50 "fee":2,` + refA, `f capture_failed 50 "fee":2,` + refA, `c2 captured 50 ` + refB}, "m1=50 receivable=50", ""},
	{"a failed capture cannot be refunded", []string{`c captured 50`, `f capture_failed 50`, `r refunded 5`}, "", "exceeds"},
	{"a settled bank debit comes back", []string{`c captured 80`, `s settled 80`, `f capture_failed 80`, `s2 settled -80 "fee":4`}, "cash=-4 costs=4", ""},
	{"a failure does not undo a capture", []string{`c captured 50 ` + day("A", 1), `f failed 50 ` + day("A", 2)}, "m1=50 receivable=50", "mismatch"},
	{"nor if it arrives first", []string{`f failed 50 ` + day("A", 2), `c captured 50 ` + day("A", 1)}, "m1=50 receivable=50", "mismatch"},
	{"an earlier attempt may fail", []string{`c captured 50 ` + day("A", 2), `f failed 50 ` + day("A", 1), `f2 failed 50 ` + day("B", 3)}, "m1=50 receivable=50", ""},
	{"the undoing closes that letter", []string{`c captured 50 ` + refA, `f failed 50 ` + refA, `u capture_failed 50 ` + refA}, "", ""},
	{"a failure may follow the undoing", []string{`c captured 50 ` + refA, `u capture_failed 50 ` + refA, `f failed 50 ` + refA}, "", ""},

	// Events that move no money
	{"a lost dispute waits for its dispute", []string{`c captured 80`, `l dispute_lost 80`}, "m1=80 receivable=80", "out_of_order"},
	{"one that was won cannot be lost", []string{`c captured 80`, `d disputed 80`, `w dispute_won 80`, `l dispute_lost 80`}, "m1=80 receivable=80", "out_of_order"},
	{"a decline yields to an authorization", []string{`a authorized 40 ` + atOne, `f failed 40 ` + atTwo, `c captured 40`}, "m1=40 receivable:one=40", ""},
	{"a decline fixes nothing", []string{`f failed 40 "currency":"EUR",` + atOne, `c captured 40 ` + atTwo}, "m1=40 receivable:two=40", ""},
	{"a late decline changes nothing", []string{`c captured 40 ` + atTwo, `f failed 40 "currency":"EUR",` + atOne, `r refunded 10 "currency":null`}, "m1=30 receivable:two=30", ""},
	{"the suggestion that occurred last counts", []string{`a authorized 40 ` + atTwo + `,` + day("", 2), `f created 40 ` + atOne + `,` + day("", 1), `c captured 40`}, "m1=40 receivable:two=40", ""},
	{
		"a suggestion that comes too late for its capture is reported",
		[]string{`f failed 40 ` + atOne + `,` + day("", 1), `c captured 40 ` + day("", 3), `a authorized 40 ` + atTwo + `,` + day("", 2)},
		"m1=40 receivable:one=40", "mismatch",
	},
	{"an authorization fixes the currency", []string{`a authorized 40 "currency":"EUR"`, `c captured 40`}, "", "mismatch"},
	{"unless it has none", []string{`a authorized 40 "currency":null`, `c captured 40`}, "m1=40 receivable=40", ""},
	{"a card check fixes nothing", []string{`a authorized 0 "currency":"EUR"`, `c captured 25`}, "m1=25 receivable=25", ""},
	{"a capture of zero books nothing", []string{`z captured 0 "fee":3,"merchant_id":null,` + refA, `c captured 25 ` + atOne + `,` + refA}, "m1=25 receivable:one=25", ""},
	{"an amount cannot be left out", []string{`a authorized null`, `c captured null`}, "", "invalid invalid"},
	{"an authorization is increased", []string{`a authorized 65`, `c captured 80`, `i authorization_increased 15`, `c2 captured 1`}, "m1=80 receivable=80", "exceeds"},

	// Settlements
	{"an imported refund is taken back", []string{`i imported 100 "unsettled":-25`, `s settled -25`, `s2 settled -1`}, "cash=-25 receivable=25", "out_of_order"},
	{"also beside its capture", []string{`i imported 100 "unsettled":75`, `s settled -25`, `s2 settled 100`}, "cash=75 receivable=-75", ""},
	{
		"a payment is settled in another currency",
		[]string{`c captured 500 "currency":"JPY"`, `s settled_fx 500 "currency":null,"settled_amount":330,"settled_fee":12,"settled_currency":"USD"`, `s2 settled 1 "currency":null`},
		"m1/JPY=500 equity:conversion/JPY=-500 equity:conversion=330 cash=318 costs=12", "exceeds",
	},
	{"a conversion keeps its sign", []string{`c captured 5`, `s settled_fx 5 "settled_amount":-3,"settled_currency":"EUR"`, `s2 settled_fx 5 "settled_currency":"EUR"`}, "m1=5 receivable=5", "invalid invalid"},
	{
		"cash reaches the bank",
		[]string{
			ofProcessor("k", "charged", 5, atOne), ofProcessor("v", "reserved", 20, atOne), ofProcessor("v2", "reserved", -5, atOne),
			ofProcessor("j", "adjusted", 7, atOne), ofProcessor("o", "paid_out", 70, atOne+","+refA), ofProcessor("o2", "paid_out", 70, atOne+","+refA),
			ofProcessor("o3", "paid_out", 9, atTwo+","+refA), ofProcessor("o4", "paid_out", 1, refB),
			`{"id":"b","type":"bank.posted","bank_account":"main","currency":"USD","amount":70,"reference":"A"}`,
			`{"id":"b2","type":"bank.posted","bank_account":"main","currency":"EUR","amount":-3,"unmatched":true}`,
		},
		"cash=-92 costs:one=5 assets:reserve:one=15 assets:suspense=-7 assets:in_transit=9 assets:bank:main=70 assets:bank:main/EUR=-3 assets:suspense/EUR=3", "invalid",
	},

	// Reversals
	{
		"a wrong settlement is reversed once",
		[]string{`c captured 100`, `s settled 100 "fee":90,` + day("A", 1), reversal("x", "s"), reversal("x2", "s"), `s2 settled 100 "fee":9,` + day("A", 1)},
		"m1=100 cash=91 costs=9", "",
	},
	{"a copy of what was reversed stays a copy", []string{`c captured 100 ` + day("A", 1), reversal("x", "c"), `c2 captured 100 ` + day("A", 1)}, "", ""},
	{"what was reversed can be sent again", []string{`c captured 100 ` + refA, `c2 captured 100 ` + refA, reversal("x", "c"), `c3 captured 100 ` + refA}, "m1=100 receivable=100", ""},
	{"a wrong time is corrected", []string{`c captured 100 ` + day("A", 2), reversal("x", "c"), `c2 captured 100 ` + day("A", 1)}, "m1=100 receivable=100", ""},
	{
		"a late reversal shows that a duplicate was new",
		[]string{`c captured 100`, `s settled 100 ` + day("A", 2), `s2 settled 100 ` + day("A", 4), reversal("x", "s", `,"occurred_at":"2026-03-03"`)},
		"m1=100 cash=100", "",
	},
	{"what was undone is not given back twice", []string{`c captured 100`, `r refunded 30 ` + refA, `f refund_failed 30`, reversal("x", "r")}, "m1=100 receivable=100", "exceeds"},
	{"unless its undoing is reversed too", []string{`s sent 30`, `r returned 30`, reversal("x", "s"), reversal("x2", "r")}, "", ""},
	{"a capture for the wrong seller is reversed", []string{`c captured 100 ` + refA, reversal("x", "c"), `c2 captured 100 "merchant_id":"m2",` + refA}, "m2=100 receivable=100", ""},
	{"a reversal waits for its event", []string{reversal("x", "t"), `t transfer 5 "if_short":"overdraw"`, reversal("x2", "never")}, "", "out_of_order"},
	{"a reversal takes out an authorization", []string{`a authorized 10`, `a2 authorized 90`, reversal("x", "a2"), `c captured 11`}, "", "exceeds"},
	{
		"only what was applied is reversed",
		[]string{`c captured 9 ` + refA, `c2 captured 9 ` + refA, reversal("x", "c2"), reversal("x2", "c", `,"payment_id":"p2"`), posted("j", "assets:cash"), reversal("x3", "j"), reversal("x4", "x3")},
		"m1=9 receivable=9", "mismatch mismatch mismatch",
	},

	// Other faults that left wrong money
	{"a waiting transfer is sent again to overdraw", []string{`t transfer 70`, `t transfer 70 "if_short":"overdraw"`, `t transfer 70`}, "m1=-70 m2=70", ""},
	{"or to be rejected", []string{`t transfer 70`, `t transfer 70 "if_short":"reject"`, `c captured 70`}, "m1=70 receivable=70", ""},
	{"a slip opens no account", []string{posted("j", "assets"), posted("j2", "assets::"), posted("j3", "assets:cash "), posted("j4", "assets: cash")}, "", "invalid invalid invalid invalid"},
	{"an odd account that exists stays usable", []string{`c captured 5 "merchant_id":"a::b"`, posted("j", "liabilities:merchants:a::b")}, "receivable=5 fees=5", ""},
}

func TestAReversalIsLinkedToWhatItMirrors(t *testing.T) {
	for _, batchSize := range []int{1, 10} {
		t.Run(fmt.Sprint("in batches of ", batchSize), func(t *testing.T) {
			b := newBooks(t)
			testkit.Check(t, b.read(b.queue(`c captured 500`, `s settled_fx 500 "settled_amount":330,"settled_currency":"EUR"`, reversal("x", "s")), batchSize))
			testkit.Equal(t, "links", testkit.Value[string](b.Database, `SELECT string_agg(concat_ws(' ', seq, currency, reverses), ', ' ORDER BY seq) FROM journal`),
				"1 USD, 2 USD, 3 EUR, 4 USD 2, 5 EUR 3")
			testkit.Equal(t, "what is unsettled", testkit.Value[int](b.Database, `SELECT sum(amount)::int FROM unsettled_totals`), 500)
			testkit.Check(t, b.verify())

			// Reading it in another unit must not book it again.
			b.booker.Decoder.MajorUnits = true
			b.rewind()
			b.expect(500, "changed")

			b.Do(`UPDATE events SET details = details::jsonb - 'reversed_by' WHERE id = 's'`)
			if err := b.verify(); err == nil || !strings.Contains(err.Error(), "no event is marked as reversed") {
				t.Errorf("without the mark: %v", err)
			}
		})
	}
}

func TestReversalsAndRetriesThatRaceAreBookedOnce(t *testing.T) {
	first := newBooks(t)
	partitions := []*books{first.another(), first.another(), first.another()}
	for i := range 40 {
		payout := fmt.Sprintf(`"payout_id":"o%d",`, i)
		first.feed(fmt.Sprintf(`t%d transfer 5 "if_short":"overdraw"`, i), fmt.Sprint("s", i, " sent 7 ", payout, day("", 1)))
		for p, event := range []string{" returned 7 " + payout + day("", 2), " sent 7 " + payout + day("", 3), " sent 7 " + payout + day("", 3)} {
			partitions[p].queue(reversal(fmt.Sprint("x", i, "-", p), fmt.Sprint("t", i)), fmt.Sprint("e", i, "-", p, event))
		}
	}
	race(partitions...)
	testkit.Equal(t, "balances", first.Balances(), parseBalances("m1=-280 cash=-280"))
	testkit.Equal(t, "letters", first.Count("letters"), 0)
	testkit.Check(t, first.verify())
}

func TestAReversalCannotOverdrawAGuardedAccount(t *testing.T) {
	b := newBooks(t)
	b.applyRules(readDoc(t, "examples/shop.yaml"))
	b.feed(`w - 30 "type":"wallet.topped_up","customer_id":"c1"`, `o - 20 "type":"order.paid","customer_id":"c1"`, reversal("x", "w"))
	b.exhaustRetries()
	b.expect(20, "insufficient_funds")
	b.feed(reversal("x2", "o"))
	b.replay(2, "")
	testkit.Equal(t, "balances", b.Balances(), map[string]int64{})
	testkit.Check(t, b.verify())
}

func TestWhatOperatorsDecideOfASecondOutcomeStands(t *testing.T) {
	open := func(t *testing.T) *books {
		b := newBooks(t)
		b.feed(`c captured 90`, `r refunded 30 `+day("A", 1), `r2 refunded 30 `+day("B", 1), `r3 refunded 30 `+day("A", 3), `f refund_failed 30 `+day("", 2))
		b.expect(60, "conflict")
		return b
	}
	t.Run("discarded", func(t *testing.T) {
		b := open(t)
		b.discard(4, false)
		b.feed(`r4 refunded 30 ` + day("A", 1))
		b.expect(60)
		b.rewindChangesNothing()
	})
	t.Run("corrected", func(t *testing.T) {
		b := open(t)
		b.replay(4, `r3 refunded 30 `+day("C", 3))
		b.feed(`r4 refunded 30 ` + day("A", 1))
		b.expect(30)
		b.rewindChangesNothing()
		testkit.Check(t, b.verify())
	})
}
