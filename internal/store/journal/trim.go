package journal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/locks"
	"ledger/internal/store/postgres"
)

// An outlier is an entry whose time is far from the median of its stretch: by more than minOutlierDistance, and by more
// than outlierDeviations times the median of all those distances. So a shuffled backfill or a quiet ledger has none.
// These only tune speed. What is stored is right under any values.
const (
	minOutlierDistance = 31 * 24 * time.Hour
	outlierDeviations  = 8
)

const (
	passStretches = 64
	trimLock      = `hashtextextended('ledger trims stretches', 0)` + locks.InThisLedger
)

// Trimmer stores each stretch again without its outliers, and keeps totals of those. One entry dated 1970 makes its
// stretch overlap every time, so without this a query by event time could skip nothing.
//
// It follows the journal in the background, from the first entry. So it adds nothing to a booking, and it also covers
// what an older binary has booked. Every instance may run one.
type Trimmer struct{ Pool *pgxpool.Pool }

// AnyUntrimmed is SQL for whether a Trimmer has work.
const AnyUntrimmed = `EXISTS (SELECT FROM stretches WHERE last_seq = ` + trimmedThrough + ` + 256)`

// Pass trims the next stretches, and reports whether there may be more.
func (t Trimmer) Pass(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, postgres.SilenceLimit)
	defer cancel()
	var behind bool
	err = t.Pool.QueryRow(ctx, `SELECT `+AnyUntrimmed).Scan(&behind)
	if err != nil || !behind {
		return false, err
	}
	// Every statement looks rows up by key, also in a table that was empty when it was planned.
	options := pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
		SET LOCAL idle_in_transaction_session_timeout = '10s'`}
	err = pgx.BeginTxFunc(ctx, t.Pool, options, func(tx pgx.Tx) error {
		var ourTurn bool
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(`+trimLock+`)`).Scan(&ourTurn); err != nil || !ourTurn {
			return err
		}
		count, err := trimNext(ctx, tx)
		more = count == passStretches
		return err
	})
	return more, err
}

func trimNext(ctx context.Context, tx pgx.Tx) (count int, err error) {
	var last Stretch
	var untrimmedWatermark time.Time
	if err := tx.QueryRow(ctx, `SELECT t.last_seq, t.watermark, s.watermark FROM trimmed_stretches AS t JOIN stretches AS s USING (last_seq)
		WHERE last_seq = `+trimmedThrough).Scan(&last.LastSeq, &last.Watermark, &untrimmedWatermark); err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return 0, err
	}
	stretches, err := Stretches(ctx, tx, last.LastSeq, last.LastSeq+passStretches*StretchEntries)
	if err != nil {
		return 0, err
	}
	var batch pgx.Batch
	for _, s := range stretches {
		// A narrow stretch has no outlier, and need not be read, unless an earlier outlier has moved its watermark.
		unchanged := s.Latest.Sub(s.Earliest) <= minOutlierDistance && last.Watermark.Equal(untrimmedWatermark)
		if untrimmedWatermark = s.Watermark; unchanged {
			last = *s
		} else if last, err = trim(ctx, tx, s.LastSeq, last.Watermark); err != nil {
			return 0, err
		}
		from, to := last.Disorder()
		batch.Queue(`INSERT INTO trimmed_stretches VALUES ($1, $2, tstzrange($3, $4, '[]'))`, last.LastSeq, last.Watermark, from, to)
		if !unchanged {
			batch.Queue(insertOutliers, last.LastSeq, from, to)
		}
	}
	return len(stretches), tx.SendBatch(ctx, &batch).Close()
}

// trim summarizes the entries of a stretch that are not outliers. watermark is that of the trimmed stretch before it.
func trim(ctx context.Context, tx pgx.Tx, lastSeq int64, watermark time.Time) (Stretch, error) {
	entries, err := postgres.Collect(ctx, tx, func(e *Entry) []any { return []any{&e.OccurredAt, &e.BookedAt} },
		`SELECT occurred_at, booked_at FROM journal WHERE seq > $1::bigint - 256 AND seq <= $1`, lastSeq)
	if err != nil {
		return Stretch{}, err
	}
	if len(entries) != StretchEntries {
		return Stretch{}, fmt.Errorf("the stretch that ends at entry %d has a hole: run `ledger verify`", lastSeq)
	}
	// In microseconds, since a Duration holds only 292 years.
	middle := median(postgres.Column(entries, func(e *Entry) int64 { return e.OccurredAt.UnixMicro() }))
	distance := func(e *Entry) int64 { return max(e.OccurredAt.UnixMicro()-middle, middle-e.OccurredAt.UnixMicro()) }
	reach := max(minOutlierDistance.Microseconds(), outlierDeviations*median(postgres.Column(entries, distance)))

	s := Stretch{LastSeq: lastSeq, Earliest: time.UnixMicro(middle), Latest: time.UnixMicro(middle), Watermark: watermark}
	for _, e := range entries {
		if distance(e) <= reach {
			s.include(e)
		}
	}
	return s, nil
}

func median(values []int64) int64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// insertOutliers stores the entries of the stretch $1 whose times are not from $2 to $3, and carries their totals on.
const insertOutliers = `
	WITH found AS (
		SELECT period_of(occurred_at) AS period, * FROM journal
		WHERE seq > $1::bigint - 256 AND seq <= $1 AND occurred_at NOT BETWEEN $2 AND $3),
	listed AS (INSERT INTO outliers SELECT period, seq, occurred_at FROM found)
	INSERT INTO outlier_totals
	SELECT account, currency, period, $1, added.debits + coalesce(before.debits, 0), added.credits + coalesce(before.credits, 0)
	FROM (SELECT account, currency, period, sum(greatest(amount, 0)) AS debits, sum(greatest(-amount, 0)) AS credits
		FROM found, unnest(accounts, amounts) AS line (account, amount) GROUP BY account, currency, period) AS added
	LEFT JOIN LATERAL (SELECT debits, credits FROM outlier_totals AS o
		WHERE (o.account, o.currency, o.period) = (added.account, added.currency, added.period) ORDER BY last_seq DESC LIMIT 1) AS before ON true`
