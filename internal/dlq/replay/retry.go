// Package replay tries letters again: waiting ones on their schedule, and dead ones in bulk when an operator asks.
// It also books the events whose timers are due, which wait for the broker as a last retry does.
package replay

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
)

// A pass takes no more than this, so that it holds the journal's head only briefly.
const (
	passLetters = 500
	passBytes   = 4 << 20
)

// Progress knows how far the broker has been read. A letter's last retry waits for that: what it needs may lie in
// another partition's backlog, and that is no reason for it to die.
type Progress interface {
	// ReadThrough is a time, by the database's clock, such that all that the broker then held has been read.
	ReadThrough() time.Time
	// Advance takes a step toward a later ReadThrough.
	Advance(context.Context) error
}

// moment holds a ReadThrough.
type moment struct{ micros atomic.Int64 }

// ReadThrough implements Progress.
func (m *moment) ReadThrough() time.Time { return time.UnixMicro(m.micros.Load()) }

// Reached says that all that the broker held at some time has been read.
func (m *moment) Reached(mark time.Time) { m.micros.Store(mark.UnixMicro()) }

// Retrier gives waiting letters their further tries. Every instance runs one.
type Retrier struct {
	Pool     *pgxpool.Pool
	Booker   *book.Booker
	Progress Progress
}

// Pause is the time between two passes that find nothing to do.
func (r Retrier) Pause() time.Duration {
	return min(max(r.Booker.RetryBackoff/2, 10*time.Millisecond), 500*time.Millisecond)
}

// Watch is a loop's pass that learns how far the broker is read.
func (r Retrier) Watch(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	return false, r.Progress.Advance(ctx)
}

// Pass retries the letters that are due, and reports whether there were any.
func (r Retrier) Pass(ctx context.Context) (more bool, err error) {
	readThrough := r.Progress.ReadThrough()
	ids, err := dlq.Due(ctx, r.Pool, r.Booker.MaxRetries, readThrough, passLetters, passBytes)
	if err != nil || len(ids) == 0 {
		return false, err
	}
	commands := postgres.Column(ids, func(id string) book.Command { return book.Command{LetterID: id, Action: history.Retry} })
	_, err = r.Booker.Book(ctx, book.Work{Commands: commands, ReadThrough: readThrough})
	return true, err
}
