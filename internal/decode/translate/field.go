package translate

import (
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
)

// field makes one value: by an expression, from a constant, or as an object or a list of other fields.
type field struct {
	name       string
	expression *expression
	constant   jsontext.Value
	parts      []field
	isList     bool
	place
}

// appendTo leaves the parts that are null out of an object or a list.
func (f field) appendTo(text []byte, s *scope) ([]byte, error) {
	if f.constant != nil {
		return append(text, f.constant...), nil
	}
	if f.expression != nil {
		value, err := s.eval(f.expression)
		if err != nil {
			return nil, err
		}
		if text, err = appendJSON(text, value); err != nil {
			return nil, f.fault("%s: %v", f.expression.text, err)
		}
		return text, nil
	}

	brackets := "{}"
	if f.isList {
		brackets = "[]"
	}
	text = append(text, brackets[0])
	first := len(text)
	for _, part := range f.parts {
		value, err := part.appendTo(nil, s)
		if err != nil {
			return nil, err
		}
		if string(value) == "null" {
			continue
		}
		if len(text) > first {
			text = append(text, ',')
		}
		if !f.isList {
			text = append(rawjson.AppendQuote(text, part.name), ':')
		}
		text = append(text, value...)
	}
	return append(text, brackets[1]), nil
}
