// Package history is the append-only record of every attempt at a letter and every operator action.
package history

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/locks"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
)

// Action is what was done.
type Action string

// What the service does by itself.
const (
	Read      Action = "read"      // from the topic
	Retry     Action = "retry"     // after its delay
	Follow    Action = "follow"    // unblocked by another event of its payment
	Overtake  Action = "overtake"  // another message took the letter's key, or its own message now decodes differently
	Supersede Action = "supersede" // its producer sent the event again, fixed
)

// What operators do.
const (
	Replay       Action = "replay"
	Discard      Action = "discard"
	Redact       Action = "redact"
	Note         Action = "note"
	Acknowledge  Action = "acknowledge"
	StartReplay  Action = "start_replay"
	StartDiscard Action = "start_discard"
	Cancel       Action = "cancel_replay"
	Rewind       Action = "rewind"
	ApplyRules   Action = "apply_rules"
	Import       Action = "import"
	Assign       Action = "assign"
	Match        Action = "match"
	WriteOff     Action = "write_off"
	Post         Action = "post" // a manual entry was booked
	Approve      Action = "approve"
	Close        Action = "close"
	Reopen       Action = "reopen"
	Configure    Action = "configure" // a start changed a setting of the books
)

// OperatorActions lists what Audit can be filtered by.
var OperatorActions = []Action{
	Replay, Discard, Redact, Note, StartReplay, StartDiscard, Cancel, Acknowledge, Rewind, ApplyRules, Import, Assign, Match, WriteOff,
	Post, Approve, Close, Reopen, Configure,
}

// Step is one row of the history.
type Step struct {
	ID         int64
	At         time.Time
	Action     Action
	Target     string
	Actor      string // empty for the service itself
	Note       string
	Outcome    ledger.Outcome
	Reason     ledger.Reason
	Error      string
	Correction []byte
	JobID      int64 // of the bulk job that took it, if any

	EventID string // of the letter that is its target. It is read, and not stored.
}

const columns = "at, action, target, actor, note, outcome, reason, error, correction, replay_id"

func (s *Step) targets() []any {
	return []any{
		&s.ID, &s.At, &s.Action, &s.Target, &s.Actor, &s.Note, &s.Outcome, &s.Reason, &s.Error, &s.Correction,
		(*zeronull.Int8)(&s.JobID), &s.EventID,
	}
}

// operatorLock is held shared by every open transaction that has allocated an id for an operator's step.
const operatorLock = `hashtextextended('ledger operators act', 0)` + locks.InThisLedger

// Append stores steps.
func Append(ctx context.Context, tx postgres.Tx, steps ...Step) error {
	if slices.ContainsFunc(steps, func(s Step) bool { return s.Actor != "" }) {
		if err := postgres.Send(ctx, tx, `SELECT pg_advisory_xact_lock_shared(`+operatorLock+`)`); err != nil {
			return err
		}
	}
	return postgres.Insert(ctx, tx, "history", columns, steps, func(s Step, row postgres.Row) {
		row.Time(s.At).Text(string(s.Action)).Text(s.Target).Text(s.Actor).Text(s.Note).Text(string(s.Outcome)).Text(string(s.Reason)).
			Text(s.Error).Bytes(s.Correction).BigintOrNull(s.JobID)
	})
}

// page reads a page of steps, which may be short though more follow. message is SQL for the error and the correction,
// and rows has the WHERE and the ORDER BY.
func page(ctx context.Context, db postgres.DB, limit int, message, rows string, args ...any) (steps []*Step, more bool, err error) {
	from := ` FROM (SELECT id, at, action, target, actor, note, outcome, reason, ` + message + `, replay_id FROM history) AS step ` + rows
	// A correction is held as bytes, and again as text or as hex.
	const size = `500 + octet_length(note) + octet_length(error) + 3 * coalesce(octet_length(correction), 0)`
	count, more, err := paging.Fit(ctx, db, limit, `SELECT `+size+from, args...)
	if err != nil || count == 0 {
		return nil, false, err
	}
	const columns = `SELECT *, coalesce((SELECT event_id FROM letters WHERE id = target), '')`
	steps, err = postgres.Collect(ctx, db, (*Step).targets, fmt.Sprintf(`%s%s LIMIT $%d`, columns, from, len(args)+1), append(args, count)...)
	return steps, more, err
}

// Of gives a page of what happened to one target, oldest first, after the step numbered after.
func Of(ctx context.Context, db postgres.DB, target string, after int64) (steps []*Step, more bool, err error) {
	return page(ctx, db, math.MaxInt32, `error, correction`, `WHERE target = $1 AND id > $2 ORDER BY id`, target, after)
}

// Filter chooses what operators did. What is left zero does not restrict it.
type Filter struct {
	Actor, Action string
	Since, Until  time.Time // Until is exclusive
	Grouped       bool      // a bulk job shows as its start, without a step for each letter
}

// Audit gives a page of what operators did, newest first, from below the step numbered before. It leaves out
// corrections' bytes.
func Audit(ctx context.Context, db postgres.DB, f Filter, before int64, limit int) (steps []*Step, more bool, err error) {
	return page(ctx, db, limit, `error, substring(correction FOR 0) AS correction`, `
		WHERE actor <> '' AND id < $1 AND lower($2) IN ('', lower(actor)) AND ($3 IN ('', action) OR $6 AND action = 'start_' || $3)
			AND (at >= $4) IS NOT FALSE AND (at < $5) IS NOT FALSE AND NOT ($6 AND replay_id IS NOT NULL) ORDER BY id DESC`,
		before, f.Actor, f.Action, zeronull.Timestamptz(f.Since), zeronull.Timestamptz(f.Until), f.Grouped)
}

// Said reports whether an operator has discarded a letter with a note already, or has added that note.
func Said(ctx context.Context, db postgres.DB, target, actor, note string) (said bool, err error) {
	err = db.QueryRow(ctx, `SELECT EXISTS (SELECT FROM history WHERE (target, actor, note) = ($1, $2, $3)
		AND action IN ('discard', 'note'))`, target, actor, note).Scan(&said)
	return said, err
}

// ActionsAfter gives a page of operator actions with an id above after, oldest first, without fields that may quote a
// message. Ids commit out of order, so it stops at the last id that was visible while no operator action was in progress.
func ActionsAfter(ctx context.Context, db postgres.DB, after int64, limit int) (steps []*Step, more bool, err error) {
	var settled int64
	if err := db.QueryRow(ctx, `SELECT CASE WHEN last > $1 THEN CASE WHEN pg_try_advisory_xact_lock(`+operatorLock+`) THEN last END END
		FROM (SELECT max(id) AS last FROM history WHERE actor <> '') AS visible`, after).Scan((*zeronull.Int8)(&settled)); err != nil || settled == 0 {
		return nil, false, err
	}
	return page(ctx, db, limit, `''::text AS error, NULL::bytea AS correction`,
		`WHERE actor <> '' AND id > $1 AND id <= $2 ORDER BY id`, after, settled)
}

// Erase removes the errors and corrections of some letters, since they may quote the message.
func Erase(ctx context.Context, db postgres.DB, targets []string) error {
	if len(targets) == 0 {
		return nil
	}
	return postgres.Send(ctx, db, `UPDATE history SET error = '', correction = NULL WHERE target = ANY($1)`, targets)
}
