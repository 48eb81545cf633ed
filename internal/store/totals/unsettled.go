package totals

import (
	"context"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
)

// share is what one payment adds to a row of unsettled_totals.
type share struct {
	bucket
	amount int64
}

type bucket struct {
	hour                int64 // in Unix seconds
	processor, currency string
}

// Unsettled is what a payment's processor still owes. Other subjects have none.
func (p *Stored) Unsettled() int64 {
	if p.Subject.Kind != ledger.PaymentKind {
		return 0
	}
	return p.Totals.Get(unsettledTotal)
}

// Become gives a subject its state after an event that occurred at some moment.
func (p *Stored) Become(state ledger.State, occurredAt time.Time) {
	before := p.Unsettled()
	switch p.State = state; {
	case p.Unsettled() == 0:
		p.UnsettledSince = time.Time{}
	case before == 0:
		p.UnsettledSince = occurredAt
	}
}

func (p *Stored) share() share {
	return share{bucket{p.UnsettledSince.Truncate(time.Hour).Unix(), p.Processor, p.Currency}, p.Unsettled()}
}

// Tally is what a transaction changes in unsettled_totals.
type Tally map[bucket]*UnsettledTotal

// TallyOf compares payments with what they were when they were read.
func TallyOf(payments []*Stored) Tally {
	tally := Tally{}
	var amount big.Int
	add := func(s share, sign int64) {
		if s.amount == 0 {
			return
		}
		total := tally[s.bucket]
		if total == nil {
			total = new(UnsettledTotal)
			tally[s.bucket] = total
		}
		total.Count += sign
		total.Amount.Add(&total.Amount, amount.SetInt64(sign*s.amount))
	}
	for _, p := range payments {
		if now := p.share(); now != p.counted {
			add(p.counted, -1)
			add(now, 1)
		}
	}
	return tally
}

// Save updates the totals. Every batch wants the same few rows, so it belongs under the head's lock.
func (t Tally) Save(ctx context.Context, tx pgx.Tx) error {
	if len(t) == 0 {
		return nil
	}
	buckets := slices.Collect(maps.Keys(t))
	_, err := tx.Exec(ctx, `
		MERGE INTO unsettled_totals AS t
		USING unnest($1::timestamptz[], $2::text[], $3::text[], $4::bigint[], $5::numeric[]) AS n (hour, processor, currency, count, amount)
		ON (t.hour, t.processor, t.currency) = (n.hour, n.processor, n.currency)
		WHEN MATCHED AND t.count + n.count = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET count = t.count + n.count, amount = t.amount + n.amount
		WHEN NOT MATCHED THEN INSERT VALUES (n.hour, n.processor, n.currency, n.count, n.amount)`,
		postgres.Column(buckets, func(b bucket) time.Time { return time.Unix(b.hour, 0) }),
		postgres.Column(buckets, func(b bucket) string { return b.processor }),
		postgres.Column(buckets, func(b bucket) string { return b.currency }),
		postgres.Column(buckets, func(b bucket) int64 { return t[b].Count }),
		postgres.Column(buckets, func(b bucket) pgtype.Numeric { return journal.Numeric(&t[b].Amount) }))
	return err
}

// UnsettledTotal is the unsettled payments of one age, processor and currency.
type UnsettledTotal struct {
	AgeDays   int // the least in the group
	Processor string
	Currency  string
	Count     int64
	Amount    big.Int
}

func (t *UnsettledTotal) targets() []any {
	return []any{&t.AgeDays, &t.Processor, &t.Currency, &t.Count, journal.Whole{Int: &t.Amount}}
}

// ageDays counts from the end of a row's hour, so no payment is called older than it is.
const ageDays = `(SELECT coalesce(max(days), 0) FROM unnest(ARRAY[1, 3, 7, 30]) AS days
	WHERE hour + interval '1 hour' <= now() - days * interval '24 hours')`

// UnsettledByAge sums up all unsettled payments, across processors and without reading them.
func UnsettledByAge(ctx context.Context, db postgres.DB) ([]*UnsettledTotal, error) {
	return postgres.Collect(ctx, db, (*UnsettledTotal).targets,
		`SELECT `+ageDays+`, '', currency, sum(count)::bigint, sum(amount) FROM unsettled_totals GROUP BY 1, 3`)
}

// UnsettledTotals sums up the payments that have been unsettled since a moment or longer. It reads only those of that
// moment's own hour.
func UnsettledTotals(ctx context.Context, db postgres.DB, since time.Time) ([]*UnsettledTotal, error) {
	return postgres.Collect(ctx, db, (*UnsettledTotal).targets, `
		SELECT `+ageDays+`, processor, currency, sum(count)::bigint, sum(amount) FROM (
			SELECT * FROM unsettled_totals WHERE hour < $1
			UNION ALL
			SELECT $1, processor, currency, count(*), sum(unsettled) FROM payments WHERE unsettled_since BETWEEN $1 AND $2
			GROUP BY processor, currency) AS hours
		GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3`, since.Truncate(time.Hour), since)
}

// Unsettled gives a page of the payments that have been unsettled since a moment or longer, oldest first, after a given
// one. It may be short, though more follow.
func Unsettled(ctx context.Context, db postgres.DB, since time.Time, after *Stored, limit int) (payments []*Stored, more bool, err error) {
	const rows = `WHERE unsettled_since BETWEEN $1 AND $3 AND (unsettled_since > $1 OR number > $2) ORDER BY unsettled_since, number`
	args := []any{after.UnsettledSince, after.Number, since}
	count, more, err := paging.Fit(ctx, db, limit, `SELECT `+StoredBytes+` FROM payments `+rows, args...)
	if err != nil || count == 0 {
		return nil, false, err
	}
	payments, err = query(ctx, db, rows+` LIMIT $4`, append(args, count)...)
	return payments, more, err
}
