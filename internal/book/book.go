// Package book holds the only transaction that moves money. Consuming, retrying, replaying and previewing all call it.
//
// transaction.go is that transaction from top to bottom: load a snapshot, decide, write. Decide (decide.go) is pure.
// This file says what happens when the transaction fails.
package book

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"ledger/internal/decode"
	"ledger/internal/decode/registry"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service/circuit"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
)

// Settings are all that decides what becomes of a message, beside the rules.
type Settings struct {
	Decoder  decode.Settings  // its Rules are set from the books
	Registry *registry.Client // nil if there is none
	Flags    ledger.Flags
	dlq.Schedule
}

// Booker books into one database.
type Booker struct {
	Settings
	Pool    *pgxpool.Pool
	Rules   *rulebooks.Cache
	Circuit *circuit.Breaker // may be nil
	Timeout time.Duration    // of one transaction; zero for postgres.SilenceLimit
	// Reconnect, if set, replaces all of the instance's connections, and not only Pool's.
	Reconnect func()
	// Committed, if set, hears of each transaction that took effect.
	Committed func(*Receipt)

	optimism optimism
	weight   weight
}

// strategy is how one try at the transaction reads and locks.
type strategy struct {
	optimistic    novelty // what is taken to be new, and is not looked up
	lock          lockMode
	skipFollowers bool // waiting letters are not looked up by their subject, so none follows the event in
}

// lockMode is how the transaction holds the table head, which every booking and every change of rules locks.
type lockMode string

const (
	shared    lockMode = "ROW SHARE"
	exclusive lockMode = "EXCLUSIVE" // no other booking runs meanwhile
)

// Book does work, as if each record or command had a transaction of its own. After an error some of it may have been
// committed; it is always safe to book the same work again.
func (b *Booker) Book(ctx context.Context, work Work) (*Receipt, error) {
	how := strategy{lock: shared}
	// No index would catch a key that an event had under the simple mapping, so those must be looked up.
	if !b.Decoder.Mapping.MixesForms() {
		how.optimistic = b.optimism.expect(&work)
	}
	receipt, err := b.runWithRetry(ctx, work, how)
	if work.divisible() && ctx.Err() == nil && tooSlow(err) {
		zerolog.Ctx(ctx).Warn().Err(err).Int("size", work.size()).Msg("a batch timed out, and is halved")
	} else if err == nil || postgres.Blame(err) != postgres.Data && !errors.Is(err, errOversized) {
		return receipt, err
	}

	// Halve the work until it fits, or until the one event that Postgres refuses is found.
	if work.divisible() {
		first, second := work.halves()
		if receipt, err = b.Book(ctx, first); err != nil {
			return nil, err
		}
		rest, err := b.Book(ctx, second)
		if err != nil {
			return nil, err
		}
		return receipt.plus(rest), nil
	}
	// The fault may lie with a waiting event that this one unblocked.
	byItself := strategy{lock: shared, skipFollowers: true}
	if receipt, err = b.runWithRetry(ctx, work, byItself); err == nil || postgres.Blame(err) != postgres.Data {
		return receipt, err
	}
	work.unstorable = ledger.Refuse(ledger.Storage, "Postgres refuses the event: %v", err)
	return b.runWithRetry(ctx, work, byItself)
}

// tooSlow reports whether time ran out for something that less work would have made quicker.
func tooSlow(err error) bool {
	return postgres.TimedOut(err) && !errors.Is(err, postgres.ErrUnconfirmed) && !errors.Is(err, ErrRegistry)
}

// runWithRetry runs the transaction beside others. If it loses a race, it runs once more by itself, which cannot lose.
func (b *Booker) runWithRetry(ctx context.Context, work Work, how strategy) (*Receipt, error) {
	for {
		var receipt *Receipt
		err := b.Circuit.Do(ctx, circuit.CannotConnect, func() (err error) {
			receipt, err = b.transact(ctx, work, how)
			return err
		})
		switch {
		case err == nil:
			if b.Committed != nil && !work.DryRun {
				b.Committed(receipt)
			}
			return receipt, nil
		case errors.Is(err, errRulesChanged):
			if _, err := b.Rules.Current(ctx, b.Pool); err != nil {
				return nil, err
			}
		case how.optimistic != novelty{} && postgres.Blame(err) != postgres.Outage:
			how.optimistic = novelty{}
		case postgres.Blame(err) == postgres.Race && how.lock == shared:
			how.lock = exclusive
		case postgres.LockTimedOut(err):
			if evicted, evictErr := b.evictStalled(ctx); evictErr != nil || !evicted {
				return nil, errors.Join(err, evictErr)
			}
		case postgres.ReadOnly(err):
			// After a failover, the connections may all lead to the old primary.
			if b.Pool.Reset(); b.Reconnect != nil {
				b.Reconnect()
			}
			return nil, err
		default:
			return nil, err
		}
	}
}
