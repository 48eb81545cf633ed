package jobs

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq"
	"ledger/internal/store/history"
)

// Start stores a job for the letters that filter chooses now.
func Start(ctx context.Context, tx pgx.Tx, wanted Job, filter dlq.Filter) (*Job, error) {
	job, err := insert(ctx, tx, wanted)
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
	return begin(ctx, tx, job, inserted.RowsAffected())
}

// These are why a job cannot follow a preview.
var (
	ErrNoPreview = errors.New("a job follows only a finished preview of the same action")
	ErrStale     = errors.New("the preview is out of date")
	ErrStarted   = errors.New("the preview has been carried out already")
)

// Follow stores a job for the letters of the preview that wanted names. The same request sent again gives the same job.
func Follow(ctx context.Context, tx pgx.Tx, wanted Job) (*Job, error) {
	if _, err := tx.Exec(ctx, `SELECT FROM replays WHERE id = $1 FOR UPDATE`, wanted.PreviewID); err != nil {
		return nil, err
	}
	preview, err := Find(ctx, tx, wanted.PreviewID)
	switch {
	case err != nil:
		return nil, err
	case preview == nil || !preview.DryRun || preview.State != "done" || preview.Action != wanted.Action:
		return nil, ErrNoPreview
	case preview.RunID != 0:
		run, err := Find(ctx, tx, preview.RunID)
		if err == nil && (run.Actor != wanted.Actor || run.Redact != wanted.Redact || wanted.Note != "" && run.Note != wanted.Note) {
			return nil, fmt.Errorf("%w, by %s in job %d", ErrStarted, run.Actor, run.ID)
		}
		return run, err
	}
	if err := preview.checkFresh(ctx, tx); err != nil {
		return nil, err
	}
	wanted.Filter = preview.Filter
	job, err := insert(ctx, tx, wanted)
	if err != nil {
		return nil, err
	}
	if _, err := tx.Exec(ctx, `INSERT INTO replay_items (replay_id, position, bundle, place, letter_id)
		SELECT $1, place, place, place, letter_id FROM replay_items WHERE replay_id = $2`, job.ID, preview.ID); err != nil {
		return nil, err
	}
	return begin(ctx, tx, job, preview.Total)
}

// checkFresh looks for the usual reasons why a job would not do what its preview showed.
func (j *Job) checkFresh(ctx context.Context, tx pgx.Tx) error {
	var closed, arrived int64
	err := tx.QueryRow(ctx, `WITH listed AS (SELECT state, payment_id FROM replay_items JOIN letters ON id = letter_id WHERE replay_id = $1)
		SELECT (SELECT count(*) FROM listed WHERE state <> 'open'), (SELECT count(*) FROM letters AS l
			WHERE follows AND received_at >= $2 AND payment_id <> '' AND payment_id IN (SELECT payment_id FROM listed)
				AND NOT EXISTS (SELECT FROM replay_followers WHERE replay_id = $1 AND arrival = l.arrival))`,
		j.ID, j.StartedAt).Scan(&closed, &arrived)
	switch {
	case err != nil:
		return err
	case closed > 0:
		return fmt.Errorf("%w: it has letters that are no longer open (%d)", ErrStale, closed)
	case arrived > 0 && j.Action == history.Replay:
		return fmt.Errorf("%w: more events now wait for its letters, and could be booked with them (%d)", ErrStale, arrived)
	}
	return nil
}

func insert(ctx context.Context, tx pgx.Tx, j Job) (*Job, error) {
	return queryJob(ctx, tx, `INSERT INTO replays (state, actor, note, dry_run, rate, action, redact, preview_id, filter)
		VALUES ('running', $1, $2, $3, $4, $5, $6, nullif($7::bigint, 0), $8) RETURNING `+jobColumns,
		j.Actor, j.Note, j.DryRun, j.Rate, j.Action, j.Redact, j.PreviewID, j.Filter)
}

// begin completes a job that has its items.
func begin(ctx context.Context, tx pgx.Tx, job *Job, total int64) (*Job, error) {
	job, err := queryJob(ctx, tx, `UPDATE replays SET total = $2::bigint, state = CASE $2 WHEN 0 THEN 'done' ELSE state END,
		finished_at = CASE $2 WHEN 0 THEN now() END WHERE id = $1 RETURNING `+jobColumns, job.ID, total)
	if err != nil || job.DryRun {
		return job, err
	}
	step := history.Step{At: job.StartedAt, Action: history.StartReplay, Target: job.target(), Actor: job.Actor, Note: job.Note}
	if job.Action == history.Discard {
		step.Action = history.StartDiscard
	}
	return job, history.Append(ctx, tx, step)
}
