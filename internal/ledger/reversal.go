package ledger

import (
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

// follows reports whether the reversal came after a repeat of what it reversed, which is then a copy. It may be nil.
func (r *Reversal) follows(repeat Booked) bool {
	if r == nil {
		return false
	}
	// A reversal occurs when it is sent, unless it says otherwise, so its message's time can be compared with any.
	if r.Dated && !repeat.Dated || r.OccurredAt.Equal(repeat.OccurredAt) {
		return repeat.Number < r.Number
	}
	return repeat.OccurredAt.Before(r.OccurredAt)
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
// Caps are set aside, since the right event is often still to come. The guards of accounts hold.
func (t *Type) Reverse(target Booked, history []Booked, books Books) (Booking, *Refusal) {
	booking, refusal := target.Recount(State{})
	if refusal != nil {
		return Booking{}, refusal
	}
	s := &scope{rule: t, books: books, Booking: Booking{Lines: Mirror(booking.Lines), State: stateWithout(target.Key, history)}}
	s.checkFunds()
	return s.Booking, s.refusal
}

// Mirror gives the lines that take some lines back.
func Mirror(lines []Line) []Line {
	mirrored := slices.Clone(lines)
	for i := range mirrored {
		mirrored[i].Amount = -mirrored[i].Amount
	}
	return mirrored
}
