package ledger

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
)

// An event can add to a total for a time. When that time comes, the ledger books an event itself, whose rule sees the
// total without that amount. Timers are a part of their subject's state, and are computed from its events like any total.
// So a repair, a reversal and a restore need to know nothing of them.

// MaxTimers is how many timers one subject can have open.
const MaxTimers = 100

// AutomaticSource is the source of the events that the ledger books itself. It is stored, so it must never change.
const AutomaticSource = "urn:ledger:automatic"

// IsAutomatic reports whether the ledger made the key.
func (k Key) IsAutomatic() bool { return k.Source == AutomaticSource }

// Timer is an event that is due later.
type Timer struct {
	ID      string // of that event
	Type    string
	Due     time.Time
	Amounts []TimedAmount
}

// TimedAmount is what a total loses when a timer ends.
type TimedAmount struct {
	Total  string
	Part   string // empty for the rest
	Amount int64
}

// Equal compares two timers.
func (t Timer) Equal(other Timer) bool {
	return t.ID == other.ID && t.Type == other.Type && t.Due.Equal(other.Due) && slices.Equal(t.Amounts, other.Amounts)
}

// Event is the one that ends the timer.
func (t Timer) Event(subject Subject) *Event {
	return automaticEvent(t.ID, t.Type, subject, t.Due)
}

func automaticEvent(id, eventType string, subject Subject, at time.Time) *Event {
	return &Event{Key: Key{id, AutomaticSource}, Content: Content{Type: eventType, Subject: subject}, OccurredAt: at, Dated: true}
}

// derivedID is the id of an event that another has caused. Ids are stored, so this must never change.
func derivedID(cause Key, eventType, occasion string) string {
	return digest(appendParts([]byte("automatic"), cause.ID, cause.Source, eventType, occasion))
}

// startTimer has an amount leave its total at some time, which is never before the event's own.
func (s *scope) startTimer(total *Total, part int, amount int64, due time.Time) {
	if due.Before(s.event.OccurredAt) {
		due = s.event.OccurredAt
	}
	due = due.UTC().Truncate(time.Microsecond)
	timed := TimedAmount{Total: total.Name, Amount: amount}
	if part >= 0 {
		timed.Part = s.State.Parts[part].ID
	}
	if at := slices.IndexFunc(s.started, func(t Timer) bool { return t.Type == total.books && t.Due.Equal(due) }); at >= 0 {
		s.started[at].Amounts = append(s.started[at].Amounts, timed)
		return
	}
	id := derivedID(s.event.Key, total.books, strconv.FormatInt(due.UnixMicro(), 10))
	s.started = append(s.started, Timer{id, total.books, due, append(make([]TimedAmount, 0, max(len(s.parts), 1)), timed)})
}

// keepTimers adds those that the event has started to its subject's, which are in the order of their times.
func (s *scope) keepTimers() {
	if len(s.started) > 0 {
		s.State.Timers = slices.Concat(s.State.Timers, s.started)
		slices.SortStableFunc(s.State.Timers, func(a, b Timer) int { return a.Due.Compare(b.Due) })
	}
}

// endTimers takes a timer's amounts out of their totals, if the event is the one that it was waiting to book, or undoes
// the one that started it.
func (s *scope) endTimers() {
	ended, _ := s.Inputs[endedInput].(string)
	if ended == "" && !s.event.IsAutomatic() {
		return
	}
	var left []Timer
	s.State = s.State.clone()
	for _, timer := range s.State.Timers {
		isOwn := s.event.IsAutomatic() && timer.ID == s.event.ID && timer.Type == s.rule.Name
		if !isOwn && !strings.Contains(ended, timer.ID) {
			left = append(left, timer)
			continue
		}
		for _, timed := range timer.Amounts {
			s.State.Totals.Add(timed.Total, -timed.Amount)
			if part := s.State.partAt(timed.Part); part >= 0 {
				s.State.Parts[part].Totals = s.State.Parts[part].Totals.clone()
				s.State.Parts[part].Totals.Add(timed.Total, -timed.Amount)
			}
		}
	}
	s.State.Timers, s.before = left, s.State.Totals
}

// cancellation is a total that a type sets to zero, with its timers.
type cancellation struct {
	total *Total
	when  *expression
}

// cancelTimers sets the totals that the type cancels to zero, and drops the timers that then hold nothing.
func (s *scope) cancelTimers() {
	for _, c := range s.rule.cancels {
		fails := func(s *scope) bool { return !s.holds(c.when) }
		if s.parts == nil && fails(s) || slices.ContainsFunc(s.parts, fails) {
			continue
		}
		total := c.total
		s.State.Totals.Set(total.Name, 0)
		for i := range s.State.Parts {
			s.State.Parts[i].Totals = s.State.Parts[i].Totals.clone()
			s.State.Parts[i].Totals.Set(total.Name, 0)
		}
		var left []Timer
		for _, timer := range s.State.Timers {
			timer.Amounts = only(timer.Amounts, func(a TimedAmount) bool { return a.Total != total.Name })
			if len(timer.Amounts) > 0 {
				left = append(left, timer)
			}
		}
		s.State.Timers = left
	}
}

// HasAutomaticTypes reports whether FollowUps can give any. The kind may be nil.
func (k *Kind) HasAutomaticTypes() bool { return k != nil && len(k.automatic) > 0 }

// FollowUps gives an event of each automatic type that would post something, now that a subject has some state.
// correction is empty for a new event, and otherwise tells apart the times that one cause has been repaired or reversed.
// The ledger's own events cause none, so no chain is endless.
func (k *Kind) FollowUps(state State, cause *Event, correction string, flags Flags, books Books) (events []*Event) {
	if !k.HasAutomaticTypes() || cause.IsAutomatic() || !state.MoneyMoved {
		return nil
	}
	for _, t := range k.automatic {
		whole := &scope{rule: t, Booking: Booking{State: state}, flags: flags}
		if correction == "" && whole.evaluate(t.automaticIf) == types.False {
			continue
		}
		e := automaticEvent("", t.Name, cause.Subject, cause.OccurredAt)
		// A rule that fails is booked too, so that it becomes a dead letter.
		s := t.run(posting, state, e, flags, books)
		if s.refusal == nil && len(s.Lines) > 0 || s.refusal != nil && s.refusal.Reason == RuleFailed {
			e.ID = derivedID(cause.Key, t.Name, correction)
			events = append(events, e)
		}
	}
	return events
}
