package periods

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/history"
	"ledger/internal/store/locks"
	"ledger/internal/store/postgres"
	"ledger/internal/store/settings"
)

// Close is the record of a closed month.
type Close struct {
	ID           int64
	Month        string
	TimeZone     string
	EndsAt       time.Time
	Seq          int64
	Hash         []byte
	RulesVersion int32
	ClosedAt     time.Time
	Actor, Note  string
	Forced       []string // the checks that were not clear
}

const closeColumns = `month, time_zone, ends_at, seq, hash, rules_version, closed_at, actor, note, forced`

func (c *Close) targets() []any {
	return []any{&c.ID, &c.Month, &c.TimeZone, &c.EndsAt, &c.Seq, &c.Hash, &c.RulesVersion, &c.ClosedAt, &c.Actor, &c.Note, &c.Forced}
}

func closesInForce(ctx context.Context, db postgres.DB) ([]*Close, error) {
	return postgres.Collect(ctx, db, (*Close).targets, `SELECT id, `+closeColumns+` FROM closes WHERE reopened_at IS NULL ORDER BY month`)
}

// Target is what the audit trail calls a month.
func Target(month string) string { return "periods/" + month }

// lock lets one transaction at a time change the calendar, and reads it as it then stands.
func lock(ctx context.Context, tx pgx.Tx) (*Calendar, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('ledger closes', 0)`+locks.InThisLedger+`)`); err != nil {
		return nil, err
	}
	return Read(ctx, tx)
}

// UseZone gives the books a zone. It fails with a Refusal if a close has fixed another.
func UseZone(ctx context.Context, tx pgx.Tx, zone *time.Location) error {
	c, err := lock(ctx, tx)
	switch {
	case err != nil || c.Zone.String() == zone.String():
		return err
	case c.Last() != nil:
		return refuse("%s was closed in %s, and the books keep that zone", c.Closes[0].Month, c.Zone)
	}
	return settings.Replace(ctx, tx, zoneSetting, zone.String())
}

// Next is the month after the latest close. It is zero if there is none, and any month may be the first.
func (c *Calendar) Next() Days {
	if c.Last() == nil {
		return Days{}
	}
	return MonthOf(c.Last().EndsAt.In(c.Zone).AddDate(0, 0, 1))
}

// CanClose gives a Refusal unless a month is the next to be closed, and has ended.
func (p Period) CanClose() error {
	switch next := p.Calendar.Next(); {
	case p.Close != nil && p.Close.Month != p.Month():
		return refuse("%s is already closed, with %s", p.Month(), p.Close.Month)
	case p.Close != nil:
		return refuse("%s is already closed, by %s", p.Month(), p.Close.Actor)
	case !next.IsZero() && p.Days != next:
		return refuse("months close in order: close %s first", next.Month())
	case p.Until.After(time.Now()):
		return refuse("%s has not ended yet in %s", p.Month(), p.Calendar.Zone)
	}
	return nil
}

// Close closes the month at the entry that the checklist saw last, so its figures are those that were checked. An entry
// that was booked since then is late.
func (l *Checklist) Close(ctx context.Context, tx pgx.Tx, actor, note string) error {
	now, err := lock(ctx, tx)
	if err != nil {
		return err
	}
	if err := now.Period(l.Days).CanClose(); err != nil {
		return err
	}
	if now.Zone.String() != l.Calendar.Zone.String() || now.Last() != nil && now.Last().Seq > l.Calendar.Head.Seq {
		return refuse("the calendar changed while %s was checked, and nothing was done: close it again", l.Month())
	}
	c := Close{
		Month: l.Month(), TimeZone: now.Zone.String(), EndsAt: l.Until, Seq: l.Calendar.Head.Seq, Hash: l.Calendar.Head.Hash,
		RulesVersion: l.rulesVersion, ClosedAt: time.Now(), Actor: actor, Note: note, Forced: l.Unclear(),
	}
	if _, err := tx.Exec(ctx, `INSERT INTO closes (`+closeColumns+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
		c.targets()[1:]...); err != nil {
		return err
	}
	what := fmt.Sprintf("through entry %d, whose hash is %x", c.Seq, c.Hash)
	if len(c.Forced) > 0 {
		what += ", forced despite " + strings.Join(c.Forced, ", ")
	}
	return history.Append(ctx, tx, history.Step{
		At: c.ClosedAt, Action: history.Close, Target: Target(c.Month), Actor: actor, Note: strings.TrimSuffix(what+": "+note, ": "),
	})
}

// Reopen undoes the latest close. The entries that were late for that month then count in it.
func Reopen(ctx context.Context, tx pgx.Tx, month Days, actor, note string) error {
	c, err := lock(ctx, tx)
	switch {
	case err != nil:
		return err
	case c.Period(month).Close == nil:
		return refuse("%s is not closed", month.Month())
	case c.Last().Month != month.Month():
		return refuse("only the latest close can be reopened, which is %s", c.Last().Month)
	}
	if _, err := tx.Exec(ctx, `UPDATE closes SET reopened_at = now() WHERE id = $1`, c.Last().ID); err != nil {
		return err
	}
	return history.Append(ctx, tx, history.Step{At: time.Now(), Action: history.Reopen, Target: Target(month.Month()), Actor: actor, Note: note})
}
