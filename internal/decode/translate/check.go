package translate

import (
	"maps"
	"slices"
	"strings"

	"ledger/internal/ledger"
)

// checkNames refuses a name that does not exist, and a let that reads itself.
func (m *Mapping) checkNames() error {
	all := append(slices.Collect(maps.Values(m.lets)), m.when, m.each, m.ignoreIf, m.id, m.theirType)
	all = appendExpressions(all, m.fields)
	for _, r := range m.rules {
		all = append(all, r.condition)
		for _, t := range r.events {
			all = appendExpressions(all, t.fields)
		}
	}
	for _, e := range slices.DeleteFunc(all, func(e *expression) bool { return e == nil }) {
		for _, name := range e.names {
			if m.lets[name] == nil && !slices.Contains(given, name) {
				known := slices.Concat(given, slices.Sorted(maps.Keys(m.lets)))
				return e.fault("there is no %q: an expression reads %s. Write a fixed text as \"'%[1]s'\", or under constants",
					name, strings.Join(known, ", "))
			}
		}
	}
	for name, e := range m.lets {
		if slices.Contains(m.letsOf(e, nil), name) {
			return e.fault("%s reads itself", name)
		}
	}
	return nil
}

// checkItemIDs refuses an id that all the items of a message would share, since equal ones would be booked as one.
func (m *Mapping) checkItemIDs() error {
	names := slices.Clone(m.id.names)
	for _, name := range m.letsOf(m.id, nil) {
		names = append(names, m.lets[name].names...)
	}
	if m.each != nil && !slices.Contains(names, "item") && !slices.Contains(names, "index") {
		return m.id.fault("with `each`, every item needs its own id: read item or index, as in key(message.id, index)")
	}
	return nil
}

func appendExpressions(all []*expression, fields []field) []*expression {
	for _, f := range fields {
		all = appendExpressions(append(all, f.expression), f.parts)
	}
	return all
}

// letsOf appends the lets that an expression reads, and those that they read.
func (m *Mapping) letsOf(e *expression, names []string) []string {
	for _, name := range e.names {
		if m.lets[name] != nil && !slices.Contains(names, name) {
			names = m.letsOf(m.lets[name], append(names, name))
		}
	}
	return names
}

// KeySettings describes how the mapping chooses an event's id. It is stored, so its form must never change.
func (m *Mapping) KeySettings() string {
	parts := []string{m.id.text}
	for _, name := range m.letsOf(m.id, nil) {
		parts = append(parts, name+"="+m.lets[name].text)
	}
	return strings.Join(strings.Fields(strings.Join(parts, ";")), "")
}

// envelope is what any event may have beside the fields of its type.
var envelope = []string{"occurred_at", "amount_unit", "if_short", "metadata"}

// Check refuses a type or a field that some rules do not have.
func (m *Mapping) Check(rules *ledger.Rulebook) error {
	known := slices.Concat(envelope, slices.Sorted(maps.Values(rules.FieldNames)))
	for _, r := range m.rules {
		for _, t := range r.events {
			ours := rules.Types[t.ourType]
			if ours == nil {
				return t.fault("the rules have no type %q: they have %s", t.ourType, rules.TypeNames())
			}
			for _, f := range t.fields {
				if !slices.Contains(known, f.name) {
					return f.fault("%q is not a field: map %s", f.name, strings.Join(known, ", "))
				}
			}
			for _, name := range t.running {
				if f := ours.Field(name); f == nil || f.Type != ledger.MoneyField || ours.Kind == nil {
					return t.fault("a running total is a money field of a type that has a subject, and %q of %s is not", name, ours.Name)
				}
			}
		}
	}
	return nil
}
