package ledger

import (
	"maps"
	"slices"
)

// Some sources tell how much has moved so far, and not each movement. Such an event books only its increase over the
// subject's other totals of the same type and reference. So a total that arrives late books nothing, and any order of
// arrival gives the same sum. That needs totals which never fall, and one that does is refused.

// Increase turns an event's running totals into what they add to a subject's history. increases is false if that is
// nothing. The content is then as it was told.
func (t *Type) Increase(e *Event, history []Booked) (_ Content, increases bool, _ *Refusal) {
	c, names := e.Content, slices.Sorted(maps.Keys(e.RunningTotals))
	for _, b := range history {
		if b.stands() && slices.Contains(t.undoneBy, b.Type) && mayUndo(b.Event, e) && !occurredBefore(e, b.Event) {
			return c, false, Refuse(Conflict, "this running total may or may not count what event %q has undone: %s", b.ID, runningAdvice)
		}
		if b.Reversal != nil || !t.addsTo(e, b) {
			continue
		}
		for _, name := range names {
			told, is := b.RunningTotals[name].(int64)
			if total := e.Int(name); is && (total < told && occurredBefore(b.Event, e) || total > told && occurredBefore(e, b.Event)) {
				return c, false, t.fallen(e, name, "fell between this event and event "+b.ID)
			}
			if !b.Duplicate {
				c.SetInt(name, c.Int(name)-b.Int(name))
			}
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

// addsTo reports whether a booked event is a part of an event's running totals. One that told only its own amount is,
// if it has their reference. In the other order of arrival, that reference keeps it from being booked twice.
func (t *Type) addsTo(e *Event, b Booked) bool {
	isOfType := b.Type == t.Name || t.undoes == nil && t.mover().madeBy(b.Type)
	return isOfType && b.Reference == e.Reference && (b.RunningTotals != nil || e.Reference != "")
}

func mayUndo(undoing, total *Event) bool {
	return undoing.Reference == total.Reference || undoing.Reference == "" || total.Reference == ""
}

// beforeRunningTotal refuses an undoing that arrives after a total which may have counted it.
func (t *Type) beforeRunningTotal(e *Event, history []Booked) *Refusal {
	for _, b := range history {
		if t.undoes != nil && b.RunningTotals != nil && b.Reversal == nil && t.undoes.madeBy(b.Type) &&
			mayUndo(e, b.Event) && occurredBefore(e, b.Event) {
			return Refuse(Conflict, "the running total of event %q occurred later, and may or may not count this: %s", b.ID, runningAdvice)
		}
	}
	return nil
}

const runningAdvice = "compare the books with the source, book any difference with a journal, and discard this"

func (t *Type) fallen(e *Event, name, how string) *Refusal {
	return Refuse(Conflict, "the running total of %s, here %s, %s: %s", name, t.rules.Assets.Money(e.Int(name), e.Currency), how, runningAdvice)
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
