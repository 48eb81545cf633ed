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

// Replace overwrites a setting.
func Replace(ctx context.Context, db postgres.DB, name, value string) error {
	_, err := postgres.Write(ctx, db, `UPDATE settings SET value = $2 WHERE name = $1`, name, value)
	return err
}
