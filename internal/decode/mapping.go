package decode

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Mapping says where a team's messages keep our fields, and what they call our types.
// The zero Mapping reads our own names.
type Mapping struct {
	places map[string]string // our field -> a JSON Pointer, or headerPrefix and a name
	types  map[string]string // their type, in lower case -> ours
	// Sources are the mappings with rules. The rest applies to the messages that none of them recognises.
	Sources []*translate.Mapping
}

const headerPrefix = "header:"

// replaces gives the fields that a mapped name takes the place of. The mapped value goes into the first.
func replaces(name string) []field {
	if fields := envelopeNames[name]; fields != nil {
		return fields
	}
	return []field{field(name)}
}

// envelopeNames can be mapped beside the fields of the rulebook.
var envelopeNames = map[string][]field{
	"id":          {idempotencyKey},
	"source":      {cloudEventSource},
	"type":        {bodyType, typeHeader, cloudEventType},
	"occurred_at": {occurredAt, timestamp},
	"if_short":    {ifShort},
	"metadata":    {metadata},
}

// ParseMapping reads the simple form of a mapping file: {"fields": {"amount": "/total/value"}, "types": {"TheirName": "our.name"}}.
func ParseMapping(text []byte) (Mapping, error) {
	var file struct {
		Fields map[string]string `json:"fields"`
		Types  map[string]string `json:"types"`
	}
	text = []byte(strings.TrimPrefix(string(text), string(byteOrderMark)))
	if err := json.Unmarshal(text, &file, json.RejectUnknownMembers(true)); err != nil {
		return Mapping{}, fmt.Errorf(`a mapping is a JSON object with "fields" and "types": %w`, err)
	}
	for name, place := range file.Fields {
		if place == "" || !jsontext.Pointer(place).IsValid() && !strings.HasPrefix(place, headerPrefix) {
			return Mapping{}, fmt.Errorf("%s is mapped to %q: give a JSON Pointer such as /total/value, or header:NAME", name, place)
		}
	}
	mapping := Mapping{places: file.Fields, types: map[string]string{}}
	for theirs, ours := range file.Types {
		theirs, ours = strings.ToLower(theirs), strings.ToLower(ours)
		if earlier, seen := mapping.types[theirs]; seen && earlier != ours {
			return Mapping{}, fmt.Errorf("%q is mapped to both %s and %s: letter case does not count", theirs, earlier, ours)
		}
		mapping.types[theirs] = ours
	}
	return mapping, nil
}

// HasSource reports whether a mapping with rules has a source.
func (m Mapping) HasSource(name string) bool {
	return slices.ContainsFunc(m.Sources, func(source *translate.Mapping) bool { return source.Source == name })
}

// MixesForms reports whether there is both a simple mapping and one with rules.
func (m Mapping) MixesForms() bool { return len(m.Sources) > 0 && len(m.places)+len(m.types) > 0 }

// Place is where the mapping looks for a field.
func (m Mapping) Place(name string) string { return m.places[name] }

// KeySettings describes the parts of the mapping that choose an event's key, by the settings that store them.
// Each source scopes its own keys, so adding one changes none.
func (m Mapping) KeySettings() map[string]string {
	settings := map[string]string{"keys": fmt.Sprintf("id=%q source=%q", m.places["id"], m.places["source"])}
	for _, source := range m.Sources {
		settings["keys of "+source.Source] = source.KeySettings()
	}
	return settings
}

// Check refuses a mapping to a field or a type that some rules do not have.
func (m Mapping) Check(rules *ledger.Rulebook) error {
	known := slices.Concat(slices.Collect(maps.Keys(envelopeNames)), slices.Collect(maps.Values(rules.FieldNames)))
	slices.Sort(known)
	for name := range m.places {
		if !slices.Contains(known, name) {
			return fmt.Errorf("%q is not a field: map %s", name, strings.Join(known, ", "))
		}
	}
	for _, ours := range m.types {
		if rules.Types[ours] == nil {
			return fmt.Errorf("%q is not a type: map to %s", ours, rules.TypeNames())
		}
	}
	for _, source := range m.Sources {
		if err := source.Check(rules); err != nil {
			return err
		}
	}
	return nil
}

// idIsSubject reports whether a body's "id" names its subject, and not the event.
func (m Mapping) idIsSubject(rules *ledger.Rulebook) bool {
	return len(m.places) > 0 && slices.ContainsFunc(rules.Kinds, func(k *ledger.Kind) bool { return m.places[k.IDField()] == "/id" })
}

func (m Mapping) translate(eventType string) string {
	eventType = strings.ToLower(eventType)
	if ours, mapped := m.types[eventType]; mapped {
		return ours
	}
	return eventType
}

// apply puts each mapped value in place of what our own names gave. A message that has nothing at a mapped place
// keeps those, so that events in our own form can share the topic. It lists the fields for which that is so.
func (m Mapping) apply(fs *fields, objects []jsontext.Value, headers []broker.Header) (unmatched []Unread) {
	for name, place := range m.places {
		var found fields
		target := replaces(name)[0]
		if wanted, inHeader := strings.CutPrefix(place, headerPrefix); inHeader {
			for _, header := range headers {
				if strings.EqualFold(header.Name, wanted) {
					found.set(target, asJSON(header.Value))
				}
			}
		} else {
			steps := slices.Collect(jsontext.Pointer(place).Tokens())
			for _, object := range objects {
				if !found.has(target) {
					follow(object, steps, func(value jsontext.Value) { found.set(target, value) })
				}
			}
		}
		if !found.has(target) {
			unmatched = append(unmatched, Unread{Cause: Unmatched, Field: name})
			continue
		}
		for _, replaced := range replaces(name) {
			fs.forget(replaced)
		}
		fs.set(target, found.get(target).value)
		fs.set(target, found.get(target).rival)
	}
	return unmatched
}

// follow visits every value that the steps of a JSON Pointer lead to: more than one if a name is repeated.
func follow(value jsontext.Value, steps []string, visit func(jsontext.Value)) {
	if len(steps) == 0 {
		visit(value)
		return
	}
	if kind := value.Kind(); kind == '{' || kind == '[' {
		index := 0
		// The value was parsed with the body, so it has no syntax error.
		_ = rawjson.EachMember(value, func(name []byte, member jsontext.Value) {
			if kind == '{' && string(name) == steps[0] || kind == '[' && strconv.Itoa(index) == steps[0] {
				follow(member, steps[1:], visit)
			}
			index++
		})
	}
}
