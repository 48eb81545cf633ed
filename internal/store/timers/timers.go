// Package timers stores when to look at a subject's timers, and what those will release. The timers themselves are a
// part of their subject.
package timers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Alarm asks for the timers of a subject that are due by some time. It stays if they are canceled, and then finds nothing.
type Alarm struct {
	// RunAt is Due, or when the alarm was set if that is later: what the broker held by then must be read first too.
	RunAt   time.Time
	Number  int64
	Due     time.Time
	Subject ledger.Subject
}

const columns = "run_at, number, due, payment_id, payout"

func (a *Alarm) targets() []any {
	return []any{&a.RunAt, &a.Number, &a.Due, (*postgres.SubjectColumn)(&a.Subject), (*postgres.PayoutColumn)(&a.Subject)}
}

// Set stores new alarms.
func Set(ctx context.Context, tx postgres.Tx, alarms []*Alarm) error {
	return postgres.Insert(ctx, tx, "alarms", columns, alarms, func(a *Alarm, row postgres.Row) {
		row.Time(a.RunAt).Bigint(a.Number).Time(a.Due).Text(a.Subject.StoredID()).Boolean(a.Subject.IsPayout())
	})
}

// Due lists the first alarms that may run, now that the broker is read through some time.
func Due(ctx context.Context, db postgres.DB, readThrough time.Time, limit int) ([]*Alarm, error) {
	return postgres.Collect(ctx, db, (*Alarm).targets,
		`SELECT `+columns+` FROM alarms WHERE run_at <= $1 ORDER BY run_at, number LIMIT $2`, readThrough, limit)
}

// Take deletes alarms, and gives those that no other transaction has taken.
func Take(ctx context.Context, tx postgres.Tx, alarms []*Alarm) ([]*Alarm, error) {
	if len(alarms) == 0 {
		return nil, nil
	}
	taken, err := postgres.Collect(ctx, tx, (*Alarm).targets, `
		DELETE FROM alarms USING unnest($1::timestamptz[], $2::bigint[]) AS wanted (at, nth)
		WHERE (run_at, number) = (at, nth) RETURNING `+columns,
		postgres.Column(alarms, func(a *Alarm) time.Time { return a.RunAt }),
		postgres.Column(alarms, func(a *Alarm) int64 { return a.Number }))
	slices.SortFunc(taken, func(a, b *Alarm) int { return cmp.Or(a.Due.Compare(b.Due), cmp.Compare(a.Number, b.Number)) })
	return taken, err
}

// FirstAlarm is SQL for the time of the first alarm.
const FirstAlarm = `coalesce((SELECT min(run_at) FROM alarms), 'infinity')`

// Backlog counts the alarms whose time has come, and gives that of the first.
func Backlog(ctx context.Context, db postgres.DB) (count int64, oldest time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT count(*), min(run_at) FROM alarms WHERE run_at <= now()`).
		Scan(&count, (*zeronull.Timestamptz)(&oldest))
	return count, oldest, err
}

// DueBefore counts the alarms that were due before a moment, and have not run.
func DueBefore(ctx context.Context, db postgres.DB, moment time.Time) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM alarms WHERE run_at <= now() AND due < $1`, moment).Scan(&count)
	return count, err
}
