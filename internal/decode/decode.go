// Package decode turns a message's bytes and headers into a typed event. It does no I/O.
package decode

import (
	"bytes"
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// Settings say how a team's messages are read.
type Settings struct {
	Rules       *ledger.Rulebook // which types there are, and their fields
	IgnoreTypes []string         // globs
	Mapping     Mapping
	MajorUnits  bool
	Zone        *time.Location // for times that name none; nil is UTC
	// BooksZone, if set, gives the zone of an event that is dated with a day alone, unless there is a Zone.
	BooksZone func() *time.Location
	Schemas   map[SchemaID]Schema // whoever decodes a framed message fetches its schemas first
}

// Reading is what a message says. With a Refusal, or when Ignored, Event holds only as much as could be read.
type Reading struct {
	ledger.Event
	Refusal *ledger.Refusal
	Ignored bool
	Rule    *ledger.Type // that it was read by; nil when Ignored
	Unread  []Unread
	// Translated says that a mapping with rules gave it. Events is then the number that the message gives: see Parts.
	Translated bool
	Events     int
}

// PartitionKey is the record key that keeps related events in order.
func (r Reading) PartitionKey() string {
	if r.Rule == nil {
		return r.ID
	}
	return cmp.Or(r.Subject.ID, r.Text(r.Rule.Key), r.ID)
}

// Repeats reports whether the message gave the same event as some booked content.
func (r *Reading) Repeats(booked *ledger.Content) bool {
	return r.Readable() && len(r.Rule.Differences(&r.Content, booked)) == 0
}

// Readable reports whether the message gave a whole event.
func (r *Reading) Readable() bool { return r.Refusal == nil && !r.Ignored }

// NeedsCurrency reports whether the amounts can be read only once the subject's currency is known.
func (r *Reading) NeedsCurrency() bool {
	return r.Refusal != nil && r.Refusal.Reason == ledger.OutOfOrder
}

// Defaults stand in for what a message leaves out.
type Defaults struct {
	Key      ledger.Key // a correction keeps the key of its original
	Type     string     // and its type, unless it names another
	Currency string     // the subject's, which scales amounts in major units
}

// Decode reads a message. Of several events it gives the first, or the one that PartHeader names.
func (s *Settings) Decode(m *broker.Message) Reading {
	return s.DecodeWith(m, Defaults{})
}

// DecodeWith reads a message whose gaps defaults may fill.
func (s *Settings) DecodeWith(m *broker.Message, defaults Defaults) Reading {
	r := s.open(m)
	if r.events != nil {
		return r.readPart(m, defaults)
	}
	return r.read(m, defaults)
}

// open notes the fields of a message, or else its events if a mapping with rules recognises it.
func (s *Settings) open(m *broker.Message) reader {
	r := reader{settings: s}
	r.readHeaders(m.Headers)
	if r.isOurs() || isImported(m) {
		r.settings = &Settings{Rules: s.Rules}
	}
	objects := r.readMessage(m)
	if mapping := r.settings.Mapping; len(mapping.Sources) > 0 {
		r.events = translate.Translate(mapping.Sources, objects, m)
	}
	r.unmatched = r.settings.Mapping.apply(&r.fields, objects, m.Headers)
	return r
}

// read makes an event of the fields that were noted.
func (r *reader) read(m *broker.Message, defaults Defaults) Reading {
	s, opened := r.settings, r.refusal == nil

	var e ledger.Event
	e.Type = cmp.Or(r.eventType(), defaults.Type)
	e.Key = r.key(defaults.Key)
	if s.ignores(e.Type) && (opened || len(m.Headers) > 0) {
		return Reading{Event: e, Ignored: true}
	}

	rule := cmp.Or(s.Rules.Types[e.Type], s.Rules.Fallback)
	switch {
	case e.Type == "":
		r.invalid(bodyType, "name the event's type in the body or in a header")
	case rule == s.Rules.Fallback:
		r.refuse(ledger.UnknownType, "type is %q: send one of %.1500s; or name it in --mapping, --ignore-types or your rulebook",
			e.Type, s.Rules.TypeNames())
	}
	if e.ID == "" {
		r.invalid(bodyID, "give each event its own id, and the same one every time it is sent")
	}
	if e.Source == DownstreamSource {
		r.refuse(ledger.Invalid, "this is the ledger's own notice of something that it has booked: keep --publish-to apart from the events")
	}

	r.majorUnits = r.inMajorUnits(s.MajorUnits)
	r.readContent(&e, rule, m, defaults.Currency)
	if rule.Kind != nil && e.ID == e.Subject.ID && s.Mapping.idIsSubject(s.Rules) && s.Mapping.places["id"] != "/id" {
		r.refuse(ledger.Invalid, "id %q names the %s, so two equal events of it would be booked as one: give each event its own id, "+
			"and give a relay the same --mapping", e.ID, rule.Kind.Name)
	}
	if e.OccurredAt = r.occurredAt(); e.OccurredAt.IsZero() {
		e.OccurredAt = m.Time.UTC().Truncate(time.Microsecond)
	} else {
		e.Dated = true
	}
	e.Metadata = r.metadata()
	reading := Reading{Event: e, Rule: rule, Refusal: r.refusal, Unread: r.unmatched}
	if r.refusal == nil || reading.NeedsCurrency() {
		reading.Unread = append(reading.Unread, r.unread(&e, rule)...)
	}
	s.boundExpansion(&reading, m)
	return reading
}

// readMessage notes the fields of a message's value. It returns each object that it opened, outermost first.
func (r *reader) readMessage(m *broker.Message) (objects []jsontext.Value) {
	switch {
	case m.Unread() != "":
		r.refuse(ledger.TooLarge, "%.500s", m.Unread())
	case len(m.Value) == 0:
		r.refuse(ledger.Malformed, "the message is empty (a tombstone)")
	case len(m.Value) > ledger.MaxBytes:
		r.refuse(ledger.TooLarge, "the message is %d bytes: the limit is %d", len(m.Value), ledger.MaxBytes)
	default:
		var body []byte
		if body, r.refusal = r.settings.unframe("message", unwrap(m.Value, m.Headers, valueSchemaHeader)); r.refusal == nil {
			if objects, r.refusal = r.readBody(body); len(objects) == 0 {
				r.refusal = cmp.Or(otherFraming(m), r.refusal)
			}
		}
	}
	return objects
}

func (s *Settings) ignores(eventType string) bool {
	return eventType != "" && slices.ContainsFunc(s.IgnoreTypes, func(glob string) bool {
		matches, _ := path.Match(strings.ToLower(glob), strings.ToLower(eventType))
		return matches
	})
}

func (r *reader) keyField() field {
	return r.first(idempotencyKey, idempotencyKeyHeader, eventID, eventIDHeader, cloudEventID, idHeader, bodyID)
}

func (r *reader) key(fallback ledger.Key) ledger.Key {
	return ledger.Key{ID: cmp.Or(r.id(r.keyField()), fallback.ID), Source: cmp.Or(r.id(cloudEventSource), fallback.Source)}
}

// eventType is the one type of ours that the message names. A body's "type" is often about something else (a card,
// say), so a name that we do not know yields to one that we do, and the outermost of them is the one reported.
func (r *reader) eventType() string {
	var ours, foreign string
	for _, f := range [...]field{cloudEventType, typeHeader, bodyType} {
		given := r.get(f)
		for _, value := range [...]jsontext.Value{given.value, given.rival} {
			if value == nil {
				continue
			}
			name := rawjson.Unquote(value)
			if len(name) > ledger.MaxIDBytes || !printable(name) {
				name = []byte(show(name))
			}
			translated := r.settings.Mapping.translate(string(name))
			switch _, known := r.settings.Rules.Types[translated]; {
			case !known:
				foreign = cmp.Or(foreign, string(name))
			case ours != "" && ours != translated:
				r.refuse(ledger.Invalid, "type is given twice, as %q and as %q: send it once", ours, translated)
			default:
				ours = translated
			}
		}
	}
	return cmp.Or(ours, foreign)
}

func (r *reader) occurredAt() time.Time {
	moment, other := r.eventTime(occurredAt), r.eventTime(timestamp)
	switch {
	case moment.IsZero() && other.IsZero():
		return r.time(cloudEventTime)
	case moment.IsZero():
		return other
	case !other.IsZero() && !moment.Equal(other):
		r.refuse(ledger.Invalid, "occurred_at is %s but timestamp is %s: send one, or choose with --mapping",
			show(r.get(occurredAt).value), show(r.get(timestamp).value))
	}
	return moment
}

func (r *reader) metadata() []byte {
	value := r.value(metadata)
	if value.Kind() == '[' && len(bytes.TrimSpace(value[1:len(value)-1])) == 0 {
		return nil // PHP writes an empty object so
	}
	if value != nil && value.Kind() != '{' {
		r.invalid(metadata, "send an object")
		return nil
	}
	return value
}

// WithoutType gives the headers that do not name a type.
func (s *Settings) WithoutType(headers []broker.Header) []broker.Header {
	return slices.DeleteFunc(slices.Clone(headers), func(h broker.Header) bool {
		f := headerFields[string(fold(nil, h.Name))]
		return f == typeHeader || f == cloudEventType || strings.EqualFold(headerPrefix+h.Name, s.Mapping.places["type"])
	})
}
