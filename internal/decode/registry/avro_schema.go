package registry

import (
	avro "github.com/confluentinc/confluent-avro-go/v2"
	"github.com/go-json-experiment/json"

	"ledger/internal/decode"
	"ledger/internal/ledger"
)

// A registry accepts schemas that Avro's specification does not: a name with a hyphen, or a default that does not fit its
// type. Neither matters for reading what was written under that same schema.
func init() { avro.SkipNameValidation = true }

func dropDefaults(schema any) {
	switch schema := schema.(type) {
	case map[string]any:
		delete(schema, "default")
		for _, part := range schema {
			dropDefaults(part)
		}
	case []any:
		for _, part := range schema {
			dropDefaults(part)
		}
	}
}

// compileAvro parses the schemas in order, and reads with the last one.
func compileAvro(files []file) decode.Schema {
	var names avro.SchemaCache // not the library's global one, where two versions of a record would meet
	var schema avro.Schema
	for _, f := range files {
		text, tree := []byte(f.text), any(nil)
		if json.Unmarshal(text, &tree) == nil { // otherwise the library says what is wrong
			dropDefaults(tree)
			text, _ = json.Marshal(tree) // it came from JSON
		}
		var err error
		if schema, err = avro.ParseBytesWithCache(text, "", &names); err != nil {
			return refusing("it is not a valid Avro schema: %.200s", err.Error())
		}
	}
	return func(payload []byte) ([]byte, *ledger.Refusal) { return toJSON(schema, payload) }
}
