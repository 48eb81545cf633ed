package decode_test

import (
	"cmp"
	"strings"
	"testing"

	"ledger/internal/decode"
	"ledger/internal/ledger"
)

func nested(depth int) string {
	return plus(`"metadata":` + strings.Repeat(`{"a":`, depth-1) + "1" + strings.Repeat("}", depth-1))
}

func padded(size int) string {
	return plus(`"pad":"` + strings.Repeat("x", size-len(plus(`"pad":""`))) + `"`)
}

func journal(pairs int, more string) string {
	const pair = `{"account":"assets:cash","debit":5},{"account":"equity:opening","credit":5},`
	return `{"id":"j","type":"journal.posted","currency":"USD","lines":[` + strings.TrimSuffix(strings.Repeat(pair, pairs)+more, ",") + `]}`
}

// refusals are keyed by the start of their reason and message.
var refusals = map[string]sample{
	"invalid: amount is given twice, as 1 and as 10000":  {value: plus(`"amount":1`)},
	"invalid: payment_id is given twice":                 {value: plus(`"paymentId":"pay_2"`)},
	"invalid: type is given twice":                       {value: clean, headers: "type=payment.refunded"},
	"invalid: the header id is given twice":              {value: clean, headers: "id=a id=b"},
	"invalid: currency is given twice":                   {value: `{"currency":"EUR","data":` + clean + `}`},
	"invalid: fee is given twice":                        {value: plus(`"x":1,"x":2`), mapping: `{"fields":{"fee":"/x"}}`},
	"invalid: occurred_at is " + cleanTime + " but time": {value: plus(`"timestamp":1`)},
	"invalid: the message has two bodies":                {value: `{"data":` + clean + `,"payload":` + bare + `}`},

	"invalid: this is the ledger's own notice": {value: journal(1, ""), headers: "ce_source=" + decode.DownstreamSource},
	`invalid: id "evt_1" names the payment`:    {value: clean, headers: "ce_id=evt_1", mapping: `{"fields":{"payment_id":"/id"}}`},

	"invalid: amount is 1000.0: send a whole number of minor units (1050 for 10.50), or run with --amount-unit major": {value: with("10000", "1000.0")},

	"invalid: amount is 10.505: USD has 2 decimal places": {value: with("10000", "10.505"), major: true},
	"invalid: amount is 10.5: JPY has 0 decimal places":   {value: with("10000", "10.5", "USD", "JPY"), major: true},
	"out_of_order: amount is in major units":              {value: with(`"USD"`, "null"), major: true},
	"invalid: amount is 1.05E1":                           {value: with("10000", "1.05E1")},
	"invalid: amount is 1e-999999":                        {value: with("10000", "1e-999999"), major: true},
	"too_large: amount is 1e999999":                       {value: with("10000", "1e999999")},
	`invalid: amount_unit is "micros"`:                    {value: plus(`"amount_unit":"micros"`)},
	"invalid: metadata is [1]":                            {value: plus(`"metadata":[1]`)},
	"malformed: data_base64":                              {value: `{"specversion":"1.0",` + cleanID + `"data_base64":"%"}`},
	`invalid: occurred_at is "31122026"`:                  {value: with(cleanTime, `"31122026"`)},
	"invalid: amount is -1":                               {value: with("10000", "-1")},
	`invalid: currency is "XYZ"`:                          {value: with("USD", "XYZ")},
	"invalid: id is missing":                              {value: with(cleanID, "")},
	`invalid: id is "a\u0000"`:                            {value: with("evt_1", `a\u0000`)},
	`invalid: id is "a\ud800"`:                            {value: with("evt_1", `a\ud800`)},
	"invalid: payment_id is missing":                      {value: with(cleanPayment, ""), key: "evt_1"},
	`invalid: occurred_at is "1772359200.5m3"`:            {value: with(cleanTime, `"1772359200.5m3"`)},
	"invalid: occurred_at is 20261301120000":              {value: with(cleanTime, "20261301120000")},
	`invalid: occurred_at is "260301"`:                    {value: with(cleanTime, `"260301"`)},
	"invalid: occurred_at is 202613011200":                {value: with(cleanTime, "202613011200")},
	"invalid: lines do not balance":                       {value: journal(1, `{"account":"assets:cash","debit":1}`)},
	`unknown_type: type is "PaymentCaptured"`:             {value: with("payment.captured", "PaymentCaptured")},
	"malformed: the message is empty":                     {},
	"malformed: the message is not valid JSON":            {value: clean + clean},
	"malformed: the message is not a JSON object":         {value: "\x00\xff\xff\xff\xffx"},
	"malformed: the record's key has Schema Registry":     {value: with(cleanPayment, ""), key: framing + "\x02x"},

	"malformed: the message has Schema Registry framing (schema 7) and is not JSON: for Avro or Protobuf, run with --schema-registry-url": {value: framing + "\x02x"},

	"too_large: the message is 262145 bytes":     {value: padded(ledger.MaxBytes + 1)},
	"too_large: the event is nested more":        {value: nested(ledger.MaxDepth + 1)},
	"too_large: the event is wrapped":            {value: strings.Repeat(`{"data":`, 7) + clean + strings.Repeat("}", 7)},
	"too_large: the journal has more than 1000":  {value: journal(ledger.MaxLines/2, "{}")},
	"too_large: amount is 1000000000000001":      {value: with("10000", "1000000000000001")},
	`invalid: id is "` + strings.Repeat("i", 20): {value: with("evt_1", strings.Repeat("i", ledger.MaxIDBytes+1))},
}

func TestARefusalNamesItsCause(t *testing.T) {
	for want, s := range refusals {
		if r := s.read(t).Refusal; r == nil || !strings.HasPrefix(string(r.Reason)+": "+r.Message, want) {
			t.Errorf("wanted %s, got %+v", want, r)
		}
	}
}

func TestInputAtALimitIsRead(t *testing.T) {
	for _, value := range []string{
		padded(ledger.MaxBytes), nested(ledger.MaxDepth), journal(ledger.MaxLines/2, ""), with("10000", "1000000000000000"),
		with("evt_1", strings.Repeat("i", ledger.MaxIDBytes)),
	} {
		if refusal := (sample{value: value}).read(t).Refusal; refusal != nil {
			t.Error(refusal)
		}
	}
}

func TestABadMappingNamesItsFault(t *testing.T) {
	for text, want := range map[string]string{
		`{"field":{}}`:                                 `"fields" and "types"`,
		`{"fields":{"amonut":"/a"}}`:                   "not a field",
		`{"fields":{"amount":"total"}}`:                "JSON Pointer",
		`{"types":{"A":"payment.taken"}}`:              "not a type",
		`{"types":{"A":"transfer","a":"payout.sent"}}`: "mapped to both",
	} {
		mapping, err := decode.ParseMapping([]byte(text))
		if err = cmp.Or(err, mapping.Check(ledger.Standard())); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
}
