package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/event"
	"ledger/internal/ledger"
	"ledger/internal/report"
)

// Result is what came of a row.
type Result string

// The results. All but Matched and NoPayment are differences.
const (
	Matched           Result = "matched"
	MissingFromLedger Result = "missing_from_ledger"
	Differs           Result = "differs"
	Repeated          Result = "repeated"
	NoPayment         Result = "no_payment"
	MissingFromReport Result = "missing_from_report"
)

// Finding is a row of the report, and what the ledger has for it.
type Finding struct {
	report.Row
	PaymentID string
	Result    Result
	Note      string

	EventNumber    int64
	EventID        string
	BookedCurrency string
	BookedAmount   int64 // signed as the report's
	LetterID       string

	Settlement []byte // the event that would settle it
}

// books is all that the ledger has of one payment.
type books struct {
	payment ledger.Payment
	events  []*dedup.Owner // those that were applied
	letters []*dlq.Letter  // those that were not booked
}

// movement is what a row and an event are compared by. Each pass of the matching leaves part of it out.
type movement struct {
	eventType, reference, currency string
	amount                         int64
}

func (f *Finding) movement() movement {
	return movement{eventType: f.Type, currency: f.Currency, amount: f.Amount}
}

func movementOf(e *dedup.Owner) movement {
	eventType := e.Type
	if eventType == "payment.imported" {
		eventType = report.Captured
	}
	return movement{eventType: eventType, currency: e.Currency, amount: e.Amount * report.Direction[eventType]}
}

func (m movement) anyAmount() movement { return movement{eventType: m.eventType} }

func (m movement) under(reference string) movement {
	m.reference = reference
	return m
}

// anyReference files an event for the rows that have no reference. No id can be like it.
const anyReference = "\x00"

// offer holds a payment's events, each of which can be taken once.
type offer struct {
	events map[movement][]*dedup.Owner
	taken  map[*dedup.Owner]bool
}

func newOffer(events []*dedup.Owner) offer {
	o := offer{map[movement][]*dedup.Owner{}, map[*dedup.Owner]bool{}}
	for _, e := range events {
		exact, reference := movementOf(e), e.Reference
		if reference == e.Subject.ID {
			reference = "" // it names the payment, and not one movement of it
		}
		for _, m := range []movement{exact.under(reference), exact.under(anyReference), exact.anyAmount().under(reference), exact.anyAmount().under(anyReference)} {
			o.events[m] = append(o.events[m], e)
		}
	}
	return o
}

func (o offer) peek(m movement) *dedup.Owner {
	for len(o.events[m]) > 0 && o.taken[o.events[m][0]] {
		o.events[m] = o.events[m][1:]
	}
	if len(o.events[m]) == 0 {
		return nil
	}
	return o.events[m][0]
}

// pair gives a row the first free event that is filed under one of some references.
func (o offer) pair(f *Finding, m movement, references ...string) {
	for _, reference := range references {
		if e := o.peek(m.under(reference)); e != nil {
			o.taken[e] = true
			f.EventNumber, f.EventID, f.BookedCurrency, f.BookedAmount = e.Number, e.ID, e.Currency, movementOf(e).amount
			if f.Result = Differs; movementOf(e) == f.movement() {
				f.Result = Matched
			}
			return
		}
	}
}

// names are the references that mean this very row.
func (f *Finding) names() []string {
	return slices.DeleteFunc([]string{f.Reference, f.LineID, f.Alias}, func(name string) bool { return name == "" })
}

// unnamed are the references that do not rule this row out. An event with another reference is another movement: to
// pair the two by their amount would hide an event that vanished behind its twin.
func (f *Finding) unnamed() []string {
	if f.Reference != "" {
		return []string{""}
	}
	return []string{"", anyReference}
}

// match gives each row of one payment its result. The passes go from the surest evidence to the weakest, so a weak
// match never takes the event that another row names.
func match(rows []*Finding, b *books) {
	events := newOffer(b.events)
	type likeness struct {
		movement
		date time.Time
	}
	firstLine := map[likeness]int64{}
	repeats := func(f *Finding, like likeness) {
		if line, seen := firstLine[like]; seen {
			f.Result, f.Note = Repeated, fmt.Sprintf("it repeats row %d", line)
		} else {
			firstLine[like] = f.Line
		}
	}
	letters := map[movement][]*dlq.Letter{}
	for _, l := range b.letters {
		m := movement{eventType: l.Type, amount: l.Amount * report.Direction[l.Type]}
		letters[m] = append(letters[m], l)
	}

	for _, pass := range []func(f *Finding){
		func(f *Finding) {
			if f.LineID != "" {
				repeats(f, likeness{movement: f.movement().under(f.LineID)})
			}
		},
		func(f *Finding) { events.pair(f, f.movement(), f.names()...) },
		func(f *Finding) { events.pair(f, f.movement().anyAmount(), f.names()...) },
		func(f *Finding) {
			if f.Reference != "" {
				events.pair(f, f.movement(), f.unnamed()...)
			}
		},
		func(f *Finding) {
			if events.pair(f, f.movement(), f.unnamed()...); f.Result != "" && f.LineID == "" {
				firstLine[likeness{f.movement(), f.Date}] = f.Line
			}
		},
		func(f *Finding) {
			if m := (movement{eventType: f.Type, amount: f.Amount}); len(letters[m]) > 0 {
				f.miss(letters[m][0])
				letters[m] = letters[m][1:]
			}
		},
		func(f *Finding) {
			if f.LineID == "" {
				repeats(f, likeness{f.movement(), f.Date})
			}
		},
		func(f *Finding) { events.pair(f, f.movement().anyAmount(), f.unnamed()...) },
		func(f *Finding) { f.explain(events, b) },
	} {
		for _, f := range rows {
			if f.Result == "" {
				pass(f)
			}
		}
	}
}

func (f *Finding) miss(letter *dlq.Letter) {
	f.Result, f.LetterID = MissingFromLedger, letter.ID
	f.Note = fmt.Sprintf("its event may be the one that is %s as %s", letter.Outcome(), letter.Reason)
}

// explain says what is known of a row for which the ledger has no event.
func (f *Finding) explain(events offer, b *books) {
	f.Result = MissingFromLedger
	letter := slices.IndexFunc(b.letters, func(l *dlq.Letter) bool { return l.Type == f.Type || l.Reason == event.UnknownType || l.Type == "" })
	switch twin := events.peek(f.movement().under(anyReference)); {
	case report.Direction[f.Type] == 0:
		f.Note = "no type of event stands for this type of row"
	case letter >= 0:
		f.miss(b.letters[letter])
	case twin != nil:
		f.Note = fmt.Sprintf("event %q has this amount, under the reference %q", twin.ID, twin.Reference)
	case len(b.events) == 0:
		f.Note = "no event of this payment is booked"
	}
	f.Note = cmp.Or(f.Note, "the payment has no such event")
}
