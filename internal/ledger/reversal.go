package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Reversal is the event that has taken a booked one back. It is stored with that one.
type Reversal struct {
	ID         string    `json:"id"`
	Source     string    `json:"source,omitempty"`
	Number     int64     `json:"number"`
	OccurredAt time.Time `json:"occurred_at"`
	Dated      bool      `json:"dated,omitzero"`
}

// Key is that of the reversing event.
func (r *Reversal) Key() Key { return Key{r.ID, r.Source} }

// reversedWith reports whether the event was reversed, and a repeat of it is a copy and no new movement.
func (b Booked) reversedWith(repeat Booked) bool {
	switch r := b.Reversal; {
	case r == nil:
		return false
	case r.Dated == repeat.Dated && !r.OccurredAt.Equal(repeat.OccurredAt):
		return repeat.OccurredAt.Before(r.OccurredAt)
	case !r.Dated && repeat.Dated && repeat.OccurredAt.Equal(b.OccurredAt):
		return true
	default:
		return repeat.Number < r.Number
	}
}

// mirror names the fields that hold the key of the event to reverse.
type mirror struct{ id, source string }

// Reverses reports whether events of the type take another event back. The type may be nil.
func (t *Type) Reverses() bool { return t != nil && t.mirrors != nil }

// Targets gives the keys that a reversing event may mean, the likeliest first.
func (t *Type) Targets(e *Event) []Key {
	id := e.Text(t.mirrors.id)
	if source := e.Text(t.mirrors.source); source != "" {
		return []Key{{id, source}}
	}
	return slices.Compact([]Key{{id, e.Source}, {id, ""}})
}

// Reverse gives the mirror of a booked event's lines, and its subject's state as if it had never been booked.
// Caps are set aside, since the right event is often still to come. The guards of accounts hold, and no money that
// has already come back is given back again.
func (t *Type) Reverse(target Booked, history []Booked, books Books) (Booking, *Refusal) {
	booking, refusal := target.Recount(State{})
	if refusal != nil {
		return Booking{}, refusal
	}
	s := &scope{rule: t, books: books, Booking: Booking{Lines: Mirror(booking.Lines), State: stateWithout(target.Key, history)}}
	if undoing := t.rules.Types[target.Type].undoingLeftOver(target, history); undoing != nil {
		s.refuse(Exceeds, "event %q was undone by event %q: reverse that one first", target.ID, undoing.ID)
	}
	s.checkFunds()
	return s.Booking, s.refusal
}

// undoingLeftOver gives an undoing that would have too little to undo without a movement of this type, which may be nil.
func (t *Type) undoingLeftOver(target Booked, history []Booked) *Event {
	if t == nil || !t.mover().madeBy(target.Type) {
		return nil
	}
	for _, sameReference := range []bool{target.Reference != "", false} {
		var left int64
		var last *Event
		for _, b := range history {
			switch {
			case !b.stands() || b.Key == target.Key || sameReference && b.Reference != target.Reference:
			case t.mover().madeBy(b.Type):
				left += b.Amount
			case slices.Contains(t.mover().undoneBy, b.Type):
				left, last = left-cmp.Or(b.Amount, max(left, 1)), b.Event // one that sends no amount undoes all
			}
		}
		if left < 0 && last != nil {
			return last
		}
	}
	return nil
}

// Mirror gives the lines that take some lines back.
func Mirror(lines []Line) []Line {
	mirrored := slices.Clone(lines)
	for i := range mirrored {
		mirrored[i].Amount = -mirrored[i].Amount
	}
	return mirrored
}
