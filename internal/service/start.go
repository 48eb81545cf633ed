package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"ledger/internal/finance/periods"
	"ledger/internal/store/approvals"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/internal/store/settings"
	"ledger/migrations"
)

// FlagError says that a flag does not fit the books.
type FlagError struct{ error }

// checkDatabase holds this start to the schema, to the rules and to the settings of the first. It returns the --start-at that stands.
func checkDatabase(ctx context.Context, pool *pgxpool.Pool, rules *rulebooks.Cache, config Config) (time.Time, error) {
	if err := migrations.Check(ctx, pool); err != nil {
		if _, wrong := errors.AsType[migrations.VersionError](err); wrong {
			err = backoff.Permanent(err)
		}
		return time.Time{}, err
	}
	if err := migrations.CheckSequences(ctx, pool); err != nil {
		if _, behind := errors.AsType[migrations.SequencesBehind](err); behind {
			err = backoff.Permanent(err)
		}
		return time.Time{}, err
	}
	if err := checkRules(ctx, pool, rules, config); err != nil {
		return time.Time{}, err
	}

	if err := checkKeys(ctx, pool, config); err != nil {
		return time.Time{}, err
	}

	wanted := config.Consumer.StartAt
	stored, err := settings.Remember(ctx, pool, "start_at", wanted.UTC().Format(time.RFC3339Nano))
	if err != nil {
		return time.Time{}, err
	}
	startAt, err := time.Parse(time.RFC3339Nano, stored)
	if !wanted.IsZero() && !wanted.Equal(startAt) {
		if startAt.IsZero() {
			stored = "the topic's start"
		}
		zerolog.Ctx(ctx).Warn().Str("stored", stored).Msg("--start-at counts only on first use, and the stored time stands")
	}
	return startAt, err
}

// configureBooks stores the choices that this start names, and loads the books' zone.
func configureBooks(ctx context.Context, pool *pgxpool.Pool, config Config, zone *periods.Zone) error {
	return pgx.BeginTxFunc(ctx, pool, postgres.Brief, func(tx pgx.Tx) error {
		if config.BooksZone != nil {
			err := periods.UseZone(ctx, tx, config.BooksZone)
			if errors.As(err, new(periods.Refusal)) {
				return backoff.Permanent(FlagError{fmt.Errorf("--books-time-zone is %s, but %w", config.BooksZone, err)})
			} else if err != nil {
				return err
			}
		}
		if config.RequireApproval != nil {
			if err := approvals.Require(ctx, tx, *config.RequireApproval); err != nil {
				return err
			}
		}
		calendar, err := periods.Read(ctx, tx)
		if err != nil {
			return err
		}
		zone.Store(calendar.Zone)
		required, err := approvals.Required(ctx, tx)
		if required {
			zerolog.Ctx(ctx).Info().Msg("manual entries need approval, until a start gives --require-approval=false")
		}
		return err
	})
}

func checkKeys(ctx context.Context, pool *pgxpool.Pool, config Config) error {
	for name, keys := range config.Booking.Decoder.Mapping.KeySettings() {
		stored, err := settings.Remember(ctx, pool, name, keys)
		switch {
		case err != nil:
			return err
		case stored != keys && !config.AcceptKeyChange:
			return backoff.Permanent(fmt.Errorf("--mapping chooses events' %s by %s, but these books were kept with %s. An event that is "+
				"read again under a new key is booked twice: restore the mapping, or start once with --accept-key-change", name, keys, stored))
		case stored != keys:
			if err := settings.Replace(ctx, pool, name, keys); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkRules(ctx context.Context, pool *pgxpool.Pool, cache *rulebooks.Cache, config Config) error {
	if config.Rules != nil {
		err := pgx.BeginTxFunc(ctx, pool, rulebooks.Begin, func(tx pgx.Tx) error {
			return rulebooks.Adopt(ctx, tx, rulebooks.Change{Rules: config.Rules, Actor: "--rules", Note: "first use"})
		})
		if errors.Is(err, rulebooks.ErrNotStored) {
			return backoff.Permanent(fmt.Errorf("--rules %s: %w. Start without --rules to keep the rules that the books have; "+
				"to change them, then run `ledger rules apply`", config.Rules.Name, err))
		} else if err != nil {
			return err
		}
	}
	rules, err := cache.Current(ctx, pool)
	if err != nil {
		return err
	}
	if config.Rules != nil && config.Rules.Digest != rules.Digest {
		zerolog.Ctx(ctx).Warn().Int32("version", rules.Version).Msg("--rules names an earlier version, and the last one is in force")
	}
	if err := config.Booking.Decoder.Mapping.Check(rules); err != nil {
		return backoff.Permanent(FlagError{fmt.Errorf("--mapping: %w", err)})
	}
	return nil
}
