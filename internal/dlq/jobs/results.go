package jobs

import (
	"context"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Item is one letter of a job, or one that waited for it. Its Outcome is empty until its turn has come.
type Item struct {
	Position int64
	LetterID string
	Outcome  ledger.Outcome
	Reason   ledger.Reason

	EventID, Type string
}

func (i *Item) targets() []any {
	return []any{&i.Position, &i.LetterID, &i.Outcome, &i.Reason, &i.EventID, &i.Type}
}

// Items lists a job's letters after a position.
func Items(ctx context.Context, db postgres.DB, id, after int64, limit int) ([]*Item, error) {
	return postgres.Collect(ctx, db, (*Item).targets, `SELECT position, letter_id, i.outcome, i.reason, event_id, type
		FROM replay_items AS i JOIN letters ON id = letter_id WHERE replay_id = $1 AND position > $2 ORDER BY position LIMIT $3`, id, after, limit)
}

// Followers lists the other letters that waited for those of a job, after a position.
func Followers(ctx context.Context, db postgres.DB, id, after int64, limit int) ([]*Item, error) {
	return postgres.Collect(ctx, db, (*Item).targets, `SELECT arrival, id, f.outcome, f.reason, event_id, type
		FROM replay_followers AS f JOIN letters USING (arrival) WHERE replay_id = $1 AND arrival > $2 ORDER BY arrival LIMIT $3`, id, after, limit)
}

// Outcomes counts a job's finished items, and their followers.
func Outcomes(ctx context.Context, db postgres.DB, id int64) (items, followers map[string]int64, err error) {
	counted := func(table string) string {
		return `(SELECT coalesce(json_object_agg(outcome, count), '{}') FROM (
			SELECT outcome, count(*) FROM ` + table + ` WHERE replay_id = $1 AND outcome <> '' GROUP BY outcome) AS counted)`
	}
	err = db.QueryRow(ctx, `SELECT `+counted("replay_items")+`, `+counted("replay_followers"), id).Scan(&items, &followers)
	return items, followers, err
}

// Change is what a job has posted to one account, or as a dry run would have, and what its preview would have.
type Change struct{ Posted, Previewed journal.Balance }

// changes is SQL for those of the job $1, whose preview is $2.
const changes = `SELECT account, currency,
		sum(debits * (replay_id = $1)::int) AS debits, sum(credits * (replay_id = $1)::int) AS credits,
		account AS again, currency AS also,
		sum(debits * (replay_id = $2)::int) AS previewed_debits, sum(credits * (replay_id = $2)::int) AS previewed_credits
	FROM replay_changes WHERE replay_id IN ($1, $2) GROUP BY account, currency`

// Changes lists those of a job.
func Changes(ctx context.Context, db postgres.DB, job *Job, after ledger.BalanceKey, limit int) ([]*Change, error) {
	return postgres.Collect(ctx, db, func(c *Change) []any { return append(c.Posted.Targets(), c.Previewed.Targets()...) },
		changes+` HAVING (account, currency) > ($3, $4) ORDER BY account, currency LIMIT $5`, job.ID, job.PreviewID, after.Account, after.Currency, limit)
}

// Departs reports whether a finished job has posted anything other than what its preview showed.
func Departs(ctx context.Context, db postgres.DB, job *Job) (departs bool, err error) {
	if job.PreviewID != 0 && job.State == "done" {
		err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM (`+changes+`) AS c WHERE debits - credits <> previewed_debits - previewed_credits)`,
			job.ID, job.PreviewID).Scan(&departs)
	}
	return departs, err
}
