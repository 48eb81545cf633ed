package book_test

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

// market writes the random life of some orders, in which every event can be booked.
type market struct {
	*rand.Rand
	events     []string
	at         time.Time
	receivable int64 // what the events come to, by plain addition
}

func (m *market) add(text string, more ...string) {
	m.at = m.at.Add(time.Duration(1+m.IntN(96)) * time.Hour)
	more = append(more, fmt.Sprintf(`"occurred_at":%q`, m.at.Format(time.RFC3339)))
	m.events = append(m.events, order(fmt.Sprint("e", len(m.events), " ", text, " ", strings.Join(more, ","))))
}

// upTo favours both ends: single units, and amounts near the limit.
func (m *market) upTo(most int64) int64 { return 1 + m.Int64N(max(most>>(m.IntN(4)*16), min(most, 9))) }

// randomPlans gives three plans. Time stays far enough in the past for a delay to end, and a reserve may outlast it.
func (m *market) randomPlans() string {
	text := "extends: platform\ntables:\n  plan:\n    entries:\n"
	for i := range 3 {
		text += fmt.Sprintf("      p%d: {fee_percent: %d.%04d, fee_fixed: {USD: %d}, rounding: %s, delay_days: %d, until_settled: %t, "+
			"reserve_percent: %d, reserve_days: %d}\n", i, m.IntN(30), m.IntN(10_000), m.IntN(50),
			[]string{"half_up", "half_even", "down", "up"}[m.IntN(4)],
			m.IntN(3)*5, m.IntN(4) == 0, m.IntN(3)*17, []int{0, 20, 36500}[m.IntN(3)])
	}
	return text
}

// sell adds an order with refunds and disputes, some of them undone. If whole, it ends with all of it refunded.
func (m *market) sell(payment string, whole bool) {
	of, sendsFees := `"payment_id":"`+payment+`"`, m.IntN(2) == 0
	var splits []string
	var amount, fees int64
	sold := map[string]int64{}
	for _, seller := range m.Perm(5)[:1+m.IntN(5)] {
		name, share := fmt.Sprint("s", seller), m.upTo(ledger.MaxAmount/5)
		split := fmt.Sprint(name, ":", share)
		if fee := m.Int64N(share + 1); sendsFees {
			split, fees = fmt.Sprint(split, ":", fee), fees+fee
		}
		splits, amount, sold[name] = append(splits, split), amount+share, share
	}
	m.add(fmt.Sprint("captured ", amount, " ", strings.Join(splits, " ")), of, fmt.Sprintf(`"plan":"p%d"`, m.IntN(3)))

	left := amount
	for step := range m.IntN(7) {
		reference, part, fee, named := fmt.Sprintf(`"reference":"r%d"`, step), m.upTo(amount), int64(0), ""
		verb, undoing, undone := "disputed", "dispute_won", whole || m.IntN(2) == 0
		if seller := slices.Sorted(maps.Keys(sold))[m.IntN(len(sold))]; left == amount && m.IntN(3) == 0 {
			part = m.upTo(sold[seller])
			named = fmt.Sprint(" ", seller, ":", part)
		}
		if m.IntN(2) == 0 && left > 0 {
			verb, undoing, undone, part = "refunded", "refund_failed", m.IntN(3) == 0, min(part, left)
		}
		if verb == "disputed" {
			fee = m.upTo(ledger.MaxAmount)
		} else if sendsFees && named == "" {
			fee = m.Int64N(fees + 1)
		}
		more := []string{of, reference}
		if fee > 0 {
			more = append(more, fmt.Sprint(`"fee":`, fee))
		}
		switch m.add(fmt.Sprint(verb, " ", part, named), more...); {
		case undone:
			m.add(fmt.Sprint(undoing, " ", part), more...)
		case verb == "refunded":
			left, fees = left-part, fees-fee
		default:
			m.receivable -= part
			sendsFees = false // a later refund could give back this dispute's fee, which the model does not follow
		}
	}
	if m.receivable += left; whole && left > 0 {
		m.receivable -= left
		more := []string{of}
		if fees > 0 {
			more = append(more, fmt.Sprint(`"fee":`, fees))
		}
		m.add(fmt.Sprint("refunded ", left), more...)
		fees = 0
	}
	if whole && fees > 0 { // the amount was all refunded earlier, so this order cannot end at zero
		m.events = append(m.events, "")
	}
}

// spend tries to take money that sellers may not have.
func (m *market) spend() {
	for range m.IntN(8) {
		id := fmt.Sprint("x", len(m.events))
		kind := []string{`"type":"payout.requested","payout_id"`, `"type":"hold.placed","hold_id"`}[m.IntN(2)]
		m.events = append(m.events, fmt.Sprintf(`{"id":%q,%s:%[1]q,"merchant_id":"s%[3]d","currency":"USD","amount":%d,"if_short":"reject"}`,
			id, kind, m.IntN(5), m.upTo(ledger.MaxAmount/5)))
	}
}

// replay books events one at a time, and gives the balances after each that is not zero, until the timers have run too.
func replay(t *testing.T, rules *ledger.Rulebook, events []string) (steps []map[ledger.BalanceKey]*big.Int) {
	t.Helper()
	memory := book.NewMemory(book.Settings{Schedule: dlq.Schedule{MaxRetries: maxRetries}}, rules)
	for _, record := range recordsOf(events) {
		testkit.Check(t, memory.Read(t.Context(), record))
		report, err := memory.Finish()
		if testkit.Check(t, err); len(report.Dead) > 0 {
			t.Fatalf("%s is dead: %s\n%s", record.Value, report.Dead[0].Error, strings.Join(events, "\n"))
		}
		steps = append(steps, report.Nets())
	}
	return steps
}

func TestDecideMarketplacesMakeAndLoseNoUnit(t *testing.T) {
	emptied := 0
	for seed := range uint64(400) {
		m, whole := &market{Rand: rand.New(rand.NewPCG(seed, 17)), at: time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)}, seed%2 == 0
		rules := parsedPlans(t, seed)
		for n := range 1 + m.IntN(3) {
			if m.sell(fmt.Sprint("p", n), whole); !whole {
				m.spend()
			}
		}
		endsAtZero := whole && !slices.Contains(m.events, "")
		events := slices.DeleteFunc(m.events, func(e string) bool { return e == "" })

		// Timers run after every event here, and only at the end below. Both must come to the same for each seller.
		steps, before := replay(t, rules, events), map[ledger.BalanceKey]*big.Int{}
		for i, after := range steps {
			for _, d := range book.Differences(before, after) {
				guarded := !strings.Contains(d.Account, "merchants") || strings.Contains(events[i], "if_short")
				if d.After.Sign() < 0 && d.After.Cmp(d.Before) < 0 && guarded && strings.HasPrefix(d.Account, "liabilities") {
					t.Fatalf("seed %d: %s takes %s to %s", seed, events[i], d.Account, d.After)
				}
			}
			before = after
		}
		stepwise := map[string]int64{}
		for key, net := range before {
			stepwise[key.Account+" "+key.Currency] = net.Int64()
		}
		atOnce, dead := inMemory(t, rules, recordsOf(events))
		testkit.Equal(t, fmt.Sprint("seed ", seed, ": dead letters, and what each is owed"), []any{dead, perSeller(atOnce)},
			[]any{[]string{}, perSeller(stepwise)})

		var sum int64
		for _, amount := range perSeller(atOnce) {
			sum += amount
		}
		testkit.Equal(t, fmt.Sprint("seed ", seed, ": receivable, and sellers with fees"),
			[]int64{atOnce["assets:receivable USD"], sum}, []int64{m.receivable, m.receivable})
		if endsAtZero {
			emptied++
			testkit.Equal(t, fmt.Sprint("seed ", seed, ": balances after full refunds"), []any{atOnce, stepwise},
				[]any{map[string]int64{}, map[string]int64{}})
		}
	}
	if emptied < 100 {
		t.Errorf("only %d markets were refunded in full", emptied)
	}
}

var plansBySeed = map[uint64]*ledger.Rulebook{}

// parsedPlans gives one of twenty rulebooks, since compiling one takes longer than a market's life.
func parsedPlans(t *testing.T, seed uint64) *ledger.Rulebook {
	if seed = seed / 2 % 20; plansBySeed[seed] == nil {
		plansBySeed[seed] = parseRules(t, (&market{Rand: rand.New(rand.NewPCG(seed, 18))}).randomPlans())
	}
	return plansBySeed[seed]
}

// perSeller adds up each seller's accounts, and has the fees beside them.
func perSeller(balances map[string]int64) map[string]int64 {
	sums := map[string]int64{}
	for key, balance := range balances {
		if !strings.HasPrefix(key, "assets") {
			sums[key[strings.LastIndex(key, ":"):]] += balance
		}
	}
	maps.DeleteFunc(sums, func(_ string, sum int64) bool { return sum == 0 })
	return sums
}
