package decode

import (
	"bytes"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// field is one thing that a message can say, by the name that refusals give it. A rulebook declares those of content.
type field string

// What a message can say beside its content.
const (
	noField              field = ""
	idempotencyKey       field = "idempotency_key"
	idempotencyKeyHeader field = "the header idempotency_key"
	eventID              field = "event_id"
	eventIDHeader        field = "the header event_id"
	cloudEventID         field = "the header ce_id"
	idHeader             field = "the header id"
	bodyID               field = "id"
	bodyType             field = "type"
	typeHeader           field = "the header type"
	cloudEventType       field = "the header ce_type"
	occurredAt           field = "occurred_at"
	timestamp            field = "timestamp"
	cloudEventTime       field = "the header ce_time"
	cloudEventSource     field = "the header ce_source"
	amountUnit           field = "amount_unit"
	ifShort              field = "if_short"
	metadata             field = "metadata"
	memo                 field = "memo"
	postedBy             field = "the header " + PostedByHeader
	nestedBody           field = "payload"
	encodedBody          field = "data_base64"
	connectSchemaField   field = "schema"
	specVersion          field = "specversion"
	envelopeSource       field = "source"
	envelopeTime         field = "time"
)

// The content that the decoder itself has to know.
const (
	currencyCode field = "currency"
	amount       field = "amount"
	lines        field = "lines"
	account      field = "account"
	debit        field = "debit"
	credit       field = "credit"
)

// These find fields by their folded names.
var (
	bodyFields = map[string]field{
		"idempotencykey": idempotencyKey, "eventid": eventID, "id": bodyID, "type": bodyType, "eventtype": bodyType,
		"occurredat": occurredAt, "timestamp": timestamp, "amountunit": amountUnit, "ifshort": ifShort, "metadata": metadata,
		"payload": nestedBody, "data": nestedBody, "specversion": specVersion, "source": envelopeSource, "time": envelopeTime,
		"database64": encodedBody, "schema": connectSchemaField, "account": account, "debit": debit, "credit": credit,
		"memo": memo,
	}
	headerFields = map[string]field{
		"idempotencykey": idempotencyKeyHeader, "eventid": eventIDHeader, "ceid": cloudEventID, "id": idHeader,
		"type": typeHeader, "eventtype": typeHeader, "cetype": cloudEventType, "cetime": cloudEventTime,
		"cesource": cloudEventSource, string(fold(nil, PostedByHeader)): postedBy,
	}
)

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

// stated is the raw JSON that a message gives for one field.
type stated struct {
	field field
	value jsontext.Value
	rival jsontext.Value // a second value that disagrees with the first. It matters only if the field is read.
}

// fields holds what a message states. Most state few fields, and then it allocates nothing.
type fields struct {
	count int
	few   [12]stated
	more  []stated
	// unknown has the names of the members that no type reads, and that look like money.
	unknown []string
}

func (fs *fields) at(i int) *stated {
	if i < len(fs.few) {
		return &fs.few[i]
	}
	return &fs.more[i-len(fs.few)]
}

func (fs *fields) find(f field) *stated {
	few := fs.few[:fs.count-len(fs.more)]
	for i := range few {
		if few[i].field == f {
			return &few[i]
		}
	}
	for i := range fs.more {
		if fs.more[i].field == f {
			return &fs.more[i]
		}
	}
	return nil
}

var nothing stated

// get gives what is stated of a field, which may be nothing. It must not be changed.
func (fs *fields) get(f field) *stated {
	if s := fs.find(f); s != nil {
		return s
	}
	return &nothing
}

func (fs *fields) has(f field) bool { return fs.get(f).value != nil }

// set notes a value. Null and the empty string say nothing.
func (fs *fields) set(f field, value jsontext.Value) {
	if len(value) == 0 || string(value) == "null" || string(value) == `""` {
		return
	}
	if earlier := fs.find(f); earlier != nil {
		if !sameValue(f, earlier.value, value) {
			earlier.rival = value
		}
		return
	}
	if fs.count >= len(fs.few) {
		fs.more = append(fs.more, stated{})
	}
	fs.count++
	*fs.at(fs.count - 1) = stated{field: f, value: value}
}

// forget takes a field away.
func (fs *fields) forget(f field) {
	if s := fs.find(f); s != nil {
		*s = stated{}
	}
}

func sameValue(f field, a, b jsontext.Value) bool {
	a, b = rawjson.Unquote(a), rawjson.Unquote(b)
	if f == bodyType || f == typeHeader || f == currencyCode {
		return bytes.EqualFold(a, b)
	}
	return bytes.Equal(a, b)
}

// first is the first of the candidates that has a value.
func (fs *fields) first(candidates ...field) field {
	for _, f := range candidates {
		if fs.has(f) {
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

// readObject notes the members of a JSON object that we or the rules know.
func (fs *fields) readObject(object []byte, rules *ledger.Rulebook) error {
	var buffer [32]byte
	return rawjson.EachMember(object, func(name []byte, value jsontext.Value) {
		folded := fold(buffer[:0], name)
		if declared, known := rules.FieldNames[string(folded)]; known {
			fs.set(field(declared), value)
		} else if f, known := bodyFields[string(folded)]; known {
			fs.set(f, value)
		} else if len(fs.unknown) < maxUnknown && len(name) <= ledger.MaxIDBytes && looksLikeMoney(folded) && saysAnything(value) {
			fs.unknown = append(fs.unknown, string(name))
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
