package migrations_test

import (
	"context"
	"fmt"
	"os/exec"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/publish/outbox"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/migrations"
	"ledger/test/testkit"
)

const golangMigrate = `CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL);`

func capture(id string) string {
	return fmt.Sprintf(`{"id":%q,"type":"payment.captured","payment_id":%[1]q,"merchant_id":"m1","amount":5,"currency":"USD"}`, id)
}

func TestAnotherApplicationsVersionIsNotTakenForOurs(t *testing.T) {
	t.Parallel()
	w := testkit.NewEmptyWorld(t, 1)
	for _, theirs := range []string{
		golangMigrate + `INSERT INTO schema_migrations VALUES (2, false)`,
		golangMigrate + `INSERT INTO schema_migrations VALUES (1, false)`,
		golangMigrate + `INSERT INTO schema_migrations VALUES (20260101, false)`,
		golangMigrate + `INSERT INTO schema_migrations VALUES (1, true); CREATE TABLE users ()`,
		golangMigrate,
		`CREATE TABLE schema_migrations (version varchar PRIMARY KEY); INSERT INTO schema_migrations VALUES ('20260101')`,
	} {
		w.DB.Do(`DROP TABLE IF EXISTS schema_migrations, users;` + theirs)
		const state = `SELECT ARRAY(SELECT (xmin, m)::text FROM schema_migrations AS m)
			|| ARRAY(SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace ORDER BY 1)`
		before := testkit.Value[[]string](w.DB, state)
		for _, command := range [][]string{{"migrate"}, {"doctor", "--only=postgres"}, {"serve", "--http-addr=127.0.0.1:0"}} {
			w.Run(command...).Expect(t, 1, "public.schema_migrations is another application's", "--database-schema")
		}
		testkit.Equal(t, "their tables", testkit.Value[[]string](w.DB, state), before)
	}
	w.Run("migrate", "--database-url", w.DB.URL+"&search_path=absent").Expect(t, 1, "names no schema")
	w.DB.Do(`CREATE SCHEMA first`)
	w.Run("migrate", "--database-url", w.DB.URL+"&search_path=first,public").Expect(t, 0)

	w.DB.Do(`DROP TABLE schema_migrations; CREATE TABLE payments ()`)
	w.Run("migrate").Expect(t, 1, `"payments" already exists`, "--database-schema")
}

func TestTwoLedgersShareADatabaseWithAnApplication(t *testing.T) {
	t.Parallel()
	server, w := testkit.SharedPostgres(t), testkit.NewEmptyWorld(t, 1)
	w.DB.Do(golangMigrate + `INSERT INTO schema_migrations VALUES (2, false); CREATE TABLE payments (); CREATE TABLE settings ()`)
	w.Publish(capture("e1"), "poison")

	for i, schema := range []string{"books", `Odd "name", it's 100%+\&`} {
		role, err := testkit.NewRole(t.Context(), server)
		testkit.Check(t, err)
		flag, group := "--database-schema="+schema, fmt.Sprint("--group=", w.Topic, i)
		serving := "--database-url=" + role.URL(server.Port, w.DB.Name)
		w.Run("serve", flag, "--http-addr=127.0.0.1:0").Expect(t, 1, "run `ledger migrate` with the same --database-schema")
		w.Run("migrate", flag).Expect(t, 0)
		w.Run("doctor", flag, serving).Expect(t, 1, "may not use the schema", "--grant-to")
		w.Run("migrate", flag, "--grant-to", role.Name).Expect(t, 0)
		w.Run("doctor", flag, serving).Expect(t, 3, "can only add to the journal")
		w.Run("rewind", flag, serving, group, "--since=1h", "--dry-run").Expect(t, 0)

		status := w.Serve(flag, serving, group).Drain()
		testkit.Equal(t, "entries and dead letters", []int64{status.Seq, status.DlqDepth}, []int64{1, 1})
		for _, command := range [][]string{{"verify"}, {"rules", "list"}, {"rules", "show", "1"}, {"rules", "apply", "standard"}} {
			w.Run(append(command, flag, serving)...).Expect(t, 0)
		}
		if _, err := w.DB.Exec(t.Context(), `DELETE FROM `+pgx.Identifier{schema, "journal"}.Sanitize()); !postgres.Denied(err) {
			t.Errorf("the journal's trigger gave %v", err)
		}
	}
	testkit.Equal(t, "the application's tables", w.DB.Count(`pg_tables WHERE schemaname = 'public'`), 3)
	w.Run("migrate", "--database-schema=pg_temp").Expect(t, 2, "reserved")
}

func TestLedgersInOneDatabaseDoNotShareLocks(t *testing.T) {
	t.Parallel()
	db := testkit.NewDatabase(t, testkit.SharedPostgres(t))
	other, err := postgres.Open(t.Context(), migrations.InSchema(db.URL, "other"), 0)
	testkit.Check(t, err)
	defer other.Close()
	testkit.Check(t, migrations.Up(t.Context(), other, migrations.Options{}))

	getsTurn := func(pool *pgxpool.Pool) bool {
		got, err := outbox.TakeTurn(t.Context(), pool, "outbox", func(context.Context) (bool, error) { return true, nil })
		testkit.Check(t, err)
		return got
	}
	for holder, neighbor := range map[*pgxpool.Pool]*pgxpool.Pool{db.Pool: other, other: db.Pool} {
		_, err = outbox.TakeTurn(t.Context(), holder, "outbox", func(context.Context) (bool, error) {
			testkit.Equal(t, "turns of this ledger and the other", []bool{getsTurn(holder), getsTurn(neighbor)}, []bool{false, true})
			return false, nil
		})
		testkit.Check(t, err)
	}

	act := func(tx pgx.Tx) error {
		return history.Append(t.Context(), tx, history.Step{At: time.Now(), Actor: "ops"})
	}
	testkit.Check(t, pgx.BeginFunc(t.Context(), other, act))
	testkit.Check(t, pgx.BeginFunc(t.Context(), db.Pool, func(tx pgx.Tx) error {
		testkit.Check(t, act(tx))
		testkit.Equal(t, "the lock of older binaries is free",
			testkit.Value[bool](db, `SELECT pg_try_advisory_xact_lock(hashtextextended('ledger operators act', 0))`), false)
		actions, _, err := history.ActionsAfter(t.Context(), other, 0, 10)
		testkit.Equal(t, "the other ledger can publish its actions", len(actions) > 0, true)
		return err
	}))
}

func TestTheSchemaGoesIntoEveryFormOfURL(t *testing.T) {
	const schema = `a "b" 'c' \ +&=`
	for _, url := range []string{
		"postgres://u:p?w@h/d", "postgresql://u:p?w@h:1,h:2/d?", "postgres://u:p?w@h/d?sslmode=disable&", "postgres://u:p?w@h?dbname=d",
		"postgres://u:p?w@h/d?search_path=other", "host=h user=u password=p?w dbname=d search_path=other",
	} {
		config, err := pgx.ParseConfig(migrations.InSchema(url, schema))
		testkit.Check(t, err)
		testkit.Equal(t, url, []string{config.Password, config.Database, config.RuntimeParams["search_path"]},
			[]string{"p?w", "d", pgx.Identifier{schema}.Sanitize()})
	}
}

func TestASchemaBehindPgBouncer(t *testing.T) {
	if _, err := exec.LookPath("pgbouncer"); err != nil {
		t.Skip("pgbouncer is not installed")
	}
	t.Parallel()
	server := testkit.SharedPostgres(t)
	w := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1) // with another ledger in public
	owner, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	serving, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	w.DB.Do(`CREATE SCHEMA books AUTHORIZATION ` + owner.Name)
	start := func(settings ...string) (as func(testkit.Role) string) {
		pooler, err := testkit.StartPgBouncerWith(t.Context(), server, settings, nil, nil, owner, serving)
		t.Cleanup(pooler.Stop)
		testkit.Check(t, err)
		return func(role testkit.Role) string { return "--database-url=" + role.URL(pooler.Port, w.DB.Name) }
	}

	for _, as := range []func(testkit.Role) string{start(), start("ignore_startup_parameters = search_path")} {
		for _, command := range [][]string{
			{"migrate"}, {"doctor", "--only=postgres"}, {"serve", "--http-addr=127.0.0.1:0"}, {"verify"}, {"rewind", "--since=1h"},
		} {
			w.Run(append(command, as(owner), "--database-schema=books")...).Expect(t, 1, "PgBouncer", `SET search_path = "books"`)
		}
	}

	for _, role := range []testkit.Role{owner, serving} {
		runAs(t, role.URL(server.Port, w.DB.Name), `ALTER ROLE CURRENT_USER IN DATABASE `+w.DB.Name+` SET search_path = "books"`)
	}
	as := start()
	w.Run("migrate", as(owner), "--grant-to", serving.Name).Expect(t, 0)
	w.Publish(capture("e1"))
	w.Serve(as(serving)).Drain()
	testkit.Equal(t, "entries", []int{w.DB.Count("books.journal"), w.DB.Count("public.journal")}, []int{1, 0})
}

func runAs(t *testing.T, url, sql string) {
	t.Helper()
	connection, err := pgx.Connect(t.Context(), url)
	testkit.Check(t, err)
	defer func() { _ = connection.Close(t.Context()) }()
	_, err = connection.Exec(t.Context(), sql)
	testkit.Check(t, err)
}
