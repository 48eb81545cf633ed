package api

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/totals"
)

// ListUnsettled implements ServerInterface.
func (s *Server) ListUnsettled(w http.ResponseWriter, r *http.Request, params ListUnsettledParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		age, ok := parseAge(cmp.Or(params.UnsettledFor, "0"))
		if !ok {
			return nil, problem(http.StatusBadRequest, "unsettled_for is %q: give a duration such as 72h or 3d", params.UnsettledFor)
		}
		now := time.Now()
		since := now.Add(-age)
		if age == 0 {
			since = ledger.EndOfTime // a producer's clock may be ahead of ours
		}

		sums, err := totals.UnsettledTotals(ctx, tx, now, since)
		if err != nil {
			return nil, err
		}
		payments, more, err := totals.Unsettled(ctx, tx, since, &totals.Stored{UnsettledSince: page.ByThen, Number: page.After}, page.limit)
		next := nextCursor(payments, more, func(last *totals.Stored) cursor {
			return cursor{After: last.Number, ByThen: last.UnsettledSince.UTC()}
		})
		return UnsettledList{Totals: each(sums, showUnsettledTotal), Items: each(payments, showUnsettled), Next: next}, err
	})
}

func showUnsettledTotal(t *totals.UnsettledTotal) UnsettledTotal {
	return UnsettledTotal{AgeDays: t.AgeDays, Processor: t.Processor, Currency: t.Currency, Count: t.Count, Unsettled: &t.Amount}
}

func showUnsettled(p *totals.Stored) UnsettledPayment {
	return UnsettledPayment{
		PaymentID: p.Subject.ID, MerchantID: p.MerchantID, Processor: p.Processor, Currency: p.Currency,
		Unsettled: p.Unsettled(), UnsettledSince: p.UnsettledSince.UTC(),
	}
}
