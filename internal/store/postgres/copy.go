package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

// Row writes one row's values in COPY's binary format. Each value must have exactly its column's type.
//
// The four tables that get a row for every event are written this way and not by Copy, because pgx looks up a plan for
// each value, which took 40% of the service's time.
type Row struct{ buffer []byte }

// CopyRows inserts a row for each item. columns is a list as SQL writes it.
func CopyRows[T any](ctx context.Context, tx pgx.Tx, table, columns string, items []T, write func(T, *Row)) error {
	if len(items) == 0 {
		return nil
	}
	rows := &copyReader[T]{items: items, write: write, columns: uint16(strings.Count(columns, ",") + 1)}
	rows.buffer = append(make([]byte, 0, 1024), "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	_, err := tx.Conn().PgConn().CopyFrom(ctx, rows, "COPY "+table+" ("+columns+") FROM STDIN BINARY")
	return err
}

// copyReader writes one row at a time, as pgx sends them. So Postgres starts on the first while the rest are made.
type copyReader[T any] struct {
	Row
	sent    int // bytes of the buffer
	items   []T
	write   func(T, *Row)
	columns uint16
}

func (r *copyReader[T]) Read(into []byte) (filled int, _ error) {
	for {
		count := copy(into[filled:], r.buffer[r.sent:])
		if filled, r.sent = filled+count, r.sent+count; filled == len(into) {
			return filled, nil
		}
		if len(r.items) == 0 {
			return filled, io.EOF
		}
		r.buffer, r.sent = binary.BigEndian.AppendUint16(r.buffer[:0], r.columns), 0
		r.write(r.items[0], &r.Row)
		if r.items = r.items[1:]; len(r.items) == 0 {
			r.buffer = binary.BigEndian.AppendUint16(r.buffer, math.MaxUint16)
		}
	}
}

func (r *Row) word(n int) *Row {
	r.buffer = binary.BigEndian.AppendUint32(r.buffer, uint32(n))
	return r
}

func (r *Row) null() *Row { return r.word(-1) }

// Integer writes an integer.
func (r *Row) Integer(n int32) *Row { return r.word(4).word(int(n)) }

// Bigint writes a bigint.
func (r *Row) Bigint(n int64) *Row {
	r.buffer = binary.BigEndian.AppendUint64(r.word(8).buffer, uint64(n))
	return r
}

// BigintOrNull writes NULL for zero.
func (r *Row) BigintOrNull(n int64) *Row {
	if n == 0 {
		return r.null()
	}
	return r.Bigint(n)
}

// Boolean writes a boolean.
func (r *Row) Boolean(b bool) *Row {
	if b {
		return r.Text("\x01")
	}
	return r.Text("\x00")
}

// Text writes text.
func (r *Row) Text(s string) *Row {
	r.word(len(s))
	r.buffer = append(r.buffer, s...)
	return r
}

// Bytes writes bytea or json, and NULL for nil.
func (r *Row) Bytes(b []byte) *Row {
	if b == nil {
		return r.null()
	}
	r.word(len(b))
	r.buffer = append(r.buffer, b...)
	return r
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

// Time writes a timestamptz, and NULL for the zero time.
func (r *Row) Time(t time.Time) *Row {
	if t.IsZero() {
		return r.null()
	}
	return r.Bigint(t.UnixMicro() - postgresEpoch)
}

// Numeric writes a finite numeric.
func (r *Row) Numeric(n pgtype.Numeric) *Row {
	encoded, _ := numericPlan.Encode(n, nil) // only a type other than Numeric could fail
	return r.Bytes(encoded)
}

var numericPlan = pgtype.NumericCodec{}.PlanEncode(nil, pgtype.NumericOID, pgtype.BinaryFormatCode, pgtype.Numeric{})

// Bigints writes a bigint[].
func (r *Row) Bigints(list []int64) *Row { return array(r, pgtype.Int8OID, list, (*Row).Bigint) }

// Texts writes a text[].
func (r *Row) Texts(list []string) *Row { return array(r, pgtype.TextOID, list, (*Row).Text) }

func array[T any](r *Row, elementType int, list []T, write func(*Row, T) *Row) *Row {
	sizeAt := len(r.buffer)
	// The header: a placeholder for the size, one dimension, no NULLs, the type, the length and the first index.
	r.word(0).word(1).word(0).word(elementType).word(len(list)).word(1)
	for _, element := range list {
		write(r, element)
	}
	binary.BigEndian.PutUint32(r.buffer[sizeAt:], uint32(len(r.buffer)-sizeAt-4))
	return r
}
