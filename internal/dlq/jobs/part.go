package jobs

import (
	"cmp"
	"context"
	"errors"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// ErrMovedOn rolls back a part of a job that was canceled, or that another instance has done meanwhile.
var ErrMovedOn = errors.New("the bulk replay has moved on")

// Part is one pass over a job.
type Part struct {
	*Job
	LetterIDs []string // in the order in which to replay them

	started   time.Time
	positions map[string]int64
}

// AnyRunning is SQL for whether a job is not finished.
const AnyRunning = `EXISTS (SELECT FROM replays WHERE state = 'running')`

// Claim takes the next part of a job that is due, or gives nil.
func Claim(ctx context.Context, pool *pgxpool.Pool, maxLetters, maxBytes int) (*Part, error) {
	const due = `FROM replays WHERE state = 'running' AND next_at <= now()`
	var anyDue bool
	if err := pool.QueryRow(ctx, `SELECT EXISTS (SELECT `+due+`)`).Scan(&anyDue); err != nil || !anyDue {
		return nil, err
	}
	var job *Job
	if err := pgx.BeginTxFunc(ctx, pool, postgres.Brief, func(tx pgx.Tx) (err error) {
		// Putting next_at off keeps other instances away, and lets them take over if this one dies.
		job, err = queryJob(ctx, tx, `UPDATE replays SET next_at = now() + interval '10 seconds'
			WHERE id = (SELECT id `+due+` ORDER BY next_at LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING `+jobColumns)
		return err
	}); err != nil || job == nil {
		return nil, err
	}
	part := &Part{Job: job, started: time.Now(), positions: map[string]int64{}}
	items, err := part.items(ctx, pool, maxLetters, maxBytes)
	for _, item := range items {
		part.LetterIDs, part.positions[item.LetterID] = append(part.LetterIDs, item.LetterID), item.Position
	}
	return part, err
}

// items are the job's next letters: no more than a second's worth or than fit, but always whole bundles.
func (p *Part) items(ctx context.Context, db postgres.DB, maxLetters, maxBytes int) ([]*Item, error) {
	return postgres.Collect(ctx, db, (*Item).targets, `
		WITH sized AS (
			SELECT position, bundle, sum(size) OVER (ORDER BY position) - size AS bytes_before
			FROM replay_items, LATERAL (SELECT size FROM letters WHERE id = letter_id LIMIT 1) AS l
			WHERE replay_id = $1 AND position > $2 AND position <= $2 + $3),
		beyond AS (
			SELECT position FROM replay_items
			WHERE replay_id = $1 AND position > $2 AND bundle > (SELECT max(bundle) FROM sized WHERE bytes_before < $4)
			ORDER BY position LIMIT 1)
		SELECT position, letter_id, outcome, reason, '', '' FROM replay_items
		WHERE replay_id = $1 AND position > $2 AND position < coalesce((SELECT position FROM beyond), $5::bigint + 1)
		ORDER BY place`, p.ID, p.Done, min(p.Rate, maxLetters), maxBytes, p.Total)
}

// PostedSoFar gives what the job's earlier parts posted to some balances. A dry run adds that to the funds it reads.
func (p *Part) PostedSoFar(ctx context.Context, tx postgres.DB, keys []ledger.BalanceKey) ([]*journal.Balance, error) {
	return postgres.Collect(ctx, tx, (*journal.Balance).Targets, `SELECT account, currency, debits, credits
		FROM unnest($2::text[], $3::text[]) AS wanted (account, currency) JOIN replay_changes USING (account, currency)
		WHERE replay_id = $1`, p.ID,
		postgres.Column(keys, func(p ledger.BalanceKey) string { return p.Account }),
		postgres.Column(keys, func(p ledger.BalanceKey) string { return p.Currency }))
}

// Record stores what came of some of the job's letters. For a real replay it shares the booking's transaction.
func (p *Part) Record(ctx context.Context, tx postgres.DB, letters, followers []*dlq.Letter, changes []journal.Change) error {
	// The pause keeps the job to its rate, and leaves the journal to the consumer for at least half of the time.
	took := time.Since(p.started)
	pause := max(time.Duration(len(letters))*time.Second/time.Duration(p.Rate)-took, took)
	positions := postgres.Column(letters, func(l *dlq.Letter) int64 { return p.positions[l.ID] })
	moved, err := tx.Exec(ctx, `
		UPDATE replays SET done = done + $3, next_at = clock_timestamp() + $4,
			state = CASE done + $3 WHEN total THEN 'done' ELSE state END,
			finished_at = CASE done + $3 WHEN total THEN clock_timestamp() END
		WHERE id = $1 AND state = 'running' AND done = $2`, p.ID, slices.Min(positions)-1, len(letters), pause)
	if err != nil {
		return err
	}
	if moved.RowsAffected() == 0 {
		return ErrMovedOn
	}

	if _, err := tx.Exec(ctx, `
		UPDATE replay_items AS i SET outcome = n.outcome, reason = n.reason
		FROM unnest($2::bigint[], $3::text[], $4::text[]) AS n (position, outcome, reason)
		WHERE replay_id = $1 AND i.position = n.position`, p.ID, positions,
		postgres.Column(letters, outcomeOf), postgres.Column(letters, reasonOf)); err != nil {
		return err
	}
	if err := p.recordFollowers(ctx, tx, letters, followers); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `
		INSERT INTO replay_changes AS c
		SELECT $1, account, currency, sum(debits), sum(credits)
		FROM unnest($2::text[], $3::text[], $4::numeric[], $5::numeric[]) AS n (account, currency, debits, credits)
		GROUP BY account, currency
		ON CONFLICT (replay_id, account, currency) DO UPDATE SET debits = c.debits + excluded.debits, credits = c.credits + excluded.credits`,
		p.ID,
		postgres.Column(changes, func(c journal.Change) string { return c.After.Account }),
		postgres.Column(changes, func(c journal.Change) string { return c.After.Currency }),
		postgres.Column(changes, func(c journal.Change) pgtype.Numeric { return difference(&c.After.Debits, &c.Before.Debits) }),
		postgres.Column(changes, func(c journal.Change) pgtype.Numeric { return difference(&c.After.Credits, &c.Before.Credits) }))
	return err
}

// recordFollowers keeps each once, as it stood last. One of the job's own letters is listed only as that, once it has its turn.
func (p *Part) recordFollowers(ctx context.Context, tx postgres.DB, own, followers []*dlq.Letter) error {
	arrival := func(l *dlq.Letter) int64 { return l.Arrival }
	return cmp.Or(postgres.Send(ctx, tx, `
		INSERT INTO replay_followers SELECT DISTINCT ON (arrival) $1::bigint, arrival, outcome, reason
		FROM unnest($2::bigint[], $3::text[], $4::text[]) WITH ORDINALITY AS n (arrival, outcome, reason, place)
		WHERE arrival > 0 ORDER BY arrival, place DESC
		ON CONFLICT (replay_id, arrival) DO UPDATE SET outcome = excluded.outcome, reason = excluded.reason`,
		p.ID, postgres.Column(followers, arrival), postgres.Column(followers, outcomeOf), postgres.Column(followers, reasonOf)),
		postgres.Send(ctx, tx, `DELETE FROM replay_followers WHERE replay_id = $1 AND arrival = ANY($2)`, p.ID, postgres.Column(own, arrival)))
}

func outcomeOf(l *dlq.Letter) string { return string(l.Outcome()) }

func reasonOf(l *dlq.Letter) string { return string(l.PendingReason()) }

func difference(after, before *big.Int) pgtype.Numeric {
	return journal.Numeric(new(big.Int).Sub(after, before))
}
