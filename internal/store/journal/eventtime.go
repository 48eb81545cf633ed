package journal

import (
	"context"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/postgres"
)

// Totals by event time start from the totals at @turn, the entry where the watermark passed @moment. They are then
// corrected for entries that were booked out of order, which stretches point to. Trimmed stretches point to far fewer if
// the books have outliers. They reach to the entry @trimmed.

// maxUntrimmed is how many entries may follow the trimmed stretches for a query to use those. It reads all that follow.
const maxUntrimmed = 256 * StretchEntries

const trimmedThrough = `(SELECT coalesce(max(last_seq), 0) FROM trimmed_stretches)`

// totalsByEventTime is SQL for the totals of a row b of balances in a view. It adds what that needs to args.
func totalsByEventTime(ctx context.Context, db postgres.DB, view View, args pgx.NamedArgs) (string, error) {
	var anyOutlier bool
	var turn, trimmed, trimmedTurn int64
	err := db.QueryRow(ctx, `SELECT (SELECT min(period) FROM outliers) IS NOT NULL, `+inOrderThrough("stretches")+`, `+
		trimmedThrough+`, `+inOrderThrough("trimmed_stretches"), args).Scan(&anyOutlier, &turn, &trimmed, &trimmedTurn)
	trimmed = min(trimmed, view.Seq-view.Seq%StretchEntries)
	if !anyOutlier || view.Seq-trimmed > maxUntrimmed {
		args["turn"] = min(turn, view.Seq)
		return totalsByStretches, err
	}
	args["turn"], args["trimmed"] = min(trimmedTurn, trimmed), trimmed
	return totalsByTrimmedStretches, err
}

var (
	totalsByStretches = corrected(
		`SELECT j.* FROM ` + entriesOf(`disorder @> @moment::timestamptz AND last_seq - 256 < @seq`) + ` WHERE seq <= @seq`)

	// Outliers in the period of @moment are read one by one. Those of other periods are counted by their totals.
	totalsByTrimmedStretches = `SELECT sum(debits) AS debits, sum(credits) AS credits FROM (` + corrected(
		trimmedEntries(`disorder @> @moment::timestamptz AND last_seq <= @trimmed`)+`
		UNION ALL `+outlierEntries(`period = period_of(@moment) AND seq <= @trimmed AND (occurred_at <= @moment) <> (seq <= @turn)`)+`
		UNION ALL SELECT * FROM journal WHERE seq > @trimmed AND seq <= @seq`) + `
		UNION ALL (` + outlierCorrections + `)) AS parts`
)

// corrected is SQL for the totals of a row b of balances at @turn, corrected for those of some entries that are out of
// order. The corrections are one object, so any query plan computes them only once.
func corrected(entries string) string {
	corrections := `(SELECT jsonb_object_agg(balance_key, correction) FROM (
		SELECT currency || account AS balance_key, jsonb_build_array(sum(sign * greatest(amount, 0)), sum(sign * greatest(-amount, 0))) AS correction
		FROM (SELECT currency, unnest(accounts) AS account, unnest(amounts) AS amount, (occurred_at <= @moment)::int - (seq <= @turn)::int AS sign
			FROM (` + entries + `) AS entries WHERE (occurred_at <= @moment) <> (seq <= @turn)) AS lines
		WHERE account BETWEEN @after_account AND @last_account GROUP BY account, currency) AS keys)`
	return `SELECT debits + coalesce((correction -> 0)::numeric, 0) AS debits, credits + coalesce((correction -> 1)::numeric, 0) AS credits
		FROM (` + totalsThrough("@turn") + `) AS booked, (SELECT ` + corrections + ` -> (b.currency || b.account) AS correction OFFSET 0) AS c`
}

// outlierCorrections is SQL for what a row b of balances gains and loses by outliers outside the period of @moment. It
// takes out all that were booked through @turn, and adds all those of earlier periods. It steps from one period of the
// account to the next, so its cost does not grow with their entries.
const outlierCorrections = `
	WITH RECURSIVE periods (period) AS (
		SELECT timestamptz '-infinity'
		UNION ALL
		SELECT next.period FROM periods AS p, LATERAL (SELECT period FROM outlier_totals AS o
			WHERE (o.account, o.currency) = (b.account, b.currency) AND o.period > p.period ORDER BY period LIMIT 1) AS next)
	SELECT sign * debits, sign * credits
	FROM periods AS p, (VALUES (-1, @turn::bigint), (1, @trimmed)) AS bound (sign, seq), LATERAL (
		SELECT debits, credits FROM outlier_totals AS o
		WHERE (o.account, o.currency, o.period) = (b.account, b.currency, p.period) AND last_seq <= bound.seq
			AND isfinite(p.period) AND (p.period < period_of(@moment) OR sign < 0 AND p.period > period_of(@moment))
		ORDER BY last_seq DESC LIMIT 1) AS totals`

// trimmedEntries is SQL for the entries of the trimmed stretches that meet a condition, without their outliers.
func trimmedEntries(condition string) string {
	return `SELECT j.* FROM (SELECT * FROM trimmed_stretches WHERE ` + condition + `) AS s,
		LATERAL (SELECT * FROM journal WHERE seq > s.last_seq - 256 AND seq <= s.last_seq OFFSET 0) AS j WHERE s.disorder @> j.occurred_at`
}

// outlierEntries is SQL for the entries of the outliers that meet a condition.
func outlierEntries(condition string) string {
	return `SELECT j.* FROM (SELECT seq FROM outliers WHERE ` + condition + `) AS o,
		LATERAL (SELECT * FROM journal WHERE seq = o.seq LIMIT 1) AS j`
}

// Occurring is SQL for the entries that occurred from @from until before @to.
var Occurring = `SELECT * FROM (` + trimmedEntries(`disorder && tstzrange(@from, @to)`) + `
	UNION ALL ` + outlierEntries(`period BETWEEN period_of(@from) AND period_of(@to) AND occurred_at >= @from AND occurred_at < @to`) + `
	UNION ALL SELECT j.* FROM ` + entriesOf(`last_seq > `+trimmedThrough+` AND disorder && tstzrange(@from, @to)`) + `
	) AS near WHERE occurred_at >= @from AND occurred_at < @to`
