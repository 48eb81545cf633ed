package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

func showEvent(e *ledger.Event, outcome ledger.Outcome) Event {
	return Event{
		ID: e.ID, Source: e.Source, Outcome: outcome, Type: e.Type, PaymentID: e.Subject.PaymentID(), PayoutID: e.Subject.PayoutID(),
		MerchantID: e.MerchantID, Processor: e.Processor, Reference: e.Reference, From: e.From, To: e.To, IfShort: string(e.IfShort),
		Currency: e.Currency, Amount: e.Amount, Fee: e.Fee, Unsettled: e.Unsettled, Lines: each(e.Lines, showLine),
		Metadata: e.Metadata, PostedBy: e.PostedBy, OccurredAt: e.OccurredAt.UTC(),
	}
}

// showRecords converts idempotency records to events, each with its journal entries.
func showRecords(ctx context.Context, tx pgx.Tx, records ...*dedup.Record) ([]Event, error) {
	entries, err := journal.OfEvents(ctx, tx, each(records, func(o *dedup.Record) int64 { return o.Number }))
	return each(records, func(record *dedup.Record) Event {
		shown := showEvent(&record.Event, record.Outcome)
		shown.DecidedAt = record.DecidedAt.UTC()
		for _, entry := range entries {
			if entry.EventNumber == record.Number {
				shown.Entries = append(shown.Entries, showEntry(entry))
			}
		}
		return shown
	}), err
}

func showUnbooked(l *dlq.Letter) Event {
	return Event{
		ID: l.Key.ID, Source: l.Key.Source, Outcome: l.Outcome(), Reason: l.Reason, Error: l.Error, LetterID: l.ID, Type: l.Type,
		PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(), MerchantID: l.MerchantID, Currency: l.Currency, Amount: l.Amount,
	}
}

// GetEvent implements ServerInterface.
func (s *Server) GetEvent(w http.ResponseWriter, r *http.Request, id string, params GetEventParams) {
	var wait time.Duration
	if params.Wait != "" {
		var err error
		if wait, err = time.ParseDuration(params.Wait); err != nil || wait < 0 || wait > longestWait {
			fail(w, r, problem(http.StatusBadRequest, "wait is %q: give a duration such as 5s, up to 60s", params.Wait))
			return
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), wait+requestTimeout)
	defer cancel()

	// No connection is held between polls, so many waiting clients do not exhaust the pool.
	var found *Event
	var err error
	deadline := time.Now().Add(wait)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err = postgres.Snapshot(ctx, s.Booker.Pool, func(tx pgx.Tx) (err error) {
			found, err = findEvent(ctx, tx, ledger.Key{ID: id, Source: params.Source})
			return err
		})
		if err != nil || found != nil && found.Outcome != ledger.Waiting || !time.Now().Before(deadline) || closed(s.Stopping) {
			break
		}
		time.Sleep(min(pause, time.Until(deadline)))
	}
	if err == nil && found == nil {
		err = problem(http.StatusNotFound, "no event %q has been read; if it has a CloudEvents source, give that too", id)
	}
	answer(w, r, http.StatusOK, func(context.Context) (any, error) { return found, err })
}

// findEvent returns a key's outcome: from its idempotency record, or else from the letter closest to being booked.
func findEvent(ctx context.Context, tx pgx.Tx, key ledger.Key) (*Event, error) {
	record, err := dedup.Find(ctx, tx, key)
	if err != nil {
		return nil, err
	}
	letters, err := dlq.List(ctx, tx, dlq.Filter{Key: key}, 0, defaultLimit)
	if err != nil {
		return nil, err
	}
	var shown *Event
	if record != nil {
		owned, err := showRecords(ctx, tx, record)
		if err != nil {
			return nil, err
		}
		shown = &owned[0]
	}
	for _, state := range []dlq.State{dlq.Waiting, dlq.Open, dlq.Discarded} {
		if at := slices.IndexFunc(letters, func(l *dlq.Letter) bool { return l.State == state }); shown == nil && at >= 0 {
			shown = new(showUnbooked(letters[at]))
		}
	}
	if shown == nil {
		ignored, err := dedup.FindIgnored(ctx, tx, key)
		if err != nil || ignored == nil {
			return nil, err
		}
		shown = &Event{ID: key.ID, Source: key.Source, Outcome: ledger.Ignored, Type: ignored.Type, DecidedAt: ignored.DecidedAt.UTC()}
	}
	shown.DeadLetters = each(slices.DeleteFunc(letters, func(l *dlq.Letter) bool { return l.DeadAt.IsZero() }), showLetter)
	return shown, nil
}

// GetPayment implements ServerInterface.
func (s *Server) GetPayment(w http.ResponseWriter, r *http.Request, id string, params GetPaymentParams) {
	s.getSubject(w, r, ledger.Subject{ID: id}, params)
}

// GetPayout implements ServerInterface.
func (s *Server) GetPayout(w http.ResponseWriter, r *http.Request, id string, params GetPayoutParams) {
	s.getSubject(w, r, ledger.Subject{ID: id, Payout: true}, GetPaymentParams(params))
}

func (s *Server) getSubject(w http.ResponseWriter, r *http.Request, subject ledger.Subject, params GetPaymentParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		p, err := totals.Find(ctx, tx, subject)
		if err != nil {
			return nil, err
		}
		if p == nil {
			p = new(totals.Stored) // its events may all be unreadable
		}
		history, next, err := historyOf(ctx, tx, subject, p.Number, page)
		if err == nil && len(history) == 0 && params.Cursor == "" {
			return nil, problem(http.StatusNotFound, "no event of %s %q has been read", subject.Noun(), subject.ID)
		}
		return Payment{
			PaymentID: subject.PaymentID(), PayoutID: subject.PayoutID(), MerchantID: p.MerchantID, Currency: p.Currency,
			Processor: p.Processor, Authorized: p.Authorized, Captured: p.Captured, Refunded: p.Refunded, RefundFailed: p.RefundFailed,
			Disputed: p.Disputed, DisputeWon: p.DisputeWon, Paid: p.Paid, TakenBack: p.TakenBack, Sent: p.Sent, Returned: p.Returned,
			Fees: p.Fees, Unsettled: p.Unsettled, History: history, Next: next,
		}, err
	})
}

// historyOf pages through a payment's booked events, and then through its unbooked letters, where the cursor's Nth is 1.
func historyOf(ctx context.Context, tx pgx.Tx, subject ledger.Subject, number int64, page page) ([]Event, *string, error) {
	type item struct {
		Event
		cursor
	}
	var items []item
	if page.Nth == 0 {
		records, err := dedup.OfPayment(ctx, tx, number, page.After, page.fetchLimit())
		if err != nil {
			return nil, nil, err
		}
		events, err := showRecords(ctx, tx, records...)
		if err != nil {
			return nil, nil, err
		}
		for i, record := range records {
			items = append(items, item{events[i], cursor{After: record.Number}})
		}
		page.After = 0
	}
	letters, err := dlq.List(ctx, tx, dlq.Filter{Subject: subject, Unbooked: true}, page.After, page.fetchLimit())
	for _, letter := range letters {
		items = append(items, item{showUnbooked(letter), cursor{After: letter.Arrival, Nth: 1}})
	}
	items, next := cut(page, items, func(last item) cursor { return last.cursor })
	return each(items, func(i item) Event { return i.Event }), next, err
}
