package migrations

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/golang-migrate/migrate/v4/database"
	"github.com/jackc/pgx/v5"
)

// transaction lets golang-migrate work inside one transaction of ours. Its own driver takes a session lock, which a
// pooler leaves held on another connection, and it leaves the version dirty if it is killed.
type transaction struct {
	ctx   context.Context
	tx    pgx.Tx
	found int // the version before this transaction
}

func (t transaction) Version() (version int, dirty bool, err error) {
	return cmp.Or(t.found, database.NilVersion), false, nil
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

// Up has the lock, and ending the transaction unlocks and closes. Dropping the books is not supported.

func (transaction) Lock() error                          { return nil }
func (transaction) Unlock() error                        { return nil }
func (transaction) Close() error                         { return nil }
func (transaction) Drop() error                          { return errors.ErrUnsupported }
func (transaction) Open(string) (database.Driver, error) { return nil, errors.ErrUnsupported }
