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
		SELECT seq, account, currency, amount, -1 FROM statement_pages, unnest(seqs, amounts) AS line (seq, amount)) AS lines
	GROUP BY seq, account, currency, amount HAVING sum(side) <> 0 ORDER BY seq`,

	// Each page's opening totals equal the sum of the pages before it.
	`SELECT format('the running balance of %L in %s is wrong from entry %s on', account, currency, seqs[1]) FROM (
		SELECT *, sum(debits) OVER statement - debits AS debits_before, sum(credits) OVER statement - credits AS credits_before,
			lag(last_seq, 1, 0::bigint) OVER statement AS seq_before
		FROM statement_pages, ` + pageTotals + ` WINDOW statement AS (PARTITION BY account, currency ORDER BY last_seq)) AS checked
	WHERE (debits_forward, credits_forward, last_seq, seqs) <> (debits_before, credits_before, in_order[cardinality(in_order)], in_order)
		OR seqs[1] <= seq_before`,

	`SELECT format('the balance of %L in %s has debits of %s and credits of %s, but its entries have %s and %s (in minor units)', account, currency,
		coalesce(b.debits, 0), coalesce(b.credits, 0), coalesce(p.debits, 0), coalesce(p.credits, 0))
	FROM balances AS b FULL JOIN (SELECT account, currency, sum(debits) AS debits, sum(credits) AS credits
		FROM statement_pages, ` + pageTotals + ` GROUP BY account, currency) AS p USING (account, currency)
	WHERE (b.debits, b.credits) IS DISTINCT FROM (p.debits, p.credits)`,

	// Trimmed stretches follow one another from the first entry, and each holds a watermark that never goes back.
	`SELECT format('the trimmed stretch that ends at entry %s is out of place, so balances by event time are wrong', last_seq) FROM (
		SELECT *, row_number() OVER journal AS place, lag(watermark) OVER journal AS watermark_before
		FROM trimmed_stretches WINDOW journal AS (ORDER BY last_seq)) AS checked
	WHERE last_seq <> 256 * place OR last_seq > (SELECT seq FROM head) OR watermark < watermark_before OR NOT disorder @> watermark`,

	// The outliers are the entries outside their trimmed stretch's range, and nothing else.
	`SELECT format('entry %s does not match the list of outliers, so balances by event time are wrong', seq) FROM outliers AS o FULL JOIN (
		SELECT period_of(occurred_at) AS period, seq, occurred_at FROM journal JOIN trimmed_stretches ON last_seq = (seq + 255) / 256 * 256
		WHERE NOT disorder @> occurred_at) AS found USING (period, seq)
	WHERE o.occurred_at IS DISTINCT FROM found.occurred_at`,

	`SELECT format('the totals of the outliers of %L in %s are wrong at entry %s, and so are balances by event time', account, currency, last_seq)
	FROM outlier_totals AS t FULL JOIN (
		SELECT account, currency, period, last_seq,
			sum(sum(greatest(amount, 0))) OVER so_far AS debits, sum(sum(greatest(-amount, 0))) OVER so_far AS credits
		FROM (SELECT period, (seq + 255) / 256 * 256 AS last_seq, account, currency, amount FROM outliers JOIN entries USING (seq)) AS lines
		GROUP BY account, currency, period, last_seq WINDOW so_far AS (PARTITION BY account, currency, period ORDER BY last_seq)
	) AS found USING (account, currency, period, last_seq)
	WHERE (t.debits, t.credits) IS DISTINCT FROM (found.debits, found.credits)`,

	`SELECT format('payment %L has totals and no event', id) FROM payments AS p
	WHERE num_nonnulls(authorized, captured, refunded, refund_failed, disputed, dispute_won, paid, taken_back, sent, returned, fees, unsettled,
		more) > 0 AND NOT EXISTS (SELECT FROM events WHERE payment_number = p.number)`,

	`SELECT format('the total of what has been unsettled in %s since the hour of %s is not that of its payments', currency, hour)
	FROM unsettled_totals AS t FULL JOIN (
		SELECT coalesce(date_trunc('hour', unsettled_since, 'UTC'), '-infinity') AS hour, processor, currency, count(*), sum(unsettled) AS amount
		FROM payments WHERE unsettled IS NOT NULL GROUP BY 1, 2, 3) AS p USING (hour, processor, currency)
	WHERE (t.count, t.amount) IS DISTINCT FROM (p.count, p.amount)`,

	// Each open timer has an alarm, unless its event has become a letter.
	`SELECT format('%L has an event that is due at %s, and no alarm for it', p.id, timer ->> 'due')
	FROM payments AS p, json_array_elements(more::json -> 'timers') AS timer
	WHERE NOT EXISTS (SELECT FROM alarms AS a
			WHERE (a.payment_id, a.payout, a.due) = (p.id, p.payout, (timer ->> 'due')::timestamptz))
		AND NOT EXISTS (SELECT FROM letters WHERE event_id = timer ->> 'id' AND event_id <> '')`,
}

// recentSums check the statements and balances from the entry $1 on. They read the last earlier page of each account.
var recentSums = []string{
	`SELECT format('the statement of %L differs from entry %s', account, seq) FROM (
		SELECT seq, account, currency, amount, 1 AS side FROM entries WHERE seq > $1
		UNION ALL
		SELECT seq, account, currency, amount, -1 FROM ` + recentPages + `, unnest(seqs, amounts) AS line (seq, amount) WHERE seq > $1) AS lines
	GROUP BY seq, account, currency, amount HAVING sum(side) <> 0 ORDER BY seq`,

	`SELECT format('the balance of %L in %s is not what its statement gives at entry %s', account, currency, last_seq) FROM (
		SELECT *, row_number() OVER statement AS place,
			lead(debits_forward, 1, last_debits) OVER statement AS debits_after, lead(credits_forward, 1, last_credits) OVER statement AS credits_after
		FROM ` + recentPages + `, ` + pageTotals + ` WINDOW statement AS (PARTITION BY account, currency ORDER BY last_seq)) AS checked
	WHERE (debits_forward + debits, credits_forward + credits) <> (debits_after, credits_after)
		OR place = 1 AND seqs[1] > $1 AND debits_forward + credits_forward <> 0`,
}

const recentPages = `(SELECT p.*, b.debits AS last_debits, b.credits AS last_credits FROM balances AS b, LATERAL (
	(SELECT * FROM statement_pages WHERE (account, currency) = (b.account, b.currency) AND last_seq <= $1 ORDER BY last_seq DESC LIMIT 1)
	UNION ALL SELECT * FROM statement_pages WHERE (account, currency) = (b.account, b.currency) AND last_seq > $1) AS p) AS recent`

const pageTotals = `LATERAL (SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits,
	coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits, array_agg(seq ORDER BY seq) AS in_order
	FROM unnest(seqs, amounts) AS line (seq, amount)) AS page`

func (r *run) sums(ctx context.Context) error {
	queries, args := sums, []any{}
	if r.After > 0 {
		queries, args = recentSums, []any{r.After}
	}
	// These do read whole tables, once.
	if _, err := r.tx.Exec(ctx, `SAVEPOINT whole; SET LOCAL enable_seqscan = on; SET LOCAL work_mem = '64MB';
		SET LOCAL plan_cache_mode = force_custom_plan`); err != nil {
		return err
	}
	for i, query := range queries {
		r.Progress("balances", int64(i), int64(len(queries)))
		// MATERIALIZED makes Postgres plan for the usual case of no rows, not for a fast first row.
		var found Fault
		switch err := r.tx.QueryRow(ctx, `WITH faults AS MATERIALIZED (`+query+`) TABLE faults LIMIT 1`, args...).Scan((*string)(&found)); {
		case err == nil:
			return found
		case !errors.Is(err, pgx.ErrNoRows):
			return err
		}
	}
	_, err := r.tx.Exec(ctx, `ROLLBACK TO whole`)
	return err
}
