package postgres

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// guard watches the statements of one connection. It keeps a COMMIT from being canceled, and may limit their time.
//
// When pgx gives up on a connection, for a deadline or a broken link, it asks the server to cancel the statement. If that
// is a COMMIT that waits for a synchronous replica, Postgres stops waiting and shows the transaction to everyone, though
// a failover would lose it. So we only hang up: the server goes on waiting, and shows nothing until the replica has it.
type guard struct {
	limit      time.Duration // zero for none
	committing atomic.Bool
	release    context.CancelFunc
}

const commit = "commit" // as pgx spells it

var errCommitting = errors.New("a COMMIT is never canceled")

func installGuard(config *pgx.ConnConfig, limit time.Duration) {
	g, dial := &guard{limit: limit}, config.DialFunc
	config.Tracer = g
	// Once connected, pgx dials only to send a cancel request.
	config.DialFunc = func(ctx context.Context, network, address string) (net.Conn, error) {
		if g.committing.Load() {
			return nil, errCommitting
		}
		return dial(ctx, network, address)
	}
}

func (g *guard) start(ctx context.Context, conn *pgx.Conn, lastSQL string) context.Context {
	if conn.IsClosed() { // nothing more is sent, and pgx may be about to cancel the statement before
		return ctx
	}
	g.committing.Store(lastSQL == commit)
	if deadline, limited := ctx.Deadline(); g.limit > 0 && (!limited || time.Until(deadline) > g.limit) {
		ctx, g.release = context.WithTimeout(ctx, g.limit)
	}
	return ctx
}

func (g *guard) end() {
	if g.release != nil {
		g.release()
		g.release = nil
	}
}

// TraceQueryStart implements pgx.QueryTracer.
func (g *guard) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	return g.start(ctx, conn, query.SQL)
}

// TraceQueryEnd implements pgx.QueryTracer.
func (g *guard) TraceQueryEnd(context.Context, *pgx.Conn, pgx.TraceQueryEndData) { g.end() }

// TraceBatchStart implements pgx.BatchTracer.
func (g *guard) TraceBatchStart(ctx context.Context, conn *pgx.Conn, sent pgx.TraceBatchStartData) context.Context {
	if queries := sent.Batch.QueuedQueries; len(queries) > 0 {
		return g.start(ctx, conn, queries[len(queries)-1].SQL)
	}
	return ctx
}

// TraceBatchQuery implements pgx.BatchTracer.
func (g *guard) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

// TraceBatchEnd implements pgx.BatchTracer.
func (g *guard) TraceBatchEnd(context.Context, *pgx.Conn, pgx.TraceBatchEndData) { g.end() }

// Write runs one statement that changes something, always inside a transaction. The COMMIT of a bare statement cannot be
// told from its work, and would be canceled with it.
func Write(ctx context.Context, db DB, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	pool, bare := db.(*pgxpool.Pool)
	if !bare {
		return db.Exec(ctx, sql, args...)
	}
	err = pgx.BeginTxFunc(ctx, pool, Brief, func(tx pgx.Tx) (err error) {
		tag, err = tx.Exec(ctx, sql, args...)
		return err
	})
	return tag, err
}
