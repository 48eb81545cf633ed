package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// MaxDuplicates is how many of a subject's latest duplicates are looked at again when an undoing arrives.
const MaxDuplicates = 1000

// OwnsReference reports whether content has a reference that names one movement. The type may be nil.
func (t *Type) OwnsReference(c *Content) bool {
	return t != nil && t.Once && c.Reference != "" && !t.isZero(c)
}

// mover is the type of the movement that an event of this type is, undoes or denies.
func (t *Type) mover() *Type { return cmp.Or(t.undoes, t.contradicts, t) }

// ReadsReference reports whether an event is judged beside the others that have its reference.
func (t *Type) ReadsReference(c *Content) bool {
	return t.OwnsReference(c) || t.contradicts != nil && c.Reference != ""
}

// RelatesTo reports whether an event of another type, with the same reference, bears on one of this type.
func (t *Type) RelatesTo(other string) bool {
	m := t.mover()
	return other == m.Name || slices.Contains(m.undoneBy, other) || slices.Contains(m.contradictedBy, other)
}

// IsUndoing reports whether the type undoes another.
func (t *Type) IsUndoing() bool { return t.undoes != nil }

// CanBeUndone reports whether the type or its movement has an undoing. That may come under any reference, or none.
func (t *Type) CanBeUndone() bool { return len(t.mover().undoneBy) > 0 }

// references sorts a subject's events by the reference that they have, for one type of movement.
type references struct {
	rule    *Type
	named   map[string][]Booked
	unnamed []Booked // the applied undoings that name no movement that is booked
	made    map[string]bool
}

func referencesOf(rule *Type, history []Booked) references {
	r := references{rule: rule, named: map[string][]Booked{}, made: map[string]bool{}}
	history = slices.DeleteFunc(slices.Clone(history), func(b Booked) bool {
		return !rule.RelatesTo(b.Type) || rule.rules.Types[b.Type].isZero(&b.Content)
	})
	history = withSecondBookings(history)
	for _, b := range history {
		r.named[b.Reference] = append(r.named[b.Reference], b)
		if b.Type == rule.Name && b.stands() {
			r.made[b.Reference] = true
		}
	}
	for _, b := range history {
		if b.stands() && slices.Contains(rule.undoneBy, b.Type) && (b.Reference == "" || !r.made[b.Reference]) {
			r.unnamed = append(r.unnamed, b)
		}
	}
	return r
}

// withSecondBookings puts each event that the ledger made to book another again in the place of that other.
func withSecondBookings(history []Booked) []Booked {
	for i := len(history) - 1; i >= 0; i-- {
		again := history[i]
		if !again.IsAgain() || again.Duplicate && again.Number != unnumbered {
			continue
		}
		isOriginal := func(b Booked) bool { return b.ID == again.ID && b.Again() == again.Key }
		if at := slices.IndexFunc(history, isOriginal); at >= 0 {
			again.Number = history[at].Number
			history[at] = again
			history = slices.Delete(history, i, i+1)
		}
	}
	return history
}

// story tells one reference, without what was reversed. With unnamed, it takes those undoings to be of this reference.
func (r references) story(reference string, unnamed bool, candidate *Event) *story {
	named, probe := r.named[reference], story{rule: r.rule}
	applied := slices.DeleteFunc(slices.Clone(named), func(b Booked) bool { return b.Duplicate })
	events := slices.DeleteFunc(slices.Clone(named), func(b Booked) bool {
		if !b.Duplicate {
			return b.Reversal != nil
		}
		// A duplicate is unlike every applied event only while a repair has reached one of the two.
		hasTwin := b.Event == candidate
		for _, twin := range applied {
			if probe.alike(b, twin) {
				if hasTwin = true; twin.Reversal.follows(b) {
					return true
				}
			}
		}
		return !hasTwin
	})
	if unnamed {
		for _, undoing := range r.unnamed {
			// One that came before this reference was used belongs to another, if there is another.
			cameBefore := func(b Booked) bool {
				return b.Type == r.rule.Name && (occurredBefore(b.Event, undoing.Event) || !occurredBefore(undoing.Event, b.Event) && b.Number < undoing.Number)
			}
			if len(r.made) == 1 || slices.ContainsFunc(named, cameBefore) {
				events = append(events, undoing)
			}
		}
		slices.SortStableFunc(events, func(a, b Booked) int { return cmp.Compare(a.Number, b.Number) })
	}
	return storyOf(r.rule, events)
}

// mayBeUndoneUnnamed reports whether some undoing that names nothing may be that of a reference's movement.
func (r references) mayBeUndoneUnnamed(reference string) bool {
	return len(r.unnamed) > 0 && r.made[reference]
}

// Judgement is what an event's reference says of it. If it is zero, the event is a new movement.
type Judgement struct {
	Copies    *Event   // it is the same movement as this one
	Conflicts *Event   // its reference belongs to this one, whose content is another
	Refusal   *Refusal // for any other reason
}

const unnumbered = 1<<63 - 1

// Judge places an event, whose content is complete, among those that its subject has. They are in the order of booking.
func (t *Type) Judge(e *Event, history []Booked) Judgement {
	r := referencesOf(t.mover(), append(slices.Clip(history), Booked{Rule: t, Event: e, Number: unnumbered, Duplicate: true}))
	if t.contradicts != nil {
		return Judgement{Refusal: r.denial(e)}
	}
	s := r.story(e.Reference, false, e)
	judgement := r.judge(s, e)
	if judgement.Copies == nil && judgement.Conflicts == nil || t.undoes != nil || !r.mayBeUndoneUnnamed(e.Reference) {
		return judgement
	}
	switch {
	case r.judge(r.story(e.Reference, true, e), e) != Judgement{}:
		return judgement
	case len(r.made) == 1:
		return Judgement{} // there is no other movement to undo
	}
	return Judgement{Refusal: Refuse(Conflict, "this may be a copy or a new movement: event %q may have undone reference %q, but does not "+
		"name it. If this is a copy, discard it. If not, correct it with another reference", r.unnamed[0].ID, e.Reference)}
}

func (r references) judge(s *story, e *Event) Judgement {
	m := s.movementOf(e)
	if m != nil {
		for _, other := range m.attempt.movements {
			// A movement may be undone in parts, which are told apart by their amounts.
			inParts := e.Type != r.rule.Name && m.attempt.made > 0 && other.first().Amount != e.Amount
			if other != m && other.first().Type == e.Type && !inParts && !m.booked() {
				return Judgement{Conflicts: other.first().Event}
			}
		}
	}
	if s.lacks(m) {
		if a := m.attempt; e.Type != r.rule.Name && a.made > 0 && a.undone > a.made {
			assets := r.rule.rules.Assets
			return Judgement{Refusal: Refuse(Exceeds, "the undoings of reference %q would come to %s, more than the %s that it moved",
				e.Reference, assets.Money(a.undone, e.Currency), assets.Money(a.made, e.Currency))}
		}
		return Judgement{}
	}
	for _, b := range r.named[e.Reference] {
		if !b.Duplicate && s.alike(b, Booked{Event: e}) {
			return Judgement{Copies: b.Event}
		}
	}
	return Judgement{}
}

// denials lists the events that deny a reference's standing movement.
func (r references) denials(reference string, candidate *Event) (*story, []*telling) {
	s := r.story(reference, r.mayBeUndoneUnnamed(reference) && len(r.made) == 1, candidate)
	return s, s.denials()
}

func (r references) denial(e *Event) *Refusal {
	s, denials := r.denials(e.Reference, e)
	if !slices.ContainsFunc(denials, func(t *telling) bool { return t.Event == e }) {
		return nil
	}
	advice := "reverse that event"
	if len(r.rule.undoneBy) > 0 {
		advice = "send " + strings.Join(r.rule.undoneBy, " or ")
	}
	return Refuse(Mismatch, "it occurred after event %q, a %s with reference %q, and does not undo it. If that money came back, %s",
		s.standing().ID, r.rule.Name, e.Reference, advice)
}

// Misjudged lists the events of a subject that must be decided again, now that it has an event of this type and
// reference: duplicates that were new movements, and events that deny a movement which arrived after them.
func (t *Type) Misjudged(reference string, history []Booked) (events []*Event) {
	r := referencesOf(t.mover(), history)
	affected := []string{reference}
	if t.undoes != nil && (reference == "" || !r.made[reference]) {
		affected = slices.Sorted(maps.Keys(r.made))
	}
	for _, reference := range affected {
		if reference == "" || len(r.named[reference]) < 2 {
			continue
		}
		_, denials := r.denials(reference, nil)
		for _, denial := range denials {
			events = append(events, denial.Event)
		}
		events = r.story(reference, false, nil).appendLacking(events, false)
		if r.mayBeUndoneUnnamed(reference) {
			events = r.story(reference, true, nil).appendLacking(events, true)
		}
	}
	return slices.DeleteFunc(events, func(e *Event) bool { return e.IsAgain() })
}

// appendLacking adds one event for each movement that the books lack. It takes the first to arrive, which never changes.
func (s *story) appendLacking(events []*Event, withoutUndoings bool) []*Event {
	for _, m := range s.movements() {
		first := slices.MinFunc(m.tellings, func(a, b *telling) int { return cmp.Compare(a.Number, b.Number) })
		if s.lacks(m) && !slices.Contains(events, first.Event) && (!withoutUndoings || first.Type == s.rule.Name) {
			events = append(events, first.Event)
		}
	}
	return events
}
