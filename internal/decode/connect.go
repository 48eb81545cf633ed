package decode

import (
	"bytes"
	"encoding/base64"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
)

// Kafka Connect's JSON converter writes a decimal as the base64 of its unscaled value, and a date as days since 1970.
// Only the schema beside the payload says so.
const (
	connectDecimal  = "org.apache.kafka.connect.data.Decimal"
	connectDate     = "org.apache.kafka.connect.data.Date"
	debeziumDecimal = "io.debezium.data.VariableScaleDecimal"
	debeziumDate    = "io.debezium.time.Date"
)

type connectSchema struct {
	Name       string          `json:"name"`
	Field      string          `json:"field"`
	Fields     []connectSchema `json:"fields"`
	Items      *connectSchema  `json:"items"`
	Parameters struct {
		Scale jsontext.Value `json:"scale"`
	} `json:"parameters"`
}

// withConnectTypes gives a payload in which the decimals and dates of a schema are written plainly.
func withConnectTypes(schemaText, payload jsontext.Value) jsontext.Value {
	var schema connectSchema
	names := func(name string) bool { return bytes.Contains(schemaText, []byte(name)) }
	if !slices.ContainsFunc([]string{connectDecimal, connectDate, debeziumDecimal, debeziumDate}, names) ||
		json.Unmarshal(schemaText, &schema, rawjson.Lenient...) != nil {
		return payload
	}
	return schema.plain(payload)
}

// plain leaves a value that does not fit its schema as it is, to be refused if it is read.
func (s *connectSchema) plain(value jsontext.Value) jsontext.Value {
	switch kind := value.Kind(); {
	case s.Name == connectDecimal && kind == '"':
		return plainDecimal(value, s.Parameters.Scale, value)
	case s.Name == debeziumDecimal:
		var parts struct {
			Scale jsontext.Value `json:"scale"`
			Value jsontext.Value `json:"value"`
		}
		if json.Unmarshal(value, &parts) == nil {
			return plainDecimal(parts.Value, parts.Scale, value)
		}
	case s.Name == connectDate || s.Name == debeziumDate:
		if days, err := strconv.ParseInt(string(value), 10, 32); err == nil && days != 0 {
			return asJSON([]byte(time.Unix(days*24*60*60, 0).UTC().Format(time.DateOnly)))
		}
	case kind == '{' && len(s.Fields) > 0 || kind == '[' && s.Items != nil:
		return s.plainMembers(value)
	}
	return value
}

func (s *connectSchema) plainMembers(container jsontext.Value) jsontext.Value {
	var members [][]byte
	// The container was parsed with the body, so it has no syntax error.
	_ = rawjson.EachMember(container, func(name []byte, value jsontext.Value) {
		if container.Kind() == '[' {
			members = append(members, s.Items.plain(value))
			return
		}
		if at := slices.IndexFunc(s.Fields, func(f connectSchema) bool { return f.Field == string(name) }); at >= 0 {
			value = s.Fields[at].plain(value)
		}
		quoted, _ := jsontext.AppendQuote(nil, name) // a name with bad UTF-8 is none of ours
		members = append(members, slices.Concat(quoted, []byte(":"), value))
	})
	return slices.Concat(container[:1], bytes.Join(members, []byte(",")), container[len(container)-1:])
}

// plainDecimal reads a number in two's complement. If it cannot, it gives otherwise.
func plainDecimal(encoded, scaleText, otherwise jsontext.Value) jsontext.Value {
	const maxBytes = 128
	unscaled, err := base64.StdEncoding.DecodeString(string(rawjson.Unquote(encoded)))
	scale, scaleErr := strconv.Atoi(string(rawjson.Unquote(scaleText)))
	if err != nil || scaleErr != nil || len(unscaled) == 0 || len(unscaled) > maxBytes || max(scale, -scale) > maxExponent {
		return otherwise
	}
	number := new(big.Int).SetBytes(unscaled)
	if unscaled[0] >= 0x80 {
		number.Sub(number, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
	}
	exact, _ := new(big.Rat).SetString(number.String() + "e" + strconv.Itoa(-scale)) // it is well formed
	return jsontext.Value(exact.FloatString(max(scale, 0)))
}
