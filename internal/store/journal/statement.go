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

// Statement gives a page of an account's lines in view, from a place on. It may be short, though more follow.
func Statement(
	ctx context.Context, db postgres.DB, view View, key ledger.BalanceKey, from Place, limit int,
) (lines []StatementLine, more bool, err error) {
	if from.NewestFirst {
		from.Seq = cmp.Or(from.Seq, view.Seq+1)
	}
	wanted := limit + 1 // the extra line shows whether more follow
	pages, err := pagesFrom(ctx, db, key, from, wanted)
	if err != nil {
		return nil, false, err
	}
	keepFirst := func() {
		slices.SortFunc(lines, func(a, b StatementLine) int {
			return from.compare(Place{Seq: a.Seq, Nth: a.Nth}, Place{Seq: b.Seq, Nth: b.Nth})
		})
		lines = lines[:min(wanted, len(lines))]
	}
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
		if len(lines) > 2*wanted { // each currency can bring a page's worth
			keepFirst()
		}
	}
	keepFirst()
	return withEntries(ctx, db, lines, limit)
}

// pagesFrom reads the stored pages that hold an account's next lines. In each currency those are the page that the
// place is on, and then further pages until they hold enough lines.
func pagesFrom(ctx context.Context, db postgres.DB, key ledger.BalanceKey, from Place, lines int) ([]*page, error) {
	const ofKey = `SELECT * FROM statement_pages WHERE (account, currency) = (w.account, w.currency) AND `
	first, next := ofKey+`last_seq >= $3 ORDER BY last_seq LIMIT 1`, ofKey+`last_seq > w.last_seq ORDER BY last_seq LIMIT 1`
	nearest := `seqs[1]`
	if from.NewestFirst {
		first = ofKey + `last_seq <= coalesce((SELECT last_seq FROM (` + first + `) AS holding), $3) ORDER BY last_seq DESC LIMIT 1`
		next, nearest = ofKey+`last_seq < w.last_seq ORDER BY last_seq DESC LIMIT 1`, `last_seq DESC`
	}
	return postgres.Collect(ctx, db, func(p *page) []any {
		p.forward = new(Balance)
		return append(p.forward.Targets(), &p.seqs, &p.amounts)
	}, `
		WITH RECURSIVE wanted AS (
			SELECT p.*, 0 AS lines FROM balances AS w, LATERAL (`+first+`) AS p WHERE w.account = $1 AND $2 IN ('', w.currency)
			UNION ALL
			SELECT p.*, w.lines + cardinality(p.seqs) FROM wanted AS w, LATERAL (`+next+`) AS p WHERE w.lines < $4)
		SELECT account, currency, debits_forward, credits_forward, seqs, amounts FROM (
			SELECT * FROM wanted WHERE lines = 0
			UNION ALL (SELECT * FROM wanted WHERE lines > 0 ORDER BY `+nearest+` LIMIT $4)) AS nearest`,
		key.Account, key.Currency, from.Seq, lines)
}

// withEntries cuts lines down to a page, and gives each its entry. Lines of one entry share it.
func withEntries(ctx context.Context, db postgres.DB, lines []StatementLine, limit int) (_ []StatementLine, more bool, err error) {
	shown := lines[:min(limit, len(lines))]
	seqs := slices.Compact(postgres.Column(shown, func(line StatementLine) int64 { return line.Seq }))
	entries, _, err := firstOf(ctx, db, seqs, limit)
	if err != nil {
		return nil, false, err
	}
	for i, line := range shown {
		if line.Seq != entries[0].Seq {
			if entries = entries[1:]; len(entries) == 0 {
				return shown[:i], true, nil
			}
		}
		shown[i].Entry = entries[0]
	}
	return shown, len(lines) > limit, nil
}
