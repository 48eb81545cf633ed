package ledger

import (
	"slices"
	"strings"
)

// An undoing that is split goes back to whoever bore its movement. Its rule reads that as undone.amount, and likewise
// what the movement added to each total. Both are net of the movement's earlier undoings.
const undonePrefix = "undone."

// endedInput names the input that lists the timers which an undoing has ended.
const endedInput = "timers.ended"

func undoneVariables(t *Type) variables {
	vs := variables{}
	add := func(name string, isMoney bool) {
		v := stateVariable(undonePrefix+name, func(s *scope) int64 {
			return wholeOf(s).undone[s.Content.Text(t.division().By)].number(name)
		})
		v.isMoney = isMoney
		vs.add(&v)
	}
	for _, f := range t.shared {
		add(f.Name, true)
	}
	for _, total := range t.Kind.Totals {
		if total.byPart && fieldNamed(t.shared, total.Name) == nil {
			add(total.Name, total.Method != Count)
		}
	}
	return vs
}

// findUndone works out what each part still bears of an undoing's movement. If the undoing takes all of that back, the
// movement's timers end with it.
func (s *scope) findUndone() {
	if s.rule.split != toUndone {
		return
	}
	s.undone = map[string]Values{}
	add := func(id, name string, amount int64) {
		if s.undone[id] == nil {
			s.undone[id] = Values{}
		}
		s.undone[id].put(name, s.undone[id].number(name)+amount)
	}
	var timers []string
	events := s.undoneEvents()
	for _, b := range events {
		counted := b.recount(State{}, b.Content, 1)
		for _, share := range counted.shares() {
			for _, f := range s.rule.shared {
				add(share.Text(s.rule.division().By), f.Name, signOf(b)*share.Int(f.Name))
			}
		}
		for _, part := range s.rule.Kind.PartsOf(&counted.State) {
			for _, total := range part.Totals {
				add(part.ID, total.Name, total.Amount)
			}
		}
		for _, timer := range counted.started {
			timers = append(timers, timer.ID)
		}
	}
	if s.Content.Amount >= standingOf(events) {
		s.setInput(endedInput, strings.Join(timers, " "))
	}
}

func signOf(b Booked) int64 {
	if b.Rule.IsUndoing() {
		return -1
	}
	return 1
}

// standingOf is the amount of some movements, less that of their undoings.
func standingOf(events []Booked) (amount int64) {
	for _, b := range events {
		amount += signOf(b) * b.Amount
	}
	return amount
}

// undoneEvents gives the movements that an undoing may mean, with their earlier undoings. Where several parts could have
// borne it, and nothing says which did, it refuses the event.
func (s *scope) undoneEvents() []Booked {
	mover, reference, list := s.rule.mover(), s.Content.Reference, s.rule.division().List
	isMovement := func(b Booked) bool { return mover.madeBy(b.Type) }
	events := only(s.books.History(s.Content.Subject), func(b Booked) bool {
		return b.stands() && (isMovement(b) || slices.Contains(mover.undoneBy, b.Type))
	})
	movements, named := only(events, isMovement), only(events, func(b Booked) bool { return b.Reference == reference })
	alike := only(events, func(b Booked) bool { return b.Amount == s.Content.Amount })
	switch {
	case reference != "" && slices.ContainsFunc(named, isMovement):
		return named
	case len(movements) == 0 || s.rule.ListsParts(&s.Content) || len(s.rule.Kind.PartsOf(&s.State)) < 2:
	case reference != "" && !slices.ContainsFunc(movements, func(b Booked) bool { return b.Reference == "" }):
		s.refuse(OutOfOrder, "%s has no %s with reference %q booked yet, so nothing says who bore it: send that event, or %s",
			s.subject(), mover.Name, reference, list)
	case len(movements) == 1 || s.Content.Amount >= standingOf(events) || len(only(movements, Booked.wasShared)) == len(movements):
	case len(alike) == 1 && isMovement(alike[0]):
		return alike
	default:
		s.refuseForNow("%s has several events of %s, and this does not say which it undoes: send that one's reference, or %s",
			s.subject(), mover.Name, list)
	}
	return events
}

// wasShared reports whether the event left it to its type's weights who bears it.
func (b Booked) wasShared() bool {
	return b.Rule.split == toAll && len(b.Rule.shared) > 0 && !b.Rule.ListsParts(&b.Content)
}

// checkSharedLater refuses an event that would have changed the shares of one that occurred later and is booked. One that
// all parts bear in proportion would not.
func (s *scope) checkSharedLater() {
	isEven := !s.rule.ListsParts(&s.Content) &&
		(s.rule.split == toAll || s.rule.split == toUndone && len(s.parts) >= len(s.State.Parts))
	if s.parts == nil || isEven || !s.event.Dated || len(s.before) == 0 || len(s.rule.Kind.PartsOf(&s.State)) < 2 {
		return
	}
	isChanged := func(v *variable) bool { return s.before.Get(v.name) != s.State.Totals.Get(v.name) }
	for _, b := range s.books.History(s.Content.Subject) {
		if !b.stands() || !b.wasShared() || !occurredBefore(s.event, b.Event) {
			continue
		}
		if weight := b.Rule.weights[b.Rule.shared[0].Name]; weight != nil && slices.ContainsFunc(weight.reads, isChanged) {
			s.refuseForNow("event %q occurred later, and was shared without this. Reverse that event, which books this, and "+
				"send it again under a new id and with no time. To keep its shares, correct this with no time", b.ID)
		}
	}
}

func only[T any](list []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !keep(item) })
}
