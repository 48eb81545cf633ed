package verify

import (
	"context"
	"maps"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// recount is one payment, with the totals that its events give so far.
type recount struct {
	stored *totals.Stored
	totals ledger.Totals
	last   ledger.Content // of the last event that was applied
}

func (c recount) check() error {
	switch p := c.stored; {
	case p == nil:
	case p.Totals != c.totals:
		return fault("the totals of %s %q are %+v, but its events give %+v", p.Subject.Noun(), p.Subject.ID, p.Totals, c.totals)
	case p.MerchantID != c.last.MerchantID || p.Currency != c.last.Currency || p.Processor != c.last.Processor:
		return fault("the merchant, currency or processor of %s %q is not that of its events", p.Subject.Noun(), p.Subject.ID)
	case p.UnsettledSince.IsZero() != (p.Unsettled == 0):
		return fault("payment %q has %d unsettled, and the time since which is %v", p.Subject.ID, p.Unsettled, p.UnsettledSince)
	}
	return nil
}

// events puts each booked event through the rules again, and holds its entries and its payment to the result.
func (r *run) events(ctx context.Context) error {
	var current recount
	for last := new(dedup.Record); ; {
		records, err := dedup.After(ctx, r.tx, last, pageSize)
		if err != nil {
			return err
		}
		if len(records) == 0 {
			return current.check()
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
				}
			}
			if e.Subject.ID != "" && (current.stored == nil || current.stored.Subject != e.Subject) {
				return fault("%s %q, of event %q, is missing", e.Subject.Noun(), e.Subject.ID, e.ID)
			}
			var lines []ledger.Line
			if e.Outcome == ledger.Applied {
				lines, current.last = current.totals.Recount(&e.Content), e.Content
			}
			otherTime := func(entry *journal.Entry) bool { return !entry.OccurredAt.Equal(e.OccurredAt) }
			if !posted(entries[e.Number], lines) || slices.ContainsFunc(entries[e.Number], otherTime) {
				return fault("the entries of event %q are not those that the rules give for it", e.ID)
			}
			last = e
		}
		r.Events += int64(len(records))
		r.Progress("events", r.Events, -1)
	}
}

// booksOf gives some events' payments and entries, by their numbers.
func (r *run) booksOf(ctx context.Context, records []*dedup.Record) (map[int64]*totals.Stored, map[int64][]*journal.Entry, error) {
	payments, entries := map[int64]*totals.Stored{}, map[int64][]*journal.Entry{}
	stored, err := totals.Load(ctx, r.tx, postgres.Column(records, func(e *dedup.Record) string { return e.Subject.ID }))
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
	difference := map[journal.BalanceKey]int64{}
	for _, line := range lines {
		difference[journal.BalanceKey{Account: line.Account, Currency: line.Currency}] += line.Amount
	}
	for _, e := range entries {
		for i, account := range e.Accounts {
			difference[journal.BalanceKey{Account: account, Currency: e.Currency}] -= e.Amounts[i]
		}
	}
	maps.DeleteFunc(difference, func(_ journal.BalanceKey, amount int64) bool { return amount == 0 })
	return len(difference) == 0
}
