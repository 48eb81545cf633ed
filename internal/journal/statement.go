package journal

import (
	"cmp"
	"context"
	"slices"

	"ledger/internal/postgres"
)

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
