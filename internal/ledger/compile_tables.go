package ledger

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"go.yaml.in/yaml/v4"
)

func (c *compiler) tables(node *yaml.Node) {
	for _, p := range c.pairs(node, maxKinds, "tables") {
		options := c.options(p.value, "a table", "columns", "entries")
		t := &table{name: c.fieldName(p.key, IDField), entries: map[string][]tableRow{}}
		for _, declared := range c.pairs(options["columns"], maxParts, "columns") {
			if c.identifier(declared.key) == "from" {
				c.fail(declared.key, "from is the time at which a row begins: choose another name")
			}
			holds := c.choice(declared.value, "percent", "money", "integer", "boolean", "text", "rounding")
			t.columns = append(t.columns, column{declared.key.Value, columnType(holds)})
		}
		for _, entry := range c.pairs(options["entries"], maxEntries, "entries") {
			t.entries[c.text(entry.key)] = c.tableRows(t, entry.value)
		}
		c.rules.tables = append(c.rules.tables, t)
	}
}

// tableRows reads an entry. A later row changes only the columns that it names.
func (c *compiler) tableRows(t *table, node *yaml.Node) (rows []tableRow) {
	known, row := []string{"from"}, tableRow{table: t, values: make([]map[string]ref.Val, len(t.columns))}
	if isNull(node) {
		return []tableRow{row}
	}
	for _, column := range t.columns {
		known = append(known, column.name)
	}
	for i, item := range c.list(node, maxParts, "rows") {
		options := c.options(item, "an entry of "+t.name, known...)
		from := c.moment(options["from"])
		if i > 0 && !from.After(row.from) {
			c.fail(item, "each row after the first needs a `from` that is later than the one before")
		}
		row = tableRow{t, from, slices.Clone(row.values)}
		for n, column := range t.columns {
			if options[column.name] != nil {
				row.values[n] = c.byCurrency(options[column.name], column.holds)
			}
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		c.fail(node, "an entry needs a row: write {} for one that sets nothing")
	}
	return rows
}

// moment reads a date, which begins at midnight in UTC, or a time with its offset.
func (c *compiler) moment(node *yaml.Node) time.Time {
	if node == nil {
		return time.Time{}
	}
	layout := time.RFC3339
	if len(c.text(node)) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	moment, err := time.Parse(layout, strings.ToUpper(strings.Replace(c.text(node), " ", "T", 1)))
	if err != nil {
		c.fail(node, "%q is not a time: write 2026-03-01, or 2026-03-01T00:00:00+01:00", node.Value)
	}
	return moment
}

// byCurrency reads one value, or a mapping from currencies to values.
func (c *compiler) byCurrency(node *yaml.Node, holds columnType) map[string]ref.Val {
	if node.Kind != yaml.MappingNode {
		if holds == moneyColumn && c.text(node) != "0" {
			c.fail(node, "money needs its currency, and is in minor units: write {USD: 30, EUR: 25}")
		}
		return map[string]ref.Val{"": c.cell(node, holds)}
	}
	values := map[string]ref.Val{}
	for _, p := range c.pairs(node, MaxLines, "currencies") {
		if c.text(p.key) == "other" {
			values[""] = c.cell(p.value, holds)
		} else {
			values[c.currencyCode(p.key)] = c.cell(p.value, holds)
		}
	}
	return values
}

func (c *compiler) cell(node *yaml.Node, holds columnType) ref.Val {
	switch holds {
	case booleanColumn:
		return types.Bool(c.boolean(node))
	case textColumn:
		return types.String(c.text(node))
	case roundingColumn:
		return types.String(c.choice(node, roundings...))
	case percentColumn:
		return types.Int(c.percent(node))
	}
	number := c.integer(node)
	if number < 0 || number > MaxAmount {
		c.fail(node, "%s is out of range: give 0 to 10^15", node.Value)
	}
	return types.Int(number)
}

// percent reads 2.9 or 2.9%, and gives it in millionths.
func (c *compiler) percent(node *yaml.Node) int64 {
	whole, fraction, _ := strings.Cut(strings.TrimSpace(strings.TrimSuffix(c.text(node), "%")), ".")
	const places = 4
	millionths, err := strconv.ParseUint(whole+(fraction + "0000")[:max(places, len(fraction))], 10, 32)
	if err != nil || whole+fraction == "" || len(fraction) > places || millionths > million {
		c.fail(node, "%q is not a percentage: give 0 to 100, with a point and up to %d decimals, such as 2.9", node.Value, places)
	}
	return int64(millionths)
}
