// Package jobs stores bulk replays and discards: which letters each has, how far it has come, and what it has posted.
package jobs

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
)

// Job is a bulk replay or discard. It lives in Postgres, so any instance can carry it on.
type Job struct {
	ID         int64
	State      string // running, done or canceled
	Actor      string
	Note       string
	Action     history.Action    // Replay or Discard
	Filter     map[string]string // only to show
	Redact     bool
	DryRun     bool
	PreviewID  int64 // the dry run that it follows, if any
	RunID      int64 // for a dry run: the job that follows it, if any
	Rate       int   // letters a second
	Total      int64
	Done       int64
	StartedAt  time.Time
	FinishedAt time.Time
}

const jobColumns = "id, state, actor, note, dry_run, rate, total, done, started_at, finished_at, action, filter, redact, " +
	"coalesce(preview_id, 0), coalesce((SELECT id FROM replays AS run WHERE run.preview_id = replays.id), 0)"

func queryJob(ctx context.Context, db postgres.DB, sql string, args ...any) (*Job, error) {
	return postgres.First(postgres.Collect(ctx, db, func(j *Job) []any {
		return []any{
			&j.ID, &j.State, &j.Actor, &j.Note, &j.DryRun, &j.Rate, &j.Total, &j.Done, &j.StartedAt, (*zeronull.Timestamptz)(&j.FinishedAt),
			&j.Action, &j.Filter, &j.Redact, &j.PreviewID, &j.RunID,
		}
	}, sql, args...))
}

func (j *Job) target() string { return "replays/" + strconv.FormatInt(j.ID, 10) }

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
