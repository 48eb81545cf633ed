package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Booked is an event that was applied or was a duplicate, with the rule and the inputs that decided it.
type Booked struct {
	*Event
	Rule      *Type
	Inputs    Values
	Number    int64 // rises in the order of booking
	Duplicate bool
	Reversal  *Reversal // nil unless it was taken back
}

// stands reports whether the event counts in its subject's totals.
func (b Booked) stands() bool { return !b.Duplicate && b.Reversal == nil }

// recount computes a booked event again, without its checks, and adds it to a state or takes it out.
func (b Booked) recount(state State, content Content, sign int64) *scope {
	s := &scope{rule: b.Rule, Booking: Booking{Content: content, State: state, Inputs: b.Inputs}}
	s.event, s.recounting = b.Event, true
	s.endTimers()
	s.post()
	s.count(sign)
	return s
}

// Recount adds a booked event to its subject's state, and gives the lines that it must have posted.
func (b Booked) Recount(state State) (Booking, *Refusal) {
	s := b.recount(state, b.Content, 1)
	return s.Booking, s.refusal
}

// stateWithout gives the state that a subject's events come to without one of them.
func stateWithout(key Key, history []Booked) (state State) {
	for _, b := range history {
		if b.stands() && b.Key != key {
			state = b.recount(state, b.Content, 1).State
		}
	}
	return state
}

// RepairNeedsOthers reports whether repairing an event of this type needs the other events of its subject.
// It does unless all that the event gave can simply be taken out again.
func (t *Type) RepairNeedsOthers() bool {
	return t.split != "" || len(t.cancels) > 0 ||
		slices.ContainsFunc(t.totals, func(add addition) bool { return add.total.Method == Highest || add.total.Method == Timed })
}

// FiguresRead lists the balances and totals that the event's lines were computed from, other than zeros.
func (b Booked) FiguresRead() (figures []string) {
	parts, _ := b.Inputs[partsInput].([]Values)
	for _, inputs := range append([]Values{b.Inputs}, parts...) {
		for _, name := range slices.Sorted(maps.Keys(inputs)) {
			if number, is := inputs[name].(int64); is && !strings.HasPrefix(name, "flags.") {
				figure := fmt.Sprint(number)
				if input := find(b.Rule.inputs, func(v *variable) bool { return v.name == name }); input != nil && input.isMoney {
					figure = b.Rule.rules.Assets.Money(number, b.Currency)
				}
				figures = append(figures, name+" = "+figure)
			}
		}
	}
	return figures
}

// Repair gives the booking that replaces a booked event with the same one in other amounts, as if it had been read
// that way at the time. Caps and guards are set aside: the subject's other events may not be repaired yet.
func (b Booked) Repair(state State, changed *Content, history []Booked) (Booking, *Refusal) {
	content := b.Rule.Complete(*changed, &b.Fields)
	without := b.recount(state, b.Content, -1)
	s := b.recount(without.State, content, 1)
	s.adopt(without.refusal)
	if b.Rule.RepairNeedsOthers() {
		s.State = State{}
		for _, other := range only(history, Booked.stands) {
			if other.Key == b.Key {
				s.State = b.recount(s.State, content, 1).State
			} else {
				s.State = other.recount(s.State, other.Content, 1).State
			}
		}
	}
	if s.State.Totals.largest() > MaxTotal {
		s.refuse(Changed, "the repair would take a total of %s past 10^18", s.subject())
	}
	s.State.Fields = state.Fields // later events may have added to what the subject keeps
	return s.Booking, s.refusal
}
