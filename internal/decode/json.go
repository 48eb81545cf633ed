package decode

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/ledger"
)

// unquote gives the text of a JSON string, and any other value as it is. Bad UTF-8 stays bad.
func unquote(value jsontext.Value) []byte {
	if len(value) < 2 || value[0] != '"' {
		return value
	}
	if bytes.IndexByte(value, '\\') < 0 {
		return value[1 : len(value)-1]
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return []byte{0xff}
	}
	return text
}

// Text in metadata or in fields that we pass over must not hold up money, so the parser lets it through.
// Our own fields are checked one by one.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

type parser struct {
	jsontext.Decoder
	input bytes.Buffer
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

var errTrailing = errors.New("more follows the first JSON value")

// eachMember visits the members of a JSON object, or the elements of an array with a nil name.
// What it passes are slices of container.
func eachMember(container []byte, visit func(name []byte, value jsontext.Value)) error {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.input = *bytes.NewBuffer(container)
	p.Reset(&p.input, lenient...)
	next := func() (jsontext.Value, error) {
		value, err := p.ReadValue()
		end := int(p.InputOffset())
		return container[end-len(value) : end], err
	}

	opening, err := p.ReadToken()
	if err != nil {
		return err
	}
	named := opening.Kind() == '{'
	for kind := p.PeekKind(); kind != '}' && kind != ']'; kind = p.PeekKind() {
		var name jsontext.Value
		if named {
			if name, err = next(); err != nil {
				return err
			}
		}
		value, err := next()
		if err != nil {
			return err
		}
		visit(unquote(name), value)
	}
	if _, err := p.ReadToken(); err != nil {
		return err
	}
	if _, err := p.ReadToken(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errTrailing)
	}
	return nil
}

// tooDeep reports whether JSON nests past MaxDepth. It stops at the limit, however deep the text goes.
func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= ledger.MaxDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), lenient...)
	for decoder.StackDepth() <= ledger.MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
