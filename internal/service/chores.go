package service

import (
	"context"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"ledger/internal/service/loop"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
)

// chore is background work that is seldom needed.
type chore struct {
	doing  string
	needed string        // SQL for whether there is work, or soon will be
	pause  time.Duration // between two passes, while there is
	pass   loop.Pass
	also   func() bool // if set, reports that this instance needs a pass whatever the database has

	seen   atomic.Bool // the last look found work, or failed
	nudged atomic.Bool // this instance has left work since the last pass
	wake   loop.Signal
}

func (c *chore) passIfNeeded(ctx context.Context) (more bool, err error) {
	if !c.nudged.Swap(false) && !c.seen.Load() && (c.also == nil || !c.also()) {
		return false, nil
	}
	if more, err = c.pass(ctx); more || err != nil {
		c.nudged.Store(true)
	}
	return more, err
}

// lookout asks in one statement which chores are needed and which rules are in force, so that an idle instance leaves
// the database nearly idle too.
type lookout struct {
	pool   *pgxpool.Pool
	rules  *rulebooks.Cache
	chores []*chore

	logged int32 // the version of the rules
}

func (l *lookout) pass(ctx context.Context) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	var needed []bool
	var stamp rulebooks.Stamp
	conditions := strings.Join(postgres.Column(l.chores, func(c *chore) string { return "(" + c.needed + ") IS TRUE" }), ", ")
	err = l.pool.QueryRow(ctx, `SELECT ARRAY[`+conditions+`], * FROM (`+rulebooks.LatestStamp+`) AS rules`).Scan(&needed, &stamp.Number, &stamp.Digest)
	for i, c := range l.chores {
		// After a failure each chore tries for itself, so that one missing table does not stop them all.
		if seen := err != nil || needed[i]; c.seen.Swap(seen) != seen {
			c.wake.Raise()
		}
	}
	if err == nil && !stamp.Of(l.rules.Last()) {
		_, err = l.rules.Current(ctx, l.pool)
	}
	if rules := l.rules.Last(); err == nil && rules.Version != l.logged {
		l.logged = rules.Version
		zerolog.Ctx(ctx).Info().Int32("version", rules.Version).Str("name", rules.Name).Msg("rules in force")
	}
	return false, err
}
