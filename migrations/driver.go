package migrations

import (
	"context"
	"errors"
	"io"

	"github.com/golang-migrate/migrate/v4/database"
	"github.com/jackc/pgx/v5"
)

// transaction lets golang-migrate work inside one transaction of ours. Its own driver takes a session lock, which a
// pooler leaves held on another connection, and it leaves the version dirty if it is killed.
type transaction struct {
	ctx context.Context
	tx  pgx.Tx
}

func (t transaction) Lock() error {
	_, err := t.tx.Exec(t.ctx, `SELECT pg_advisory_xact_lock(hashtext('ledger migrate'));
		CREATE TABLE IF NOT EXISTS schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL)`)
	return err
}

func (t transaction) Version() (version int, dirty bool, err error) {
	if version, err = Found(t.ctx, t.tx); version == 0 {
		version = database.NilVersion
	}
	return version, false, err
}

func (t transaction) SetVersion(version int, dirty bool) error {
	if _, err := t.tx.Exec(t.ctx, `DELETE FROM schema_migrations`); err != nil {
		return err
	}
	_, err := t.tx.Exec(t.ctx, `INSERT INTO schema_migrations VALUES ($1, $2)`, version, dirty)
	return err
}

func (t transaction) Run(migration io.Reader) error {
	sql, err := io.ReadAll(migration)
	if err == nil {
		_, err = t.tx.Exec(t.ctx, string(sql))
	}
	return err
}

// Ending the transaction unlocks and closes. Dropping the books is not supported.

func (transaction) Unlock() error                        { return nil }
func (transaction) Close() error                         { return nil }
func (transaction) Drop() error                          { return errors.ErrUnsupported }
func (transaction) Open(string) (database.Driver, error) { return nil, errors.ErrUnsupported }
