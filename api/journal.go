package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

func showLine(line ledger.Line) Line {
	return Line{Account: line.Account, Currency: line.Currency, Debit: max(line.Amount, 0), Credit: max(-line.Amount, 0)}
}

func showEntry(e *journal.Entry) Entry {
	entry := Entry{
		Seq: e.Seq, BookedAt: e.BookedAt.UTC(), OccurredAt: e.OccurredAt.UTC(), EventID: e.Key.ID, Source: e.Key.Source, Type: e.Type,
		PaymentID: e.Subject.PaymentID(), PayoutID: e.Subject.PayoutID(), Subject: showSubject(e.Subject),
		Reverses: e.Reverses,
	}
	for i, account := range e.Accounts {
		entry.Lines = append(entry.Lines, showLine(ledger.Line{Account: account, Currency: e.Currency, Amount: e.Amounts[i]}))
	}
	return entry
}

// ListJournal implements ServerInterface.
func (s *Server) ListJournal(w http.ResponseWriter, r *http.Request, params ListJournalParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		has, err := journal.Has(ctx, tx, page.After, page.Seal)
		if err != nil {
			return nil, err
		}
		if !has {
			return nil, problem(http.StatusConflict, "entry %d is not the one that this cursor ended at: the database was "+
				"restored to an earlier point, so read the journal again from there", page.After)
		}

		after := func(last *journal.Entry) cursor { return cursor{After: last.Seq, Seal: last.Seal} }
		entries, more, err := journal.After(ctx, tx, page.After, page.limit)
		next := nextCursor(entries, more, after)
		if len(entries) > 0 {
			page.cursor = after(entries[len(entries)-1])
		}
		return Journal{Items: each(entries, showEntry), Next: next, Resume: page.String()}, err
	})
}

// ListLateEntries implements ServerInterface.
func (s *Server) ListLateEntries(w http.ResponseWriter, r *http.Request, params ListLateEntriesParams) {
	s.readBooks(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		if params.Period == "" && (params.EffectiveAt == "" || params.ThroughSeq == nil) {
			return nil, errNoClose
		}
		period, err := bounds{period: params.Period, effectiveAt: params.EffectiveAt, throughSeq: params.ThroughSeq}.read(ctx, tx, page.cursor)
		if err := cmp.Or(err, needsClose(period)); err != nil {
			return nil, err
		}
		closed := period.Closing
		entries, more, err := journal.Late(ctx, tx, closed.EffectiveAt, max(closed.Seq, page.After), page.limit)
		next := nextCursor(entries, more, func(last *journal.Entry) cursor {
			return cursor{After: last.Seq, Seq: &closed.Seq, ByThen: closed.EffectiveAt}
		})
		list := EntryList{Next: next, Items: each(entries, showEntry)}
		if !period.IsZero() {
			dateEntries(period.Calendar, list.Items)
		}
		return list, err
	})
}

var errNoClose = problem(http.StatusBadRequest, "give a closed period, or else both effective_at and through_seq")

// needsClose refuses days for which nothing can be late.
func needsClose(p periods.Period) error {
	if !p.IsZero() && p.Close == nil {
		return problem(http.StatusConflict, "%s is not closed, so no entry is late for it", p.Name())
	}
	return nil
}
