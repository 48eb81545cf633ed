package reconcile

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/internal/event"
	"ledger/internal/report"
)

const (
	settled  = "payment.settled"
	idPrefix = "settled-"
)

type settlement struct {
	ID         string    `json:"id"`
	Type       string    `json:"type"`
	PaymentID  string    `json:"payment_id"`
	Amount     int64     `json:"amount"`
	Fee        int64     `json:"fee"`
	Currency   string    `json:"currency"`
	Reference  string    `json:"reference,omitempty"`
	OccurredAt time.Time `json:"occurred_at,omitzero"`
}

// settlementOf names a row by what no spreadsheet changes, so that it has the same id in every copy of its report.
// nth tells apart rows that have nothing else to do so.
func settlementOf(f *Finding, nth map[string]int) settlement {
	identity := fmt.Sprintf("%q %s %q", f.PaymentID, f.Type, f.LineID)
	if f.LineID == "" {
		identity = fmt.Sprint(identity, " ", f.Amount, " ", f.Currency, " ", f.Date.UTC().Format(time.DateOnly))
	}
	nth[identity]++
	hash := sha256.Sum256(fmt.Append(nil, identity, " ", nth[identity]))
	s := settlement{
		ID: fmt.Sprintf("%s%x", idPrefix, hash[:16]), Type: settled, PaymentID: f.PaymentID,
		Amount: f.Amount, Fee: f.Amount - f.Net, Currency: f.Currency, OccurredAt: f.Date.UTC(),
	}
	// Adyen gives a dispute and its reversal one reference, and the ledger takes one settlement under each.
	if f.Type == report.Captured || f.Type == report.Refunded {
		s.Reference = f.LineID
	}
	return s
}

// settle gives an event to each matched row of one payment that is not settled yet. Where that is in doubt it gives
// none: the payment then stays on the list of unsettled ones, and cash is never counted twice.
func settle(rows []*Finding, b *books) error {
	booked := map[string]bool{} // the ids and references of its settlements
	byOthers := map[int64]int{} // the amounts of those that a producer sent
	for _, e := range b.events {
		if e.Type == settled {
			booked[e.ID], booked[e.Reference] = true, e.Reference != ""
			if !strings.HasPrefix(e.ID, idPrefix) {
				byOthers[e.Amount]++
			}
		}
	}
	p := &b.payment
	if len(byOthers) > 0 && p.Unsettled == 0 {
		return nil
	}
	toTakeBack := p.Refunded + p.Disputed - p.TakenBack
	open := map[int64]int64{1: p.Unsettled + toTakeBack, -1: toTakeBack} // by direction

	var unsettled []*Finding
	settlements, nth := map[*Finding]settlement{}, map[string]int{}
	for _, f := range rows {
		if f.Result != Matched || f.NetCurrency != f.Currency {
			continue
		}
		switch settlements[f] = settlementOf(f, nth); {
		case booked[settlements[f].ID]:
		case booked[settlements[f].Reference]:
			byOthers[f.Amount]--
		default:
			unsettled = append(unsettled, f)
		}
	}
	for _, f := range unsettled {
		direction := report.Direction[f.Type]
		switch s := settlements[f]; {
		case byOthers[f.Amount] > 0:
			byOthers[f.Amount]--
		case open[direction] <= 0:
		case open[direction] < f.Amount*direction:
			f.Note = "it is settled in part, so no settlement is emitted"
		case max(s.Fee, -s.Fee) > event.MaxAmount:
			f.Note = "its fee is too large for an event, so no settlement is emitted"
		default:
			open[direction] -= f.Amount * direction
			var err error
			if f.Settlement, err = json.Marshal(s); err != nil {
				return err
			}
		}
	}
	return nil
}
