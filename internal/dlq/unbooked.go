package dlq

import (
	"context"
	"time"

	"ledger/internal/store/postgres"
)

// OfPayments lists the first unbooked letters of each of some payments, without their messages.
func OfPayments(ctx context.Context, db postgres.DB, paymentIDs []string) ([]*Letter, error) {
	return query(ctx, db, selectListed+` FROM unnest($1::text[]) AS wanted (payment), LATERAL (
		SELECT * FROM letters WHERE payment_id = payment AND payment_id <> '' AND NOT payout AND state <> 'resolved'
		ORDER BY state = 'discarded', arrival + 0 LIMIT 100) AS letters`, paymentIDs)
}

// Unbooked counts pending letters by what they wait for.
type Unbooked struct{ Retries, Approvals, Dead int64 }

// UnbookedBefore counts those whose events occurred before a moment, or at an unknown time.
func UnbookedBefore(ctx context.Context, db postgres.DB, moment time.Time) (u Unbooked, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FILTER (WHERE state = 'waiting' AND reason <> 'needs_approval'),
			count(*) FILTER (WHERE state = 'waiting' AND reason = 'needs_approval'), count(*) FILTER (WHERE state = 'open')
		FROM letters WHERE state IN ('waiting', 'open') AND (occurred_at < $1) IS NOT FALSE`, moment).Scan(&u.Retries, &u.Approvals, &u.Dead)
	return u, err
}
