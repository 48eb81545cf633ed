// Package jobs stores bulk replays: which letters each has, how far it has come, and what it has posted.
package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Job is a bulk replay. It lives in Postgres, so any instance can carry it on.
type Job struct {
	ID         int64
	State      string // running, done or canceled
	Actor      string
	Note       string
	DryRun     bool
	Rate       int // letters a second
	Total      int64
	Done       int64
	StartedAt  time.Time
	FinishedAt time.Time
}

const jobColumns = "id, state, actor, note, dry_run, rate, total, done, started_at, finished_at"

func queryJob(ctx context.Context, db postgres.DB, sql string, args ...any) (*Job, error) {
	return postgres.First(postgres.Collect(ctx, db, func(j *Job) []any {
		return []any{
			&j.ID, &j.State, &j.Actor, &j.Note, &j.DryRun, &j.Rate, &j.Total, &j.Done, &j.StartedAt, (*zeronull.Timestamptz)(&j.FinishedAt),
		}
	}, sql, args...))
}

func (j *Job) target() string { return "replays/" + strconv.FormatInt(j.ID, 10) }

// Start stores a job for the letters that filter chooses now.
func Start(ctx context.Context, tx pgx.Tx, wanted Job, filter dlq.Filter) (*Job, error) {
	job, err := queryJob(ctx, tx, `INSERT INTO replays (state, actor, note, dry_run, rate) VALUES ('running', $1, $2, $3, $4)
		RETURNING `+jobColumns, wanted.Actor, wanted.Note, wanted.DryRun, wanted.Rate)
	if err != nil {
		return nil, err
	}
	// Each partition keeps its order, and the partitions are interleaved as their letters arrived.
	// A dry run rolls each transaction back, so there a payment's letters are bundled, to see one another's effects.
	where, args := filter.Where([]any{job.ID, job.DryRun})
	inserted, err := tx.Exec(ctx, `
		WITH chosen AS (
			SELECT id, payment_id, record_offset, max(arrival) OVER (PARTITION BY partition_id ORDER BY record_offset, arrival) AS turn
			FROM letters WHERE `+where+`),
		ordered AS (SELECT id, payment_id, row_number() OVER (ORDER BY turn, record_offset, id) AS place FROM chosen),
		bundled AS (
			SELECT id, place, CASE WHEN $2 AND payment_id <> '' THEN min(place) OVER (PARTITION BY payment_id) ELSE place END AS bundle
			FROM ordered)
		INSERT INTO replay_items (replay_id, position, bundle, place, letter_id)
		SELECT $1, row_number() OVER (ORDER BY bundle, place), bundle, place, id FROM bundled`, args...)
	if err != nil {
		return nil, err
	}
	job, err = queryJob(ctx, tx, `UPDATE replays SET total = $2::bigint, state = CASE $2 WHEN 0 THEN 'done' ELSE state END,
		finished_at = CASE $2 WHEN 0 THEN now() END WHERE id = $1 RETURNING `+jobColumns, job.ID, inserted.RowsAffected())
	if err != nil || job.DryRun {
		return job, err
	}
	return job, history.Append(ctx, tx, history.Step{
		At: job.StartedAt, Action: history.StartReplay, Target: job.target(), Actor: job.Actor, Note: job.Note,
	})
}

// Find gives a job, or nil.
func Find(ctx context.Context, db postgres.DB, id int64) (*Job, error) {
	return queryJob(ctx, db, `SELECT `+jobColumns+` FROM replays WHERE id = $1`, id)
}

// Cancel stops a job: once it has committed, the job books nothing more. It returns nil if there is no such job.
func Cancel(ctx context.Context, tx pgx.Tx, id int64, actor, note string) (*Job, error) {
	job, err := queryJob(ctx, tx, `UPDATE replays SET state = 'canceled', finished_at = clock_timestamp()
		WHERE id = $1 AND state = 'running' RETURNING `+jobColumns, id)
	if err != nil {
		return nil, err
	}
	if job == nil {
		return Find(ctx, tx, id)
	}
	return job, history.Append(ctx, tx, history.Step{At: job.FinishedAt, Action: history.Cancel, Target: job.target(), Actor: actor, Note: note})
}

// Item is one letter of a job. Its Outcome is empty until its turn has come.
type Item struct {
	Position int64
	LetterID string
	Outcome  ledger.Outcome
	Reason   ledger.Reason
}

func (i *Item) targets() []any { return []any{&i.Position, &i.LetterID, &i.Outcome, &i.Reason} }

// Items lists a job's letters after a position.
func Items(ctx context.Context, db postgres.DB, id, after int64, limit int) ([]*Item, error) {
	return postgres.Collect(ctx, db, (*Item).targets, `SELECT position, letter_id, outcome, reason FROM replay_items
		WHERE replay_id = $1 AND position > $2 ORDER BY position LIMIT $3`, id, after, limit)
}

// Outcomes counts a job's finished items.
func Outcomes(ctx context.Context, db postgres.DB, id int64) (counts map[string]int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(json_object_agg(outcome, count), '{}') FROM (
		SELECT outcome, count(*) FROM replay_items WHERE replay_id = $1 AND outcome <> '' GROUP BY outcome) AS counted`, id).Scan(&counts)
	return counts, err
}

// Changes lists what a job has posted to each account, or as a dry run would have.
func Changes(ctx context.Context, db postgres.DB, id int64, after ledger.BalanceKey, limit int) ([]*journal.Balance, error) {
	return postgres.Collect(ctx, db, (*journal.Balance).Targets, `SELECT account, currency, debits, credits FROM replay_changes
		WHERE replay_id = $1 AND (account, currency) > ($2, $3) ORDER BY account, currency LIMIT $4`, id, after.Account, after.Currency, limit)
}
