package replay

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/book"
	"ledger/internal/store/timers"
)

// passAlarms keeps a transaction about as long as one of the consumer's, so that the two take turns at the journal's head.
const passAlarms = 2000

// Timers books the events that are due. Every instance runs one.
type Timers struct {
	Pool     *pgxpool.Pool
	Booker   *book.Booker
	Progress Progress
	Topic    string // whose dead letters take those of these events
}

// Pass runs the first alarms whose time the broker has been read through, and reports whether there were any.
func (t Timers) Pass(ctx context.Context) (more bool, err error) {
	if !t.Booker.Rules.Last().HasTimers {
		return false, nil
	}
	alarms, err := timers.Due(ctx, t.Pool, t.Progress.ReadThrough(), t.Booker.BatchSize(passAlarms))
	if err != nil || len(alarms) == 0 {
		return false, err
	}
	_, err = t.Booker.Book(ctx, book.Work{Alarms: alarms, Topic: t.Topic})
	return true, err
}
