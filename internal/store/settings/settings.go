// Package settings stores the choices that are made on first use, and that later starts must keep.
package settings

import (
	"context"

	"ledger/internal/store/postgres"
)

// Remember stores a setting unless it has a value already, and returns the stored value.
func Remember(ctx context.Context, db postgres.DB, name, value string) (stored string, err error) {
	if _, err := postgres.Write(ctx, db, `INSERT INTO settings VALUES ($1, $2) ON CONFLICT DO NOTHING`, name, value); err != nil {
		return "", err
	}
	err = db.QueryRow(ctx, `SELECT value FROM settings WHERE name = $1`, name).Scan(&stored)
	return stored, err
}

// Get gives a setting, which is empty if it has never been stored.
func Get(ctx context.Context, db postgres.DB, name string) (value string, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce((SELECT value FROM settings WHERE name = $1), '')`, name).Scan(&value)
	return value, err
}

// Replace stores a setting in place of any earlier value.
func Replace(ctx context.Context, db postgres.DB, name, value string) error {
	_, err := postgres.Write(ctx, db, `INSERT INTO settings VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
	return err
}

// RefuseOlderBinaries has Postgres refuse the bookings of a binary that knows neither stored rules nor approval.
func RefuseOlderBinaries(ctx context.Context, db postgres.DB) error {
	return Replace(ctx, db, "schema_also_fits", "")
}
