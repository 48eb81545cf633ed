package outbox

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/locks"
	"ledger/internal/store/postgres"
)

const (
	// longestTurn is how long the others wait for a process that froze while it held the lock.
	longestTurn     = 20 * time.Second
	queryTimeout    = time.Minute
	rollbackTimeout = 2 * time.Second
)

// TakeTurn runs pass unless another process holds the lock with the same name.
//
// The lock only reduces duplicates. Each process sends from the oldest unmarked message, so if two do overlap, the first
// copies still arrive in order. The lock is held by an otherwise idle transaction: that works behind PgBouncer, and
// Postgres can always end it, which it cannot do while it writes rows to a frozen client.
func TakeTurn(ctx context.Context, pool *pgxpool.Pool, name string, pass func(context.Context) (more bool, err error)) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tx, err := pool.Begin(ctx)
	if err != nil {
		return false, err
	}
	defer func() {
		// If the pass met a silent connection, this one may be silent too.
		ctx, cancel := context.WithTimeout(ctx, rollbackTimeout)
		defer cancel()
		_ = tx.Rollback(ctx)
	}()
	var ours bool
	if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtextextended('ledger publishes ' || $1::text, 0)`+locks.InThisLedger+`),
		set_config('idle_in_transaction_session_timeout', $2, true)`, name, longestTurn.String()).Scan(&ours, nil); err != nil || !ours {
		return false, err
	}
	if more, err = pass(ctx); postgres.ReadOnly(err) {
		pool.Reset() // after a failover, the pool's connections may all lead to the old primary
	}
	return more, err
}
