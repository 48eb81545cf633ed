// Package totals stores the totals of payments and payouts.
package totals

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Stored is a payment or a payout as Postgres keeps it.
type Stored struct {
	ledger.Payment
	Subject        ledger.Subject
	Number         int64
	Version        int64     // as it was read; 0 for one that is not stored yet
	UnsettledSince time.Time // when Unsettled last left zero

	counted share // what unsettled_totals holds for it
}

const (
	totalColumns = "authorized, captured, refunded, refund_failed, disputed, dispute_won, paid, taken_back, sent, returned, " +
		"fees, unsettled"
	columns = "id, payout, number, version, merchant_id, currency, processor, money_moved, unsettled_since, " + totalColumns
)

// totals are in the order of totalColumns.
func (p *Stored) totals() [12]*int64 {
	return [...]*int64{
		&p.Authorized, &p.Captured, &p.Refunded, &p.RefundFailed, &p.Disputed, &p.DisputeWon, &p.Paid, &p.TakenBack,
		&p.Sent, &p.Returned, &p.Fees, &p.Unsettled,
	}
}

func (p *Stored) targets() []any {
	targets := append(make([]any, 0, 21), &p.Subject.ID, &p.Subject.Payout, &p.Number, &p.Version, &p.MerchantID,
		&p.Currency, &p.Processor, &p.MoneyMoved, (*zeronull.Timestamptz)(&p.UnsettledSince))
	for _, total := range p.totals() {
		targets = append(targets, (*zeronull.Int8)(total))
	}
	return targets
}

// Load finds the payments and payouts that have some ids.
func Load(ctx context.Context, db postgres.DB, ids []string) ([]*Stored, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return query(ctx, db, `WHERE id = ANY($1)`, ids)
}

func query(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Stored, error) {
	payments, err := postgres.Collect(ctx, db, (*Stored).targets, `SELECT `+columns+` FROM payments `+clauses, args...)
	for _, p := range payments {
		p.counted = p.share()
	}
	return payments, err
}

// Find gives one payment or payout, or nil.
func Find(ctx context.Context, db postgres.DB, subject ledger.Subject) (*Stored, error) {
	found, err := Load(ctx, db, []string{subject.ID})
	if at := slices.IndexFunc(found, func(p *Stored) bool { return p.Subject == subject }); at >= 0 {
		return found[at], err
	}
	return nil, err
}

// Save writes payments, and fails with a race if another transaction has written one of them since it was read.
func Save(ctx context.Context, tx pgx.Tx, payments []*Stored) error {
	// Two transactions that want the same payments meet at the first, rather than deadlock.
	slices.SortFunc(payments, func(a, b *Stored) int { return cmp.Compare(a.Subject.ID, b.Subject.ID) })
	var fresh, known []*Stored
	for _, p := range payments {
		if p.Version == 0 {
			fresh = append(fresh, p)
		} else {
			known = append(known, p)
		}
	}
	if err := update(ctx, tx, known); err != nil {
		return err
	}
	return postgres.CopyRows(ctx, tx, "payments", columns, fresh, func(p *Stored, row *postgres.Row) {
		row.Text(p.Subject.ID).Boolean(p.Subject.Payout).Bigint(p.Number).Bigint(1).Text(p.MerchantID).Text(p.Currency).
			Text(p.Processor).Boolean(p.MoneyMoved).Time(p.UnsettledSince)
		for _, total := range p.totals() {
			row.BigintOrNull(*total)
		}
	})
}

func update(ctx context.Context, tx pgx.Tx, payments []*Stored) error {
	if len(payments) == 0 {
		return nil
	}
	args := []any{
		postgres.Column(payments, func(p *Stored) string { return p.Subject.ID }),
		postgres.Column(payments, func(p *Stored) bool { return p.Subject.Payout }),
		postgres.Column(payments, func(p *Stored) int64 { return p.Version }),
		postgres.Column(payments, func(p *Stored) string { return p.MerchantID }),
		postgres.Column(payments, func(p *Stored) string { return p.Currency }),
		postgres.Column(payments, func(p *Stored) string { return p.Processor }),
		postgres.Column(payments, func(p *Stored) bool { return p.MoneyMoved }),
		postgres.Column(payments, func(p *Stored) zeronull.Timestamptz { return zeronull.Timestamptz(p.UnsettledSince) }),
	}
	for i := range payments[0].totals() {
		args = append(args, postgres.Column(payments, func(p *Stored) int64 { return *p.totals()[i] }))
	}
	tag, err := tx.Exec(ctx, `
		UPDATE payments AS p SET
			version = p.version + 1, merchant_id = n.merchant_id, currency = n.currency, processor = n.processor,
			money_moved = n.money_moved, unsettled_since = n.unsettled_since,
			authorized = nullif(n.authorized, 0), captured = nullif(n.captured, 0), refunded = nullif(n.refunded, 0),
			refund_failed = nullif(n.refund_failed, 0), disputed = nullif(n.disputed, 0),
			dispute_won = nullif(n.dispute_won, 0), paid = nullif(n.paid, 0), taken_back = nullif(n.taken_back, 0),
			sent = nullif(n.sent, 0), returned = nullif(n.returned, 0), fees = nullif(n.fees, 0),
			unsettled = nullif(n.unsettled, 0)
		FROM unnest($1::text[], $2::bool[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::bool[], $8::timestamptz[],
			$9::bigint[], $10::bigint[], $11::bigint[], $12::bigint[], $13::bigint[], $14::bigint[], $15::bigint[],
			$16::bigint[], $17::bigint[], $18::bigint[], $19::bigint[], $20::bigint[])
			AS n (id, payout, version, merchant_id, currency, processor, money_moved, unsettled_since, `+totalColumns+`)
		WHERE (p.id, p.payout, p.version) = (n.id, n.payout, n.version)`, args...)
	if err == nil && tag.RowsAffected() != int64(len(payments)) {
		return postgres.ErrRaced
	}
	return err
}
