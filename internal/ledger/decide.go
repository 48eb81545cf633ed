package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Flags are the settings of the command line that a rulebook can read.
type Flags struct {
	OvercapturePercent int64
	DefaultMerchant    string
}

// Books is what a rule can ask about beyond its subject's state. Balances are positive on their normal side.
type Books interface {
	// Covers reports whether a balance is at least an amount.
	Covers(key BalanceKey, amount int64) bool
	// Holds gives a balance, held within MaxTotal.
	Holds(key BalanceKey) int64
	// Has reports whether anything was ever posted to an account.
	Has(account string) bool
	// History lists a subject's events in the order of their booking.
	History(subject Subject) []Booked
}

// Booking is what booking an event does.
type Booking struct {
	Content Content // with all that it inherits filled in
	State   State   // of its subject afterwards
	Lines   []Line
	// Inputs are the totals, funds and flags that its lines and totals were computed from. They are stored with the
	// event, so that it can be computed again when all of those have moved on.
	Inputs Values
}

// Decide says what booking an event of this type would do, or why it cannot be booked. It changes nothing.
// The checks run in this order: invalid, mismatch, out_of_order, exceeds, insufficient_funds.
func (t *Type) Decide(before State, e *Event, flags Flags, books Books) (Booking, *Refusal) {
	s := t.run(deciding, before, e, flags, books)
	defer scopes.Put(s)
	if s.refusal != nil {
		return Booking{}, s.refusal
	}
	return s.Booking, nil
}

// scopes are large, and a backlog needs one for each event.
var scopes = sync.Pool{New: func() any { return new(scope) }}

// run takes an event through some steps, until one refuses it.
func (t *Type) run(steps []func(*scope), before State, e *Event, flags Flags, books Books) *scope {
	s := scopes.Get().(*scope)
	*s = scope{rule: t, Booking: Booking{Content: t.Complete(e.Content, &before.Fields), State: before}}
	s.before, s.event, s.ifShort, s.flags, s.books = before.Totals, e, e.IfShort, flags, books
	for i := 0; i < len(steps) && s.refusal == nil; i++ {
		steps[i](s)
	}
	return s
}

// Mismatch is the first check of Decide by itself, for an event that will book nothing.
func (t *Type) Mismatch(state State, e *Event, books Books) *Refusal {
	s := &scope{rule: t, Booking: Booking{Content: t.Complete(e.Content, &state.Fields), State: state}}
	s.before, s.event, s.books = state.Totals, e, books
	s.checkKept()
	return s.refusal
}

// The steps of deciding. Looking ahead needs only those that give the lines.
var (
	posting = []func(*scope){
		(*scope).checkAccounts,
		(*scope).checkKept,
		(*scope).findUndone,
		(*scope).endTimers,
		(*scope).checkOrder,
		(*scope).readInputs,
		(*scope).postWithDefaults,
	}
	deciding = append(slices.Clip(posting),
		func(s *scope) { s.count(1) },
		(*scope).checkCaps,
		(*scope).checkSharedLater,
		(*scope).checkFunds,
	)
)

func (s *scope) checkOrder() {
	for _, earlier := range s.rule.after {
		switch {
		case s.holds(earlier.holds):
		case earlier.what == "":
			s.refuse(OutOfOrder, "%s must first have %s", s.subject(), earlier.holds.text)
		default:
			s.refuse(OutOfOrder, "%s has no %s booked yet", s.subject(), earlier.what)
		}
	}
}

func (s *scope) readInputs() {
	if !s.chooseParts() {
		s.readOwnInputs()
	}
}

func (s *scope) readOwnInputs() {
	for _, input := range s.rule.inputs {
		s.setInput(input.name, input.read(s).Value())
	}
}

func (s *scope) setInput(name string, value any) {
	if s.Inputs == nil && !isNone(value) {
		s.Inputs = Values{}
	}
	s.Inputs.put(name, value)
}

// checkAccounts keeps a slip in an event's own lines from opening an account. One that exists stays usable.
func (s *scope) checkAccounts() {
	for _, line := range s.Content.Lines {
		if !WellFormed(line.Account) && !s.books.Has(line.Account) {
			s.refusal = IllFormed(line.Account)
			return
		}
	}
}

func (s *scope) movesMoney() bool { return s.rule.movesMoney && !s.rule.isZero(&s.Content) }

// count adds the event to its subject's state, or with a sign of -1 takes it out of the sums.
func (s *scope) count(sign int64) {
	if s.rule.Kind == nil {
		return
	}
	s.State = s.State.clone()
	s.keep()
	s.cancelTimers()
	if s.parts == nil {
		s.addUp(s, sign)
	}
	for _, part := range s.parts {
		s.addUp(part, sign)
		s.adopt(part.refusal)
	}
	s.keepTimers()
}

// addUp adds to the subject's totals what the event gives, or one of its parts.
func (s *scope) addUp(from *scope, sign int64) {
	part := s.partFor(from)
	add := func(total *Total, amount int64) {
		if s.State.Totals.Add(total.Name, sign*amount); total.byPart && part >= 0 {
			s.State.Parts[part].Totals.Add(total.Name, sign*amount)
		}
	}
	for _, a := range s.rule.totals {
		amount := from.amount(a.amount)
		if a.total.Method == Highest {
			if sign > 0 {
				add(a.total, max(amount-s.State.Totals.Get(a.total.Name), 0))
			}
			continue
		}
		if add(a.total, amount); a.until != nil && amount != 0 {
			if due := from.time(a.until); isSet(due) {
				s.startTimer(a.total, part, amount, due)
			}
		}
	}
	for _, total := range s.rule.Kind.Totals {
		if total.follows == nil {
			continue
		}
		for i, line := range from.Lines {
			// A journal's own lines come last, and have no rule.
			if i < len(from.madeBy) && from.madeBy[i].account.Account == total.follows && line.Currency == s.Content.Currency {
				add(total, line.OnNormalSide())
			}
		}
	}
}

// checkCaps checks totals that already count the event.
func (s *scope) checkCaps() {
	s.checkOwnCaps()
	s.checkPartCaps()
	if len(s.State.Timers) > MaxTimers {
		s.refuse(Exceeds, "%s would have %d events that are due later: the limit is %d", s.subject(), len(s.State.Timers),
			MaxTimers)
	}
}

func (s *scope) checkOwnCaps() {
	for _, l := range s.rule.caps {
		if s.refusal == nil && (s.parts == nil || !l.readsLet) && s.holds(l.when) {
			s.checkCap(&l, s.number(l.total), s.number(l.atMost))
		}
	}
	s.checkCap(&anyTotal, s.State.Totals.largest(), MaxTotal)
}

var anyTotal = limit{what: "a total", against: "that a total can hold", isMoney: true}

func (s *scope) checkCap(l *limit, total, most int64) {
	if total <= most {
		return
	}
	show := func(number int64) string {
		if !l.isMoney {
			return fmt.Sprint(number)
		}
		return s.rule.rules.Assets.Money(number, cmp.Or(s.Content.Text(l.in), l.in, s.Content.Currency))
	}
	s.refuse(Exceeds, "%s of %s would come to %s, more than the %s %s", l.what, s.subject(), show(total), show(most), l.against)
}

// checkFunds refuses an event that would take a guarded balance below zero. All its lines on that balance count.
func (s *scope) checkFunds() {
	var guarded []BalanceKey
	for i, line := range s.Lines {
		byLine := i < len(s.madeBy) && s.madeBy[i].guard && s.ifShort != Overdraw
		if byLine || slices.ContainsFunc(s.rule.rules.guarded, func(a *Account) bool { return a.Matches(line.Account) }) {
			guarded = append(guarded, BalanceKey{line.Account, line.Currency})
		}
	}
	if len(guarded) == 0 {
		return
	}
	taken := map[BalanceKey]int64{}
	for _, line := range s.Lines {
		taken[BalanceKey{line.Account, line.Currency}] -= line.OnNormalSide()
	}
	for _, key := range guarded {
		if amount := taken[key]; amount > 0 && !s.books.Covers(key, amount) {
			s.refuse(InsufficientFunds, "%q holds less than the %s that the event takes from it",
				key.Account, s.rule.rules.Assets.Money(amount, key.Currency))
		}
		delete(taken, key)
	}
}

// Validate checks what the rulebook says that an event's fields must be, as the event was sent.
// It gives the first field that fails, or a refusal if the rule itself does.
func (t *Type) Validate(e *Event) (*Field, *Refusal) {
	var s *scope // most types have no such rule
	for _, field := range t.Fields {
		if field.must == nil {
			continue
		}
		if s == nil {
			s = &scope{rule: t, Booking: Booking{Content: e.Content}}
		}
		if holds := s.holds(field.must); s.refusal != nil {
			return nil, s.refusal
		} else if !holds {
			return field, nil
		}
	}
	return nil, t.checkListed(&e.Content)
}

// Advice says what to send in a field that was refused. usual is the advice for its type.
func (f *Field) Advice(usual string) string { return cmp.Or(f.Hint, usual) }

// Requirement is Advice for a field that Validate gave.
func (f *Field) Requirement() string { return f.Advice("it must keep to " + f.must.text) }
