package ledger

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// variable is a name that an expression can read.
type variable struct {
	name  string
	holds *cel.Type
	read  func(*scope) ref.Val
	text  func(*scope) string // set if it is an id or a currency, and so can fill an account's placeholder

	field       *Field      // if it is one
	funds       *accountUse // if it is an account's funds
	live        *variable   // if it is read from an event's inputs: where those get it
	beyondEvent bool
	isLet       bool
	isMoney     bool
	steps       int      // that reading it takes
	meaning     string   // beyond its name: a let's expression, or a field's currency
	units       []string // as for an expression
	ambiguity   string   // if two things have this name, how to tell them apart
}

// describe makes a variable stand for a field.
func (v *variable) describe(f *Field) {
	if v.field = f; f.Type == MoneyField {
		v.meaning, v.units, v.isMoney = f.In, []string{f.In}, true
	}
}

// variables are those that can be read at one place in a rule, by name.
type variables map[string]*variable

func (vs variables) add(v *variable) {
	if vs[v.name] != nil && v.ambiguity == "" {
		v = &variable{name: v.name, holds: v.holds, ambiguity: fmt.Sprintf("%s is both a field and a total: "+
			"write event.%[1]s for the field, or the subject's name and .%[1]s for the total", v.name)}
	}
	vs[v.name] = v
}

// with gives the variables of both.
func (vs variables) with(more variables) variables {
	all := maps.Clone(vs)
	for _, v := range more {
		all.add(v)
	}
	return all
}

// alias adds a variable under its name, and also with a prefix.
func (vs variables) alias(prefix string, v variable) {
	qualified := v
	qualified.name = prefix + "." + v.name
	vs.add(&v)
	vs.add(&qualified)
}

// String lists the names for a message, without those that only say the same with a prefix.
func (vs variables) String() string {
	return strings.Join(slices.DeleteFunc(slices.Sorted(maps.Keys(vs)), func(name string) bool {
		prefix, rest, _ := strings.Cut(name, ".")
		return vs[rest] != nil && prefix != "funds" && prefix != "undone" && prefix != "item"
	}), ", ")
}

var celTypes = map[FieldType]*cel.Type{
	IDField: cel.StringType, TextField: cel.StringType, CurrencyField: cel.StringType, MoneyField: cel.IntType,
	IntegerField: cel.IntType, BooleanField: cel.BoolType, TimeField: cel.TimestampType,
}

// celValue turns one of Values into a value of CEL's. None is the zero of its type, and for a time the start of 1970.
func celValue(holds *cel.Type, value any) ref.Val {
	switch holds {
	case cel.IntType:
		number, _ := value.(int64)
		return types.Int(number)
	case cel.BoolType:
		return types.Bool(value == true)
	}
	text, _ := value.(string)
	if holds == cel.StringType {
		return types.String(text)
	}
	moment := time.Unix(0, 0).UTC()
	if text != "" {
		moment, _ = time.Parse(time.RFC3339Nano, text) // the decoder wrote it
	}
	return types.Timestamp{Time: moment}
}

// isSet is false for the time of a field that was left out.
func isSet(moment time.Time) bool { return !moment.Equal(time.Unix(0, 0)) }

func textVariable(name string, text func(*scope) string) variable {
	return variable{name: name, holds: cel.StringType, text: text, read: func(s *scope) ref.Val { return types.String(text(s)) }}
}

// stateVariable is a number that comes from outside the event.
func stateVariable(name string, number func(*scope) int64) variable {
	return variable{name: name, holds: cel.IntType, beyondEvent: true, read: func(s *scope) ref.Val { return types.Int(number(s)) }}
}

// fieldVariables are an event's fields. A list is read by its columns: splits.amount is the amount of each split.
func fieldVariables(t *Type) variables {
	vs := variables{}
	if t.Kind != nil && !t.Kind.ScopeOnly {
		vs.alias("event", textVariable(t.Kind.IDField(), func(s *scope) string { return s.Content.Subject.ID }))
	}
	for _, f := range t.Fields {
		name, holds := f.Name, celTypes[f.Type]
		v := variable{name: name, holds: holds, read: func(s *scope) ref.Val { return celValue(holds, s.Content.More[name]) }}
		switch f.Type {
		case IDField, CurrencyField:
			v = textVariable(name, func(s *scope) string { return s.Content.Text(name) })
		case MoneyField:
			v.read = func(s *scope) ref.Val { return types.Int(s.Content.Int(name)) }
		case ListField, LinesField:
			for _, item := range f.Items {
				vs.add(columnVariable(f, item))
			}
			continue
		}
		v.describe(f)
		vs.alias("event", v)
		if read := v.read; t.split != "" { // the bare name is the part's
			vs["event."+name].read = func(s *scope) ref.Val { return read(wholeOf(s)) }
		}
	}
	return vs
}

func columnVariable(list, item *Field) *variable {
	holds := celTypes[item.Type]
	v := &variable{name: list.Name + "." + item.Name, holds: cel.ListType(holds), steps: MaxLines, read: func(s *scope) ref.Val {
		var column []ref.Val
		for _, values := range s.Content.List(list.Name) {
			column = append(column, celValue(holds, values[item.Name]))
		}
		return types.NewRefValList(types.DefaultTypeAdapter, column)
	}}
	v.describe(item)
	v.field = nil // a column cannot stand where one field does
	return v
}

// itemVariables are what a line that goes through a list can also read.
func itemVariables(list *Field) variables {
	vs := variables{"index": {name: "index", holds: cel.IntType, read: func(s *scope) ref.Val { return types.Int(s.index) }}}
	for _, f := range list.Items {
		holds := celTypes[f.Type]
		v := &variable{name: "item." + f.Name, holds: holds}
		v.describe(f)
		v.read = func(s *scope) ref.Val { return celValue(holds, s.item[f.Name]) }
		if f.Type == IDField || f.Type == CurrencyField {
			v.text = func(s *scope) string { return v.read(s).Value().(string) }
		}
		vs.add(v)
	}
	return vs
}

var occurredAtVariable = variables{"occurred_at": {
	name: "occurred_at", holds: cel.TimestampType, beyondEvent: true,
	read: func(s *scope) ref.Val { return types.Timestamp{Time: s.event.OccurredAt} },
}}

// stateVariables are the flags, and a subject's totals and kept fields as they stand. kind may be nil.
func stateVariables(kind *Kind) variables {
	vs := variables{}
	addText := func(name string, text func(*scope) string) {
		v := textVariable(name, text)
		v.text, v.beyondEvent = nil, true
		vs.add(&v)
	}
	addText("flags.default_merchant", func(s *scope) string { return s.flags.DefaultMerchant })
	vs.add(new(stateVariable("flags.overcapture_percent", func(s *scope) int64 { return s.flags.OvercapturePercent })))
	if kind == nil {
		return vs
	}
	vs.add(&variable{
		name: "money_moved", holds: cel.BoolType, beyondEvent: true, read: func(s *scope) ref.Val { return types.Bool(s.State.MoneyMoved) },
	})
	for _, kept := range kind.Keeps {
		addText(kind.Name+"."+kept.Name, func(s *scope) string { return s.State.Text(kept.Name) })
	}
	for _, total := range kind.Totals {
		v := stateVariable(total.Name, func(s *scope) int64 { return s.State.Totals.Get(total.Name) })
		v.isMoney = total.Method != Count
		vs.alias(kind.Name, v)
	}
	return vs
}

// beforeVariables are a subject's totals without the event, for its caps.
func beforeVariables(kind *Kind) variables {
	vs := variables{}
	if kind != nil {
		for _, total := range kind.Totals {
			v := stateVariable("before."+total.Name, func(s *scope) int64 { return s.before.Get(total.Name) })
			v.isMoney = total.Method != Count
			vs.add(&v)
		}
	}
	return vs
}

// fundsVariable is the balance of an account, in the event's currency.
func fundsVariable(use accountUse) *variable {
	v := stateVariable("funds."+use.Role, func(s *scope) int64 {
		account := s.knownAccount(&use)
		if account == "" {
			return 0
		}
		return s.books.Holds(BalanceKey{account, s.Content.Currency})
	})
	v.funds, v.isMoney = &use, true
	return &v
}

// asInputs gives the same names, read from what was recorded with the event and not from the books as they stand.
func (vs variables) asInputs() variables {
	inputs := variables{}
	for name, live := range vs {
		inputs[name] = &variable{
			name: name, holds: live.holds, live: live, beyondEvent: true, isMoney: live.isMoney, ambiguity: live.ambiguity,
			read: func(s *scope) ref.Val { return celValue(live.holds, s.Inputs[name]) },
		}
	}
	return inputs
}
