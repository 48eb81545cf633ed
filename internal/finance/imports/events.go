package imports

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"ledger/internal/broker"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/approvals"
	"ledger/internal/store/postgres"
)

// An item's events differ in what follows its key in their ids. Its main event has nothing there.
const (
	feeSuffix   = "-fee"
	againSuffix = "-again" // its reference belongs to another row
	// These are numbered.
	suspenseSuffix = "-suspense"
	movedSuffix    = "-moved"
	writeOffSuffix = "-off"
)

// event is one that belongs to no payment.
type event struct {
	ID          string        `json:"id"`
	Type        string        `json:"type"`
	Processor   string        `json:"processor,omitempty"`
	BankAccount string        `json:"bank_account,omitempty"`
	Currency    string        `json:"currency,omitempty"`
	Amount      int64         `json:"amount,omitzero"`
	Unmatched   bool          `json:"unmatched,omitzero"`
	Reference   string        `json:"reference,omitempty"`
	Lines       []journalLine `json:"lines,omitempty"`
	Memo        string        `json:"memo,omitempty"`
	OccurredAt  time.Time     `json:"occurred_at"`
	Metadata    origin        `json:"metadata"`
}

type journalLine struct {
	Account  string `json:"account"`
	Currency string `json:"currency"`
	Debit    int64  `json:"debit,omitzero"`
	Credit   int64  `json:"credit,omitzero"`
}

func lineOf(account, currency string, amount int64) journalLine {
	return journalLine{account, currency, max(amount, 0), max(-amount, 0)}
}

// origin leads from an event back to its file. A bank's text stays out, since it names people.
type origin struct {
	Import     int64  `json:"import,omitzero"`
	Row        int64  `json:"row,omitzero"`
	Difference int64  `json:"difference,omitzero"`
	By         string `json:"written_off_by,omitempty"`
}

func (it *item) event(suffix, eventType string, amount int64) event {
	e := event{
		ID: it.eventID(suffix), Type: eventType, Processor: it.Source, Currency: it.NetCurrency, Amount: amount,
		OccurredAt: it.Date.UTC(), Metadata: origin{Import: it.ImportID, Row: it.Line},
	}
	if eventType == bankPosted || eventType == bankMatched {
		e.Processor, e.BankAccount = "", it.Source
	}
	return e
}

// outgoing is a row of import_events.
type outgoing struct {
	itemID  int64
	eventID string
	broker.Message
	digest string // set for a type that needs an operator
}

// storeEvents signs the manual entries among them: as an operator's, or with no author as the ledger's own.
func storeEvents(ctx context.Context, tx pgx.Tx, events []outgoing, author string) error {
	role := approvals.Author
	if author == "" {
		role = approvals.Ledger
	}
	var signatures []approvals.Signature
	for _, e := range events {
		if e.digest != "" {
			signatures = append(signatures, approvals.Signature{Digest: e.digest, Role: role, Actor: author})
		}
	}
	if err := approvals.Sign(ctx, tx, signatures...); err != nil {
		return err
	}
	return postgres.Insert(ctx, tx, "import_events", "item_id, event_id, key, value", events,
		func(e outgoing, to postgres.Row) {
			to.Bigint(e.itemID).Text(e.eventID).Bytes(e.Key).Bytes(e.Value)
		})
}

// send queues an event for an item, unless the rules would refuse it. state is its subject's, and is moved on.
func (p *planner) send(it *item, body any, state *ledger.State) *ledger.Refusal {
	message := broker.Message{Headers: importHeaders}
	message.Value, _ = json.Marshal(body) // numbers, a time and text that came from Postgres cannot fail
	reading := p.decoder.Decode(&message)
	if reading.Refusal != nil {
		return reading.Refusal
	}
	booking, refusal := reading.Rule.Decide(*state, &reading.Event, p.Flags, ampleFunds{})
	if refusal != nil {
		return refusal
	}
	*state, it.sends, message.Key = booking.State, true, []byte(reading.PartitionKey())
	sent := outgoing{itemID: it.ID, eventID: reading.ID, Message: message}
	if reading.Rule.Manual {
		sent.digest = reading.Digest()
	}
	p.events = append(p.events, sent)
	p.preview.add(it, &reading.Event, booking.Lines)
	return nil
}

// ampleFunds lets a rule run without the balances. Booking decides again, with them.
type ampleFunds struct{}

func (ampleFunds) Covers(ledger.BalanceKey, int64) bool   { return true }
func (ampleFunds) Holds(ledger.BalanceKey) int64          { return 0 }
func (ampleFunds) Has(string) bool                        { return true }
func (ampleFunds) History(ledger.Subject) []ledger.Booked { return nil }

func stands(e *dedup.Record) bool {
	return e != nil && e.Outcome == ledger.Applied && e.Reversal == nil
}

// ensure sends one of an item's own events unless it was sent before, and gives the amount that the books have of it.
func (p *planner) ensure(it *item, e event) int64 {
	booked, why := it.own[e.ID], it.refused[e.ID]
	switch {
	case stands(booked):
		it.counted = append(it.counted, e.ID)
		return booked.Amount
	case booked != nil:
		why = fmt.Sprintf("its event %q was reversed, or taken for a duplicate", e.ID)
	case e.Amount == 0 && e.Lines == nil:
		return 0
	case why == "":
		refusal := p.send(it, e, new(ledger.State))
		if refusal == nil {
			return e.Amount
		}
		why = "the rules refuse its " + e.Type + ": " + refusal.Message
	}
	it.blame(NotBooked, "%s", why)
	return 0
}

// series sums the standing events of a numbered series, and gives the suffix of the next. blocked is the reason why one
// of them is not booked, if that is so.
func (it *item) series(suffix string, amountOf func(*dedup.Record) int64) (sum int64, next, blocked string) {
	for n := 1; ; n++ {
		next = fmt.Sprint(suffix, n)
		booked, why := it.own[it.eventID(next)], it.refused[it.eventID(next)]
		if booked == nil && why == "" {
			return sum, next, blocked
		}
		if blocked = cmp.Or(blocked, why); stands(booked) {
			sum += amountOf(booked)
		}
	}
}

// adjust brings the sum of the item's events in suspense to an amount.
func (p *planner) adjust(it *item, eventType string, amount int64) {
	booked, next, blocked := it.series(suspenseSuffix, func(e *dedup.Record) int64 { return e.Amount })
	if blocked == "" {
		p.ensure(it, it.event(next, eventType, amount-booked))
	} else if amount != booked { // the letter may yet be replayed, so no other event takes its place
		it.fault = nil
		it.blame(NotBooked, "%s", blocked)
	}
}

// leftOver is the cash of the events that were booked for an earlier version of a row, and that this one does not need.
func (it *item) leftOver() (cash int64) {
	for _, suffix := range []string{"", againSuffix, feeSuffix} {
		if e := it.own[it.eventID(suffix)]; stands(e) && !slices.Contains(it.counted, e.ID) {
			cash -= e.Amount
		}
	}
	return cash
}

// move corrects events that have posted an item's money to another account than the one that its file shows. It brings
// the sum of the item's corrections to some lines.
func (p *planner) move(it *item, lines []ledger.Line) {
	lacking := map[ledger.BalanceKey]int64{}
	add := func(lines []ledger.Line, sign int64) int64 {
		for _, line := range lines {
			lacking[ledger.BalanceKey{Account: line.Account, Currency: line.Currency}] += sign * line.Amount
		}
		return 0
	}
	add(lines, 1)
	_, next, blocked := it.series(movedSuffix, func(e *dedup.Record) int64 { return add(e.Lines, -1) })
	e := event{ID: it.eventID(next), Type: journalType, OccurredAt: it.Date.UTC(),
		Metadata: origin{Import: it.ImportID, Row: it.Line}}
	for _, key := range slices.SortedFunc(maps.Keys(lacking), ledger.BalanceKey.Compare) {
		if lacking[key] != 0 {
			e.Lines = append(e.Lines, lineOf(key.Account, key.Currency, lacking[key]))
		}
	}
	if len(e.Lines) > 0 && blocked != "" {
		it.blame(NotBooked, "%s", blocked)
	} else if len(e.Lines) > 0 {
		p.ensure(it, e)
	}
}

// moving gives the lines that take an amount from one account to another.
func moving(amount int64, currency, from, to string) []ledger.Line {
	return []ledger.Line{{Account: from, Currency: currency, Amount: -amount}, {Account: to, Currency: currency, Amount: amount}}
}
