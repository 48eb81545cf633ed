package journal

import (
	"context"

	"ledger/internal/store/postgres"
)

// Walk is a place among the entries of some accounts, in one currency or all.
type Walk struct {
	Accounts    []string
	Currency    string
	Past        int64 // the seq of the last entry that was read, which is left out
	NewestFirst bool
}

// Next gives a page of the entries that lie further on. It may be short, and only an empty one is the end.
func (w Walk) Next(ctx context.Context, db postgres.DB, limit int) ([]*Entry, error) {
	const ofKey = `SELECT last_seq, seqs FROM statement_pages WHERE (account, currency) = (b.account, b.currency) AND `
	pages, beyond := ofKey+`last_seq > $3 ORDER BY last_seq LIMIT $4`, `seq > $3 ORDER BY seq`
	if w.NewestFirst {
		pages = `(` + ofKey + `last_seq >= $3 ORDER BY last_seq LIMIT 1)
			UNION ALL (` + ofKey + `last_seq < $3 ORDER BY last_seq DESC LIMIT $4)`
		beyond = `seq < $3 ORDER BY seq DESC`
	}
	var seqs []int64
	err := db.QueryRow(ctx, `SELECT ARRAY(SELECT DISTINCT seq FROM balances AS b, LATERAL (`+pages+`) AS p, unnest(seqs) AS seq
		WHERE b.account = ANY($1) AND $2 IN ('', b.currency) AND `+beyond+` LIMIT $4)`,
		w.Accounts, w.Currency, w.Past, limit).Scan(&seqs)
	if err != nil || len(seqs) == 0 {
		return nil, err
	}
	entries, _, err := firstOf(ctx, db, seqs, limit)
	return entries, err
}

// At gives the entries that have some seqs, in no order.
func At(ctx context.Context, db postgres.DB, seqs []int64) ([]*Entry, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	return postgres.Collect(ctx, db, (*Entry).targets, selectEntries+`WHERE j.seq = ANY($1)`, seqs)
}

// SubjectEntries is SQL for the entries of the subject numbered p.number.
const SubjectEntries = `(SELECT j.* FROM events AS e, LATERAL (SELECT * FROM journal WHERE event_number = e.number OFFSET 0) AS j
	WHERE e.payment_number = p.number)`

// FirstSeqs gives, for each of some subjects, the seq of its first entry that touches one of some accounts.
func FirstSeqs(ctx context.Context, db postgres.DB, subjectNumbers []int64, accounts []string) (seqs []int64, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(
		SELECT (SELECT coalesce(min(seq), 0) FROM `+SubjectEntries+` AS j WHERE accounts && $2::text[])
		FROM unnest($1::bigint[]) AS p (number))`, subjectNumbers, accounts).Scan(&seqs)
	return seqs, err
}

// Posted is what one entry posted to an account. A debit is positive.
type Posted struct{ Seq, Amount int64 }

// PostingsOf lists what a subject's entries have posted to an account, in order.
func PostingsOf(ctx context.Context, db postgres.DB, subjectNumber int64, account string) ([]*Posted, error) {
	return postgres.Collect(ctx, db, func(p *Posted) []any { return []any{&p.Seq, &p.Amount} }, `
		SELECT seq, sum(amount)::bigint FROM (SELECT $1::bigint) AS p (number), LATERAL `+SubjectEntries+` AS j,
			unnest(accounts, amounts) AS line (account, amount)
		WHERE account = $2 GROUP BY seq ORDER BY seq`, subjectNumber, account)
}
