package verify

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// sums are queries that check the data derived from the journal. Each describes a fault if it finds one.
var sums = []string{
	// Each line of the journal is on its account's statement, and nothing else is.
	`SELECT format('the statement of %L differs from entry %s', account, seq) FROM (
		SELECT seq, account, currency, amount, 1 AS side FROM entries
		UNION ALL
		SELECT seq, account, currency, amount, -1 FROM pages, unnest(seqs, amounts) AS line (seq, amount)) AS lines
	GROUP BY seq, account, currency, amount HAVING sum(side) <> 0 ORDER BY seq`,

	// Each page's opening totals equal the sum of the pages before it.
	`SELECT format('the running balance of %L in %s is wrong from entry %s on', account, currency, seqs[1]) FROM (
		SELECT *, sum(debits) OVER statement - debits AS debits_before, sum(credits) OVER statement - credits AS credits_before,
			lag(last_seq, 1, 0::bigint) OVER statement AS seq_before
		FROM pages, ` + pageTotals + ` WINDOW statement AS (PARTITION BY account, currency ORDER BY last_seq)) AS checked
	WHERE (debits_forward, credits_forward, last_seq, seqs) <> (debits_before, credits_before, in_order[cardinality(in_order)], in_order)
		OR seqs[1] <= seq_before`,

	`SELECT format('the balance of %L in %s has debits of %s and credits of %s, but its entries have %s and %s (in minor units)', account, currency,
		coalesce(b.debits, 0), coalesce(b.credits, 0), coalesce(p.debits, 0), coalesce(p.credits, 0))
	FROM balances AS b FULL JOIN (SELECT account, currency, sum(debits) AS debits, sum(credits) AS credits
		FROM pages, ` + pageTotals + ` GROUP BY account, currency) AS p USING (account, currency)
	WHERE (b.debits, b.credits) IS DISTINCT FROM (p.debits, p.credits)`,

	`SELECT format('payment %L has totals and no event', id) FROM payments AS p
	WHERE num_nonnulls(authorized, captured, refunded, refund_failed, disputed, dispute_won, paid, taken_back, sent, returned, fees, unsettled,
		more) > 0 AND NOT EXISTS (SELECT FROM events WHERE payment_number = p.number)`,

	`SELECT format('the total of what has been unsettled in %s since the hour of %s is not that of its payments', currency, hour)
	FROM unsettled_totals AS t FULL JOIN (
		SELECT coalesce(date_trunc('hour', unsettled_since, 'UTC'), '-infinity') AS hour, processor, currency, count(*), sum(unsettled) AS amount
		FROM payments WHERE unsettled IS NOT NULL GROUP BY 1, 2, 3) AS p USING (hour, processor, currency)
	WHERE (t.count, t.amount) IS DISTINCT FROM (p.count, p.amount)`,
}

const pageTotals = `LATERAL (SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits,
	coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits, array_agg(seq ORDER BY seq) AS in_order
	FROM unnest(seqs, amounts) AS line (seq, amount)) AS page`

func (r *run) sums(ctx context.Context) error {
	// These do read whole tables, once.
	if _, err := r.tx.Exec(ctx, `SAVEPOINT whole; SET LOCAL enable_seqscan = on; SET LOCAL work_mem = '64MB'`); err != nil {
		return err
	}
	for i, query := range sums {
		r.Progress("balances", int64(i), int64(len(sums)))
		// MATERIALIZED makes Postgres plan for the usual case of no rows, not for a fast first row.
		var found Fault
		switch err := r.tx.QueryRow(ctx, `WITH faults AS MATERIALIZED (`+query+`) TABLE faults LIMIT 1`).Scan((*string)(&found)); {
		case err == nil:
			return found
		case !errors.Is(err, pgx.ErrNoRows):
			return err
		}
	}
	_, err := r.tx.Exec(ctx, `ROLLBACK TO whole`)
	return err
}
