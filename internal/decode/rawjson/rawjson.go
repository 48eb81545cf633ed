// Package rawjson reads parts of a JSON text without building its values, so that no number passes through a float.
package rawjson

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// Unquote gives the text of a JSON string, and any other value as it is. Bad UTF-8 stays bad.
func Unquote(value jsontext.Value) []byte {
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

// AppendQuote appends a JSON string. Bad UTF-8 stays bad, since replacing it could make two different ids equal.
func AppendQuote(to []byte, text string) []byte {
	to, err := jsontext.AppendQuote(to, text)
	if err != nil {
		return append(to[:len(to)-1], 0xff, '"')
	}
	return to
}

// Lenient lets through text in metadata or in fields that we pass over, which must not hold up money.
// Our own fields are checked one by one.
var Lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

type parser struct {
	jsontext.Decoder
	input bytes.Buffer
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

var errTrailing = errors.New("more follows the first JSON value")

// EachMember visits the members of a JSON object, or the elements of an array with a nil name.
// What it passes are slices of container.
func EachMember(container []byte, visit func(name []byte, value jsontext.Value)) error {
	p := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.input = *bytes.NewBuffer(container)
	p.Reset(&p.input, Lenient...)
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
		visit(Unquote(name), value)
	}
	if _, err := p.ReadToken(); err != nil {
		return err
	}
	if _, err := p.ReadToken(); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errTrailing)
	}
	return nil
}
