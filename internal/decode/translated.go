package decode

import (
	"cmp"
	"slices"
	"strconv"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"
)

// A mapping with rules may give several events for one record. Each is decided as a message of its own, and a letter
// keeps that message: the record's, with PartHeader.

// PartHeader says which of a record's events a message stands for, counting from 1.
const PartHeader = "ledger_part"

// Part is one event of a record.
type Part struct {
	Message broker.Message
	Reading Reading
}

func isPartHeader(header broker.Header) bool { return header.Name == PartHeader }

// IsPart reports whether a message stands for one of several events, and not for its whole record.
func IsPart(m *broker.Message) bool { return slices.ContainsFunc(m.Headers, isPartHeader) }

// Whole gives the record that a message is a part of.
func Whole(m *broker.Message) broker.Message {
	whole := *m
	whole.Headers = slices.DeleteFunc(slices.Clone(m.Headers), isPartHeader)
	return whole
}

// Parts reads all the events of a message. Most have one.
func (s *Settings) Parts(m *broker.Message) []Part {
	whole := Whole(m)
	r := s.open(&whole)
	if r.events == nil {
		return []Part{{*m, r.read(m, Defaults{})}}
	}
	parts := make([]Part, len(r.events))
	for i := range parts {
		if parts[i].Message = whole; len(parts) > 1 {
			number := broker.Header{Name: PartHeader, Value: []byte(strconv.Itoa(i + 1))}
			parts[i].Message.Headers = append(slices.Clip(whole.Headers), number)
		}
		parts[i].Reading = r.readPart(&parts[i].Message, Defaults{})
	}
	return parts
}

// readPart reads the translated event that a message stands for.
func (r *reader) readPart(m *broker.Message, defaults Defaults) Reading {
	number := 1
	for _, header := range m.Headers {
		if isPartHeader(header) {
			number, _ = strconv.Atoi(string(header.Value))
		}
	}
	if number < 1 || number > len(r.events) {
		return Reading{Rule: r.settings.Rules.Fallback, Events: len(r.events), Translated: true, Refusal: ledger.Refuse(ledger.Invalid,
			"this stands for event %d of a message that now gives %d: replay it so that those are read, and then discard it",
			number, len(r.events))}
	}
	e := &r.events[number-1]
	reading := r.readTranslated(e, m, defaults)
	if reading.Events, reading.Translated = len(r.events), true; reading.Refusal != nil && reading.Refusal != e.Refusal {
		reading.Refusal = ledger.Refuse(reading.Refusal.Reason, "%s (mapped by %s)", reading.Refusal.Message, e.Rule)
	}
	return reading
}

// readTranslated takes no id, type or subject from the record's headers or key. Only the mapping chooses those.
func (r *reader) readTranslated(e *translate.Event, m *broker.Message, defaults Defaults) Reading {
	settings := *r.settings
	settings.Mapping = Mapping{}
	ours := reader{settings: &settings, refusal: e.Refusal, decimals: e.Mapping.Decimals}
	ours.set(postedBy, r.get(postedBy).value)
	ours.set(bodyID, e.ID)
	ours.set(cloudEventSource, rawjson.AppendQuote(nil, e.Mapping.Source))
	if e.Ignored || settings.ignores(e.TheirType) {
		ours.set(bodyType, rawjson.AppendQuote(nil, e.TheirType))
		return Reading{Event: ledger.Event{Key: ours.key(defaults.Key), Content: ledger.Content{Type: ours.eventType()}}, Ignored: true}
	}
	ours.set(bodyType, rawjson.AppendQuote(nil, cmp.Or(e.Type, e.TheirType)))
	for _, f := range e.Fields {
		ours.set(field(f.Name), f.Value)
	}
	reading := ours.read(&broker.Message{Time: m.Time}, defaults)
	settings.boundExpansion(&reading, m)
	if len(e.Running) > 0 && reading.Readable() {
		reading.RunningTotals = ledger.Values{}
		for _, name := range e.Running {
			reading.RunningTotals[name] = reading.Int(name)
		}
	}
	return reading
}

// WithoutRules reads messages as they were read before any mapping with rules was added.
func (s *Settings) WithoutRules() *Settings {
	plain := *s
	plain.Mapping.Sources = nil
	return &plain
}
