package totals

import (
	"slices"

	"github.com/go-json-experiment/json"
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
	columns = "id, payout, number, version, merchant_id, currency, processor, money_moved, unsettled_since, more, " + totalColumns
)

// row is a subject in the form of its table.
type row struct {
	*Stored
	totals [len(columnTotals)]int64
	more   []byte
}

// more holds what has no column.
type more struct {
	Totals map[string]int64 `json:"totals,omitempty"`
	Fields ledger.Values    `json:"fields,omitempty"`
}

func rowOf(p *Stored) row {
	r, rest := row{Stored: p}, more{Fields: p.More}
	for _, total := range p.Totals {
		// The column unsettled is summed up and listed as payments.
		hasColumn := p.Subject.Kind == ledger.PaymentKind || p.Subject.IsPayout() && total.Name != unsettledTotal
		if at := slices.Index(columnTotals[:], total.Name); at >= 0 && hasColumn {
			r.totals[at] = total.Amount
			continue
		}
		if rest.Totals == nil {
			rest.Totals = map[string]int64{}
		}
		rest.Totals[total.Name] = total.Amount
	}
	if len(rest.Totals)+len(rest.Fields) > 0 {
		r.more, _ = json.Marshal(rest, json.Deterministic(true)) // checked text and numbers cannot fail
	}
	return r
}

func (r *row) targets() []any {
	r.Stored = new(Stored)
	targets := append(make([]any, 0, 10+len(r.totals)), (*postgres.SubjectColumn)(&r.Subject), (*postgres.PayoutColumn)(&r.Subject),
		&r.Number, &r.Version, &r.MerchantID, &r.Currency, &r.Processor, &r.MoneyMoved, (*zeronull.Timestamptz)(&r.UnsettledSince), &r.more)
	for i := range r.totals {
		targets = append(targets, (*zeronull.Int8)(&r.totals[i]))
	}
	return targets
}

// finish completes the subject of a row that was scanned.
func (r *row) finish() error {
	var rest more
	if r.more != nil {
		if err := json.Unmarshal(r.more, &rest); err != nil {
			return err
		}
	}
	for i, amount := range r.totals {
		r.Totals.Set(columnTotals[i], amount)
	}
	for name, amount := range rest.Totals {
		r.Totals.Set(name, amount)
	}
	r.More, r.counted = rest.Fields, r.share()
	return nil
}
