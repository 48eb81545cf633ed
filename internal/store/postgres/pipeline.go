package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Pipeline is a transaction that sends its statements several at a time, to save round trips. They still run one after
// the other, and each sees what has committed by its own start. After one fails, none of the rest runs.
//
// It is also a Tx. A statement that is given to those methods runs at once, after all that are queued.
type Pipeline struct {
	conn    *pgx.Conn
	release func()
	batch   pgx.Batch
	err     error // the first, after which the transaction can only be rolled back
}

// ErrUnconfirmed says that a transaction may or may not have committed.
var ErrUnconfirmed = errors.New("the COMMIT is not confirmed, and may be waiting for a synchronous replica")

// Begin takes a connection, and sends nothing yet. The caller must call End.
func Begin(ctx context.Context, pool *pgxpool.Pool) (*Pipeline, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	p := &Pipeline{conn: conn.Conn(), release: conn.Release}
	p.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	return p, nil
}

// Within gives a pipeline inside a transaction that its caller ends.
func Within(tx pgx.Tx) *Pipeline { return &Pipeline{conn: tx.Conn()} }

// Queue adds a statement to the next round trip.
func (p *Pipeline) Queue(sql string, args ...any) *pgx.QueuedQuery {
	return p.batch.Queue(sql, args...)
}

// Flush sends what is queued, and hands each statement its result.
func (p *Pipeline) Flush(ctx context.Context) error {
	if batch := p.batch; p.err == nil && batch.Len() > 0 {
		p.batch = pgx.Batch{}
		p.err = p.conn.SendBatch(ctx, &batch).Close()
	}
	return p.err
}

// Commit sends what is queued, then one last statement, and the COMMIT. It first waits for any result that the caller
// checks, since that check could not stop a COMMIT which was sent with it.
func (p *Pipeline) Commit(ctx context.Context, last string) error {
	if p.err != nil || slices.ContainsFunc(p.batch.QueuedQueries, func(q *pgx.QueuedQuery) bool { return q.Fn != nil }) {
		if err := p.Flush(ctx); err != nil {
			return err
		}
	}
	reached := false
	p.Queue(last).Exec(func(pgconn.CommandTag) error {
		reached = true
		return nil
	})
	p.Queue(commit)
	err := p.Flush(ctx)
	if err != nil && (reached || Code(err) == "") {
		return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
	}
	return err
}

// End rolls back what has not committed. If that fails, the pool closes the connection, which has the same effect.
func (p *Pipeline) End(ctx context.Context) {
	if p.conn.PgConn().TxStatus() != 'I' {
		_, _ = p.conn.Exec(ctx, `ROLLBACK`)
	}
	p.release()
}

// Exec implements Tx.
func (p *Pipeline) Exec(ctx context.Context, sql string, args ...any) (tag pgconn.CommandTag, err error) {
	p.Queue(sql, args...).Exec(func(result pgconn.CommandTag) error {
		tag = result
		return nil
	})
	err = p.Flush(ctx)
	return tag, err
}

// Query implements Tx.
func (p *Pipeline) Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error) {
	if err := p.Flush(ctx); err != nil {
		return nil, err
	}
	return p.conn.Query(ctx, sql, args...)
}

// QueryRow implements Tx.
func (p *Pipeline) QueryRow(ctx context.Context, sql string, args ...any) pgx.Row {
	if err := p.Flush(ctx); err != nil {
		return failedRow{err}
	}
	return p.conn.QueryRow(ctx, sql, args...)
}

type failedRow struct{ err error }

func (r failedRow) Scan(...any) error { return r.err }

// Conn implements Tx. Whoever uses it must flush first.
func (p *Pipeline) Conn() *pgx.Conn { return p.conn }

// Send runs a statement whose result is not needed. A pipeline only queues it.
func Send(ctx context.Context, db DB, sql string, args ...any) error {
	if p, pipelined := db.(*Pipeline); pipelined {
		p.Queue(sql, args...)
		return nil
	}
	_, err := Write(ctx, db, sql, args...)
	return err
}

// Read is a query that can be run at once, or queued. The zero Read finds nothing, and is not sent.
type Read[T any] struct {
	SQL  string
	Args []any
	Scan func(pgx.Rows) (T, error)
}

// Rows is the Read that scans each row into a new T, at the places that targets names.
func Rows[T any](targets func(*T) []any, sql string, args ...any) Read[[]*T] {
	return Read[[]*T]{sql, args, func(rows pgx.Rows) ([]*T, error) {
		return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*T, error) {
			item := new(T)
			return item, row.Scan(targets(item)...)
		})
	}}
}

// From runs the query.
func (r Read[T]) From(ctx context.Context, db DB) (none T, _ error) {
	if r.SQL == "" {
		return none, nil
	}
	rows, err := db.Query(ctx, r.SQL, r.Args...)
	if err != nil {
		return none, err
	}
	return r.Scan(rows)
}

// Queue has the next flush call use with the result.
func (r Read[T]) Queue(p *Pipeline, use func(T)) {
	if r.SQL == "" {
		return
	}
	p.Queue(r.SQL, r.Args...).Query(func(rows pgx.Rows) error {
		found, err := r.Scan(rows)
		if err == nil {
			use(found)
		}
		return err
	})
}
