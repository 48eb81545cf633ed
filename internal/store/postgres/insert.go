package postgres

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
)

// Row takes the values of a new row, in the order of its columns. Each must have exactly its column's type.
type Row interface {
	Integer(int32) Row
	Bigint(int64) Row
	BigintOrNull(int64) Row // NULL for zero
	Boolean(bool) Row
	Text(string) Row
	Bytes([]byte) Row   // bytea, text or json; NULL for nil
	Time(time.Time) Row // NULL for the zero time
	Numeric(pgtype.Numeric) Row
	Bigints([]int64) Row
	Texts([]string) Row
	ByteStrings([][]byte) Row
}

// FewRows is the most that a pipeline inserts without COPY, which is faster but needs a round trip of its own.
const FewRows = 64

// Insert adds a row for each item. columns is a list as SQL writes it. A pipeline may only queue the rows.
func Insert[T any](ctx context.Context, tx Tx, table, columns string, items []T, write func(T, Row)) error {
	p, pipelined := tx.(*Pipeline)
	switch {
	case len(items) == 0:
		return nil
	case !pipelined:
		return copyRows(ctx, tx, table, columns, items, write)
	case len(items) > FewRows:
		if p.Flush(ctx) == nil {
			p.err = copyRows(ctx, tx, table, columns, items, write)
		}
		return p.err
	}
	// Each number of rows is another statement to prepare, so only these are used.
	for _, count := range [...]int{16, 4, 1} {
		for ; len(items) >= count; items = items[count:] {
			var values parameters
			for _, item := range items[:count] {
				write(item, &values)
			}
			p.Queue(insertStatement(table, columns, count, len(values)/count), values...)
		}
	}
	return nil
}

func insertStatement(table, columns string, rows, width int) string {
	var sql strings.Builder
	sql.WriteString("INSERT INTO " + table + " (" + columns + ") VALUES (")
	for i := range rows * width {
		switch {
		case i%width > 0:
			sql.WriteString(", ")
		case i > 0:
			sql.WriteString("), (")
		}
		sql.WriteString("$" + strconv.Itoa(i+1))
	}
	return sql.String() + ")"
}

// parameters is a Row as the arguments of a statement.
type parameters []any

func (p *parameters) add(value any) Row {
	*p = append(*p, value)
	return p
}

func (p *parameters) Integer(n int32) Row           { return p.add(n) }
func (p *parameters) Bigint(n int64) Row            { return p.add(n) }
func (p *parameters) BigintOrNull(n int64) Row      { return p.add(zeronull.Int8(n)) }
func (p *parameters) Boolean(b bool) Row            { return p.add(b) }
func (p *parameters) Text(s string) Row             { return p.add(s) }
func (p *parameters) Bytes(b []byte) Row            { return p.add(b) }
func (p *parameters) Time(t time.Time) Row          { return p.add(zeronull.Timestamptz(t)) }
func (p *parameters) Numeric(n pgtype.Numeric) Row  { return p.add(n) }
func (p *parameters) Bigints(list []int64) Row      { return p.add(append([]int64{}, list...)) }
func (p *parameters) Texts(list []string) Row       { return p.add(append([]string{}, list...)) }
func (p *parameters) ByteStrings(list [][]byte) Row { return p.add(list) }
