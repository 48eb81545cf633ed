package ledger

import (
	"slices"
	"time"
)

// A reference names one movement of money, which may be told under many keys. Once it is wholly undone, the reference
// is free for another. This file works out which events are one movement. It puts all that have the reference in the
// order in which they occurred, so the answer does not depend on the order in which they arrived.

// telling is an event, with its place in time.
type telling struct {
	Booked
	at time.Time
}

// movement is all the events that tell one movement, or one undoing of it.
type movement struct {
	tellings []*telling
	attempt  *attempt
}

func (m *movement) first() *telling { return m.tellings[0] }

func (m *movement) booked() bool {
	return slices.ContainsFunc(m.tellings, func(t *telling) bool { return !t.Duplicate })
}

// attempt is one use of a reference: a movement, and the undoings that follow it.
type attempt struct {
	movements    []*movement
	made, undone int64
}

// story is the attempts under one reference, in order.
type story struct {
	rule     *Type // of the movements; the undoings are of the types that undo it
	tellings []*telling
	attempts []*attempt
}

// storyOf puts events in order. Those that are not of the rule's type or an undoing of it only get a place in time.
func storyOf(rule *Type, events []Booked) *story {
	s := &story{rule: rule, tellings: inOrder(events), attempts: []*attempt{{}}}
	for _, t := range s.undoingsAfterTheirMovement() {
		current, makes := s.attempts[len(s.attempts)-1], rule.madeBy(t.Type)
		if makes && current.made > 0 && current.undone >= current.made {
			current = new(attempt)
			s.attempts = append(s.attempts, current)
		}
		at := slices.IndexFunc(current.movements, func(m *movement) bool { return rule.alike(m.first().Event, t.Event) })
		if at >= 0 {
			current.movements[at].tellings = append(current.movements[at].tellings, t)
			continue
		}
		if current.movements = append(current.movements, &movement{[]*telling{t}, current}); makes {
			current.made += max(t.Amount, 1) // a type that nothing undoes may have any amount
		} else if current.undone += t.Amount; t.Amount == 0 { // one that sends no amount undoes all
			current.undone = max(current.undone, current.made)
		}
	}
	return s
}

// inOrder sorts events that are given in the order of their arrival, which also breaks ties. A message's time says
// little about a time that an event states, so beside those an undated event follows all that arrived before it.
func inOrder(events []Booked) []*telling {
	anyDated := slices.ContainsFunc(events, func(b Booked) bool { return b.Dated })
	tellings, latest := make([]*telling, len(events)), time.Time{}
	for i, b := range events {
		if tellings[i] = (&telling{b, b.OccurredAt}); anyDated && !b.Dated {
			tellings[i].at = latest.Add(time.Nanosecond)
		} else if b.OccurredAt.After(latest) {
			latest = b.OccurredAt
		}
	}
	slices.SortStableFunc(tellings, func(a, b *telling) int { return a.at.Compare(b.at) })
	return tellings
}

// undoingsAfterTheirMovement lists the movements and undoings. An undoing that occurred before every movement is put
// behind the first and its copies: either a clock is wrong, or its own movement has not arrived yet.
func (s *story) undoingsAfterTheirMovement() []*telling {
	told := slices.DeleteFunc(slices.Clone(s.tellings), func(t *telling) bool {
		return !s.rule.madeBy(t.Type) && !slices.Contains(s.rule.undoneBy, t.Type)
	})
	first := slices.IndexFunc(told, func(t *telling) bool { return s.rule.madeBy(t.Type) })
	if first <= 0 {
		return told
	}
	end := first + 1
	for end < len(told) && s.rule.madeBy(told[end].Type) && told[end].Dated && told[end].at.Equal(told[first].at) {
		end++
	}
	return slices.Concat(told[first:end], told[:first], told[end:])
}

// alike reports whether two events could tell one movement. Without a reference they never do, and nor do two increases
// of a running total.
func (t *Type) alike(a, b *Event) bool {
	return a.Type == b.Type && a.Amount == b.Amount && a.Reference != "" && (a.RunningTotals == nil || b.RunningTotals == nil) &&
		len(t.rules.Types[a.Type].Differences(&a.Content, &b.Content)) == 0
}

func (s *story) movements() (all []*movement) {
	for _, a := range s.attempts {
		all = append(all, a.movements...)
	}
	return all
}

// movementOf finds the movement that an event tells, or gives nil.
func (s *story) movementOf(e *Event) *movement {
	return find(s.movements(), func(m *movement) bool {
		return slices.ContainsFunc(m.tellings, func(t *telling) bool { return t.Event == e })
	})
}

// lacks reports whether the books lack a movement. They do not if an event that arrived early was booked in its place.
func (s *story) lacks(m *movement) bool {
	if m == nil || m.booked() {
		return false
	}
	unbooked := 0
	for _, other := range s.movements() {
		if !s.rule.alike(other.first().Event, m.first().Event) {
			continue
		}
		unbooked++
		for _, t := range other.tellings {
			if !t.Duplicate {
				unbooked--
			}
		}
	}
	return unbooked > 0
}

// bookedTwice gives an event that was applied although an earlier one tells its movement, or nil.
func (s *story) bookedTwice() *telling {
	for _, m := range s.movements() {
		if applied := slices.DeleteFunc(slices.Clone(m.tellings), func(t *telling) bool { return t.Duplicate }); len(applied) > 1 {
			return applied[1]
		}
	}
	return nil
}

// standing gives the first telling of a movement that is not wholly undone, or nil.
func (s *story) standing() *telling {
	if last := s.attempts[len(s.attempts)-1]; last.made > last.undone {
		return last.movements[0].first()
	}
	return nil
}

// denials lists the events that deny the standing movement, and occurred after it.
func (s *story) denials() (denials []*telling) {
	if standing := s.standing(); standing != nil {
		for _, t := range s.tellings[slices.Index(s.tellings, standing):] {
			if slices.Contains(s.rule.contradictedBy, t.Type) {
				denials = append(denials, t)
			}
		}
	}
	return denials
}
