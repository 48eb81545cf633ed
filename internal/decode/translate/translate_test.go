package translate_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

const header = "source: shop\nid: message.id\n"

func TestExpressions(t *testing.T) {
	const body = `{"id":7,"shop":"a:b","empty":"","null":null,"price":10.50,"big":99999999999999999999,"flag":true,"twice":1,"twice":2,` +
		`"list":[{"n":1},"two"],"data":{"x.one":1,"x.two":"2","y":3}}`
	for expression, want := range map[string]string{
		`message.list[0].n + 1`:      `2`,
		`message.gone.further[3].on`: `null`,
		`message.list[2]`:            `null`,
		`message.list[0]`:            `{"n":1}`,
		`message.price`:              `"10.50"`,
		`message.big`:                `"99999999999999999999"`,
		`first(message.gone, message.empty, message.id)`:   `7`,
		`key(message.shop, message.id)`:                    `"a%3Ab:7"`,
		`key('a', 'b:7')`:                                  `"a:b%3A7"`,
		`key(message.gone, message.id)`:                    `null`,
		`'null' in message && !('gone' in message)`:        `true`,
		`'two' in message.list && size(message.list) == 2`: `true`,
		`lower(message.flag) + lower('X')`:                 `"truex"`,
		`members(message.data, 'x.')`:                      `{"one":1,"two":"2"}`,
		`headers['trace-id']`:                              `"t1"`,
		`share(message.id, 1, 2) + int('4')`:               `7`,
		`message.price * 100`:                              `not of the kind`,
		`message.gone + 1`:                                 `is missing`,
		`message.twice`:                                    `given twice`,
		`message.id / 0`:                                   `division by zero`,
		`message.id * 9223372036854775807`:                 `overflow`,
		`[1]`:                                              `in YAML`,
	} {
		m, err := translate.Parse("m.yaml", fmt.Appendf(nil, "%srules: [{book: {type: t, value: %q}}]", header, expression))
		testkit.Check(t, err)
		message := &broker.Message{Headers: []broker.Header{{Name: "Trace-Id", Value: []byte("t1")}}}
		switch e := translate.Translate([]*translate.Mapping{m}, []jsontext.Value{[]byte(body)}, message)[0]; {
		case e.Refusal == nil:
			testkit.Equal(t, expression, string(e.Fields[0].Value), want)
		case !strings.Contains(e.Refusal.Message, want) || !strings.HasPrefix(e.Refusal.Message, "m.yaml, line 3: "):
			t.Errorf("%s: %s", expression, e.Refusal.Message)
		}
	}
}

func TestABadMappingNamesItsLineAndFault(t *testing.T) {
	const capture = header + "rules:\n  - book: {type: payment.captured, %s}"
	for text, want := range map[string]string{
		"rules: [":                                               "not one YAML document",
		"id: message.id\nrules: []":                              "needs `source`",
		"extends: paypal":                                        `line 1: there is no preset "paypal"`,
		header + "rule: []":                                      `line 3: there is no "rule" here`,
		header + "id: message.key":                               "line 3: id is given twice",
		header + "when: !message.test":                           "line 3: put quotes",
		header + "decimals: {ISK: two}":                          "decimals of ISK",
		header + "let: {a: b, b: a}":                             "reads itself",
		header + "let: {item: 1}":                                "cannot be a name",
		header + "rules: [{if: 'true'}]":                         "either `book`",
		header + "rules: [{on: a, ignore: b}]":                   "say where a message has its type",
		header + "rules: [{on: a*b, ignore: b}]":                 "only the end",
		header + "rules: [{book: [{type: a}, {type: b}]}]":       "its own `suffix`",
		header + "rules: [{book: {type: a}}]":                    `no type "a"`,
		fmt.Sprintf(capture, "processor: acme"):                  `line 4: there is no "acme"`,
		fmt.Sprintf(capture, "amonut: 1"):                        `"amonut" is not a field`,
		fmt.Sprintf(capture, "id: 1"):                            `"id" is not a field`,
		fmt.Sprintf(capture, "amount: message.a * 0.5"):          "whole numbers",
		fmt.Sprintf(capture, "amount: double(message.a)"):        "double() cannot be used",
		fmt.Sprintf(capture, "amount: first(message.a)"):         "first",
		fmt.Sprintf(capture, "amount: max(1, 2)"):                "put quotes",
		header + "each: message.lines":                           "its own id",
		header + "let: {a: &x 1, b: *x}":                         "aliases",
		`{"source": "a" "rules": []}`:                            "not one YAML document",
		fmt.Sprintf(capture, "amount: 1, running: fee"):          "no such field",
		fmt.Sprintf(capture, "reference: 1, running: reference"): "a running total is a money field",
	} {
		testkit.Equal(t, "it has rules", translate.HasRules([]byte(text)), true)
		m, err := translate.Parse("m.yaml", []byte(text))
		if err == nil {
			err = m.Check(ledger.Standard())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, released := range []string{`{"fields": {"source": "/rules"}}`, "\uFEFF{\n\t\"types\": {}\n}", `{"fields": `} {
		testkit.Equal(t, released, translate.HasRules([]byte(released)), false)
	}
}

func decoder(t *testing.T, texts ...string) *decode.Settings {
	settings := &decode.Settings{Rules: ledger.Standard(), MajorUnits: true}
	for _, text := range texts {
		m, err := translate.Parse("m.yaml", []byte(text))
		testkit.Check(t, err)
		settings.Mapping.Sources = append(settings.Mapping.Sources, m)
	}
	return settings
}

func TestOnlyTheMappingChoosesAnEventsKeyAndUnit(t *testing.T) {
	settings := decoder(t, "extends: stripe\nfields: {metadata: {cart: object.metadata.cart}}", "extends: adyen")
	headers := []broker.Header{{Name: "ce_id", Value: []byte("other")}, {Name: "ce_source", Value: []byte("/relay")}, {Name: "type", Value: []byte("transfer")}}
	sale := traffic.Stripe(1, "charge.succeeded", `"id":"ch_1","amount":450,"amount_captured":450,"captured":true,"metadata":{"order_id":"o7","cart":3}`)
	item := strings.Replace(traffic.AdyenItem(1, "CAPTURE", "C1", 450), `"success"`, `"additionalData":{"metadata.cart":"3","cardSummary":"1111"},"success"`, 1)
	for body, want := range map[string]string{
		sale: `{evt_1 stripe} ch_1 450 {"order_id":"o7","stripe_type":"charge.succeeded","stripe_metadata":{"order_id":"o7","cart":3},"cart":3}`,
		`{"schema":null,"payload":` + traffic.Adyen(item) + `}`: `{CAPTURE:C1 adyen} A1 450 ` +
			`{"order_id":"order-7","adyen_type":"CAPTURE","adyen_metadata":{"cart":"3"}}`,
	} {
		r := settings.Decode(&broker.Message{Value: []byte(body), Headers: headers})
		testkit.Equal(t, "refusal", r.Refusal, (*ledger.Refusal)(nil))
		testkit.Equal(t, "event", fmt.Sprintf("%v %s %d %s", r.Key, r.PartitionKey(), r.Amount, r.Metadata), want)
		testkit.Equal(t, "what a relay sees", settings.Identify([]byte(body)), decode.Identity{Key: r.Key, Keyed: true, Subject: r.Subject.ID})
	}
	settings.IgnoreTypes = []string{"charge.*"}
	testkit.Equal(t, "--ignore-types takes their types", settings.Decode(&broker.Message{Value: []byte(sale)}).Ignored, true)
}

func TestMutatedWebhooksGiveEventsOrRefusals(t *testing.T) {
	settings, random := decoder(t, "extends: stripe", "extends: adyen-auto-capture"), rand.New(rand.NewPCG(1, 1))
	values := []string{`null`, `[]`, `{}`, `""`, `-1`, `1.5`, `1e400`, `true`, "\"\xff\"", `"\u0000"`, `[[1]]`, `9223372036854775807`}
	for _, body := range []string{
		traffic.Stripe(1, "charge.captured", `"id":"ch_1","amount":5,"amount_captured":5,"transfer_data":{"amount":4},"currency":"isk"`),
		traffic.Adyen(traffic.AdyenItem(1, "AUTHORISATION", "A1", 1), traffic.AdyenItem(2, "REFUND", "R1", 1)),
	} {
		members := strings.Split(body, `":`)
		for range 1500 {
			at := 1 + random.IntN(len(members)-1)
			changed := strings.Join(members[:at], `":`) + `":` + values[random.IntN(len(values))] + `,"was":` + strings.Join(members[at:], `":`)
			for _, part := range settings.Parts(&broker.Message{Value: []byte(changed)}) {
				r := settings.Decode(&part.Message)
				if r.Readable() && (r.ID == "" || r.Subject.ID == "" || r.Amount < 0) || cmp.Or(r.Key, part.Reading.Key) != part.Reading.Key {
					t.Fatalf("%s gave %+v", changed, r)
				}
			}
		}
	}
}
