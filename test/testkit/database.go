package testkit

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/service/local"
	"ledger/internal/store/postgres"
	"ledger/migrations"
)

// Database is an empty ledger.
type Database struct {
	*pgxpool.Pool
	Name, URL  string
	servingURL string // if `ledger serve` is to use another
	t          testing.TB
}

// EmptyDatabase makes a database that has no schema.
func EmptyDatabase(t testing.TB, server *local.Postgres) *Database {
	t.Helper()
	return copyDatabase(t, server, "template1")
}

// NewDatabase makes a migrated database.
func NewDatabase(t testing.TB, server *local.Postgres) *Database {
	t.Helper()
	if server == shared.postgres.Load() {
		Check(t, migrateTemplate())
		return copyDatabase(t, server, template)
	}
	db := EmptyDatabase(t, server)
	Check(t, migrations.Up(t.Context(), db.Pool, migrations.Options{}))
	return db
}

// The shared server migrates one database, since a copy takes half as long as a migration.
const template = "migrated"

var migrateTemplate = sync.OnceValue(func() error {
	ctx, server := context.Background(), shared.postgres.Load()
	if err := server.CreateDatabase(ctx, template, "template1"); err != nil {
		return err
	}
	pool, err := postgres.Open(ctx, server.URL(template), 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	return migrations.Up(ctx, pool, migrations.Options{})
})

func copyDatabase(t testing.TB, server *local.Postgres, from string) *Database {
	t.Helper()
	name := uniqueName("ledger_")
	Check(t, server.CreateDatabase(t.Context(), name, from))
	pool, err := postgres.Open(t.Context(), server.URL(name), 8)
	Check(t, err)
	t.Cleanup(pool.Close)
	return &Database{Pool: pool, Name: name, URL: server.URL(name), t: t}
}

// Do runs SQL that must succeed.
func (db *Database) Do(sql string, args ...any) {
	db.t.Helper()
	_, err := db.Exec(db.t.Context(), sql, args...)
	Check(db.t, err)
}

// Value runs a query that gives one value.
func Value[T any](db *Database, sql string, args ...any) (value T) {
	db.t.Helper()
	Check(db.t, db.QueryRow(db.t.Context(), sql, args...).Scan(&value))
	return value
}

// Count counts the rows of a table, which may be followed by a WHERE.
func (db *Database) Count(rows string) int {
	db.t.Helper()
	return Value[int](db, "SELECT count(*) FROM "+rows)
}

// Balances gives those that are not zero, as "account CURRENCY". It also checks that the three places which hold
// them agree: the journal, the statements' pages and the table of balances.
func (db *Database) Balances() map[string]int64 {
	db.t.Helper()
	pages := Value[string](db, `SELECT coalesce(to_regclass('statement_pages')::text, 'pages')`) // schema 1 has no such view
	if off := db.Count(`balances AS b
		FULL JOIN (SELECT account, currency, sum(amount) AS net FROM entries GROUP BY 1, 2) AS j USING (account, currency)
		FULL JOIN (SELECT DISTINCT ON (account, currency) account, currency, debits_forward - credits_forward + sum_of(amounts) AS net
			FROM ` + pages + ` ORDER BY account, currency, last_seq DESC) AS p USING (account, currency)
		WHERE (b.debits - b.credits = j.net AND j.net = p.net) IS NOT TRUE`); off > 0 {
		db.t.Errorf("%d balances differ from their entries or pages", off)
	}
	if !Value[bool](db, `SELECT count(*) = (SELECT seq FROM head) AND count(*) = coalesce(max(seq), 0) FROM journal`) {
		db.t.Error("the journal has holes")
	}
	return Value[map[string]int64](db, `SELECT coalesce(json_object_agg(account || ' ' || currency,
		CASE WHEN account ~ '^(assets|expenses)' THEN debits - credits ELSE credits - debits END), '{}')
		FROM balances WHERE debits <> credits`)
}

// Dead gives the reasons of the open dead letters, sorted.
func (db *Database) Dead() []string {
	db.t.Helper()
	if !Value[bool](db, `SELECT (SELECT coalesce(sum(count), 0) FROM letter_totals) = count(*) FROM letters WHERE state IN ('waiting', 'open')`) {
		db.t.Error("the totals of letters differ from the letters")
	}
	return Value[[]string](db, `SELECT array_agg(reason ORDER BY reason) FROM letters WHERE state = 'open'`)
}

// Fingerprint changes whenever an event, entry, payment, letter or attempt does, or a message is put in the outbox.
func (db *Database) Fingerprint() map[string]string {
	db.t.Helper()
	prints := map[string]string{"outbox": Value[string](db, `SELECT (last_value, is_called)::text FROM outbox_id_seq`)}
	for _, table := range []string{"events", "ignored", "journal", "balances", "payments", "letters", "history"} {
		prints[table] = Value[string](db, `SELECT count(*) || ' ' || coalesce(sum(hashtextextended(t::text, 0)), 0) FROM `+table+` AS t
			WHERE to_jsonb(t) ->> 'action' IS DISTINCT FROM 'rewind'`)
	}
	return prints
}
