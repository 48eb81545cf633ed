package decode

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// A Schema Registry serializer names its schema with a zero byte and a four-byte id, before what it writes. A newer one
// can put that in a header, or there a one and a GUID. For Protobuf, the message's indexes come next in either place.
const (
	idBytes   = 1 + 4
	guidBytes = 1 + 16

	keySchemaHeader   = "__key_schema_id"
	valueSchemaHeader = "__value_schema_id"
)

// SchemaID names a registered schema by one of its two fields.
type SchemaID struct {
	Number int
	GUID   string
}

func (id SchemaID) String() string {
	if id.GUID != "" {
		return id.GUID
	}
	return strconv.Itoa(id.Number)
}

// Schema turns what was written under one registered schema into JSON.
type Schema func(payload []byte) ([]byte, *ledger.Refusal)

// framed is a key or a value without its schema's id.
type framed struct {
	id      SchemaID // zero if it can be read without a schema
	payload []byte
}

// SchemaIDs names the schemas without which a message's key and value cannot be read. Framed JSON needs none.
func SchemaIDs(m *broker.Message) [2]SchemaID {
	return [2]SchemaID{unwrap(m.Key, m.Headers, keySchemaHeader).id, unwrap(m.Value, m.Headers, valueSchemaHeader).id}
}

func unwrap(part []byte, headers []broker.Header, headerName string) framed {
	f := framed{payload: part}
	if id, rest, named := cutID(lastHeader(headers, headerName)); named && len(part) > 0 {
		if f.id = id; !isJSON(part) { // an operator's correction keeps the headers
			return framed{id, slices.Concat(rest, part)}
		}
	} else if id, rest, named := cutID(part); named && id.GUID == "" {
		f = framed{id, rest}
	}
	if f.id != (SchemaID{}) && isJSON(f.payload) {
		return framed{payload: f.payload}
	}
	return f
}

// isJSON allows for Avro, which can begin with either of these bytes too, but does not go on as JSON.
func isJSON(payload jsontext.Value) bool {
	return (payload.Kind() == '{' || payload.Kind() == '"') && payload.IsValid(rawjson.Lenient...)
}

func lastHeader(headers []broker.Header, name string) []byte {
	for _, header := range slices.Backward(headers) {
		if header.Name == name {
			return header.Value
		}
	}
	return nil
}

// cutID takes only ids that a registry can give out, so that stray bytes are not a question that it cannot answer.
func cutID(text []byte) (id SchemaID, rest []byte, named bool) {
	switch {
	case len(text) >= idBytes && text[0] == 0:
		number := binary.BigEndian.Uint32(text[1:])
		return SchemaID{Number: int(number)}, text[idBytes:], number > 0 && number <= math.MaxInt32
	case len(text) >= guidBytes && text[0] == 1:
		guid := fmt.Sprintf("%x-%x-%x-%x-%x", text[1:5], text[5:7], text[7:9], text[9:11], text[11:guidBytes])
		return SchemaID{GUID: guid}, text[guidBytes:], true
	}
	return SchemaID{}, nil, false
}

// unframe gives a key or a value as JSON if it is framed, and otherwise as it is.
func (s *Settings) unframe(what string, f framed) ([]byte, *ledger.Refusal) {
	if f.id == (SchemaID{}) {
		return f.payload, nil
	}
	schema := s.Schemas[f.id]
	if schema == nil {
		return nil, ledger.Refuse(ledger.Malformed, "the %s has Schema Registry framing (schema %s) and is not JSON: "+
			"for Avro or Protobuf, run with --schema-registry-url", what, f.id)
	}
	text, refusal := schema(f.payload)
	if refusal != nil {
		return nil, ledger.Refuse(refusal.Reason, "the %s names schema %s: %s", what, f.id, refusal.Message)
	}
	return text, nil
}

// otherFraming explains a message that is not JSON, if it looks like the work of another registry's serializer.
func otherFraming(m *broker.Message) *ledger.Refusal {
	const glueBytes, apicurioBytes = 2 + 16, 1 + 8
	inHeaders := slices.ContainsFunc(m.Headers, func(h broker.Header) bool { return strings.HasPrefix(h.Name, "apicurio.value.") })
	switch value := m.Value; {
	case len(value) > glueBytes && value[0] == 3 && (value[1] == 0 || value[1] == 5): // a version, and plain or zlib
		return ledger.Refuse(ledger.Malformed, "the message has the framing of AWS Glue Schema Registry, which is not read: "+
			"send JSON, or use a registry with Confluent's API and framing")
	case inHeaders, len(value) > apicurioBytes && string(value[:idBytes]) == "\x00\x00\x00\x00\x00":
		return ledger.Refuse(ledger.Malformed, "the message has Apicurio Registry's own framing, which is not read: have the producer "+
			"put a four-byte id before the value, as Confluent's does, and give Apicurio's ccompat API as --schema-registry-url")
	}
	return nil
}
