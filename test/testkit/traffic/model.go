package traffic

import (
	"maps"
	"slices"
	"strings"
)

// Model books events one at a time, in the plainest way that follows docs/events.md.
type Model struct {
	balances   map[string]int64
	owned      map[string]Content
	references map[[3]string]Content
	sums       map[[2]string]int64 // by payment and type
	currencies map[string]string
	letters    map[Event]*letter
	byPayment  map[string][]*letter
	byID       map[string][]*letter
	waiting    []*letter
}

type letter struct {
	Event
	reason  string // empty once it is booked
	waiting bool
}

// NewModel is an empty ledger.
func NewModel() *Model {
	return &Model{
		balances: map[string]int64{}, owned: map[string]Content{}, references: map[[3]string]Content{}, sums: map[[2]string]int64{},
		currencies: map[string]string{}, letters: map[Event]*letter{}, byPayment: map[string][]*letter{}, byID: map[string][]*letter{},
	}
}

func subject(e Event) string {
	if e.Payout != "" {
		return "payout " + e.Payout
	}
	return e.Payment
}

func retried(reason string) bool {
	return reason == "out_of_order" || reason == "exceeds" || reason == "insufficient_funds"
}

// Read takes the next message.
func (m *Model) Read(e Event) {
	if m.letters[e] != nil {
		return
	}
	if reason := m.try(e); reason != "" {
		l := &letter{e, reason, retried(reason)}
		m.letters[e], m.waiting = l, append(m.waiting, l)
		m.byPayment[subject(e)], m.byID[e.ID] = append(m.byPayment[subject(e)], l), append(m.byID[e.ID], l)
	}
}

// Retry gives each waiting event one more try.
func (m *Model) Retry() {
	for _, l := range m.waiting {
		if l.waiting {
			m.retry(l)
		}
	}
}

func (m *Model) retry(l *letter) {
	l.reason = m.try(l.Event)
	l.waiting = l.waiting && retried(l.reason)
}

// try books an event and whatever follows it, or gives the reason why not.
func (m *Model) try(e Event) string {
	if e.Poison != "" {
		return e.Reason
	}
	if first, taken := m.owned[e.ID]; taken {
		return when(first != e.Content, "conflict")
	}
	name := [3]string{subject(e), e.Type, e.Reference}
	named := e.Type == "payout.sent" || e.Reference != "" && slices.Contains([]string{"payment.captured", "payment.refunded", "payment.settled"}, e.Type)
	first, seen := m.references[name]
	reason := when(first != e.Content, "conflict")
	if !seen {
		reason = m.check(e)
	}
	rejected := reason == "insufficient_funds" && e.IfShort == "reject"
	if reason != "" && !rejected {
		return reason
	}

	m.owned[e.ID] = e.Content
	for _, l := range m.byID[e.ID] {
		l.reason, l.waiting = when(l.Content != e.Content, "conflict"), false
	}
	if seen || rejected {
		return ""
	}
	if named {
		m.references[name] = e.Content
	}
	m.book(e)
	for _, l := range m.byPayment[subject(e)] {
		if l.waiting && subject(e) != "" {
			m.retry(l)
		}
	}
	return ""
}

func when(condition bool, reason string) string {
	if condition {
		return reason
	}
	return ""
}

func (m *Model) check(e Event) string {
	if e.Type == "transfer" {
		return when(e.IfShort != "overdraw" && m.balances["liabilities:merchants:"+e.From+" "+e.Currency] < e.Amount, "insufficient_funds")
	}
	if fixed := m.currencies[subject(e)]; fixed != "" && fixed != e.Currency {
		return "mismatch"
	}
	sum := func(name string) int64 { return m.sums[[2]string{subject(e), name}] }
	within := func(earlier, room int64, givesFeeBack bool) string {
		if earlier == 0 {
			return "out_of_order"
		}
		return when(max(e.Amount, -e.Amount) > room || givesFeeBack && e.Fee > sum("fees"), "exceeds")
	}
	switch _, verb, _ := strings.Cut(e.Type, "."); {
	case verb == "captured" && sum("authorized") > 0:
		return within(1, sum("authorized")-sum("captured"), false)
	case verb == "refunded":
		return within(sum("captured"), sum("captured")-sum("refunded")+sum("refund_failed"), true)
	case verb == "refund_failed":
		return within(sum("refunded"), sum("refunded")-sum("refund_failed"), false)
	case verb == "disputed":
		return within(sum("captured"), e.Amount, false)
	case verb == "dispute_won":
		return within(sum("disputed"), sum("disputed")-sum("dispute_won"), true)
	case verb == "settled" && e.Amount > 0:
		return within(sum("captured"), sum("captured")+sum("dispute_won")+sum("refund_failed")-sum("settled"), false)
	case verb == "settled":
		return within(sum("refunded")+sum("disputed"), sum("refunded")+sum("disputed")-sum("taken"), false)
	case verb == "returned":
		return within(sum("sent"), sum("sent")-sum("returned"), true)
	}
	return ""
}

// Effect is how booking an event changes balances, each on its normal side.
func Effect(c Content) map[string]int64 {
	const receivable, fees, cash = "assets:receivable", "revenue:fees", "assets:cash"
	merchant, a, f := "liabilities:merchants:"+c.Merchant, c.Amount, c.Fee
	switch c.Type {
	case "payment.captured", "payment.refund_failed":
		return map[string]int64{receivable: a, merchant: a - f, fees: f}
	case "payment.refunded":
		return map[string]int64{receivable: -a, merchant: f - a, fees: -f}
	case "payment.disputed":
		return map[string]int64{receivable: -a, merchant: -a - f, fees: f}
	case "payment.dispute_won":
		return map[string]int64{receivable: a, merchant: a + f, fees: -f}
	case "payment.settled":
		return map[string]int64{receivable: -a, cash: a - f, "expenses:processing": f}
	case "payout.sent":
		return map[string]int64{cash: -a, merchant: -a - f, fees: f}
	case "payout.returned":
		return map[string]int64{cash: a, merchant: a + f, fees: -f}
	case "transfer":
		return map[string]int64{"liabilities:merchants:" + c.From: -a, "liabilities:merchants:" + c.To: a}
	}
	return nil
}

func (m *Model) book(e Event) {
	effect := Effect(e.Content)
	for account, change := range effect {
		m.balances[account+" "+e.Currency] += change
	}
	if e.Type == "transfer" {
		return
	}
	m.currencies[subject(e)] = e.Currency
	m.sums[[2]string{subject(e), "fees"}] += effect["revenue:fees"]
	_, verb, _ := strings.Cut(e.Type, ".")
	switch total := [2]string{subject(e), verb}; {
	case verb == "authorized":
		m.sums[total] = max(m.sums[total], e.Amount)
	case e.Amount < 0:
		m.sums[[2]string{subject(e), "taken"}] -= e.Amount
	default:
		m.sums[total] += e.Amount
	}
}

// Balances gives those that are not zero, as "account CURRENCY".
func (m *Model) Balances() map[string]int64 {
	balances := maps.Clone(m.balances)
	maps.DeleteFunc(balances, func(_ string, balance int64) bool { return balance == 0 })
	return balances
}

// Unbooked gives the reasons of the events that are not booked, sorted.
func (m *Model) Unbooked() []string {
	var reasons []string
	for _, l := range m.letters {
		if l.reason != "" {
			reasons = append(reasons, l.reason)
		}
	}
	slices.Sort(reasons)
	return reasons
}
