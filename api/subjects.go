package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/totals"
)

// showSubject is empty for a payment or a payout, which have fields of their own.
func showSubject(subject ledger.Subject) Subject {
	if !subject.IsOwn() {
		return Subject{}
	}
	return Subject{Kind: subject.Kind, ID: subject.ID}
}

// GetPayment implements ServerInterface.
func (s *Server) GetPayment(w http.ResponseWriter, r *http.Request, id string, params GetPaymentParams) {
	s.getSubject(w, r, ledger.Subject{Kind: ledger.PaymentKind, ID: id}, params)
}

// GetPayout implements ServerInterface.
func (s *Server) GetPayout(w http.ResponseWriter, r *http.Request, id string, params GetPayoutParams) {
	s.getSubject(w, r, ledger.Subject{Kind: ledger.PayoutKind, ID: id}, GetPaymentParams(params))
}

// GetSubject implements ServerInterface.
func (s *Server) GetSubject(w http.ResponseWriter, r *http.Request, kind, id string, params GetSubjectParams) {
	s.getSubject(w, r, ledger.Subject{Kind: kind, ID: id}, GetPaymentParams(params))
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
		history, next, err := s.historyOf(ctx, tx, subject, p.Number, page)
		if err == nil && len(history) == 0 && params.Cursor == "" {
			if s.Rules.Last().Kind(subject.Kind) == nil {
				return nil, problem(http.StatusNotFound, "the rules have no subject %q: /v1/rules lists them", subject.Kind)
			}
			return nil, problem(http.StatusNotFound, "no event of %s %q has been read", subject.Kind, subject.ID)
		}
		var pending []Event
		if err == nil && params.Cursor == "" {
			pending, err = s.pendingOf(ctx, tx, subject)
		}
		kind := s.Rules.Last().Kind(subject.Kind)
		total, counts := totalsOf(p.Totals, kind)
		var parts []Part
		if len(p.Parts) > 0 {
			parts = each(kind.PartsOf(&p.State), func(part ledger.Part) Part {
				all, _ := totalsOf(part.Totals, nil)
				return Part{ID: part.ID, Totals: all}
			})
		}
		return Payment{
			Pending: pending, Parts: parts, Timers: each(p.Timers, func(t ledger.Timer) Timer { return Timer{Type: t.Type, Due: t.Due.UTC()} }),
			PaymentID: subject.PaymentID(), PayoutID: subject.PayoutID(), Subject: showSubject(subject), MerchantID: p.MerchantID,
			Currency: p.Currency, Processor: p.Processor, Fields: p.More, Totals: total, Counts: counts, History: history, Next: next,
			Authorized: total["authorized"] + total["authorization_increased"],
			Captured:   total["captured"], Refunded: total["refunded"], RefundFailed: total["refund_failed"],
			Disputed: total["disputed"], DisputeWon: total["dispute_won"], Paid: total["paid"], TakenBack: total["taken_back"],
			Sent: total["sent"], Returned: total["returned"], Fees: total["fees"], Unsettled: total["unsettled"],
		}, err
	})
}

// PartTotals names the totals of money that any part has.
func (p Payment) PartTotals() (names []string) {
	for _, part := range p.Parts {
		for name := range part.Totals {
			if _, isCount := p.Counts[name]; !isCount && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return names
}

// totalsOf tells money from counts. kind may be nil.
func totalsOf(totals ledger.Totals, kind *ledger.Kind) (money, counts map[string]int64) {
	money, counts = map[string]int64{}, map[string]int64{}
	for _, total := range totals {
		if kind != nil && kind.Total(total.Name) != nil && kind.Total(total.Name).Method == ledger.Count {
			counts[total.Name] = total.Amount
		} else {
			money[total.Name] = total.Amount
		}
	}
	return money, counts
}

// historyOf pages through a subject's booked events, and then through its unbooked letters, where the cursor's Nth is 1.
func (s *Server) historyOf(ctx context.Context, tx pgx.Tx, subject ledger.Subject, number int64, page page) ([]Event, *string, error) {
	var events []Event
	unbooked := dlq.Filter{Subject: subject, Unbooked: true}
	if page.Nth == 0 {
		records, more, err := dedup.OfPayment(ctx, tx, number, page.After, page.limit)
		if err != nil {
			return nil, nil, err
		}
		if events, err = s.showRecords(ctx, tx, records...); err != nil {
			return nil, nil, err
		}
		if more || len(events) == page.limit {
			letters, err := dlq.List(ctx, tx, unbooked, 0, 1)
			next := nextCursor(records, more || len(letters) > 0, func(last *dedup.Record) cursor { return cursor{After: last.Number} })
			return events, next, err
		}
		page.After = 0
	}
	letters, more, err := dlq.Page(ctx, tx, unbooked, page.After, page.limit-len(events))
	next := nextCursor(letters, more, func(last *dlq.Letter) cursor { return cursor{After: last.Arrival, Nth: 1} })
	rest, showErr := s.showUnbooked(ctx, tx, letters...)
	return append(events, rest...), next, cmp.Or(err, showErr)
}

// pendingOf gives a subject's first events that may yet be booked, which a long history would hide on its last page.
func (s *Server) pendingOf(ctx context.Context, tx pgx.Tx, subject ledger.Subject) ([]Event, error) {
	const most = 20
	letters, err := dlq.List(ctx, tx, dlq.Filter{Subject: subject, Pending: true}, 0, most)
	if err != nil {
		return nil, err
	}
	return s.showUnbooked(ctx, tx, letters...)
}
