// Package testkit starts what tests need: a real Postgres, a broker, and the built binary. Nothing in it is a mock.
package testkit

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/service/local"
	"ledger/internal/store/postgres"
	"ledger/migrations"
)

// shared is what the tests of one package start once and use together.
var shared struct {
	dir   string
	mu    sync.Mutex
	stops []func()
}

// Main runs a package's tests, and then stops what they shared. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	if shared.dir, err = os.MkdirTemp("", "ledger-test-"); err != nil {
		panic(err)
	}
	status := m.Run()
	for _, stop := range shared.stops {
		stop()
	}
	_ = os.RemoveAll(shared.dir)
	os.Exit(status)
}

func atExit(stop func()) {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	shared.stops = append(shared.stops, stop)
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal reports a difference between two values.
func Equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmpopts.EquateEmpty()); difference != "" {
		t.Errorf("%s (-want +got):\n%.4000s", what, difference)
	}
}

// Patience is how long Eventually waits. It only bounds a failure: no test passes by taking it.
var Patience = 90 * time.Second

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}

func uniqueName(prefix string) string { return prefix + strings.ToLower(rand.Text()[:10]) }

var sharedPostgres = sync.OnceValues(func() (*local.Postgres, error) {
	server := &local.Postgres{Dir: shared.dir + "/postgres", Settings: []string{"fsync=off", "max_connections=300"}}
	atExit(server.Stop)
	return server, server.Start(context.Background())
})

// SharedPostgres is the server for tests that do it no harm.
func SharedPostgres(t testing.TB) *local.Postgres {
	t.Helper()
	server, err := sharedPostgres()
	Check(t, err)
	return server
}

// OwnPostgres starts a server that the test may stop, crash and restore.
func OwnPostgres(t testing.TB, settings ...string) *local.Postgres {
	t.Helper()
	server := &local.Postgres{Dir: t.TempDir(), Settings: settings}
	t.Cleanup(server.Stop)
	Check(t, server.Start(t.Context()))
	return server
}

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
	name := uniqueName("ledger_")
	Check(t, server.CreateDatabase(t.Context(), name))
	pool, err := postgres.Open(t.Context(), server.URL(name), 8)
	Check(t, err)
	t.Cleanup(pool.Close)
	return &Database{Pool: pool, Name: name, URL: server.URL(name), t: t}
}

// NewDatabase makes and migrates a database.
func NewDatabase(t testing.TB, server *local.Postgres) *Database {
	t.Helper()
	db := EmptyDatabase(t, server)
	Check(t, migrations.Up(t.Context(), db.Pool, migrations.Options{}))
	return db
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

// Backup copies a server's files, for which it stops the server a moment. What it returns puts them back.
func Backup(t testing.TB, server *local.Postgres) (restore func()) {
	t.Helper()
	data, saved := server.Dir+"/data", server.Dir+"/"+uniqueName("backup-")
	server.Stop()
	Check(t, exec.Command("cp", "-a", data, saved).Run())
	Check(t, server.Start(t.Context()))
	return func() {
		server.Crash()
		Check(t, errors.Join(os.RemoveAll(data), os.Rename(saved, data), server.Start(t.Context())))
	}
}
