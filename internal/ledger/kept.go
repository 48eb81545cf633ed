package ledger

import (
	"cmp"
	"slices"
	"strings"
)

// passedOverInput names the input that lists the suggestions of an event which its subject did not take.
const passedOverInput = "suggestions.passed_over"

// insists reports whether an event fixes a suggested field. An event that moves money does so even if it has no value.
func (t *Type) insists(kept *Kept, c *Content) bool {
	return !t.isZero(c) && (t.movesMoney || c.Text(kept.Name) != "" && slices.Contains(t.fixes, kept.Name))
}

// DepartsFrom reports whether content names another value for a kept field than its subject has.
func (t *Type) DepartsFrom(c *Content, held *Fields) bool {
	return slices.ContainsFunc(t.keeps(), func(kept *Kept) bool {
		stated := c.Text(kept.Name)
		return stated != "" && held.Text(kept.Name) != "" && stated != held.Text(kept.Name)
	})
}

// checkKept compares the event with what its subject keeps.
func (s *scope) checkKept() {
	for _, kept := range s.rule.keeps() {
		switch held := s.State.Text(kept.Name); {
		case s.Content.Text(kept.Name) == held:
		case kept.suggested:
			if held != "" || s.State.MoneyMoved {
				s.checkSuggested(kept)
			}
		case kept.fixedWhen == nil && held != "" || kept.fixedWhen != nil && s.holds(kept.fixedWhen):
			s.mismatch(kept)
		}
	}
}

func (s *scope) mismatch(kept *Kept) {
	s.refuse(Mismatch, "%s is %q, but that of %s is %q", kept.Name, s.Content.Text(kept.Name), s.subject(), s.State.Text(kept.Name))
}

// checkSuggested decides a value that differs from the one held. The order of arrival must not choose between them.
func (s *scope) checkSuggested(kept *Kept) {
	held := s.State.Text(kept.Name)
	suggestedBy, fixedBy := s.originOf(kept)
	prevails := suggestedBy == nil || s.prevailsOver(suggestedBy)
	if s.rule.insists(kept, &s.Content) {
		if fixedBy != nil {
			s.mismatch(kept)
		}
		return
	}
	if fixedBy == nil && prevails {
		return
	}
	// The event that fixed the field may have left it out, and in the right order it would then have taken this value.
	mayHaveInherited := held == "" || suggestedBy != nil && suggestedBy.Text(kept.Name) == held
	if fixedBy != nil && mayHaveInherited && prevails && occurredBefore(s.event, fixedBy) {
		s.refuse(Mismatch, "%s is %q, but %s is booked with %q by event %q, which occurred later. If that is right, discard "+
			"this. If not, reverse that event", kept.Name, s.Content.Text(kept.Name), s.subject(), held, fixedBy.ID)
	}
	earlier, _ := s.Inputs[passedOverInput].(string)
	s.setInput(passedOverInput, strings.TrimSpace(earlier+" "+kept.Name))
}

// prevailsOver compares two suggestions. The later one counts, except that a failure yields to any other event.
func (s *scope) prevailsOver(other *Event) bool {
	if fails, otherFails := s.rule.contradicts != nil, s.isFailure(other); fails != otherFails {
		return otherFails
	}
	return !occurredBefore(s.event, other)
}

func (s *scope) isFailure(e *Event) bool {
	rule := s.rule.rules.Types[e.Type]
	return rule != nil && rule.contradicts != nil
}

// originOf gives the event that fixed a suggested field, and the one whose suggestion was held until then.
func (s *scope) originOf(kept *Kept) (suggestedBy, fixedBy *Event) {
	held := ""
	for _, b := range s.books.History(s.Content.Subject) {
		switch rule := cmp.Or(s.rule.rules.Types[b.Type], b.Rule); {
		case !b.stands() || rule.Kind == nil || passedOver(b.Inputs, kept) || b.IsAutomatic() && kept.Name != "currency":
		case rule.insists(kept, &b.Content):
			return suggestedBy, b.Event
		case b.Text(kept.Name) != held:
			suggestedBy, held = b.Event, b.Text(kept.Name)
		}
	}
	return suggestedBy, nil
}

func passedOver(inputs Values, kept *Kept) bool {
	names, _ := inputs[passedOverInput].(string)
	return names != "" && slices.Contains(strings.Fields(names), kept.Name)
}

// occurredBefore is false where the times cannot tell: a time that an event states is not compared with a message's.
func occurredBefore(a, b *Event) bool { return a.Dated == b.Dated && a.OccurredAt.Before(b.OccurredAt) }

// keep gives the subject the values that the event brings. One that the ledger booked itself only inherited them, so it
// fixes no more than the currency of its lines: once its cause is reversed, the right event may bring others.
func (s *scope) keep() {
	s.State.MoneyMoved = s.State.MoneyMoved || s.movesMoney()
	for _, kept := range s.rule.Kind.Keeps {
		namesOnePart := s.parts != nil && kept.Name == s.rule.division().By && !s.rule.ListsParts(&s.Content)
		if !passedOver(s.Inputs, kept) && !namesOnePart && (!s.event.IsAutomatic() || kept.Name == "currency") {
			s.State.SetText(kept.Name, s.Content.Text(kept.Name))
		}
	}
}
