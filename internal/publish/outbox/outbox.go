// Package outbox sends messages that were written in a transaction, at least once and each key in order.
//
// relay.go moves rows from a Table to a Target. The tables are ours (outbox.go) and a payment service's (service.go);
// the targets are Kafka (kafka.go) and RabbitMQ (package rabbit).
package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker"
	"ledger/internal/store/postgres"
)

// Message is a message and where it is going.
type Message struct {
	broker.Message
	Topic string // a topic of Kafka, or a routing key of RabbitMQ
}

// Add stores messages in our own table, to be sent once the transaction has committed.
func Add(ctx context.Context, tx postgres.Tx, messages []Message) error {
	const columns = "topic, size, key, value, header_names, header_values"
	return postgres.Insert(ctx, tx, "outbox", columns, messages, func(m Message, row postgres.Row) {
		names, values := broker.SplitHeaders(m.Headers)
		row.Text(m.Topic).Integer(int32(m.Size())).Bytes(m.Key).Bytes(m.Value).ByteStrings(names).ByteStrings(values)
	})
}

// AnyUnsent is SQL for whether our own table has a message.
const AnyUnsent = `(SELECT min(id) FROM outbox) IS NOT NULL`

// Depth counts the messages of our own table that are not sent yet, and returns the time of the oldest.
func Depth(ctx context.Context, db postgres.DB) (count int64, oldest time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT count(*), min(created_at) FROM outbox`).Scan(&count, (*zeronull.Timestamptz)(&oldest))
	return count, oldest, err
}

// OwnTable is the ledger's outbox. It holds dead letters, which need no ordering.
type OwnTable struct{ Pool *pgxpool.Pool }

// Name implements Table.
func (OwnTable) Name() string { return "outbox" }

// Unsent implements Table.
func (t OwnTable) Unsent(ctx context.Context, except []int64) ([]Row, error) {
	rows, err := t.Pool.Query(ctx, `SELECT id, topic, key, value, header_names, header_values FROM (
			SELECT *, sum(size) OVER (ORDER BY id) - size AS bytes_before
			FROM (SELECT * FROM outbox WHERE id NOT IN (SELECT unnest($1::bigint[])) ORDER BY id LIMIT $2) AS oldest) AS sized
		WHERE bytes_before < $3 ORDER BY id`, except, passRows, passBytes)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(found pgx.CollectableRow) (row Row, err error) {
		var names, values [][]byte
		err = found.Scan(&row.ID, &row.Topic, &row.Key, &row.Value, &names, &values)
		row.Headers = broker.JoinHeaders(names, values)
		return row, err
	})
}

// MarkSent implements Table.
func (t OwnTable) MarkSent(ctx context.Context, ids []int64) error {
	_, err := postgres.Write(ctx, t.Pool, `DELETE FROM outbox WHERE id = ANY($1)`, ids)
	return err
}

// Withdraw deletes the unsent messages in which a header has one of some values. It gives their topics and headers.
func Withdraw(ctx context.Context, tx postgres.Tx, header string, values []string) ([]Message, error) {
	rows, err := tx.Query(ctx, `DELETE FROM outbox WHERE header_values[array_position(header_names, $1::bytea)] = ANY($2::bytea[])
		RETURNING topic, header_names, header_values`, []byte(header), postgres.Column(values, func(v string) []byte { return []byte(v) }))
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(found pgx.CollectableRow) (m Message, err error) {
		var names, values [][]byte
		err = found.Scan(&m.Topic, &names, &values)
		m.Headers = broker.JoinHeaders(names, values)
		return m, err
	})
}
