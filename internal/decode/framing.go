package decode

import (
	"encoding/binary"
	"math"

	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// A Schema Registry serializer puts a zero byte and a four-byte schema id before what it writes.
const frameBytes = 5

// Schema turns what was written under one registered schema into JSON.
type Schema func(payload []byte) ([]byte, *ledger.Refusal)

// SchemaID names the schema without which a message's key or value cannot be read. Framed JSON needs none.
func SchemaID(part []byte) (id int, needed bool) {
	id, framed := frame(part)
	if !framed {
		return 0, false
	}
	// Avro can begin with either of these bytes too, but does not go on as JSON.
	payload := jsontext.Value(part[frameBytes:])
	isJSON := (payload.Kind() == '{' || payload.Kind() == '"') && payload.IsValid(lenient...)
	return id, !isJSON
}

// frame takes only ids that a registry can give out, so that stray bytes are not a question that it cannot answer.
func frame(part []byte) (id int, framed bool) {
	if len(part) < frameBytes || part[0] != 0 {
		return 0, false
	}
	number := binary.BigEndian.Uint32(part[1:])
	return int(number), number > 0 && number <= math.MaxInt32
}

// unframe gives a key or a value as JSON if it is framed, and otherwise as it is.
func (s *Settings) unframe(what string, part []byte) ([]byte, *ledger.Refusal) {
	if _, framed := frame(part); !framed {
		return part, nil
	}
	id, needed := SchemaID(part)
	if !needed {
		return part[frameBytes:], nil
	}
	schema := s.Schemas[id]
	if schema == nil {
		return nil, ledger.Refuse(ledger.Malformed, "the %s has Schema Registry framing (schema %d) and is not JSON: "+
			"for Avro, run with --schema-registry-url; Protobuf is not supported", what, id)
	}
	text, refusal := schema(part[frameBytes:])
	if refusal != nil {
		return nil, ledger.Refuse(refusal.Reason, "the %s names schema %d: %s", what, id, refusal.Message)
	}
	return text, nil
}
