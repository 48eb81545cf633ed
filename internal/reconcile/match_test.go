package reconcile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"ledger/internal/dedup"
	"ledger/internal/event"
	"ledger/internal/report"
)

// parse reads "captured 100 ref, refunded 20" as types, amounts and references.
func parse(list string, each func(i int, eventType string, amount int64, reference string)) {
	for i, item := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' }) {
		var verb, reference string
		var amount int64
		_, _ = fmt.Sscan(item, &verb, &amount, &reference)
		each(i+1, "payment."+verb, amount, reference)
	}
}

func compare(t *testing.T, booked, reported string) (results string, settlements []settlement) {
	var b books
	parse(booked, func(i int, eventType string, amount int64, reference string) {
		e := event.Event{Key: event.Key{ID: fmt.Sprint("e", i)}, Content: event.Content{
			Type: eventType, Subject: event.Subject{ID: "p"}, Amount: amount, Currency: "USD", Reference: reference,
		}}
		b.events = append(b.events, &dedup.Owner{Event: e})
		b.payment.Recount(&e.Content)
	})
	var rows []*Finding
	parse(reported, func(i int, eventType string, amount int64, reference string) {
		amount *= report.Direction[eventType]
		rows = append(rows, &Finding{PaymentID: "p", Row: report.Row{
			Line: int64(i), Type: eventType, Amount: amount, Net: amount - 1, Currency: "USD", NetCurrency: "USD", Reference: reference, LineID: reference,
		}})
	})
	match(rows, &b)
	if err := settle(rows, &b); err != nil {
		t.Fatal(err)
	}
	var said []string
	for _, f := range rows {
		result := strings.TrimSpace(fmt.Sprint(f.Result, " ", f.EventID))
		if f.Settlement != nil {
			var s settlement
			if err := json.Unmarshal(f.Settlement, &s); err != nil {
				t.Fatal(err)
			}
			result, settlements = result+"*", append(settlements, s)
		}
		said = append(said, result)
	}
	return strings.Join(said, ", "), settlements
}

// A star marks a row for which a settlement is emitted.
func TestMatching(t *testing.T) {
	for _, c := range []struct{ name, booked, reported, want string }{
		{"each once", "captured 50, captured 50", "captured 50, captured 50, captured 50", "matched e1*, matched e2*, repeated"},
		{"a reference wins over order", "captured 50 b, captured 50", "captured 50, captured 50 b", "matched e2*, matched e1*"},
		{"a reference wins over amount", "captured 50 a, captured 60", "captured 60 a", "differs e1"},
		{"an amount wins over order", "captured 70, captured 50", "captured 40, captured 70", "differs e2, matched e1*"},
		{"a twin does not hide a lost event", "captured 90, refunded 10 a", "refunded 10 b", "missing_from_ledger"},
		{"a repeated line takes no second event", "captured 50, captured 50", "captured 50 a, captured 50 a", "matched e1*, repeated"},
		{"another type is another movement", "captured 50", "refunded 50", "missing_from_ledger"},
		{"refunded in full and never settled", "captured 50, refunded 50", "captured 50, refunded 50", "matched e1*, matched e2*"},
		{"settled by its producer", "captured 50, captured 50, settled 50", "captured 50, captured 50", "matched e1, matched e2*"},
		{"settled under its reference", "captured 50 a, captured 50 b, settled 50 b", "captured 50 a, captured 50 b", "matched e1*, matched e2"},
		{"settled net of its refund", "captured 90, refunded 20, settled 70", "captured 90, refunded 20", "matched e1, matched e2"},
		{"settled in part", "captured 90, settled 30", "captured 90", "matched e1"},
		{"imported when already settled", "imported 90", "captured 90", "matched e1"},
	} {
		if got, _ := compare(t, c.booked, c.reported); got != c.want {
			t.Errorf("%s: %s, not %s", c.name, got, c.want)
		}
	}
}

func TestASettlementKeepsItsIDAndNeverSharesAReference(t *testing.T) {
	const booked = "captured 50, captured 50, disputed 50, dispute_won 50"
	_, first := compare(t, booked, "captured 50, captured 50, disputed 50 d, dispute_won 50 d")
	_, sorted := compare(t, booked, "dispute_won 50 d, disputed 50 d, captured 50, captured 50")
	ids := map[string]int{}
	for _, s := range append(first, sorted...) {
		if ids[s.ID]++; s.Reference != "" || s.Fee != 1 {
			t.Errorf("%+v", s)
		}
	}
	if len(ids) != 4 || len(first)+len(sorted) != 8 {
		t.Errorf("two orders of four rows gave the ids %v", ids)
	}
}
