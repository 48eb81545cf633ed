// Package totals stores the totals and kept fields of subjects: payments, payouts and a team's own kinds.
package totals

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Stored is a subject as Postgres keeps it.
type Stored struct {
	ledger.State
	Subject        ledger.Subject
	Number         int64
	Version        int64     // as it was read; 0 for one that is not stored yet
	UnsettledSince time.Time // when Unsettled last left zero or changed its sign, in the order in which its events occurred
	MovedAt        time.Time // the latest time of those events

	counted share // what unsettled_totals holds for it
}

// StoredBytes is SQL for about how much memory a row of payments takes once it is read.
const StoredBytes = `500 + 4 * coalesce(octet_length(more), 0)`

// Load finds the subjects that have some stored ids. A payment and a payout can share one.
func Load(storedIDs []string) (none postgres.Read[[]*Stored]) {
	if len(storedIDs) == 0 {
		return none
	}
	return read(`WHERE id = ANY($1)`, storedIDs)
}

func query(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Stored, error) {
	return read(clauses, args...).From(ctx, db)
}

func read(clauses string, args ...any) postgres.Read[[]*Stored] {
	return postgres.Read[[]*Stored]{SQL: `SELECT ` + columns + ` FROM payments ` + clauses, Args: args, Scan: func(rows pgx.Rows) ([]*Stored, error) {
		return pgx.CollectRows(rows, func(found pgx.CollectableRow) (*Stored, error) {
			var r row
			if err := found.Scan(r.targets()...); err != nil {
				return nil, err
			}
			return r.Stored, r.finish()
		})
	}}
}

// Find gives one subject, or nil.
func Find(ctx context.Context, db postgres.DB, subject ledger.Subject) (*Stored, error) {
	found, err := Load([]string{subject.StoredID()}).From(ctx, db)
	if at := slices.IndexFunc(found, func(p *Stored) bool { return p.Subject == subject }); at >= 0 {
		return found[at], err
	}
	return nil, err
}

// Save writes subjects, and fails with a race if another transaction has written one of them since it was read.
func Save(ctx context.Context, tx *postgres.Pipeline, subjects []*Stored) error {
	// Two transactions that want the same subjects meet at the first, rather than deadlock.
	slices.SortFunc(subjects, func(a, b *Stored) int { return cmp.Compare(a.Subject.ID, b.Subject.ID) })
	var fresh []*Stored
	var known []row
	for _, p := range subjects {
		if p.Version == 0 {
			fresh = append(fresh, p)
		} else {
			known = append(known, rowOf(p))
		}
	}
	update(tx, known)
	return postgres.Insert(ctx, tx, "payments", columns, fresh, func(p *Stored, to postgres.Row) {
		r := rowOf(p)
		to.Text(p.Subject.StoredID()).Boolean(p.Subject.IsPayout()).Bigint(p.Number).Bigint(1).Text(p.MerchantID).Text(p.Currency).
			Text(p.Processor).Boolean(p.MoneyMoved).Time(p.UnsettledSince).Time(r.movedAt).Bytes(r.more)
		for _, total := range r.totals {
			to.BigintOrNull(total)
		}
	})
}

func update(tx *postgres.Pipeline, subjects []row) {
	if len(subjects) == 0 {
		return
	}
	args := []any{
		postgres.Column(subjects, func(p row) string { return p.Subject.StoredID() }),
		postgres.Column(subjects, func(p row) bool { return p.Subject.IsPayout() }),
		postgres.Column(subjects, func(p row) int64 { return p.Version }),
		postgres.Column(subjects, func(p row) string { return p.MerchantID }),
		postgres.Column(subjects, func(p row) string { return p.Currency }),
		postgres.Column(subjects, func(p row) string { return p.Processor }),
		postgres.Column(subjects, func(p row) bool { return p.MoneyMoved }),
		postgres.Column(subjects, func(p row) zeronull.Timestamptz { return zeronull.Timestamptz(p.UnsettledSince) }),
		postgres.Column(subjects, func(p row) string { return string(p.more) }),
		postgres.Column(subjects, func(p row) zeronull.Timestamptz { return zeronull.Timestamptz(p.movedAt) }),
	}
	for i := range columnTotals {
		args = append(args, postgres.Column(subjects, func(p row) int64 { return p.totals[i] }))
	}
	tx.Queue(`
		UPDATE payments AS p SET
			version = p.version + 1, merchant_id = n.merchant_id, currency = n.currency, processor = n.processor,
			money_moved = n.money_moved, unsettled_since = n.unsettled_since, more = nullif(n.more, ''), moved_at = n.moved_at,
			authorized = nullif(n.authorized, 0), captured = nullif(n.captured, 0), refunded = nullif(n.refunded, 0),
			refund_failed = nullif(n.refund_failed, 0), disputed = nullif(n.disputed, 0),
			dispute_won = nullif(n.dispute_won, 0), paid = nullif(n.paid, 0), taken_back = nullif(n.taken_back, 0),
			sent = nullif(n.sent, 0), returned = nullif(n.returned, 0), fees = nullif(n.fees, 0),
			unsettled = nullif(n.unsettled, 0)
		FROM unnest($1::text[], $2::bool[], $3::bigint[], $4::text[], $5::text[], $6::text[], $7::bool[], $8::timestamptz[],
			$9::text[], $10::timestamptz[], $11::bigint[], $12::bigint[], $13::bigint[], $14::bigint[], $15::bigint[],
			$16::bigint[], $17::bigint[], $18::bigint[], $19::bigint[], $20::bigint[], $21::bigint[], $22::bigint[])
			AS n (id, payout, version, merchant_id, currency, processor, money_moved, unsettled_since, more, moved_at, `+totalColumns+`)
		WHERE (p.id, p.payout, p.version) = (n.id, n.payout, n.version)`, args...).Exec(func(tag pgconn.CommandTag) error {
		if tag.RowsAffected() != int64(len(subjects)) {
			return postgres.ErrRaced
		}
		return nil
	})
}
