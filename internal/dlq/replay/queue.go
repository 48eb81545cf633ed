package replay

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker/rabbit"
	"ledger/internal/dlq"
)

// QueueProgress is the Progress of the consumers of a queue. The instance that reads a mark calls Reached, and so makes
// the last tries.
type QueueProgress struct {
	moment
	Pool       *pgxpool.Pool
	Queue      *rabbit.Queue
	MaxRetries int
}

// Advance puts a mark at the queue's end, if a letter or a timer waits for one.
func (q *QueueProgress) Advance(ctx context.Context) error {
	wanted, now, err := dlq.AnyHeldBack(ctx, q.Pool, q.MaxRetries, q.ReadThrough())
	if err != nil || !wanted {
		return err
	}
	return q.Queue.Mark(ctx, now)
}
