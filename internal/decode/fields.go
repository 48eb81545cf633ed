package decode

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"sync"

	"ledger/internal/broker"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// field is one thing that a message can say. Where several rank for one purpose, the first listed wins.
type field int

const (
	noField field = iota
	idempotencyKey
	idempotencyKeyHeader
	eventID
	eventIDHeader
	cloudEventID
	idHeader
	bodyID
	bodyType
	typeHeader
	cloudEventType
	occurredAt
	timestamp
	cloudEventTime
	cloudEventSource
	paymentID
	payoutID
	merchantID
	processor
	currencyCode
	reference
	amount
	fee
	unsettled
	amountUnit
	from
	to
	ifShort
	lines
	metadata
	postedBy
	account
	debit
	credit
	nestedBody
	specVersion
	envelopeSource
	envelopeTime
	fieldCount
)

// spellings gives each field its names in a body and in headers. The first is the one that messages use.
// Letter case, '_' and '-' do not count.
var spellings = [fieldCount]struct{ body, header []string }{
	idempotencyKey:       {body: []string{"idempotency_key"}},
	idempotencyKeyHeader: {header: []string{"idempotency_key"}},
	eventID:              {body: []string{"event_id"}},
	eventIDHeader:        {header: []string{"event_id"}},
	cloudEventID:         {header: []string{"ce_id"}},
	idHeader:             {header: []string{"id"}},
	bodyID:               {body: []string{"id"}},
	bodyType:             {body: []string{"type", "event_type"}},
	typeHeader:           {header: []string{"type", "event_type"}},
	cloudEventType:       {header: []string{"ce_type"}},
	occurredAt:           {body: []string{"occurred_at"}},
	timestamp:            {body: []string{"timestamp"}},
	cloudEventTime:       {header: []string{"ce_time"}},
	cloudEventSource:     {header: []string{"ce_source"}},
	paymentID:            {body: []string{"payment_id"}},
	payoutID:             {body: []string{"payout_id"}},
	merchantID:           {body: []string{"merchant_id"}},
	processor:            {body: []string{"processor"}},
	currencyCode:         {body: []string{"currency"}},
	reference:            {body: []string{"reference"}},
	amount:               {body: []string{"amount"}},
	fee:                  {body: []string{"fee"}},
	unsettled:            {body: []string{"unsettled"}},
	amountUnit:           {body: []string{"amount_unit"}},
	from:                 {body: []string{"from"}},
	to:                   {body: []string{"to"}},
	ifShort:              {body: []string{"if_short"}},
	lines:                {body: []string{"lines"}},
	metadata:             {body: []string{"metadata"}},
	postedBy:             {header: []string{PostedByHeader}},
	account:              {body: []string{"account"}},
	debit:                {body: []string{"debit"}},
	credit:               {body: []string{"credit"}},
	nestedBody:           {body: []string{"payload", "data"}},
	specVersion:          {body: []string{"specversion"}},
	envelopeSource:       {body: []string{"source"}},
	envelopeTime:         {body: []string{"time"}},
}

var bodyFields, headerFields = func() (body, header map[string]field) {
	body, header = map[string]field{}, map[string]field{}
	for f, spelling := range spellings {
		for _, name := range spelling.body {
			body[string(fold(nil, name))] = field(f)
		}
		for _, name := range spelling.header {
			header[string(fold(nil, name))] = field(f)
		}
	}
	return body, header
}()

func (f field) String() string {
	if names := spellings[f].body; len(names) > 0 {
		return names[0]
	}
	return "the header " + spellings[f].header[0]
}

// fold appends name in lower case and without separators, so that paymentId and PAYMENT_ID are one name.
func fold[Text string | []byte](to []byte, name Text) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			to = append(to, c+'a'-'A')
		case c != '_' && c != '-':
			to = append(to, c)
		}
	}
	return to
}

// fields holds the raw JSON that a message gives for each field.
type fields struct {
	values [fieldCount]jsontext.Value
	// rivals holds a second value that disagrees with the first. It matters only if the field is read.
	rivals map[field]jsontext.Value
}

// set notes a value. Null and the empty string say nothing.
func (fs *fields) set(f field, value jsontext.Value) {
	switch earlier := fs.values[f]; {
	case len(value) == 0 || string(value) == "null" || string(value) == `""`:
	case earlier == nil:
		fs.values[f] = value
	case !sameValue(f, earlier, value):
		if fs.rivals == nil {
			fs.rivals = map[field]jsontext.Value{}
		}
		fs.rivals[f] = value
	}
}

func sameValue(f field, a, b jsontext.Value) bool {
	a, b = unquote(a), unquote(b)
	if f == bodyType || f == typeHeader || f == currencyCode {
		return bytes.EqualFold(a, b)
	}
	return bytes.Equal(a, b)
}

// first is the first of the candidates that has a value.
func (fs *fields) first(candidates ...field) field {
	for _, f := range candidates {
		if fs.values[f] != nil {
			return f
		}
	}
	return noField
}

// readHeaders notes the headers that we know.
func (fs *fields) readHeaders(headers []broker.Header) {
	var buffer [32]byte
	for _, header := range headers {
		if f, known := headerFields[string(fold(buffer[:0], header.Name))]; known {
			fs.set(f, asJSON(header.Value))
		}
	}
}

// readObject notes the members of a JSON object that we know.
func (fs *fields) readObject(object []byte) error {
	var buffer [32]byte
	return eachMember(object, func(name []byte, value jsontext.Value) {
		if f, known := bodyFields[string(fold(buffer[:0], name))]; known {
			fs.set(f, value)
		}
	})
}

// asJSON reads a header or a record key, which is plain text unless a JSON converter has quoted it.
func asJSON(text []byte) jsontext.Value {
	if value := jsontext.Value(text); value.Kind() == '"' && value.IsValid() {
		return bytes.TrimSpace(value)
	}
	quoted, err := jsontext.AppendQuote(nil, text)
	if err != nil {
		return append(append([]byte{'"'}, text...), '"') // keeps the bad bytes, for the id check to refuse
	}
	return quoted
}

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
