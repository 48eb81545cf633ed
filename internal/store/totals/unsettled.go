package totals

import (
	"context"
	"maps"
	"math/big"
	"slices"
	"time"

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

// Become gives a subject its state after an event that occurred at some moment. It reports false if a later event has
// already changed what is unsettled. UnsettledSince then needs Redate.
func (p *Stored) Become(state ledger.State, occurredAt time.Time) (inOrder bool) {
	before := p.Unsettled()
	if p.State = state; p.Unsettled() == before {
		return true
	}
	p.UnsettledSince = ledger.Move{OccurredAt: occurredAt, Amount: p.Unsettled() - before}.Since(before, p.UnsettledSince)
	if inOrder = !occurredAt.Before(p.MovedAt); inOrder {
		p.MovedAt = occurredAt
	}
	return inOrder
}

// Redate works UnsettledSince out from all of a payment's events.
func (p *Stored) Redate(history []ledger.Booked) {
	if sum, since := ledger.Outstanding(ledger.MovesOf(unsettledTotal, history)); sum == p.Unsettled() {
		p.UnsettledSince = since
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
func (t Tally) Save(tx *postgres.Pipeline) {
	if len(t) == 0 {
		return
	}
	buckets := slices.Collect(maps.Keys(t))
	tx.Queue(`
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

// ageDays is SQL for the age group of a time, as of $1.
func ageDays(since string) string {
	return `(SELECT coalesce(max(days), 0) FROM ` + ageLimits + ` WHERE ` + since + ` <= $1 - days * interval '24 hours')`
}

const ageLimits = `unnest(ARRAY[1, 3, 7, 30]) AS days`

// UnsettledByAge sums up all unsettled payments, across processors and without reading them. It counts from the end of a
// payment's hour, so none is called older than it is.
func UnsettledByAge(ctx context.Context, db postgres.DB) ([]*UnsettledTotal, error) {
	return postgres.Collect(ctx, db, (*UnsettledTotal).targets, `SELECT `+ageDays(`hour + interval '1 hour' - interval '1 microsecond'`)+`, '', currency,
		sum(count)::bigint, sum(amount) FROM (SELECT $1::timestamptz) AS typed, unsettled_totals GROUP BY 1, 3`, time.Now())
}

// UnsettledTotals sums up the payments that have been unsettled since a moment or longer, by their exact age now. It
// reads only the payments of the hours that hold that moment or the limit of an age group.
func UnsettledTotals(ctx context.Context, db postgres.DB, now, since time.Time) ([]*UnsettledTotal, error) {
	return postgres.Collect(ctx, db, (*UnsettledTotal).targets, `
		WITH divided AS (SELECT date_trunc('hour', $1::timestamptz - days * interval '24 hours', 'UTC') AS hour FROM `+ageLimits+`
			UNION SELECT date_trunc('hour', $2::timestamptz, 'UTC'))
		SELECT `+ageDays("since")+`, processor, currency, sum(count)::bigint, sum(amount) FROM (
			SELECT hour AS since, processor, currency, count, amount FROM unsettled_totals WHERE hour NOT IN (TABLE divided)
			UNION ALL
			SELECT p.* FROM divided, LATERAL (SELECT unsettled_since, processor, currency, 1, unsettled FROM payments
				WHERE unsettled_since >= hour AND unsettled_since < hour + interval '1 hour' OFFSET 0) AS p) AS unsettled
		WHERE since <= $2 GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3`, now, since)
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
