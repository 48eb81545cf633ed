package totals

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// columnTotals have columns of their own for payments and payouts, because that is faster. Any other total is in more.
var columnTotals = [...]string{
	"authorized", "captured", "refunded", "refund_failed", "disputed", "dispute_won", "paid", "taken_back", "sent", "returned",
	"fees", unsettledTotal,
}

const (
	unsettledTotal = "unsettled"
	totalColumns   = "authorized, captured, refunded, refund_failed, disputed, dispute_won, paid, taken_back, sent, returned, " +
		"fees, unsettled"
	columns = "id, payout, number, version, merchant_id, currency, processor, money_moved, unsettled_since, moved_at, more, " + totalColumns
)

// row is a subject in the form of its table.
type row struct {
	*Stored
	totals  [len(columnTotals)]int64
	more    []byte
	movedAt time.Time // zero where it equals UnsettledSince, so that most payments need no room for it
}

func rowOf(p *Stored) row {
	r, rest := row{Stored: p}, make(ledger.Totals, 0, 4)
	for _, total := range p.Totals {
		// The column unsettled is summed up and listed as payments.
		hasColumn := p.Subject.Kind == ledger.PaymentKind || p.Subject.IsPayout() && total.Name != unsettledTotal
		if at := slices.Index(columnTotals[:], total.Name); at >= 0 && hasColumn {
			r.totals[at] = total.Amount
			continue
		}
		rest = append(rest, total)
	}
	if r.more = writeMore(&p.State, rest); !p.MovedAt.Equal(p.UnsettledSince) {
		r.movedAt = p.MovedAt
	}
	return r
}

func (r *row) targets() []any {
	r.Stored = new(Stored)
	targets := append(make([]any, 0, 11+len(r.totals)), (*postgres.SubjectColumn)(&r.Subject), (*postgres.PayoutColumn)(&r.Subject),
		&r.Number, &r.Version, &r.MerchantID, &r.Currency, &r.Processor, &r.MoneyMoved, (*zeronull.Timestamptz)(&r.UnsettledSince),
		(*zeronull.Timestamptz)(&r.MovedAt), &r.more)
	for i := range r.totals {
		targets = append(targets, (*zeronull.Int8)(&r.totals[i]))
	}
	return targets
}

// finish completes the subject of a row that was scanned.
func (r *row) finish() error {
	if r.more != nil {
		if err := readMore(r.more, &r.State); err != nil {
			return err
		}
	}
	for i, amount := range r.totals {
		r.Totals.Add(columnTotals[i], amount)
	}
	if r.counted = r.share(); r.MovedAt.IsZero() {
		r.MovedAt = r.UnsettledSince
	}
	return nil
}
