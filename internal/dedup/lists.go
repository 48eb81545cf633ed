package dedup

import (
	"context"

	"ledger/internal/store/postgres"
)

// OfPayments lists the events of some payments, each payment's in the order of their booking.
// It leaves out metadata of more than 1 KiB.
func OfPayments(ctx context.Context, db postgres.DB, paymentNumbers []int64) ([]*Record, error) {
	return query(ctx, db, `SELECT `+decidingColumns+`, decided_at, CASE WHEN length(metadata) <= 1024 THEN metadata END
		FROM events WHERE payment_number = ANY($1) ORDER BY number`, paymentNumbers)
}

// After lists all events payment by payment, after a given one. It leaves out metadata.
func After(ctx context.Context, db postgres.DB, last *Record, limit int) ([]*Record, error) {
	return query(ctx, db, `SELECT `+decidingColumns+` FROM events WHERE (payment_number, number) > ($1, $2)
		ORDER BY payment_number, number LIMIT $3`, last.PaymentNumber, last.Number, limit)
}
