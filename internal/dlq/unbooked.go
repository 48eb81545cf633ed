package dlq

import (
	"context"

	"ledger/internal/store/postgres"
)

// OfPayments lists the first unbooked letters of each of some payments, without their messages.
func OfPayments(ctx context.Context, db postgres.DB, paymentIDs []string) ([]*Letter, error) {
	return query(ctx, db, selectListed+` FROM unnest($1::text[]) AS wanted (payment), LATERAL (
		SELECT * FROM letters WHERE payment_id = payment AND payment_id <> '' AND NOT payout AND state <> 'resolved'
		ORDER BY state = 'discarded', arrival + 0 LIMIT 100) AS letters`, paymentIDs)
}
