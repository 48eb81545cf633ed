// Package migrations holds the schema, and brings a database up to date with it.
//
// A migration can declare that the previous binary still works with it, which allows a rolling upgrade. It does so by
// storing that binary's schema version in the setting schema_also_fits.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/rulebooks"
)

//go:embed *.sql
var files embed.FS

// Options are the optional parts of a migration.
type Options struct {
	ServingRoles []string // get the privileges that `serve` needs
	KeepRules    bool     // the rules in force stay, though the shipped ones have changed
}

// Up applies the missing migrations, and brings the stored rules up to date with the shipped ones. It is one
// transaction, so it is safe to kill and to run concurrently.
func Up(ctx context.Context, pool *pgxpool.Pool, options Options) error {
	source, err := iofs.New(files, ".")
	if err != nil {
		return err
	}
	if err := CheckSchema(ctx, pool); err != nil {
		return err
	}
	// Read committed, so that a run that waited for the lock sees the changes of the run before it.
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		found, err := begin(ctx, tx)
		if err != nil {
			return err
		}
		if found > Version {
			return Check(ctx, tx) // keep the newer binary's grants
		}
		migrator, err := migrate.NewWithInstance("iofs", source, "pgx", transaction{ctx, tx, found})
		if err != nil {
			return err
		}
		if err := migrator.Up(); err != nil && !errors.Is(err, migrate.ErrNoChange) {
			return err
		}
		if err := storeRules(ctx, tx, found, options.KeepRules); err != nil {
			return fmt.Errorf("bring the stored rules up to date: %w", err)
		}
		for _, role := range options.ServingRoles {
			if err := grant(ctx, tx, role); err != nil {
				return err
			}
		}
		return nil
	})
}

// begin waits for other migrations, makes the place for the version, and returns the version that it finds.
func begin(ctx context.Context, tx pgx.Tx) (found int, err error) {
	// The ledgers of one database share this lock: two grants on the database at once would fail.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('ledger migrate'))`); err != nil {
		return 0, err
	}
	if err := createSchema(ctx, tx); err != nil {
		return 0, err
	}
	// Tables are made in the first schema of the search path, so a version in a later one does not count.
	var exists bool
	if err := tx.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_class
		WHERE relname = 'schema_migrations' AND relnamespace = to_regnamespace(quote_ident(current_schema())))`).Scan(&exists); err != nil {
		return 0, err
	} else if exists {
		return Found(ctx, tx)
	}
	_, err = tx.Exec(ctx, `CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`)
	return 0, err
}

func storeRules(ctx context.Context, tx pgx.Tx, schemaFound int, keep bool) error {
	const actor = "ledger migrate"
	if err := rulebooks.Init(ctx, tx, actor, schemaFound == 1 && keep); err != nil || keep {
		return err
	}
	return rulebooks.Update(ctx, tx, actor)
}
