package ledger

import (
	"maps"
	"slices"
)

// Some sources tell how much has moved so far, and not each movement. Such an event books only its increase over the
// subject's other events of the same type and reference. So a total that arrives late books nothing, and any order of
// arrival gives the same sum. That needs totals which never fall, and one that does is refused.

// Increase turns an event's running totals into what they add to a subject's history. increases is false if that is
// nothing. The content is then as it was told.
func (t *Type) Increase(e *Event, history []Booked) (_ Content, increases bool, _ *Refusal) {
	c, names := e.Content, slices.Sorted(maps.Keys(e.RunningTotals))
	for _, b := range history {
		if !b.stands() || b.Reference != e.Reference {
			continue
		}
		if slices.Contains(t.undoneBy, b.Type) && !occurredBefore(e, b.Event) {
			return c, false, Refuse(Conflict, "this running total may or may not count what event %q has undone: "+
				"correct it to an event with the amount that moved, or discard it", b.ID)
		}
		if b.Type != t.Name && (t.undoes != nil || !t.mover().madeBy(b.Type)) {
			continue
		}
		for _, name := range names {
			told, is := b.RunningTotals[name].(int64)
			if total := e.Int(name); is && (total < told && occurredBefore(b.Event, e) || total > told && occurredBefore(e, b.Event)) {
				return c, false, t.fallen(e, name, "fell between this event and event "+b.ID)
			}
			c.SetInt(name, c.Int(name)-b.Int(name))
		}
	}
	rises := slices.IndexFunc(names, func(name string) bool { return c.Int(name) > 0 })
	falls := slices.IndexFunc(names, func(name string) bool { return c.Int(name) < 0 || name == "amount" && c.Amount == 0 })
	switch {
	case rises < 0:
		return e.Content, false, nil
	case falls >= 0:
		return c, false, t.fallen(e, names[falls], "does not rise, although that of "+names[rises]+" does")
	}
	return c, true, nil
}

func (t *Type) fallen(e *Event, name, how string) *Refusal {
	return Refuse(Conflict, "the running total of %s, here %s, %s: correct this to an event with the amount that moved, or discard it",
		name, t.rules.Assets.Money(e.Int(name), e.Currency), how)
}

// Beside gives an event's content as it would be booked in the place of one that was, so that the two can be compared.
func (e *Event) Beside(booked *Event) Content {
	c := e.Content
	for name := range e.RunningTotals {
		if told, is := booked.RunningTotals[name].(int64); is {
			c.SetInt(name, c.Int(name)-told+booked.Int(name))
		}
	}
	return c
}
