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
func (t *Type) RepairNeedsOthers() bool {
	return slices.ContainsFunc(t.totals, func(add addition) bool { return add.total.Method == Highest })
}

// FiguresRead lists the balances and totals that the event's lines were computed from, other than zeros.
func (b Booked) FiguresRead() (figures []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Inputs)) {
		if number, is := b.Inputs[name].(int64); is && !strings.HasPrefix(name, "flags.") {
			figure := fmt.Sprint(number)
			if input := find(b.Rule.inputs, func(v *variable) bool { return v.name == name }); input != nil && input.isMoney {
				figure = b.Rule.rules.Assets.Money(number, b.Currency)
			}
			figures = append(figures, name+" = "+figure)
		}
	}
	return figures
}

// Repair gives the booking that replaces a booked event with the same one in other amounts, as if it had been read
// that way at the time. Caps and guards are set aside: the subject's other events may not be repaired yet.
func (b Booked) Repair(state State, changed *Content, history []Booked) (Booking, *Refusal) {
	without := b.recount(state, b.Content, -1)
	if without.refusal != nil {
		return Booking{}, without.refusal
	}
	// The highest cannot be taken out, so it is found again.
	rest := stateWithout(b.Key, history)
	for _, add := range b.Rule.totals {
		if add.total.Method == Highest {
			without.State.Totals.Set(add.total.Name, rest.Totals.Get(add.total.Name))
		}
	}

	s := b.recount(without.State, b.Rule.Complete(*changed, &b.Fields), 1)
	if s.State.Totals.largest() > MaxTotal {
		s.refuse(Changed, "the repair would take a total of %s past 10^18", s.subject())
	}
	s.State.Fields = state.Fields // later events may have added to what the subject keeps
	return s.Booking, s.refusal
}
