package ledger_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

// funds are balances on their normal side.
type funds map[ledger.BalanceKey]int64

func (f funds) Covers(key ledger.BalanceKey, amount int64) bool { return f[key] >= amount }
func (f funds) Holds(key ledger.BalanceKey) int64               { return f[key] }
func (funds) Has(string) bool                                   { return false }
func (funds) History(ledger.Subject) []ledger.Booked            { return nil }

func read(t *testing.T, rules *ledger.Rulebook, members string) decode.Reading {
	t.Helper()
	reading := (&decode.Settings{Rules: rules}).Decode(&broker.Message{Value: []byte(`{"id":"e",` + members + `}`)})
	if reading.Refusal != nil {
		t.Fatal(members, ": ", reading.Refusal)
	}
	return reading
}

// decide puts an event through a type that has some lines, and describes the result.
func decide(t *testing.T, lines, members string, held funds) string {
	t.Helper()
	rules := parse(t, `accounts: {a: "assets:a", b: "liabilities:b:{who?}", safe: {name: "liabilities:safe", guard: true}}
types:
  t:
    if_short: [wait, overdraw]
    fields:
      amount: money
      n: optional integer
      who: optional id
      other: optional currency
      parts: {type: optional list, fields: {who: id, weight: integer}}
    let: {shares: "size(parts.weight) == 0 ? [0] : allocate(amount, parts.weight)"}
    lines: [`+lines+`]`)
	reading := read(t, rules, `"type":"t","currency":"USD",`+members)
	booking, refusal := reading.Rule.Decide(ledger.State{}, &reading.Event, ledger.Flags{}, held)
	if refusal != nil {
		return fmt.Sprint(refusal.Reason, ": ", refusal.Message)
	}
	return fmt.Sprint(booking.Lines)
}

func moves(amount string) string { return `{debit: a, credit: b, amount: "` + amount + `"}` }

func TestLines(t *testing.T) {
	const eachPart = `{debit: a, amount: amount}, {credit: b(item.who), each: parts, amount: "shares[index]"}`
	held := funds{{Account: "liabilities:b", Currency: "USD"}: 5, {Account: "liabilities:safe", Currency: "USD"}: 5}
	for _, c := range [][3]string{
		{moves("amount"), `"amount":7,"who":"x"`, "[{assets:a USD 7} {liabilities:b:x USD -7}]"},
		{moves("n"), `"amount":7,"n":-2`, "[{assets:a USD -2} {liabilities:b USD 2}]"},
		{moves("n"), `"amount":7`, "[]"},
		{`{debit: a, credit: b, amount: amount, if: n > 1}`, `"amount":7,"n":1`, "[]"},
		{`{debit: a, credit: b, amount: n, currency: other}`, `"amount":7,"n":3,"other":"eur"`, "{assets:a EUR 3}"},
		{`{debit: a, credit: b, amount: n, currency: other}`, `"amount":7,"n":3`, "invalid: other is missing"},
		{moves("share(amount, amount, amount)"), `"amount":1000000000000000`, "USD 1000000000000000}"},
		{moves("share(amount, 1, 2)"), `"amount":7`, "USD 3}"},
		{moves("rounded_share(-amount, 1, 2)"), `"amount":7`, "USD -4}"},
		{moves("min(amount, funds.safe)"), `"amount":7`, "USD 5}"},
		{
			eachPart, `"amount":100,"parts":[{"who":"x","weight":1},{"who":"y","weight":1},{"who":"z","weight":1}]`,
			"{liabilities:b:x USD -34} {liabilities:b:y USD -33} {liabilities:b:z USD -33}",
		},

		{eachPart, `"amount":100,"parts":[{"who":"x","weight":0}]`, "rule_failed: the rule for t fails (own.yaml, line 11)"},
		{moves("amount / n"), `"amount":7`, "line 12): amount / n gives division by zero"},
		{moves("amount * amount"), `"amount":1000000000000000`, "integer overflow"},
		{moves("amount * 2000"), `"amount":1000000000000000`, "the limit is 10^18"},
		{moves("shares[n]"), `"amount":7,"n":4`, "rule_failed"},
		{`{debit: a, amount: amount}, {credit: b, amount: amount - 1}`, `"amount":7`, "rule_failed: the rule for t fails (own.yaml, line 3): its lines do not balance"},
		{`{debit: a, amount: amount}, {credit: b, amount: amount, currency: EUR}`, `"amount":7`, "do not balance"},

		{`{debit: b, credit: a, amount: amount}`, `"amount":6`, "[{liabilities:b USD 6}"},
		{`{debit: b, amount: amount, guard: true}, {credit: a, amount: amount}`, `"amount":5`, "[{liabilities:b USD 5}"},
		{`{debit: b, amount: amount, guard: true}, {credit: a, amount: amount}`, `"amount":6`, "insufficient_funds"},
		{`{debit: b, amount: amount, guard: true}, {credit: a, amount: amount}`, `"amount":6,"if_short":"overdraw"`, "[{liabilities:b USD 6}"},
		{`{debit: safe, credit: a, amount: amount}`, `"amount":6,"if_short":"overdraw"`, "insufficient_funds"},
		{`{debit: safe, credit: a, amount: amount}, {debit: safe, credit: a, amount: amount}`, `"amount":3`, "insufficient_funds"},
		{`{credit: safe, debit: a, amount: -amount}`, `"amount":6`, "insufficient_funds"},
	} {
		if got := decide(t, c[0], c[1], held); !strings.Contains(got, c[2]) {
			t.Errorf("%s with %s: wanted %s, got %s", c[0], c[1], c[2], got)
		}
	}
}

func TestAllocatedPartsAreExactAndFair(t *testing.T) {
	rules := parse(t, `accounts: {a: "assets:a", b: "liabilities:b:{who}"}
types:
  t:
    fields: {amount: signed money, parts: {type: list, fields: {who: id, weight: integer}}}
    let: {shares: "allocate(amount, parts.weight)"}
    lines: [{credit: a, amount: amount}, {debit: b(item.who), each: parts, amount: "shares[index]"}]`)
	random := rand.New(rand.NewPCG(2, 2))
	for range 2000 {
		scale := []int64{10, 1e6, 1e15}[random.IntN(3)]
		amount, weights, whole := random.Int64N(2*scale)-scale, map[string]int64{}, int64(0)
		var parts []string
		for i := range 1 + random.IntN(9) {
			weight := 1 + random.Int64N(scale)
			weights[fmt.Sprint("liabilities:b:", i)], whole = weight, whole+weight
			parts = append(parts, fmt.Sprintf(`{"who":"%d","weight":%d}`, i, weight))
		}
		reading := read(t, rules, fmt.Sprintf(`"type":"t","currency":"USD","amount":%d,"parts":[%s]`, amount, strings.Join(parts, ",")))
		booking, refusal := reading.Rule.Decide(ledger.State{}, &reading.Event, ledger.Flags{}, nil)
		if refusal != nil { // as it would be if the parts did not add up
			t.Fatal(amount, parts, refusal)
		}
		for _, line := range booking.Lines[min(1, len(booking.Lines)):] {
			exact := new(big.Rat).Mul(big.NewRat(amount, 1), big.NewRat(weights[line.Account], whole))
			if off := exact.Sub(exact, big.NewRat(line.Amount, 1)); off.Abs(off).Cmp(big.NewRat(1, 1)) >= 0 {
				t.Fatalf("of %d by %v, %s gets %d", amount, parts, line.Account, line.Amount)
			}
		}
	}
}

// Whatever a payment's events are, each booking balances and keeps the guards; it can be computed again from what is
// stored with it; and a repair gives what reading it right at the time would have given.
func TestSeededPaymentsCanBeRecountedAndRepaired(t *testing.T) {
	rules, booked := parse(t, shop(t)), 0
	types := strings.Fields("order.paid order.refunded payment.authorized payment.captured payment.refunded payment.refund_failed " +
		"payment.disputed payment.dispute_won payment.settled")
	wallet := ledger.BalanceKey{Account: "liabilities:wallets:c", Currency: "USD"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 3))
		held := funds{wallet: random.Int64N(900)}
		var state ledger.State
		var history []ledger.Booked
		for range 12 {
			e := read(t, rules, fmt.Sprintf(`"type":%q,"payment_id":"p","customer_id":"c","merchant_id":"m","currency":"USD","amount":%d,"fee":%d`,
				types[random.IntN(len(types))], 1+random.IntN(500), random.IntN(9)))
			booking, refusal := e.Rule.Decide(state, &e.Event, ledger.Flags{}, held)
			if refusal != nil {
				if !refusal.Reason.Retried() {
					t.Fatal(seed, refusal)
				}
				continue
			}
			sums := map[string]int64{}
			for _, line := range booking.Lines {
				sums[line.Currency] += line.Amount
				held[ledger.BalanceKey{Account: line.Account, Currency: line.Currency}] += line.OnNormalSide()
			}
			if sums["USD"] != 0 || sums["PTS"] != 0 || held[wallet] < 0 {
				t.Fatalf("seed %d: %v leaves the wallet %d", seed, booking.Lines, held[wallet])
			}
			e.ID, e.Content = fmt.Sprint(len(history)), booking.Content
			history = append(history, ledger.Booked{Rule: e.Rule, Event: &e.Event, Inputs: booking.Inputs})
			again, _ := history[len(history)-1].Recount(state)
			testkit.Equal(t, fmt.Sprint("the recount of seed ", seed), again, booking)
			state, booked = booking.State, booked+1
		}
		testkit.Equal(t, "unsettled", state.Totals.Get("unsettled"), held[ledger.BalanceKey{Account: "assets:receivable", Currency: "USD"}])

		at := random.IntN(len(history))
		changed := *history[at].Event
		changed.Amount = 1 + random.Int64N(500)
		repair, _ := history[at].Repair(state, &changed.Content, history)
		history[at].Event = &changed
		var recounted ledger.Booking
		for _, b := range history {
			recounted, _ = b.Recount(recounted.State)
		}
		testkit.Equal(t, fmt.Sprint("the repair of seed ", seed), repair.State, recounted.State)
	}
	if booked < 1500 {
		t.Errorf("only %d events were booked", booked)
	}
}

func TestEveryExpressionSeesADefault(t *testing.T) {
	rules := parse(t, `extends: standard
subjects: {payment: {keeps: {merchant_id: {default: '"house"'}}}}
types:
  cut: {of: payment, let: {cut: 'merchant_id == "house" ? 1 : 10'}, lines: [{debit: merchant, credit: fees, amount: cut}]}
  covered: {of: payment, fields: {amount: money}, after: funds.merchant >= amount}`)
	for eventType, want := range map[string]string{"cut": "[{liabilities:merchants:house USD 1} {revenue:fees USD -1}] <nil>", "covered": "[] <nil>"} {
		e := read(t, rules, `"payment_id":"p","currency":"USD","amount":5,"type":"`+eventType+`"`)
		booking, refusal := e.Rule.Decide(ledger.State{}, &e.Event, ledger.Flags{}, funds{{Account: "liabilities:merchants:house", Currency: "USD"}: 5})
		testkit.Equal(t, eventType, fmt.Sprint(booking.Lines, " ", refusal), want)
	}
}

func TestAnItemsMoneyIsInItsOwnCurrency(t *testing.T) {
	rules := parse(t, `extends: standard
types:
  t:
    fields: {legs: {type: list, fields: {currency: currency, amount: money}}}
    lines: [{each: legs, debit: cash, credit: fees, amount: item.amount, currency: item.currency}]`)
	e := read(t, rules, `"type":"t","amount_unit":"major","currency":"USD","legs":[{"currency":"JPY","amount":500},{"currency":"EUR","amount":5}]`)
	booking, _ := e.Rule.Decide(ledger.State{}, &e.Event, ledger.Flags{}, nil)
	testkit.Equal(t, "lines", fmt.Sprint(booking.Lines), "[{assets:cash JPY 500} {assets:cash EUR 500} {revenue:fees JPY -500} {revenue:fees EUR -500}]")
}
