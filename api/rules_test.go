package api_test

import (
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func TestTheSchemaDescribesRulebooks(t *testing.T) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(api.RulebookSchema))
	testkit.Check(t, err)
	compiler := jsonschema.NewCompiler()
	testkit.Check(t, compiler.AddResource("schema.json", document))
	schema := compiler.MustCompile("schema.json")
	validate := func(text string) error {
		var value any
		testkit.Check(t, yaml.Unmarshal([]byte(text), &value))
		return schema.Validate(value)
	}

	shop, err := os.ReadFile("../docs/examples/shop.yaml")
	testkit.Check(t, err)
	platform, err := ledger.Shipped("platform")
	testkit.Check(t, err)
	for _, text := range []string{ledger.Standard().Text, platform.Text, string(shop), "extends: standard\ntypes: {transfer: null, payout.sent: {lines+: []}}"} {
		testkit.Check(t, validate(text))
	}
	for right, wrong := range map[string]string{"at_most": "atmost", "amount: money": "amount: float", "equity:points": "points", "uses: count": "uses: many"} {
		if validate(strings.Replace(string(shop), right, wrong, 1)) == nil {
			t.Errorf("the schema allows %s", wrong)
		}
	}

	// The compiler lists a part's options when it meets one that it does not know.
	for _, part := range []string{
		"x: 1", "accounts: {a: {x: 1}}", "subjects: {s: {x: 1}}", "subjects: {s: {keeps: {k: {x: 1}}}}", "types: {t: {x: 1}}",
		"types: {t: {fields: {f: {x: 1}}}}", "types: {t: {lines: [{x: 1}]}}", "types: {t: {caps: [{x: 1}]}}", "examples: [{x: 1}]",
		"tables: {t: {x: 1}}", "subjects: {s: {parts: {x: 1}}}", "types: {payout.sent: {totals: {sent: {x: 1}}}}",
	} {
		_, err := ledger.Parse("own.yaml", []byte("extends: standard\n"+part))
		for option := range strings.SplitSeq(regexp.MustCompile(`it can have (.*)`).FindStringSubmatch(err.Error())[1], ", ") {
			if !bytes.Contains(api.RulebookSchema, []byte(`"`+option+`":`)) {
				t.Errorf("the schema lacks the option %s", option)
			}
		}
	}
}
