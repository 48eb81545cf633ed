// Package translate turns another system's messages into our events, by the ordered rules of a mapping file.
// It is pure, and knows nothing of a rulebook: what it gives is then read like any other event.
package translate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/traits"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// Limits on what one message gives.
const (
	MaxEvents     = 100
	maxEventBytes = 2 * ledger.MaxBytes // of all its events' fields
)

// Mapping is a mapping file with rules. It does not change once it is made.
type Mapping struct {
	Source   string         // scopes its keys, as a CloudEvents source does
	Decimals map[string]int // the places of the source's minor unit, where those are not ISO 4217's

	when, each, ignoreIf *expression
	id, theirType        *expression
	lets                 map[string]*expression
	fields               []field // of every event
	rules                []*rule
}

// rule says what the messages that it matches give.
type rule struct {
	on        []string // their types, in lower case; one may end in *
	condition *expression
	events    []*template // none if it ignores or refuses
	refusal   string
	place
}

// template makes one event.
type template struct {
	ourType string
	suffix  string // tells its key from those of the rule's other events
	running []string
	fields  []field
	place
}

// Event is one thing that a message says.
type Event struct {
	Mapping   *Mapping
	ID        jsontext.Value
	TheirType string
	Type      string // ours; empty unless it is to be booked
	Fields    []Field
	Running   []string // the fields that are running totals
	Rule      string   // the file and line that made it
	Ignored   bool
	Refusal   *ledger.Refusal
}

// Field is one of an event's fields, as JSON.
type Field struct {
	Name  string
	Value jsontext.Value
}

// Translate gives the events of a message, or nil if no mapping recognises it. objects are its body and the envelopes
// around that, outermost first. A message that is recognised gives at least one event, if only a refused one.
func Translate(mappings []*Mapping, objects []jsontext.Value, message *broker.Message) []Event {
	for _, object := range objects {
		body := &container{text: object}
		for _, m := range mappings {
			s := &scope{mapping: m, message: message, body: body, item: body}
			if recognised, _ := s.holds(m.when); recognised { // a condition may fail on messages of another shape
				return s.translate()
			}
		}
	}
	return nil
}

func (s *scope) translate() []Event {
	if s.mapping.each == nil {
		return s.bounded(s.events())
	}
	items, err := s.items()
	switch {
	case err != nil:
		return s.refused(ledger.Invalid, "%v", err)
	case len(items) == 0:
		return []Event{{Mapping: s.mapping, Ignored: true}}
	}
	var events []Event
	for i := 0; i < len(items) && fits(events); i++ {
		one := scope{mapping: s.mapping, message: s.message, body: s.body, item: valueOf(items[i].text), index: i}
		events = append(events, one.events()...)
	}
	return s.bounded(events)
}

func (s *scope) items() ([]member, error) {
	value, err := s.eval(s.mapping.each)
	if list, is := value.(*container); is && list.text.Kind() == '[' {
		return list.all(), nil
	}
	if list, is := value.(traits.Lister); is && list.Size() == types.IntZero {
		return nil, nil
	}
	return nil, cmp.Or(err, s.mapping.each.fault("%s is not a list", s.mapping.each.text))
}

func fits(events []Event) bool {
	size := 0
	for _, e := range events {
		for _, f := range e.Fields {
			size += len(f.Value)
		}
	}
	return len(events) <= MaxEvents && size <= maxEventBytes
}

func (s *scope) bounded(events []Event) []Event {
	if fits(events) {
		return events
	}
	return s.refused(ledger.TooLarge, "one message gives at most %d events, with %d bytes of fields in all", MaxEvents, maxEventBytes)
}

func (s *scope) refused(reason ledger.Reason, format string, args ...any) []Event {
	return []Event{{Mapping: s.mapping, Refusal: ledger.Refuse(reason, format, args...)}}
}

// events gives those of one item, by the first rule that matches it.
func (s *scope) events() []Event {
	base := Event{Mapping: s.mapping}
	id, idErr := s.eval(s.mapping.id)
	if idErr == nil {
		base.ID, idErr = appendJSON(nil, id)
	}
	matched, err := s.match(&base)
	switch {
	case err != nil:
		base.Refusal = ledger.Refuse(ledger.Invalid, "%v", err)
	case matched == nil:
		base.Refusal = ledger.Refuse(ledger.UnknownType, "no rule of the mapping for %s matches this message, whose type is %.100q: "+
			"add one, or pass over it with --ignore-types", s.mapping.Source, base.TheirType)
	case matched.refusal != "":
		base.Refusal = ledger.Refuse(ledger.Invalid, "%s: %s", matched.place, matched.refusal)
	case len(matched.events) == 0:
		base.Ignored = true
		return []Event{base}
	case idErr != nil:
		base.Refusal = ledger.Refuse(ledger.Invalid, "%v", idErr)
	default:
		events := make([]Event, len(matched.events))
		for i, t := range matched.events {
			events[i] = s.event(base, t)
		}
		return events
	}
	base.Fields, _ = s.fill(s.mapping.fields) // as much as can be read, to file its letter
	return []Event{base}
}

func (s *scope) match(e *Event) (*rule, error) {
	if s.mapping.theirType != nil {
		name, err := s.eval(s.mapping.theirType)
		if err != nil {
			return nil, err
		}
		e.TheirType, _ = textOf(name)
	}
	if s.mapping.ignoreIf != nil {
		if ignored, err := s.holds(s.mapping.ignoreIf); err != nil || ignored {
			return new(rule), err
		}
	}
	name := strings.ToLower(e.TheirType)
	isOfType := func(pattern string) bool {
		prefix, open := strings.CutSuffix(pattern, "*")
		return name == pattern || open && strings.HasPrefix(name, prefix)
	}
	for _, r := range s.mapping.rules {
		if r.on != nil && !slices.ContainsFunc(r.on, isOfType) {
			continue
		}
		if holds, err := s.holds(r.condition); err != nil || holds {
			return r, err
		}
	}
	return nil, nil
}

func (s *scope) event(e Event, t *template) Event {
	e.Type, e.Running, e.Rule = t.ourType, t.running, t.String()
	if id, named := textOf(valueOf(e.ID)); named && t.suffix != "" {
		e.ID = rawjson.AppendQuote(nil, id+":"+t.suffix)
	}
	var err error
	if e.Fields, err = s.fill(t.fields); err != nil {
		e.Refusal = ledger.Refuse(ledger.Invalid, "%v", err)
	}
	return e
}

func (s *scope) fill(declared []field) (fields []Field, err error) {
	fields = make([]Field, 0, len(declared))
	for _, f := range declared {
		text, fieldErr := f.appendTo(nil, s)
		if err = cmp.Or(err, fieldErr); fieldErr == nil {
			fields = append(fields, Field{f.name, text})
		}
	}
	return fields, err
}

// place is where something stands in a mapping file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s, line %d", p.file, p.line) }

func (p place) fault(format string, args ...any) error {
	return fmt.Errorf("%s: %s", p, fmt.Sprintf(format, args...))
}
