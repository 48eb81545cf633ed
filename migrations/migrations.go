// Package migrations holds the schema, and brings a database up to date with it.
package migrations

import (
	"context"
	"embed"
	"errors"
	"fmt"

	"github.com/golang-migrate/migrate/v4"
	migratepgx "github.com/golang-migrate/migrate/v4/database/pgx/v5"
	"github.com/golang-migrate/migrate/v4/source/iofs"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
)

//go:embed *.sql
var files embed.FS

// Version is the schema that this binary needs.
const Version = 1

// Up applies the migrations that the database lacks. It may be killed, and may run beside another.
func Up(ctx context.Context, pool *pgxpool.Pool) error {
	// golang-migrate has a lock too, but does not hold it between reading a dirty flag and mending it.
	guard, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer func() { _ = guard.Close(ctx) }()
	if _, err := guard.Exec(ctx, `SELECT pg_advisory_lock(hashtext('ledger migrate'))`); err != nil {
		return err
	}

	source, err := iofs.New(files, ".")
	if err != nil {
		return err
	}
	driver, err := migratepgx.WithInstance(stdlib.OpenDB(*pool.Config().ConnConfig), &migratepgx.Config{})
	if err != nil {
		return err
	}
	migrator, err := migrate.NewWithInstance("iofs", source, "pgx", driver)
	if err != nil {
		return err
	}
	defer func() { _, _ = migrator.Close() }()

	version, dirty, err := migrator.Version()
	if err != nil && !errors.Is(err, migrate.ErrNilVersion) {
		return err
	}
	if version > Version {
		return Check(ctx, pool)
	}
	// Each file is one transaction and ends by clearing the dirty flag, so a dirty version was not applied at all.
	if dirty {
		if _, err := guard.Exec(ctx, `WITH unapplied AS (DELETE FROM schema_migrations WHERE dirty RETURNING version)
			INSERT INTO schema_migrations SELECT version - 1, false FROM unapplied WHERE version > 1`); err != nil {
			return err
		}
	}
	if err := migrator.Up(); err != nil && !errors.Is(err, migrate.ErrNoChange) {
		return err
	}
	return nil
}

// VersionError says that the database's schema is not the one that this binary needs.
type VersionError struct{ Found int }

func (e VersionError) Error() string {
	if e.Found > Version {
		return fmt.Sprintf("the database's schema is version %d and this binary knows %d: run a newer ledger", e.Found, Version)
	}
	return fmt.Sprintf("the database's schema is version %d and this binary needs %d: run `ledger migrate`", e.Found, Version)
}

// Check returns a VersionError unless the schema is current.
func Check(ctx context.Context, pool *pgxpool.Pool) error {
	var migrated bool
	if err := pool.QueryRow(ctx, `SELECT to_regclass('schema_migrations') IS NOT NULL`).Scan(&migrated); err != nil {
		return err
	}
	found := 0
	if migrated {
		const query = `SELECT coalesce(max(version - dirty::int), 0) FROM schema_migrations`
		if err := pool.QueryRow(ctx, query).Scan(&found); err != nil {
			return err
		}
	}
	if found != Version {
		return VersionError{found}
	}
	return nil
}
