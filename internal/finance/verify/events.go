package verify

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
	"ledger/internal/store/totals"
)

// recount is one subject, with the state that its events give so far.
type recount struct {
	stored *totals.Stored
	state  ledger.State
	// reversed has the lines of each event that names a reversal, by the key of that reversal, until it is met.
	reversed map[ledger.Key][]ledger.Line
}

func (c recount) check() error {
	for key := range c.reversed {
		return fault("event %q is named as a reversal, but is not booked as one", key.ID)
	}
	switch p := c.stored; {
	case p == nil:
	case !slices.Equal(p.Totals, c.state.Totals):
		return fault("the totals of %s %q are stored as %v, but its events give %v (in minor units of %s)",
			p.Subject.Kind, p.Subject.ID, p.Totals, c.state.Totals, p.Currency)
	case p.MerchantID != c.state.MerchantID || p.Currency != c.state.Currency || p.Processor != c.state.Processor:
		return fault("the merchant, currency or processor of %s %q is not that of its events", p.Subject.Kind, p.Subject.ID)
	case !bytes.Equal(p.More.JSON(), c.state.More.JSON()):
		return fault("%s %q keeps %s, but its events give %s", p.Subject.Kind, p.Subject.ID, p.More.JSON(), c.state.More.JSON())
	case !slices.EqualFunc(p.Parts, c.state.Parts, ledger.Part.Equal):
		return fault("the parts of %s %q are stored as %v, but its events give %v", p.Subject.Kind, p.Subject.ID, p.Parts,
			c.state.Parts)
	case !slices.EqualFunc(p.Timers, c.state.Timers, ledger.Timer.Equal):
		return fault("the timers of %s %q are stored as %v, but its events give %v", p.Subject.Kind, p.Subject.ID, p.Timers,
			c.state.Timers)
	case p.UnsettledSince.IsZero() != (p.Unsettled() == 0):
		return fault("payment %q has %s unsettled, and the time since which is %v", p.Subject.ID,
			ledger.Assets{}.Money(p.Unsettled(), p.Currency), p.UnsettledSince)
	}
	return nil
}

// add puts an event through its own version of the rules, and holds its entries to the result.
func (c *recount) add(e *dedup.Record, entries []*journal.Entry, decidedBy *version) error {
	if e.Subject.ID != "" && (c.stored == nil || c.stored.Subject != e.Subject) {
		return fault("%s %q, of event %q, is missing", e.Subject.Kind, e.Subject.ID, e.ID)
	}
	if decidedBy == nil || decidedBy.rules.Types[e.Type] == nil {
		return fault("event %q names version %d of the rules, which is not stored or lacks its type", e.ID, e.RulesVersion)
	}
	if len(entries) > 0 && entries[0].Seq <= decidedBy.AfterSeq {
		return fault("event %q names version %d of the rules, but was booked before that was applied", e.ID, e.RulesVersion)
	}
	lines, err := c.count(e, e.Booked(decidedBy.rules))
	if err != nil {
		return err
	}
	otherTime := func(entry *journal.Entry) bool { return !entry.OccurredAt.Equal(e.OccurredAt) }
	if !posted(entries, lines) || slices.ContainsFunc(entries, otherTime) {
		return fault("the entries of event %q are not those that the rules give for it", e.ID)
	}
	return nil
}

// count adds an event to the state, and gives the lines that it must have posted.
func (c *recount) count(e *dedup.Record, booked ledger.Booked) ([]ledger.Line, error) {
	if e.Outcome != ledger.Applied {
		return nil, nil
	}
	if booked.Rule.Reverses() {
		lines, named := c.reversed[e.Key]
		if delete(c.reversed, e.Key); !named {
			return nil, fault("event %q is a reversal, but no event is marked as reversed by it", e.ID)
		}
		return ledger.Mirror(lines), nil
	}
	booking, refusal := booked.Recount(c.state)
	switch {
	case refusal != nil:
		return nil, fault("event %q is applied, but its rules refuse it: %s", e.ID, refusal.Message)
	case e.Reversal == nil:
		c.state = booking.State
	case c.reversed == nil:
		c.reversed = map[ledger.Key][]ledger.Line{e.Reversal.Key(): booking.Lines}
	default:
		c.reversed[e.Reversal.Key()] = booking.Lines
	}
	return booking.Lines, nil
}

// nextEvents gives a page of the events to recompute: all, or those of each subject that has an entry after the start.
func (r *run) nextEvents(ctx context.Context, last *dedup.Record) ([]*dedup.Record, error) {
	if r.After == 0 {
		return dedup.After(ctx, r.tx, last, pageSize)
	}
	if r.Events == 0 {
		if err := dedup.OpenMoved(ctx, r.tx, r.After); err != nil {
			return nil, err
		}
	}
	return dedup.NextMoved(ctx, r.tx)
}

// events recomputes each booked event, and then its subject.
func (r *run) events(ctx context.Context) error {
	var current recount
	var upcoming timers.Checksum
	for last := new(dedup.Record); ; {
		records, err := r.nextEvents(ctx, last)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return cmp.Or(current.check(), r.checkUpcoming(ctx, &upcoming))
		}
		payments, entries, err := r.booksOf(ctx, records)
		if err != nil {
			return err
		}
		for _, e := range records {
			if e.PaymentNumber != last.PaymentNumber {
				if err := current.check(); err != nil {
					return err
				}
				if current = (recount{stored: payments[e.PaymentNumber]}); current.stored != nil {
					r.Payments++
					upcoming.Add(r.forecastOf(current.stored))
				}
			}
			if err := current.add(e, entries[e.Number], r.versions[e.RulesVersion]); err != nil {
				return err
			}
			last = e
		}
		r.Events += int64(len(records))
		r.Progress("events", r.Events, -1)
	}
}

func (r *run) forecastOf(p *totals.Stored) timers.Tally {
	if len(p.Timers) == 0 {
		return nil
	}
	tally := timers.Tally{}
	tally.Add(r.versions[int32(len(r.versions))].rules.Kind(p.Subject.Kind).Forecast(&p.State), 1)
	return tally
}

func (r *run) checkUpcoming(ctx context.Context, upcoming *timers.Checksum) error {
	if r.After > 0 { // only some of the subjects were read
		return nil
	}
	if same, err := upcoming.IsStored(ctx, r.tx); err != nil || same {
		return err
	}
	return fault("the table upcoming is not what the timers hold, so positions show wrong days")
}

// booksOf gives some events' payments and entries, by their numbers.
func (r *run) booksOf(ctx context.Context, records []*dedup.Record) (map[int64]*totals.Stored, map[int64][]*journal.Entry, error) {
	payments, entries := map[int64]*totals.Stored{}, map[int64][]*journal.Entry{}
	stored, err := totals.Load(postgres.Column(records, func(e *dedup.Record) string { return e.Subject.StoredID() })).From(ctx, r.tx)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range stored {
		payments[p.Number] = p
	}
	booked, err := journal.OfEvents(ctx, r.tx, postgres.Column(records, func(e *dedup.Record) int64 { return e.Number }))
	for _, e := range booked {
		entries[e.EventNumber] = append(entries[e.EventNumber], e)
	}
	return payments, entries, err
}

// posted reports whether entries, with their reversals, come to the same in each account as some lines.
func posted(entries []*journal.Entry, lines []ledger.Line) bool {
	difference := map[ledger.BalanceKey]int64{}
	for _, line := range lines {
		difference[ledger.BalanceKey{Account: line.Account, Currency: line.Currency}] += line.Amount
	}
	for _, e := range entries {
		for i, account := range e.Accounts {
			difference[ledger.BalanceKey{Account: account, Currency: e.Currency}] -= e.Amounts[i]
		}
	}
	maps.DeleteFunc(difference, func(_ ledger.BalanceKey, amount int64) bool { return amount == 0 })
	return len(difference) == 0
}
