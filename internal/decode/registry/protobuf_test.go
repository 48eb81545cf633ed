package registry_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func TestProtobufFromAnotherClientReadsAsItsJSON(t *testing.T) {
	w, client := loadFile(t, "testdata/protobuf.json")
	const payment = `"payment_id":"pay_1","merchant_id":"m_1","amount":10000,"currency":"USD","occurred_at":"2026-03-01T10:00:00.123Z"`
	for i, clean := range []string{
		`{"id":"evt_1","type":"payment.authorized",` + payment + `}`,
		`{"id":"evt_2","type":"payment.captured","fee":320,"metadata":{"note":"café"},` + payment + `}`,
		`{"id":"evt_3","type":"payment.refunded","payment_id":"pay_1","amount":2500,"fee":80}`,
	} {
		for _, message := range []broker.Message{w.Payment[i], w.InHeaders[i]} {
			reading := read(t, client, message)
			if reading.Refusal != nil {
				t.Fatal(reading.Refusal.Message)
			}
			testkit.Equal(t, clean, reading.Event, read(t, nil, broker.Message{Value: []byte(clean)}).Event)
		}
		corrected := w.InHeaders[i]
		corrected.Value = []byte(clean)
		testkit.Equal(t, "a correction under the same headers", read(t, client, corrected).Refusal, (*ledger.Refusal)(nil))
	}
	refused(t, read(t, nil, w.InHeaders[0]), ledger.Malformed, "--schema-registry-url")
}

// A registry itself answers with a file's text, and lists no reference for the files that it knows.
func TestProtobufAsText(t *testing.T) {
	client := answering(t, http.StatusOK, fmt.Sprintf(`{"schemaType":"PROTOBUF","schema":%q}`, `syntax = "proto3";
		import "confluent/meta.proto"; import "confluent/type/decimal.proto"; import "google/type/money.proto";
		message M {
			confluent.type.Decimal total = 1 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
			double whole = 2; repeated sint64 list = 3; bool flag = 4; google.type.Money money = 5; bytes raw = 6; M next = 7;
		}`))
	message := framed("\x00" + "\x0a\x06\x0a\x02\xfb\xe6\x18\x02" + "\x11\x00\x00\x00\x00\x00\x00\x24\x40" + "\x1a\x02\x01\x04" + "\x2a\x02\x10\x03")
	text, refusal := prepared(t, client, message).Schemas[decode.SchemaID{Number: 7}](message.Value[5:])
	testkit.Equal(t, "refusal", refusal, (*ledger.Refusal)(nil))
	testkit.Equal(t, "JSON", string(text),
		`{"total":-10.50,"whole":10.0,"list":[-1,2],"flag":false,"money":{"currency_code":"","units":3,"nanos":0},"raw":""}`)
}

func TestProtobufThatCannotBeReadNamesItsCause(t *testing.T) {
	const list = `syntax = "proto3"; message L { repeated L items = 1; int64 a_name_that_is_written_for_every_item = 2; }`
	deep := ""
	for range 40 {
		deep = "\x0a" + string(byte(len(deep))) + deep
	}
	for _, c := range []struct {
		schema, payload string
		reason          ledger.Reason
		phrase          string
	}{
		{`message {`, "\x00", ledger.Malformed, "not a valid Protobuf schema"},
		{`syntax = "proto3"; import "gone.proto";`, "\x00", ledger.Malformed, "gone.proto"},
		{list, "", ledger.Malformed, "indexes"},
		{list, "\x02\x02", ledger.Malformed, "indexes"},
		{list, "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00\x00", ledger.Malformed, "indexes"},
		{list, "\x00\x0a\x09", ledger.Malformed, "not Protobuf of that schema"},
		{list, "\x00\x18\x01", ledger.Malformed, "a field that L lacks"},
		{list, "\x00" + deep, ledger.TooLarge, "deep"},
		{list, "\x00" + strings.Repeat("\x0a\x00", 10_000), ledger.TooLarge, "limit"},
	} {
		client := answering(t, http.StatusOK, fmt.Sprintf(`{"schemaType":"PROTOBUF","schema":%q}`, c.schema))
		refused(t, read(t, client, framed(c.payload)), c.reason, c.phrase)
	}
}

func TestMutatedProtobufIsRefusedOrBecomesJSON(t *testing.T) {
	w, client := loadFile(t, "testdata/protobuf.json")
	random := rand.New(rand.NewPCG(1, 1))
	for _, message := range w.Payment {
		schema := prepared(t, client, message).Schemas[decode.SchemaIDs(&message)[1]]
		for range 3000 {
			payload := slices.Clone(message.Value[5:])
			payload[random.IntN(len(payload))] = byte(random.Uint32())
			if text, refusal := schema(payload); refusal == nil && !jsontext.Value(text).IsValid() {
				t.Fatalf("%q became %q", payload, text)
			}
		}
	}
}

func TestAnotherRegistrysFramingIsNamed(t *testing.T) {
	apicurio := []broker.Header{{Name: "apicurio.value.globalId", Value: []byte("\x00\x00\x00\x00\x00\x00\x00\x07")}}
	for phrase, message := range map[string]broker.Message{
		"AWS Glue":          {Value: []byte("\x03\x00" + strings.Repeat("u", 16) + `{"id":"e1"}`)},
		"Apicurio":          {Value: []byte("\x00\x00\x00\x00\x00\x00\x00\x00\x07\x04e1")},
		"Apicurio Registry": {Value: []byte("\x04e1"), Headers: apicurio},
	} {
		refused(t, read(t, nil, message), ledger.Malformed, phrase)
	}
	plain := broker.Message{Value: []byte(`{"id":"e1","type":"payment.created","payment_id":"p1"}`), Headers: apicurio}
	testkit.Equal(t, "JSON under Apicurio's headers", read(t, nil, plain).Refusal, (*ledger.Refusal)(nil))
}
