package postgres

import (
	"context"
	"encoding/binary"
	"io"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
)

// copyRow is a Row in COPY's binary format. pgx's own COPY looks up a plan for each value, which took 40% of the
// service's time.
type copyRow struct{ buffer []byte }

func copyRows[T any](ctx context.Context, tx Tx, table, columns string, items []T, write func(T, Row)) error {
	rows := &copyReader[T]{items: items, write: write, columns: uint16(strings.Count(columns, ",") + 1)}
	rows.buffer = append(make([]byte, 0, 1024), "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"...)
	_, err := tx.Conn().PgConn().CopyFrom(ctx, rows, "COPY "+table+" ("+columns+") FROM STDIN BINARY")
	return err
}

// copyReader writes one row at a time, as pgx sends them. So Postgres starts on the first while the rest are made.
type copyReader[T any] struct {
	copyRow
	sent    int // bytes of the buffer
	items   []T
	write   func(T, Row)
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
		r.write(r.items[0], &r.copyRow)
		if r.items = r.items[1:]; len(r.items) == 0 {
			r.buffer = binary.BigEndian.AppendUint16(r.buffer, math.MaxUint16)
		}
	}
}

func (r *copyRow) word(n int) *copyRow {
	r.buffer = binary.BigEndian.AppendUint32(r.buffer, uint32(n))
	return r
}

func (r *copyRow) null() *copyRow { return r.word(-1) }

func (r *copyRow) Integer(n int32) Row { return r.word(4).word(int(n)) }

func (r *copyRow) Bigint(n int64) Row {
	r.buffer = binary.BigEndian.AppendUint64(r.word(8).buffer, uint64(n))
	return r
}

func (r *copyRow) BigintOrNull(n int64) Row {
	if n == 0 {
		return r.null()
	}
	return r.Bigint(n)
}

func (r *copyRow) Boolean(b bool) Row {
	if b {
		return r.Text("\x01")
	}
	return r.Text("\x00")
}

func (r *copyRow) Text(s string) Row {
	r.word(len(s))
	r.buffer = append(r.buffer, s...)
	return r
}

func (r *copyRow) Bytes(b []byte) Row {
	if b == nil {
		return r.null()
	}
	r.word(len(b))
	r.buffer = append(r.buffer, b...)
	return r
}

var postgresEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

func (r *copyRow) Time(t time.Time) Row {
	if t.IsZero() {
		return r.null()
	}
	return r.Bigint(t.UnixMicro() - postgresEpoch)
}

func (r *copyRow) Numeric(n pgtype.Numeric) Row {
	encoded, _ := numericPlan.Encode(n, nil) // only a type other than Numeric could fail
	return r.Bytes(encoded)
}

var numericPlan = pgtype.NumericCodec{}.PlanEncode(nil, pgtype.NumericOID, pgtype.BinaryFormatCode, pgtype.Numeric{})

func (r *copyRow) Bigints(list []int64) Row { return array(r, pgtype.Int8OID, list, (*copyRow).Bigint) }

func (r *copyRow) Texts(list []string) Row { return array(r, pgtype.TextOID, list, (*copyRow).Text) }

func (r *copyRow) ByteStrings(list [][]byte) Row {
	if list == nil {
		return r.null()
	}
	return array(r, pgtype.ByteaOID, list, (*copyRow).Bytes)
}

func array[T any](r *copyRow, elementType int, list []T, write func(*copyRow, T) Row) Row {
	sizeAt := len(r.buffer)
	// The header: a placeholder for the size, one dimension, a flag that Postgres ignores, the type, the length and the first index.
	r.word(0).word(1).word(0).word(elementType).word(len(list)).word(1)
	for _, element := range list {
		write(r, element)
	}
	binary.BigEndian.PutUint32(r.buffer[sizeAt:], uint32(len(r.buffer)-sizeAt-4))
	return r
}
