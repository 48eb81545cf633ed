package journal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"ledger/internal/postgres"
)

// View is the part of the journal that a balance counts.
type View struct {
	Seq         int64     // entries through this one
	IsHead      bool      // Seq is the last entry that the reading transaction sees
	EffectiveAt time.Time // unless zero, only those that occurred by then
}

// Filter chooses balances.
type Filter struct {
	Prefix   string
	Account  string
	Currency string
	After    Purse
}

// totalsInView gives, for each row b of balances, its totals through seq $1 and effective by $2.
// The rows that it drops are purses first used later.
func (v View) totalsInView() string {
	switch {
	case !v.EffectiveAt.IsZero():
		return `SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits,
				coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits
			FROM pages AS p, unnest(seqs, amounts) AS line (seq, amount)
			WHERE (p.account, p.currency) = (b.account, b.currency) AND line.seq <= $1
				AND (SELECT occurred_at FROM journal WHERE seq = line.seq) <= $2
			HAVING count(*) > 0`
	case v.IsHead:
		return `SELECT b.debits, b.credits WHERE $1::bigint >= 0 AND $2::timestamptz IS NOT NULL`
	default:
		// The first page that ends after $1 holds the answer. If there is none, nothing has changed since.
		return `SELECT * FROM (
				SELECT coalesce(debits_forward + part.debits, b.debits) AS debits,
					coalesce(credits_forward + part.credits, b.credits) AS credits
				FROM (SELECT) AS always
				LEFT JOIN (SELECT * FROM pages AS p WHERE (p.account, p.currency) = (b.account, b.currency) AND last_seq > $1
					ORDER BY last_seq LIMIT 1) AS page ON true,
				LATERAL (SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits,
						coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits
					FROM unnest(seqs, amounts) AS line (seq, amount) WHERE seq <= $1) AS part
			) AS totals WHERE debits + credits > 0 AND $2::timestamptz IS NOT NULL`
	}
}

// List gives balances in the order of account and currency.
func List(ctx context.Context, db postgres.DB, view View, filter Filter, limit int) ([]*Balance, error) {
	// Names are compared byte by byte, so a prefix is a range.
	first, last := cmp.Or(filter.Account, filter.Prefix), cmp.Or(filter.Account, filter.Prefix+"\U0010FFFF\U0010FFFF")
	// Given two lower bounds, the index would start from either.
	after := filter.After
	if first > after.Account {
		after = Purse{Account: first}
	}
	return postgres.Collect(ctx, db, (*Balance).Targets, `
		SELECT b.account, b.currency, t.debits, t.credits
		FROM (SELECT * FROM balances WHERE (account, currency) > ($3, $4) AND account <= $5
			AND $6 IN ('', currency) ORDER BY account, currency) AS b, LATERAL (`+view.totalsInView()+`) AS t
		ORDER BY b.account, b.currency LIMIT $7`,
		view.Seq, view.EffectiveAt, after.Account, after.Currency, last, filter.Currency, limit)
}

// Trial gives the debits and credits of all accounts, per currency.
func Trial(ctx context.Context, db postgres.DB, view View) ([]*Balance, error) {
	return postgres.Collect(ctx, db, (*Balance).Targets, `
		SELECT '', b.currency, sum(t.debits), sum(t.credits) FROM balances AS b, LATERAL (`+view.totalsInView()+`) AS t
		GROUP BY b.currency ORDER BY b.currency`, view.Seq, view.EffectiveAt)
}

// StatementLine is one line of an account's statement, with the balance after it.
type StatementLine struct {
	*Entry
	Nth     int // among this account's lines in the entry, from 1
	Amount  int64
	Balance *Balance
}

// Statement lists an account's lines in journal order, after the nth line of entry seq and through view.
func Statement(ctx context.Context, db postgres.DB, view View, purse Purse, seq int64, nth, limit int) ([]StatementLine, error) {
	// In each currency: the page that the cursor is on, then further pages until they hold limit lines.
	pages, err := postgres.Collect(ctx, db, func(p *page) []any {
		p.forward = new(Balance)
		return append(p.forward.Targets(), &p.seqs, &p.amounts)
	}, `
		WITH RECURSIVE wanted AS (
			SELECT p.*, 0 AS lines FROM balances AS b, LATERAL (
				SELECT * FROM pages WHERE (account, currency) = (b.account, b.currency) AND last_seq >= $3
				ORDER BY last_seq LIMIT 1) AS p
			WHERE b.account = $1 AND $2 IN ('', b.currency)
			UNION ALL
			SELECT p.*, w.lines + cardinality(p.seqs) FROM wanted AS w, LATERAL (
				SELECT * FROM pages WHERE (account, currency) = (w.account, w.currency) AND last_seq > w.last_seq
				ORDER BY last_seq LIMIT 1) AS p
			WHERE w.lines < $4)
		SELECT account, currency, debits_forward, credits_forward, seqs, amounts FROM wanted`,
		purse.Account, purse.Currency, seq, limit)
	if err != nil {
		return nil, err
	}

	var lines []StatementLine
	for _, p := range pages {
		count := 0
		for i, lineSeq := range p.seqs {
			if count++; i > 0 && lineSeq != p.seqs[i-1] {
				count = 1
			}
			p.forward.Add(p.amounts[i])
			if (lineSeq > seq || lineSeq == seq && count > nth) && lineSeq <= view.Seq {
				lines = append(lines, StatementLine{&Entry{Seq: lineSeq}, count, p.amounts[i], p.forward.Clone()})
			}
		}
	}
	slices.SortStableFunc(lines, func(a, b StatementLine) int { return cmp.Compare(a.Seq, b.Seq) })
	lines = lines[:min(limit, len(lines))]

	entries, err := postgres.Collect(ctx, db, (*Entry).targets, selectEntries+`WHERE j.seq = ANY($1) ORDER BY j.seq`,
		postgres.Column(lines, func(line StatementLine) int64 { return line.Seq }))
	for i, line := range lines {
		if at, found := slices.BinarySearchFunc(entries, line.Seq, func(e *Entry, seq int64) int { return cmp.Compare(e.Seq, seq) }); found {
			lines[i].Entry = entries[at]
		}
	}
	return lines, err
}
