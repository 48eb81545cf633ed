package dlq

import (
	"context"
	"time"

	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
)

// Due lists the waiting letters whose delay is over, as many as fit in maxBytes. A letter that has had lastTry
// attempts is due only if it was received before the topic was readThrough, and the timers until then have run.
func Due(ctx context.Context, db postgres.DB, lastTry int, readThrough time.Time, limit, maxBytes int) ([]string, error) {
	ids, err := postgres.Collect(ctx, db, func(id *string) []any { return []any{id} }, `
		SELECT id FROM (
			SELECT id, arrival, sum(size) OVER (ORDER BY arrival) - size AS bytes_before FROM (
				SELECT id, arrival, size FROM letters
				WHERE state = 'waiting' AND next_try_at <= now() AND (attempts < $1 OR received_at < $2 AND `+timers.FirstAlarm+` > $2)
				ORDER BY next_try_at LIMIT $3) AS due) AS sized
		WHERE bytes_before < $4 ORDER BY arrival`, lastTry, readThrough, limit, maxBytes)
	return postgres.Column(ids, func(id *string) string { return *id }), err
}

const anyWaiting = `EXISTS (SELECT FROM letter_totals WHERE state = 'waiting' AND reason <> 'needs_approval' AND count > 0)`

// SoonDue is SQL for whether any letter waits for a retry, or any timer is due within a second.
const SoonDue = anyWaiting + ` OR ` + timers.FirstAlarm + ` <= now() + interval '1 second'`

// AnyWaiting reports whether any letter waits for a retry or any timer is due, and the time by the database's clock.
func AnyWaiting(ctx context.Context, db postgres.DB) (found bool, now time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT `+anyWaiting+` OR `+timers.FirstAlarm+` <= now(), now()`).Scan(&found, &now)
	return found, now, err
}

// AnyHeldBack reports whether any letter or timer would be due but for readThrough, and the time by the database's clock.
func AnyHeldBack(ctx context.Context, db postgres.DB, lastTry int, readThrough time.Time) (found bool, now time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (
		SELECT FROM letters WHERE state = 'waiting' AND next_try_at <= now() AND attempts >= $1 AND received_at >= $2)
		OR `+timers.FirstAlarm+` BETWEEN $2::timestamptz + '1 microsecond' AND now(), now()`,
		lastTry, readThrough).Scan(&found, &now)
	return found, now, err
}
