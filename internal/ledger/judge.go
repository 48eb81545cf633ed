package ledger

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
)

// Judgement is what an event's reference says of it. If it is zero, the event is a new movement.
type Judgement struct {
	Copies    *Event   // it is the same movement as this one
	Conflicts *Event   // its reference belongs to this one, whose content is another
	Refusal   *Refusal // for any other reason
}

// unnumbered is the Number of the event that is being judged, which arrived last.
const unnumbered = math.MaxInt64

// Judge places an event, whose content is complete, among those that its subject has. They are in the order of booking.
func (t *Type) Judge(e *Event, history []Booked) Judgement {
	r := referencesOf(t.mover(), append(slices.Clip(history), Booked{Rule: t, Event: e, Number: unnumbered, Duplicate: true}))
	if t.contradicts != nil {
		return Judgement{Refusal: r.denial(e)}
	}
	judgement := r.judge(r.story(e.Reference, e), e)
	if refusal := t.beforeRunningTotal(e, history); refusal != nil && judgement.Copies == nil {
		return Judgement{Refusal: refusal}
	}
	switch {
	case judgement == Judgement{} && t.undoes == nil:
		return Judgement{Refusal: r.claimedUndoing(e)}
	case judgement.Copies == nil && judgement.Conflicts == nil || !r.isFreedUnnamed(t, e):
		return judgement
	case len(r.made) == 1:
		return Judgement{} // there is no other movement that the undoing could mean
	}
	return Judgement{Refusal: Refuse(Conflict, "this may be a copy or a new movement, because event %q does not name what it undoes. "+
		"If this is a copy, discard it. If not, correct it with another reference", r.unnamed[0].ID)}
}

func (r references) judge(s *story, e *Event) Judgement {
	m, makes := s.movementOf(e), r.rule.madeBy(e.Type)
	if m != nil && !m.booked() {
		for _, other := range m.attempt.movements {
			// A movement may be undone in parts, which are told apart by their amounts.
			inParts := !makes && m.attempt.made > 0 && other.first().Amount != e.Amount
			if other != m && r.rule.madeBy(other.first().Type) == makes && !inParts {
				return Judgement{Conflicts: other.first().Event}
			}
		}
	}
	if s.lacks(m) {
		// Undoings that arrived before their movement were held only to the totals, so the movement is checked too.
		if a := m.attempt; a.made > 0 && a.undone > a.made && (!makes || !r.made[e.Reference]) {
			assets := r.rule.rules.Assets
			return Judgement{Refusal: Refuse(Exceeds, "the undoings of reference %q would come to %s, more than the %s that it moved",
				e.Reference, assets.Money(a.undone, e.Currency), assets.Money(a.made, e.Currency))}
		}
		return Judgement{}
	}
	for _, b := range r.named[e.Reference] {
		if !b.Duplicate && r.rule.alike(b.Event, e) {
			return Judgement{Copies: b.Event}
		}
	}
	return Judgement{}
}

// affected lists the references that an event bears on: its own, or all if it is an undoing that names none.
func (r references) affected(t *Type, reference string) []string {
	if t.undoes != nil && !r.names(reference) {
		return slices.DeleteFunc(slices.Sorted(maps.Keys(r.made)), func(made string) bool { return made == "" })
	}
	if reference == "" {
		return nil
	}
	return []string{reference}
}

// isFreedUnnamed reports whether a repeat is a new movement, or a new undoing, if the unnamed undoings are counted.
func (r references) isFreedUnnamed(t *Type, e *Event) bool {
	if len(r.unnamed) == 0 || t.undoes != nil && r.names(e.Reference) {
		return false
	}
	return slices.ContainsFunc(r.affected(t, e.Reference), func(reference string) bool {
		s := r.storyWithUnnamed(reference, e)
		if t.undoes != nil {
			return s.lacks(s.movementOf(e))
		}
		return r.names(reference) && r.judge(s, e) == Judgement{}
	})
}

// claimedUndoing refuses a movement whose undoing arrived first, if that was taken to free another reference.
func (r references) claimedUndoing(e *Event) *Refusal {
	isOwn := func(b Booked) bool { return b.Reference == e.Reference }
	at := slices.IndexFunc(r.unnamed, isOwn)
	if at < 0 {
		return nil
	}
	undoing := r.unnamed[at]
	r.unnamed = slices.DeleteFunc(slices.Clone(r.unnamed), isOwn)
	for _, reference := range slices.DeleteFunc(slices.Sorted(maps.Keys(r.made)), func(made string) bool { return made == "" }) {
		if extra := r.storyWithUnnamed(reference, nil).bookedTwice(); extra != nil {
			refusal := Refuse(Conflict, "event %q undoes this, but arrived first and was taken to undo reference %q. So event %q may be "+
				"a copy that was booked: if it is, reverse it and replay this", undoing.ID, reference, extra.ID)
			refusal.Provisional = true
			return refusal
		}
	}
	return nil
}

// denials lists the events that deny a reference's standing movement.
func (r references) denials(reference string, candidate *Event) (*story, []*telling) {
	s := r.story(reference, candidate)
	if len(r.made) == 1 && r.names(reference) {
		s = r.storyWithUnnamed(reference, candidate)
	}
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
	refusal := Refuse(Mismatch, "it occurred after event %q, a %s with reference %q, and does not undo it. If that money came back, %s",
		s.standing().ID, s.standing().Type, e.Reference, advice)
	refusal.Provisional = true
	return refusal
}

// Misjudged lists the events of a subject that must be decided again, now that it has gained or lost an event of this
// type and reference: duplicates that were new movements, and events that deny a movement which arrived after them.
func (t *Type) Misjudged(reference string, history []Booked) (events []*Event) {
	r := referencesOf(t.mover(), history)
	affected := r.affected(t, reference)
	if reference != "" && !slices.Contains(affected, reference) {
		affected = append(affected, reference)
	}
	for _, reference := range affected {
		if len(r.named[reference])+len(r.unnamed) < 2 {
			continue
		}
		_, denials := r.denials(reference, nil)
		for _, denial := range denials {
			events = append(events, denial.Event)
		}
		events = r.story(reference, nil).appendLacking(events)
		if len(r.unnamed) > 0 && r.names(reference) {
			events = r.storyWithUnnamed(reference, nil).appendLacking(events)
		}
	}
	return slices.DeleteFunc(events, func(e *Event) bool { return e.IsAgain() })
}

// appendLacking adds one event for each movement that the books lack. It takes the first to arrive, which never changes.
func (s *story) appendLacking(events []*Event) []*Event {
	for _, m := range s.movements() {
		first := slices.MinFunc(m.tellings, func(a, b *telling) int { return cmp.Compare(a.Number, b.Number) })
		if s.lacks(m) && !slices.Contains(events, first.Event) {
			events = append(events, first.Event)
		}
	}
	return events
}
