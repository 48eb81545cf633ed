package reconcile

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/internal/dedup"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
)

const (
	settled   = "payment.settled"
	settledFX = "payment.settled_fx"
	idPrefix  = "settled-"
)

type settlement struct {
	ID         string `json:"id"`
	Type       string `json:"type"`
	PaymentID  string `json:"payment_id"`
	Amount     int64  `json:"amount"`
	Fee        *int64 `json:"fee,omitzero"`
	conversion `json:",embed"`
	AmountUnit string    `json:"amount_unit"`
	Currency   string    `json:"currency"`
	Reference  string    `json:"reference,omitempty"`
	OccurredAt time.Time `json:"occurred_at,omitzero"`
	Metadata   line      `json:"metadata"`
}

// conversion is what a settlement in another currency has in place of a fee.
type conversion struct {
	SettledAmount   int64  `json:"settled_amount,omitzero"`
	SettledFee      int64  `json:"settled_fee,omitzero"`
	SettledCurrency string `json:"settled_currency,omitzero"`
}

// line is what a settlement keeps of the row that it came from.
type line struct {
	ID  string `json:"report_line,omitempty"`
	Day string `json:"report_day,omitempty"`
}

func lineOf(f *Finding) line {
	if f.Date.IsZero() {
		return line{ID: f.LineID}
	}
	return line{f.LineID, f.Date.UTC().Format(time.DateOnly)}
}

// settlementID comes from the key of the event that is settled, so each settles once, from any copy of any report.
func settlementID(e *dedup.Record) string {
	hash := sha256.Sum256([]byte(e.Source + "\x00" + e.ID))
	return fmt.Sprintf("%s%x", idPrefix, hash[:16])
}

func emitted(e *dedup.Record) bool { return e.Type == settled && strings.HasPrefix(e.ID, idPrefix) }

// sentByOthers counts by amount the settlements that a producer sent, and reports whether each can match one event.
func sentByOthers(events []*dedup.Record) (counts map[int64]int, oneForOne bool) {
	counts, free := map[int64]int{}, map[int64]int{}
	for _, c := range candidatesOf(events) {
		if c.settledBy == nil {
			free[c.amount]++
		}
	}
	oneForOne = true
	for _, e := range events {
		if e.Type == settled && !emitted(e) && e.Amount != 0 {
			counts[e.Amount]++
			oneForOne = oneForOne && counts[e.Amount] <= free[e.Amount]
		}
	}
	return counts, oneForOne
}

// settle builds a settlement event for each matched, unsettled row of one payment. If in doubt it builds none: the
// payment then stays on the unsettled list, and cash is never counted twice.
func settle(rows []*Finding, b *books, converts bool) (err error) {
	byOthers, oneForOne := sentByOthers(b.events)
	if !oneForOne && b.totals.Get("unsettled") == 0 {
		return nil
	}
	references := map[string]*dedup.Record{} // the ledger takes one settlement under each
	for _, e := range b.events {
		if e.Type == settled && e.Reference != "" {
			references[e.Reference] = e
		}
	}
	rows = slices.DeleteFunc(slices.Clone(rows), func(f *Finding) bool {
		if e := references[f.LineID]; e != nil && !emitted(e) && e.Amount == f.Amount {
			byOthers[f.Amount]--
			return true
		}
		return f.Result != Matched || f.NetCurrency != f.Currency && !converts || f.paired.settledBy != nil
	})

	toTakeBack := b.totals.Get("refunded") + b.totals.Get("disputed") + b.totals.Get("capture_failed") - b.totals.Get("taken_back")
	open := map[int64]int64{1: b.totals.Get("unsettled") + toTakeBack, -1: toTakeBack} // by direction
	for _, f := range rows {
		direction, gross := report.Direction[f.Type], f.Amount
		if f.NetCurrency != f.Currency {
			gross = f.Net + f.ConvertedFee
		}
		fee := gross - f.Net
		switch {
		case byOthers[f.Amount] > 0:
			byOthers[f.Amount]--
		case open[direction] <= 0:
		case !oneForOne || open[direction] < f.Amount*direction:
			f.Note = "its payment is settled in part, and not event by event, so no settlement is emitted"
		case max(fee, -fee, gross, -gross) > ledger.MaxAmount:
			f.Note = "its fee is too large for an event, so no settlement is emitted"
		case gross*direction <= 0:
			f.Note = "the row does not say what it came to in " + f.NetCurrency + ", so no settlement is emitted"
		case b.reversed[settlementID(f.paired.Record)]:
			f.Note = "its settlement was reversed, so none is emitted: send the right one yourself"
		default:
			open[direction] -= f.Amount * direction
			s := settlement{
				ID: settlementID(f.paired.Record), Type: settled, PaymentID: f.PaymentID, Amount: f.Amount, Fee: &fee, Currency: f.Currency,
				AmountUnit: "minor", OccurredAt: f.Date.UTC(), Metadata: lineOf(f),
			}
			if f.NetCurrency != f.Currency {
				s.Type, s.Fee, s.conversion = settledFX, nil, conversion{gross, fee, f.NetCurrency}
			}
			if references[f.LineID] == nil {
				s.Reference, references[f.LineID] = f.LineID, f.paired.Record
			}
			if f.Settlement, err = json.Marshal(s); err != nil {
				return err
			}
		}
	}
	return nil
}
