package ledger

import (
	"cmp"
	"slices"
)

// MaxDuplicates is how many of a subject's latest duplicates are looked at again when an undoing arrives.
const MaxDuplicates = 1000

// OwnsReference reports whether content has a reference that names one movement. The type may be nil.
func (t *Type) OwnsReference(c *Content) bool {
	return t != nil && t.Once && c.Reference != "" && !t.isZero(c)
}

// mover is the type of the movement that an event of this type is, counts as, undoes or denies.
func (t *Type) mover() *Type { return cmp.Or(t.undoes, t.contradicts, t.sharesWith, t) }

// madeBy reports whether an event of some type is a movement of this one.
func (t *Type) madeBy(other string) bool {
	return other == t.Name || slices.Contains(t.sharedBy, other)
}

// ReadsReference reports whether an event is judged beside the others that have its reference.
func (t *Type) ReadsReference(c *Content) bool {
	return t.OwnsReference(c) || t.contradicts != nil && c.Reference != ""
}

// RelatesTo reports whether an event of another type, with the same reference, bears on one of this type.
func (t *Type) RelatesTo(other string) bool {
	m := t.mover()
	return m.madeBy(other) || slices.Contains(m.undoneBy, other) || slices.Contains(m.contradictedBy, other)
}

// IsUndoing reports whether the type undoes another.
func (t *Type) IsUndoing() bool { return t.undoes != nil }

// CanBeUndone reports whether the type or its movement has an undoing. That may come under any reference, or none.
func (t *Type) CanBeUndone() bool { return len(t.mover().undoneBy) > 0 }

// references sorts a subject's events by the reference that they have, for one type of movement.
type references struct {
	rule    *Type
	named   map[string][]Booked
	made    map[string]bool // the references of the movements that are booked
	unnamed []Booked        // the undoings that name none of those
}

func referencesOf(rule *Type, history []Booked) references {
	r := references{rule: rule, named: map[string][]Booked{}, made: map[string]bool{}}
	history = withSecondOutcomes(slices.DeleteFunc(slices.Clone(history), func(b Booked) bool {
		// A running total that added nothing is no movement, whatever is undone later.
		return !rule.RelatesTo(b.Type) || rule.rules.Types[b.Type].isZero(&b.Content) || b.Duplicate && b.RunningTotals != nil
	}))
	for _, b := range history {
		r.named[b.Reference] = append(r.named[b.Reference], b)
		if rule.madeBy(b.Type) && b.stands() {
			r.made[b.Reference] = true
		}
	}
	for _, b := range history {
		if slices.Contains(rule.undoneBy, b.Type) && !r.names(b.Reference) {
			r.unnamed = append(r.unnamed, b)
		}
	}
	return r
}

// names reports whether a reference is that of a movement that is booked.
func (r references) names(reference string) bool { return reference != "" && r.made[reference] }

// withSecondOutcomes puts each event that was decided again in the place of its first outcome.
func withSecondOutcomes(history []Booked) []Booked {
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

// story tells one reference by the events that have it. candidate is the event that is being judged, if any.
func (r references) story(reference string, candidate *Event) *story {
	return storyOf(r.rule, r.withoutReversed(r.named[reference], candidate))
}

// storyWithUnnamed also takes the undoings that name nothing to be of this reference.
func (r references) storyWithUnnamed(reference string, candidate *Event) *story {
	named := r.named[reference]
	events := slices.Clone(named)
	for _, undoing := range r.unnamed {
		// One that came before this reference was used belongs to another, if there is another.
		cameBefore := func(b Booked) bool {
			timeCannotTell := !occurredBefore(b.Event, undoing.Event) && !occurredBefore(undoing.Event, b.Event)
			return r.rule.madeBy(b.Type) && (occurredBefore(b.Event, undoing.Event) || timeCannotTell && b.Number < undoing.Number)
		}
		if len(r.made) == 1 || slices.ContainsFunc(named, cameBefore) {
			events = append(events, undoing)
		}
	}
	slices.SortStableFunc(events, func(a, b Booked) int { return cmp.Compare(a.Number, b.Number) })
	return storyOf(r.rule, r.withoutReversed(events, candidate))
}

// withoutReversed leaves out what was reversed, with its copies.
func (r references) withoutReversed(events []Booked, candidate *Event) []Booked {
	applied := slices.DeleteFunc(slices.Clone(events), func(b Booked) bool { return b.Duplicate })
	return slices.DeleteFunc(slices.Clone(events), func(b Booked) bool {
		if !b.Duplicate {
			return b.Reversal != nil
		}
		// A duplicate is unlike every applied event only while a repair has reached one of the two. It then proves nothing.
		hasTwin := b.Event == candidate
		for _, twin := range applied {
			if r.rule.alike(b.Event, twin.Event) {
				if hasTwin = true; twin.reversedWith(b) {
					return true
				}
			}
		}
		return !hasTwin
	})
}
