package journal

import (
	"cmp"
	"context"
	"slices"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// StatementLine is one line of an account's statement, with the balance after it.
type StatementLine struct {
	*Entry
	Nth     int // among this account's lines in the entry, from 1
	Amount  int64
	Balance *Balance
}

// Place is where a page of a statement begins: past the nth line of an entry. Seq is 0 for the first page.
type Place struct {
	Seq         int64
	Nth         int
	NewestFirst bool
}

func (p Place) compare(a, b Place) int {
	if p.NewestFirst {
		a, b = b, a
	}
	return cmp.Or(cmp.Compare(a.Seq, b.Seq), cmp.Compare(a.Nth, b.Nth))
}

// Statement lists an account's lines in view, from a place on.
func Statement(ctx context.Context, db postgres.DB, view View, key ledger.BalanceKey, from Place, limit int) ([]StatementLine, error) {
	const ofKey = `SELECT * FROM pages WHERE (account, currency) = (w.account, w.currency) AND `
	first, next := ofKey+`last_seq >= $3 ORDER BY last_seq LIMIT 1`, ofKey+`last_seq > w.last_seq ORDER BY last_seq LIMIT 1`
	if from.NewestFirst {
		from.Seq = cmp.Or(from.Seq, view.Seq+1)
		first = ofKey + `last_seq <= coalesce((SELECT last_seq FROM (` + first + `) AS holding), $3) ORDER BY last_seq DESC LIMIT 1`
		next = ofKey + `last_seq < w.last_seq ORDER BY last_seq DESC LIMIT 1`
	}
	// In each currency: the page that the place is on, then further pages until they hold limit lines.
	pages, err := postgres.Collect(ctx, db, func(p *page) []any {
		p.forward = new(Balance)
		return append(p.forward.Targets(), &p.seqs, &p.amounts)
	}, `
		WITH RECURSIVE wanted AS (
			SELECT p.*, 0 AS lines FROM balances AS w, LATERAL (`+first+`) AS p WHERE w.account = $1 AND $2 IN ('', w.currency)
			UNION ALL
			SELECT p.*, w.lines + cardinality(p.seqs) FROM wanted AS w, LATERAL (`+next+`) AS p WHERE w.lines < $4)
		SELECT account, currency, debits_forward, credits_forward, seqs, amounts FROM wanted`,
		key.Account, key.Currency, from.Seq, limit)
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
			if from.compare(Place{Seq: lineSeq, Nth: count}, from) > 0 && lineSeq <= view.Seq {
				lines = append(lines, StatementLine{&Entry{Seq: lineSeq}, count, p.amounts[i], p.forward.Clone()})
			}
		}
	}
	slices.SortFunc(lines, func(a, b StatementLine) int {
		return from.compare(Place{Seq: a.Seq, Nth: a.Nth}, Place{Seq: b.Seq, Nth: b.Nth})
	})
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
