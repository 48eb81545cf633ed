package decode

import (
	"bytes"
	"cmp"
	"encoding/base64"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// maxEnvelopes allows for Kafka Connect's envelope around a CloudEvent around a body, each as a JSON string.
const maxEnvelopes = 6

var byteOrderMark = []byte("\uFEFF")

// readBody notes the fields of a body and of the envelopes around it. It returns each object that it opened,
// outermost first.
func (r *reader) readBody(body []byte) (objects []jsontext.Value, refusal *ledger.Refusal) {
	body = bytes.TrimPrefix(body, byteOrderMark)
	for range maxEnvelopes {
		if tooDeep(body) {
			return objects, ledger.Refuse(ledger.TooLarge, "the event is nested more than %d deep", ledger.MaxDepth)
		}
		value := jsontext.Value(bytes.TrimSpace(body))
		if holdsObject(value) && value.Kind() == '"' && value.IsValid() {
			body = rawjson.Unquote(value)
			continue
		}
		if value.Kind() != '{' {
			return objects, ledger.Refuse(ledger.Malformed, "the message is not a JSON object: it reads %s", show(value))
		}

		var object fields
		if err := object.readObject(value, r.settings.Rules); err != nil {
			return objects, ledger.Refuse(ledger.Malformed, "the message is not valid JSON: %v", err)
		}
		objects = append(objects, value)
		if body, refusal = r.innerBody(&object); refusal != nil {
			r.absorb(&object, true)
			return objects, refusal
		}
		// An object that states an amount is the event itself, and its "data" is just a field that we do not know.
		isEnvelope := object.first(amount, lines) == noField && holdsObject(body)
		r.absorb(&object, isEnvelope)
		if !isEnvelope {
			return objects, nil
		}
		if holdsObject(object.get(nestedBody).rival) {
			return objects, ledger.Refuse(ledger.Invalid, `the message has two bodies, under "data" or "payload": send one`)
		}
	}
	return objects, ledger.Refuse(ledger.TooLarge, "the event is wrapped in more than %d envelopes", maxEnvelopes)
}

// innerBody gives what an object holds, if it may be an envelope.
func (r *reader) innerBody(object *fields) ([]byte, *ledger.Refusal) {
	body := object.get(nestedBody).value
	switch {
	case body == nil && object.has(encodedBody) && object.has(specVersion) && object.first(amount, lines) == noField:
		decoded, err := base64.StdEncoding.DecodeString(string(rawjson.Unquote(object.get(encodedBody).value)))
		if decoded = bytes.TrimPrefix(decoded, byteOrderMark); (err != nil || !holdsObject(decoded)) && !r.settings.Rules.OfSchema1 {
			return nil, ledger.Refuse(ledger.Malformed, "data_base64 is %s: send the base64 of a JSON object", show(object.get(encodedBody).value))
		}
		return decoded, nil
	case object.has(connectSchemaField) && !r.settings.Rules.OfSchema1:
		return withConnectTypes(object.get(connectSchemaField).value, body), nil
	}
	return body, nil
}

// holdsObject reports whether value is an object, or a string with an object in it.
func holdsObject(value jsontext.Value) bool {
	return jsontext.Value(rawjson.Unquote(value)).Kind() == '{'
}

// What an envelope says of the event ranks as the same thing said in a header. So a CloudEvent reads alike in
// its structured and binary forms, and an envelope's id outranks the id of the thing inside it.
var (
	envelopeRanks = map[field]field{
		bodyID: idHeader, bodyType: typeHeader, occurredAt: cloudEventTime, timestamp: cloudEventTime,
	}
	cloudEventRanks = map[field]field{
		bodyID: cloudEventID, bodyType: cloudEventType, envelopeSource: cloudEventSource, envelopeTime: cloudEventTime,
	}
)

func (fs *fields) absorb(object *fields, isEnvelope bool) {
	var ranks map[field]field
	switch {
	case object.has(specVersion):
		ranks = cloudEventRanks
	case isEnvelope:
		ranks = envelopeRanks
	}
	fs.unknown = append(fs.unknown, object.unknown...)
	for i := range object.count {
		s := object.at(i)
		if s.field == nestedBody || s.field == encodedBody || s.field == connectSchemaField {
			continue
		}
		rank := cmp.Or(ranks[s.field], s.field)
		if fs.set(rank, s.value); s.rival != nil {
			fs.set(rank, s.rival)
		}
	}
}

// readRecordKey takes a subject's id from a record's key, which may be framed, quoted, in Kafka Connect's
// envelope, or an object that names it.
func (r *reader) readRecordKey(subject field, m *broker.Message, eventID string) {
	key, refusal := r.settings.unframe("record's key", unwrap(m.Key, m.Headers, keySchemaHeader))
	if refusal != nil {
		r.refuse(refusal.Reason, "%s", refusal.Message)
		return
	}
	value := asJSON(key)
	if jsontext.Value(key).Kind() == '{' && jsontext.Value(key).IsValid(rawjson.Lenient...) {
		value = key
	}
	for range maxEnvelopes {
		var object fields
		if value.Kind() != '{' || object.readObject(value, r.settings.Rules) != nil {
			break
		}
		inner := object.first(subject, nestedBody)
		if inner == noField || object.get(inner).rival != nil {
			break
		}
		value = object.get(inner).value
	}
	// A producer that keys its records by event id has not named a subject.
	if string(rawjson.Unquote(value)) != eventID {
		r.set(subject, value)
	}
}

// tooDeep reports whether JSON nests past MaxDepth. It stops at the limit, however deep the text goes.
func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= ledger.MaxDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), rawjson.Lenient...)
	for decoder.StackDepth() <= ledger.MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}
