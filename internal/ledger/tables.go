package ledger

import (
	"cmp"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types/ref"
)

// table holds terms that change over time, such as fee plans. An event names an entry in the field that has the table's
// name, and its rule reads the row that was in force when the event occurred.
type table struct {
	name    string
	columns []column
	entries map[string][]tableRow // each in the order of its times
}

type column struct {
	name  string
	holds columnType
}

type tableRow struct {
	table *table
	from  time.Time
	// values has each column's value by currency. One that holds for all stands under the empty code.
	values []map[string]ref.Val
}

type columnType string

const (
	percentColumn  columnType = "percent"
	moneyColumn    columnType = "money"
	integerColumn  columnType = "integer"
	booleanColumn  columnType = "boolean"
	textColumn     columnType = "text"
	roundingColumn columnType = "rounding"
)

const (
	defaultEntry = "default" // for an event that names none
	maxEntries   = 5000
)

var columnTypes = map[columnType]*cel.Type{
	percentColumn: cel.IntType, moneyColumn: cel.IntType, integerColumn: cel.IntType, booleanColumn: cel.BoolType,
	textColumn: cel.StringType, roundingColumn: cel.StringType,
}

// variables are the table's columns, as in plan.fee_percent.
func (t *table) variables() variables {
	vs := variables{}
	for i, column := range t.columns {
		none := celValue(columnTypes[column.holds], nil)
		vs.add(&variable{
			name: t.name + "." + column.name, holds: columnTypes[column.holds], beyondEvent: true, isMoney: column.holds == moneyColumn,
			steps: 5, read: func(s *scope) ref.Val { return cmp.Or(t.read(s, i), none) },
		})
	}
	return vs
}

// read gives a column's value for an event, or nil if its entry leaves that out.
func (t *table) read(s *scope, column int) ref.Val {
	if s.row == nil || s.row.table != t {
		if s.row = t.rowFor(s); s.row == nil {
			return nil
		}
	}
	values := s.row.values[column]
	if values == nil {
		return nil
	}
	value := cmp.Or(values[s.Content.Currency], values[""])
	if value == nil && s.Content.Currency != "" {
		s.refuse(Invalid, "%s %q has no %s for %s: add one to the rulebook, even if it is 0",
			t.name, cmp.Or(s.Content.Text(t.name), defaultEntry), t.columns[column].name, s.Content.Currency)
	}
	return value
}

// rowFor gives the row that was in force when an event occurred, or refuses the event.
func (t *table) rowFor(s *scope) *tableRow {
	name := cmp.Or(s.Content.Text(t.name), defaultEntry)
	rows, known := t.entries[name]
	if !known {
		s.refuse(Invalid, "%s is %q: send one of %.1500s; or add it to the rulebook, under tables",
			t.name, s.Content.Text(t.name), listOf(t.entries))
		return nil
	}
	for i := len(rows) - 1; i >= 0; i-- {
		if !rows[i].from.After(s.event.OccurredAt) {
			return &rows[i]
		}
	}
	s.refuse(Invalid, "%s %q begins at %s, after this event occurred", t.name, name, rows[0].from.Format(time.RFC3339))
	return nil
}
