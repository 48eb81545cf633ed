package console

import (
	"slices"
	"strings"

	"ledger/api"
)

// side is one field of a conflict.
type side struct {
	Field, Booked, Sent string
}

func (r rulebook) sidesOf(conflict *api.Conflict) (sides []side) {
	if conflict == nil {
		return nil
	}
	place := map[string]int{}
	for i, e := range []api.Event{conflict.Booked, conflict.Sent} {
		for _, f := range r.contentOf(e) {
			if _, listed := place[f.Name]; !listed {
				place[f.Name], sides = len(sides), append(sides, side{Field: f.Name})
			}
			if i == 0 {
				sides[place[f.Name]].Booked = f.Text
			} else {
				sides[place[f.Name]].Sent = f.Text
			}
		}
	}
	return slices.DeleteFunc(sides, func(s side) bool { return s.Booked == "" && s.Sent == "" })
}

// contentOf returns the fields that every event has, in one order, and then its own.
func (r rulebook) contentOf(e api.Event) []field {
	amount := func(minor int64) string {
		if minor == 0 {
			return ""
		}
		return r.money(minor, e.Currency)
	}
	var lines []string
	for _, line := range e.Lines {
		lines = append(lines, line.Account+" "+r.money(line.Debit-line.Credit, line.Currency))
	}
	return append([]field{
		{"id", e.ID}, {"type", e.Type}, {"payment_id", e.PaymentID}, {"payout_id", e.PayoutID}, {e.Subject.Kind + "_id", e.Subject.ID},
		{"merchant_id", e.MerchantID},
		{"processor", e.Processor}, {"reference", e.Reference}, {"from", e.From}, {"to", e.To}, {"if_short", e.IfShort},
		{"currency", e.Currency}, {"amount", amount(e.Amount)}, {"fee", amount(e.Fee + e.UnbookedFee)},
		{"unsettled", amount(e.Unsettled)},
		{"lines", strings.Join(lines, "\n")},
	}, r.ownFields(e)...)
}
