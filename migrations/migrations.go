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
	"strconv"

	"github.com/golang-migrate/migrate/v4"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
)

//go:embed *.sql
var files embed.FS

// Version is the schema that this binary needs.
const Version = 2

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
	// Read committed, so that a run that waited for the lock sees the changes of the run before it.
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		driver := transaction{ctx, tx}
		if err := driver.Lock(); err != nil { // here, since golang-migrate would wait for only 15 seconds
			return err
		}
		found, err := Found(ctx, tx)
		if err != nil {
			return err
		}
		if found > Version {
			return Check(ctx, tx) // keep the newer binary's grants
		}
		migrator, err := migrate.NewWithInstance("iofs", source, "pgx", driver)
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

func storeRules(ctx context.Context, tx pgx.Tx, schemaFound int, keep bool) error {
	const actor = "ledger migrate"
	if err := rulebooks.Init(ctx, tx, actor, schemaFound == 1 && keep); err != nil || keep {
		return err
	}
	return rulebooks.Update(ctx, tx, actor)
}

// VersionError says that this binary cannot run on the database's schema.
type VersionError struct{ Found int }

func (e VersionError) Error() string {
	if e.Found > Version {
		return fmt.Sprintf("the database's schema is version %d, which is not compatible with this binary's %d: run a newer ledger", e.Found, Version)
	}
	return fmt.Sprintf("the database's schema is version %d and this binary needs %d: run `ledger migrate`", e.Found, Version)
}

// Found is the version of the database's schema, or 0 if it has none.
func Found(ctx context.Context, db postgres.DB) (version int, err error) {
	var migrated bool
	if err := db.QueryRow(ctx, `SELECT to_regclass('schema_migrations') IS NOT NULL`).Scan(&migrated); err != nil || !migrated {
		return 0, err
	}
	// golang-migrate's own command leaves a dirty version when it is killed. Each file is one transaction and ends by
	// clearing the flag, so that version was not applied at all.
	err = db.QueryRow(ctx, `SELECT coalesce(max(version - dirty::int), 0) FROM schema_migrations`).Scan(&version)
	return version, err
}

// Check returns a VersionError unless the schema is this binary's, or is the next one and is marked as compatible.
func Check(ctx context.Context, db postgres.DB) error {
	found, err := Found(ctx, db)
	fits := found == Version
	if err == nil && found == Version+1 {
		const query = `SELECT EXISTS (SELECT FROM settings WHERE name = 'schema_also_fits' AND value = $1)`
		err = db.QueryRow(ctx, query, strconv.Itoa(Version)).Scan(&fits)
	}
	if err == nil && !fits {
		return VersionError{found}
	}
	return err
}
