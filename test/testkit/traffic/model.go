package traffic

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Model books events one at a time, in the plainest way that follows docs/events.md.
type Model struct {
	balances   map[string]int64
	owned      map[string]Content
	movements  map[[3]string][]Content // by subject, type and reference: one that stands or is undone, then its undoings
	sums       map[[2]string]int64     // by payment and type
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
		balances: map[string]int64{}, owned: map[string]Content{}, movements: map[[3]string][]Content{}, sums: map[[2]string]int64{},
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
	name := [3]string{subject(e), cmp.Or(undoes[e.Type], e.Type), e.Reference}
	named := e.Payout != "" || e.Reference != "" && e.Type != "payment.authorized"
	told, seen, reason := place(e.Content, m.movements[name])
	if !seen && reason != "conflict" {
		reason = cmp.Or(m.check(e), reason)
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
		m.movements[name] = told
	}
	m.book(e)
	for _, l := range m.byPayment[subject(e)] {
		if l.waiting && subject(e) != "" {
			m.retry(l)
		}
	}
	return ""
}

var undoes = map[string]string{
	"payment.capture_failed": "payment.captured", "payment.refund_failed": "payment.refunded",
	"payment.dispute_won": "payment.disputed", "payout.returned": "payout.sent",
}

// place says what an event is, beside what its reference has been used for. It gives what the reference then holds.
func place(c Content, earlier []Content) (told []Content, seen bool, reason string) {
	if len(earlier) == 0 {
		return []Content{c}, false, ""
	}
	left := earlier[0].Amount
	for _, undoing := range earlier[1:] {
		left -= undoing.Amount
	}
	switch {
	case undoes[c.Type] == "" && left == 0:
		return []Content{c}, false, ""
	case slices.Contains(earlier, c):
		return nil, true, ""
	case undoes[c.Type] == "" || slices.ContainsFunc(earlier[1:], func(undoing Content) bool { return undoing.Amount == c.Amount }):
		return nil, false, "conflict"
	}
	return append(earlier, c), false, when(c.Amount > left, "exceeds")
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
		return within(1, sum("authorized")+sum("authorization_increased")-sum("captured")+sum("capture_failed"), false)
	case verb == "capture_failed":
		return within(sum("captured"), sum("captured")-sum("capture_failed"), true)
	case verb == "refunded":
		return within(sum("captured"), sum("captured")-sum("capture_failed")-sum("refunded")+sum("refund_failed"), true)
	case verb == "refund_failed":
		return within(sum("refunded"), sum("refunded")-sum("refund_failed"), false)
	case verb == "disputed":
		return within(sum("captured"), e.Amount, false)
	case verb == "dispute_won":
		return within(sum("disputed"), sum("disputed")-sum("dispute_won"), true)
	case verb == "settled" && e.Amount > 0:
		return within(sum("captured"), sum("captured")+sum("dispute_won")+sum("refund_failed")-sum("settled"), false)
	case verb == "settled":
		owed := sum("refunded") + sum("disputed") + sum("capture_failed")
		return within(owed, owed-sum("taken"), false)
	case verb == "returned":
		return within(sum("sent"), sum("sent")-sum("returned"), true)
	}
	return ""
}

func (m *Model) book(e Event) {
	effect := Effect(e)
	for key, change := range effect {
		m.balances[key] += change
	}
	if e.Type == "transfer" {
		return
	}
	m.currencies[subject(e)] = e.Currency
	m.sums[[2]string{subject(e), "fees"}] += effect["revenue:fees "+e.Currency]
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
