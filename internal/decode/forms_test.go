package decode_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

const clean = `{"id":"evt_1","type":"payment.captured","payment_id":"pay_1","merchant_id":"m_1","amount":10000,"fee":320,` +
	`"currency":"USD","occurred_at":"2026-03-01T10:00:00Z"}`

const (
	cleanID      = `"id":"evt_1",`
	cleanType    = `"type":"payment.captured",`
	cleanPayment = `"payment_id":"pay_1",`
	cleanTime    = `"2026-03-01T10:00:00Z"`
	framing      = "\x00\x00\x00\x00\x07"
)

// with is the clean event after some replacements, each an old text and a new one.
func with(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }

// plus is the clean event with more members.
func plus(members string) string { return "{" + members + "," + clean[1:] }

// bare is the clean event without what an envelope or headers may say.
var bare = with(cleanID, "", cleanType, "", `,"occurred_at":`+cleanTime, "")

// sample is a message and the settings that it is read under.
type sample struct {
	key, value string
	headers    string // name=value, with spaces between them
	mapping    string
	zone       string
	major      bool
}

func (s sample) message() *broker.Message {
	m := &broker.Message{Key: []byte(s.key), Value: []byte(s.value)}
	for header := range strings.FieldsSeq(s.headers) {
		name, value, _ := strings.Cut(header, "=")
		m.Headers = append(m.Headers, broker.Header{Name: name, Value: []byte(value)})
	}
	return m
}

func (s sample) settings(t testing.TB) *decode.Settings {
	zone, err := time.LoadLocation(s.zone)
	testkit.Check(t, err)
	settings := &decode.Settings{Rules: ledger.Standard(), MajorUnits: s.major, Zone: zone}
	if s.mapping != "" {
		settings.Mapping, err = decode.ParseMapping([]byte(s.mapping))
		testkit.Check(t, err)
	}
	return settings
}

func (s sample) read(t testing.TB) decode.Reading { return s.settings(t).Decode(s.message()) }

const theirMapping = `{"fields":{"id":"header:Trace","type":"/kind","payment_id":"/charge/id","merchant_id":"/parties/1/a~1b",
	"amount":"/total/value","currency":"/total/code"},"types":{"com.example.payment.captured.v1":"payment.captured"}}`

// forms all say what the clean event says.
var forms = map[string]sample{
	"clean":                  {value: clean},
	"camel case":             {value: with("payment_id", "paymentId", "merchant_id", "merchantId", "occurred_at", "occurredAt")},
	"Go's names":             {value: with("payment_id", "PaymentID", `"id"`, `"ID"`, "amount", "Amount", "merchant_id", "MERCHANT-ID")},
	"values in any case":     {value: with("payment.captured", "Payment.CAPTURED", "USD", "usd")},
	"event_type, timestamp":  {value: with(`"type"`, `"event_type"`, "occurred_at", "timestamp")},
	"digit strings":          {value: with("10000", `"10000"`, "320", `"320"`)},
	"null and empty":         {value: plus(`"reference":null,"processor":"","metadata":null,"idempotency_key":""`)},
	"byte-order mark":        {value: "\uFEFF" + clean + "\r\n"},
	"escapes":                {value: with("pay_1", `pay\u005f1`, "amount", `\u0061mount`)},
	"spellings that agree":   {value: plus(`"paymentId":"pay_1","Amount":"10000","eventType":"PAYMENT.CAPTURED"`)},
	"unknown fields":         {value: plus(`"note":"` + "\xff" + `","note":1,"data":{"amount":5},"source":"web"`)},
	"type header":            {value: with(cleanType, ""), headers: "type=payment.captured"},
	"event_type header":      {value: with(cleanType, ""), headers: "event_type=payment.captured"},
	"eventType header":       {value: with(cleanType, `"type":"card",`), headers: `eventType="payment.captured"`},
	"record key":             {value: with(cleanPayment, ""), key: "pay_1"},
	"quoted key":             {value: with(cleanPayment, ""), key: `"pay_1"`},
	"key in an envelope":     {value: with(cleanPayment, ""), key: `{"schema":{},"payload":"pay_1"}`},
	"key as a struct":        {value: with(cleanPayment, ""), key: `{"schema":{},"payload":{"paymentId":"pay_1"}}`},
	"framed key":             {value: with(cleanPayment, ""), key: framing + `"pay_1"`},
	"a key that is not used": {value: clean, key: framing + "\x02x"},
	"space for T":            {value: with("01T10", "01 10")},
	"offset":                 {value: with("10:00:00Z", "11:00:00+01:00")},
	"no zone":                {value: with("00Z", "00")},
	"--time-zone":            {value: with("T10:00:00Z", " 19:00:00"), zone: "Asia/Tokyo"},
	"Unix seconds":           {value: with(cleanTime, "1772359200")},
	"fractional seconds":     {value: with(cleanTime, "1772359200.000")},
	"Unix milliseconds":      {value: with(cleanTime, `"1772359200000"`)},
	"binary CloudEvent":      {value: bare, headers: "ce_id=evt_1 ce_type=payment.captured ce_time=2026-03-01T10:00:00Z"},
	"structured CloudEvent":  {value: `{"specversion":"1.0",` + cleanID + cleanType + `"time":` + cleanTime + `,"data":` + bare + `}`},
	"Kafka Connect":          {value: `{"schema":{"type":"struct"},"payload":` + clean + `}`},
	"payload as a string":    {value: `{"schema":{"type":"string"},"payload":` + strconv.Quote(clean) + `}`},
	"nothing but a string":   {value: strconv.Quote(clean)},
	"under data":             {value: `{` + cleanID + cleanType + `"timestamp":` + cleanTime + `,"data":{"id":"ch_1",` + bare[1:] + `}`},
	"JSON Schema framing":    {value: framing + clean},
	"major units":            {value: with("10000", `"100.00"`, "320", "3.200"), major: true},
	"its own unit, minor":    {value: plus(`"amount_unit":"minor"`), major: true},
	"its own unit, major":    {value: with("10000", `100,"amountUnit":"Major"`, "320", "3.2")},
	"its own unit, cents":    {value: plus(`"amount_unit":"Cents"`), major: true},
	"exponents":              {value: with("10000", "1E4", "320", "3.20e+2")},
	"metadata as a list":     {value: plus(`"metadata":[ ]`)},
	"compact time":           {value: with(cleanTime, `"20260301100000"`)},
	"compact time with a T":  {value: with(cleanTime, `"20260301T110000+0100"`)},
	"Unix microseconds":      {value: with(cleanTime, "1772359200000000")},
	"Unix nanoseconds":       {value: with(cleanTime, "1772359200000000000")},
	"a zero time beside it":  {value: plus(`"timestamp":0`)},
	"data_base64":            {value: `{"specversion":"1.0",` + cleanID + cleanType + `"time":` + cleanTime + `,"data_base64":` + encoded(bare) + `}`},
	"Connect's decimals": {major: true, value: inConnect(with("10000", `"JxA="`, "320", `{"scale":1,"value":"IA=="}`),
		connectDecimal("amount", "2"), `{"field":"fee","type":"struct","name":"io.debezium.data.VariableScaleDecimal"}`)},
	"a nested decimal": {mapping: `{"fields":{"amount":"/total/value"}}`,
		value: inConnect(with(`"amount":10000`, `"total":{"value":"JxA="}`), `{"field":"total","fields":[`+connectDecimal("value", "0")+`]}`)},
	"our form under theirs": {value: clean, mapping: theirMapping},
	"mapped type":           {value: with("payment.captured", "PaymentCaptured"), mapping: `{"types":{"PaymentCaptured":"payment.captured"}}`},
	"mapped fields": {mapping: theirMapping, headers: "trace=evt_1", value: `{"id":"other","kind":"com.example.payment.captured.v1","fee":320,
		"charge":{"id":"pay_1"},"parties":[{},{"a/b":"m_1"}],"total":{"value":10000,"code":"USD"},"timestamp":1772359200}`},
}

func entries(t *testing.T, flags ledger.Flags, reading decode.Reading) []ledger.Line {
	t.Helper()
	if reading.Refusal != nil {
		t.Fatal(reading.Refusal)
	}
	booking, refusal := reading.Rule.Decide(ledger.State{}, &reading.Event, flags, nil)
	if refusal != nil {
		t.Fatal(refusal)
	}
	return booking.Lines
}

func TestEveryFormGivesTheCleanEventsEntries(t *testing.T) {
	want := ledger.Event{Key: ledger.Key{ID: "evt_1"}, OccurredAt: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), Dated: true, Content: ledger.Content{
		Type: "payment.captured", Subject: ledger.Subject{Kind: "payment", ID: "pay_1"},
		Fields: ledger.Fields{MerchantID: "m_1", Currency: "USD", Amount: 10000, Fee: 320},
	}}
	for name, form := range forms {
		t.Run(name, func(t *testing.T) {
			reading := form.read(t)
			testkit.Equal(t, "event", reading.Event, want)
			testkit.Equal(t, "entries", entries(t, ledger.Flags{}, reading), []ledger.Line{
				{Account: "assets:receivable", Currency: "USD", Amount: 10000},
				{Account: "liabilities:merchants:m_1", Currency: "USD", Amount: -9680},
				{Account: "revenue:fees", Currency: "USD", Amount: -320},
			})
		})
	}
}

func TestNumbersAreIdsLikeTheirDigits(t *testing.T) {
	const large = "12345678901234567890123"
	numbers := sample{value: with(`"evt_1"`, large, `"pay_1"`, "7", `"m_1"`, "8")}.read(t)
	testkit.Equal(t, "event", numbers.Event, sample{value: with("evt_1", large, "pay_1", "7", "m_1", "8")}.read(t).Event)
	testkit.Equal(t, "readable", numbers.Readable(), true)
}

func TestTheMostSpecificKeyWins(t *testing.T) {
	ranked := []sample{
		{value: `"idempotency_key":"0",`}, {headers: "Idempotency-Key=1 "}, {value: `"event_id":"2",`}, {headers: "eventId=3 "},
		{headers: "ce_id=4 "}, {headers: "id=5 "}, {value: `"id":"6",`},
	}
	var all sample
	for i := len(ranked) - 1; i >= 0; i-- {
		all.value, all.headers = all.value+ranked[i].value, all.headers+ranked[i].headers
		testkit.Equal(t, "id", sample{value: with(cleanID, all.value), headers: all.headers}.read(t).ID, strconv.Itoa(i))
	}
	for _, scoped := range []sample{{value: clean, headers: "ce_source=/a"}, {value: `{"specversion":"1.0","source":"/a","data":` + clean + `}`}} {
		testkit.Equal(t, "key", scoped.read(t).Key, ledger.Key{ID: "evt_1", Source: "/a"})
	}
}

func TestAGoOutboxPayloadNeedsAMerchantFromElsewhere(t *testing.T) {
	reading := sample{
		value:   `{"PaymentID":"pay_abc123","Amount":10000,"Currency":"USD","Timestamp":"2026-03-01T10:00:00Z"}`,
		headers: "id=evt_1 type=payment.captured",
	}.read(t)
	testkit.Equal(t, "entries", entries(t, ledger.Flags{DefaultMerchant: "m_1"}, reading),
		entries(t, ledger.Flags{}, sample{value: with("320", "0")}.read(t)))
	if _, refusal := reading.Rule.Decide(ledger.State{}, &reading.Event, ledger.Flags{}, nil); refusal == nil || !strings.Contains(refusal.Message, "--default-merchant") {
		t.Error(refusal)
	}
}

func TestMajorUnitsAreExact(t *testing.T) {
	for text, want := range map[string]int64{
		"10.50 USD": 1050, "10.5 USD": 1050, "10 USD": 1000, "0.29 USD": 29, "9999999999999.99 USD": 999999999999999,
		"1050 JPY": 1050, "1050.00 JPY": 1050, "1.005 BHD": 1005, "1.005 IQD": 1005, "1.0005 CLF": 10005, "1.50 HUF": 150,
		"1.50 IDR": 150, "1.50 BGN": 150, "1.50 HRK": 150,
	} {
		amount, currency, _ := strings.Cut(text, " ")
		reading := sample{value: with("10000", amount, "USD", currency, "320", "0"), major: true}.read(t)
		if reading.Refusal != nil || reading.Amount != want {
			t.Errorf("%s reads as %d, %v", text, reading.Amount, reading.Refusal)
		}
	}
}

func TestFractionsOfASecondAreKept(t *testing.T) {
	for _, moment := range []string{"1772359200.25", "1772359200250", `"2026-03-01 10:00:00.25"`} {
		testkit.Equal(t, moment, sample{value: with(cleanTime, moment)}.read(t).OccurredAt, time.Date(2026, 3, 1, 10, 0, 0, 25e7, time.UTC))
	}
}

func BenchmarkTheCleanEvent(b *testing.B) {
	settings, message := forms["clean"].settings(b), forms["clean"].message()
	b.ReportAllocs()
	for b.Loop() {
		if reading := settings.Decode(message); reading.Refusal != nil {
			b.Fatal(reading.Refusal)
		}
	}
}
