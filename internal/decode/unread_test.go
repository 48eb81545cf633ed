package decode_test

import (
	"fmt"
	"strings"
	"testing"

	"ledger/internal/decode"
	"ledger/test/testkit"
)

func TestFieldsThatLookLikeMoneyAndBookNoneAreListed(t *testing.T) {
	const payout = `{"id":"o","type":"payout.sent","payout_id":"o1","amount":5,"currency":"USD",`
	for _, c := range []struct {
		sample
		want string
	}{
		{sample{value: clean}, ""},
		{sample{value: plus(`"splits":[{"amount":5}],"lines":[{"debit":5}],"note":"x"`)}, "not_of_type lines, unknown splits"},
		{sample{value: plus(`"splits":[],"tip":0,"taxAmount":"0.00","lines":null`)}, ""},
		{sample{value: `{"id":"e","data":` + plus(`"applicationFeeAmount":7`) + `}`, headers: "event_id=e"}, "unknown applicationFeeAmount"},
		{sample{value: payout + `"if_short":"reject","payment_id":"p"}`}, "not_of_type if_short"},
		{sample{value: with("captured", "authorized")}, "not_booked fee"},
		{sample{value: with("10000", "0")}, "not_booked fee"},
		{sample{value: with("captured", "imported")}, ""},
		{sample{value: with("captured", "settled_fx", `"fee"`, `"settled_amount":1,"settled_currency":"EUR","fee"`)}, "not_of_type fee"},
		{sample{value: strings.Replace(journal(1, ""), "{", `{"payment_id":"p",`, 1)}, "not_of_type payment_id"},
		{sample{value: with(`"amount"`, `"total_amount"`), mapping: `{"fields":{"amount":"/total_amount"}}`}, ""},
		{sample{value: clean, mapping: `{"fields":{"fee":"/fees/total"}}`}, "unmatched fee"},
	} {
		reading := c.read(t)
		var got []string
		for _, unread := range reading.Unread {
			got = append(got, fmt.Sprint(unread.Cause, " ", unread.Field))
		}
		testkit.Equal(t, c.value, []any{strings.Join(got, ", "), reading.Readable()}, []any{c.want, true})
	}
}

func TestAMappedPlaceIsReportedOnlyIfNoMessageHasIt(t *testing.T) {
	const mapping = `{"fields":{"fee":"/charge","reference":"/ref/id"}}`
	var tally, later decode.Tally
	tally.Add(new(sample{value: clean, mapping: mapping}.read(t)))
	later.Add(new(sample{value: plus(`"charge":1`), mapping: mapping}.read(t)))
	tally.Merge(later)
	testkit.Equal(t, "findings", tally.Findings(), []decode.Finding{{Unread: decode.Unread{Cause: decode.Unmatched, Field: "reference"}, Count: 2}})
}
