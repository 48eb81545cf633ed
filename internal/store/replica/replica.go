// Package replica sends long reads to a Postgres replica, where that changes no answer.
//
// A read goes there only once the replica has all that the primary had committed when the read began. So a client
// cannot tell the two apart, whatever seq it names. If the replica is away or behind, the primary answers.
package replica

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const (
	patience  = time.Second     // for the replica to catch up
	rest      = 5 * time.Second // after it has failed, during which no read waits for it
	pingPause = 2 * time.Second
)

// Router chooses the server for each read.
type Router struct {
	Primary *pgxpool.Pool
	Replica *pgxpool.Pool // nil if there is none

	// Served counts the reads that began on the replica, and FellBack those that the primary had to take or finish.
	Served, FellBack atomic.Int64
	failedAt         atomic.Int64
}

// With the pool's spare ones, conns is more than the requests that an instance runs at once, so that a ping never waits behind them.
const conns = 12

// Open makes the pool of a replica, or nil for an empty URL.
func Open(ctx context.Context, url string) (*pgxpool.Pool, error) {
	if url == "" {
		return nil, nil
	}
	pool, err := postgres.Open(ctx, url, conns)
	if err != nil {
		return nil, fmt.Errorf("--read-database-url: %w", err)
	}
	return pool, nil
}

// Close closes the replica's pool.
func (r *Router) Close() {
	if r.Replica != nil {
		r.Replica.Close()
	}
}

var (
	errBehind     = errors.New("it is behind the primary")
	errNoReplica  = errors.New("it is not a streaming replica")
	errOtherBooks = errors.New("its journal is not the one that the primary shows")
)

// mark is how far the primary had come.
type mark struct {
	position  string // in its write-ahead log
	seq, seal int64
}

const lastEntry = `seq, coalesce(seal, 0) FROM head LEFT JOIN journal USING (seq)`

// Snapshots gives those of one request. A function that they run may be run a second time, on the primary.
func (r *Router) Snapshots(ctx context.Context) postgres.Snapshots {
	primary := postgres.On(r.Primary)
	if r.Replica == nil {
		return primary
	}
	if time.Since(time.Unix(0, r.failedAt.Load())) < rest {
		r.FellBack.Add(1)
		return primary
	}
	needed, err := r.await(ctx)
	if err != nil {
		r.fallBack(ctx, err)
		return primary
	}
	r.Served.Add(1)
	failed := false
	return func(ctx context.Context, read func(pgx.Tx) error) error {
		if !failed {
			err := r.snapshot(ctx, needed, read)
			if failed = ctx.Err() == nil && (postgres.Unavailable(err) || errors.Is(err, errOtherBooks)); !failed {
				return err
			}
			r.fallBack(ctx, err)
		}
		return primary(ctx, read)
	}
}

func (r *Router) fallBack(ctx context.Context, cause error) {
	if ctx.Err() == nil {
		r.failedAt.Store(time.Now().UnixNano())
		r.FellBack.Add(1)
		zerolog.Ctx(ctx).Warn().Err(cause).Msg("the replica cannot be used, so reads go to the primary")
	}
}

// await returns once the replica has replayed what the primary has now.
func (r *Router) await(ctx context.Context) (needed mark, _ error) {
	err := r.Primary.QueryRow(ctx, `SELECT pg_current_wal_flush_lsn()::text, `+lastEntry).Scan(&needed.position, &needed.seq, &needed.seal)
	deadline := time.Now().Add(patience)
	ctx, cancel := context.WithTimeout(ctx, 2*patience)
	defer cancel()
	for ; err == nil; time.Sleep(10 * time.Millisecond) {
		var replayed *bool
		switch err = r.Replica.QueryRow(ctx, `SELECT pg_last_wal_replay_lsn() >= $1::text::pg_lsn`, needed.position).Scan(&replayed); {
		case err != nil:
		case replayed == nil:
			err = errNoReplica
		case *replayed:
			return needed, nil
		case time.Now().After(deadline):
			err = errBehind
		}
	}
	return needed, err
}

// snapshot reads from the replica. The address may lead to another server by now, so the entry is looked for each time.
func (r *Router) snapshot(ctx context.Context, needed mark, read func(pgx.Tx) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go r.watch(ctx, cancel)
	return postgres.Snapshot(ctx, r.Replica, func(tx pgx.Tx) error {
		switch has, err := journal.Has(ctx, tx, needed.seq, needed.seal); {
		case err != nil:
			return err
		case !has:
			return errOtherBooks
		}
		if err := r.confirm(ctx, tx, needed); err != nil {
			return err
		}
		return read(tx)
	})
}

// confirm waits until the primary shows the last entry that a snapshot of the replica has. While the primary waits for
// a synchronous replica it hides that entry, and a failover could still lose it.
func (r *Router) confirm(ctx context.Context, tx pgx.Tx, shown mark) error {
	var last mark
	if err := tx.QueryRow(ctx, `SELECT `+lastEntry).Scan(&last.seq, &last.seal); err != nil || last.seq == shown.seq {
		return err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if has, err := journal.Has(ctx, r.Primary, last.seq, last.seal); has || err != nil {
			return err
		}
	}
	return errOtherBooks
}

// watch ends a read whose server has gone silent. The read itself cannot tell that from a long query.
func (r *Router) watch(ctx context.Context, end func()) {
	defer end()
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingPause):
		}
		pinging, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*pingPause)
		err := r.Replica.Ping(pinging)
		if cancel(); err != nil {
			return
		}
	}
}
