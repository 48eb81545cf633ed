// Package outbox sends messages that were written in a transaction, at least once and in order.
package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/event"
	"ledger/internal/postgres"
)

// Message is a message and where it is going.
type Message struct {
	event.Message
	Topic string
}

// Add stores messages, to be sent once the transaction has committed.
func Add(ctx context.Context, tx pgx.Tx, messages []Message) error {
	columns := []string{"topic", "size", "key", "value", "header_names", "header_values"}
	return postgres.Copy(ctx, tx, "outbox", columns, messages, func(m Message, row []any) []any {
		names, values := event.SplitHeaders(m.Headers)
		return append(row, m.Topic, m.Size(), m.Key, m.Value, names, values)
	})
}

// Depth counts the messages that are not sent yet, and gives the time of the oldest.
func Depth(ctx context.Context, db postgres.DB) (count int64, oldest time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT count(*), min(created_at) FROM outbox`).Scan(&count, (*zeronull.Timestamptz)(&oldest))
	return count, oldest, err
}
