package migrations_test

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/migrations"
	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestEveryTableHasItsGrants(t *testing.T) {
	t.Parallel()
	db := testkit.NewDatabase(t, testkit.SharedPostgres(t))
	testkit.Equal(t, "the tables in migrations.Writes", slices.Sorted(maps.Keys(migrations.Writes)), testkit.Value[[]string](db,
		`SELECT array_agg(relname::text ORDER BY relname) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v')`))
}

func TestTheServingRoleCannotRewriteTheBooks(t *testing.T) {
	t.Parallel()
	server, w := testkit.SharedPostgres(t), testkit.NewWorld(t, 1)
	role, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	url := role.URL(server.Port, w.DB.Name)
	w.Run("doctor", "--database-url", url).Expect(t, 1, "failed privileges", "--grant-to")
	w.Run("migrate", "--grant-to=nobody_at_all").Expect(t, 1, `CREATE ROLE "nobody_at_all"`)
	w.Run("migrate", "--grant-to=ledger").Expect(t, 1, "make another role")
	w.DB.Do("GRANT ALL ON ALL TABLES IN SCHEMA public TO " + role.Name)
	w.Run("doctor", "--database-url", url).Expect(t, 1, "lacks USAGE on number_blocks")
	w.Run("migrate", "--grant-to", role.Name).Expect(t, 0)
	w.Run("doctor", "--database-url", url).Expect(t, 3, "can only add to the journal")

	pool, err := postgres.Open(t.Context(), url, 0)
	testkit.Check(t, err)
	defer pool.Close()
	for _, statement := range []string{
		"UPDATE journal SET amounts = amounts", "DELETE FROM journal", "TRUNCATE journal", "DROP TABLE journal CASCADE",
		"ALTER TABLE journal DISABLE TRIGGER ALL", "SET session_replication_role = replica", "DELETE FROM events", "UPDATE events SET id = ''",
		"DELETE FROM balances", "DELETE FROM letters", "UPDATE history SET actor = ''", "DELETE FROM gaps", "DELETE FROM schema_migrations",
		"CREATE TABLE more ()",
	} {
		// A trigger refuses with the same code, but says where.
		_, err := pool.Exec(t.Context(), statement)
		if refusal, is := errors.AsType[*pgconn.PgError](err); !is || refusal.Code != "42501" || refusal.Where != "" {
			t.Errorf("%s: %v", statement, err)
		}
	}

	w.Publish(`{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","amount":5,"currency":"USD"}`)
	testkit.Equal(t, "entries", w.Serve("--database-url", url).Drain().Seq, int64(1))
	w.DB.Do("REVOKE UPDATE (fee) ON events FROM " + role.Name)
	w.Run("doctor", "--database-url", url).Expect(t, 1, "lacks UPDATE on events")
}

func TestABinaryRunsOnTheNextSchemaOnlyIfMarkedCompatible(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	running := w.Serve()
	w.DB.Do(`ALTER TABLE payments ADD COLUMN newer text; UPDATE schema_migrations SET version = version + 1`)
	w.Run("serve", "--http-addr=127.0.0.1:0").Expect(t, 1, "run a newer ledger")

	w.DB.Do(`INSERT INTO settings VALUES ('schema_also_fits', $1::int::text) ON CONFLICT (name) DO UPDATE SET value = excluded.value`, migrations.Version)
	w.Run("migrate").Expect(t, 0) // as a rollback would
	w.Publish(`{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","amount":5,"currency":"USD"}`)
	testkit.Equal(t, "entries", running.Ready().Drain().Seq, int64(1))
	w.Serve().Stop()

	w.DB.Do(`UPDATE schema_migrations SET version = version + 1`)
	w.Run("serve", "--http-addr=127.0.0.1:0").Expect(t, 1, "run a newer ledger")
	w.Run("migrate").Expect(t, 1, "run a newer ledger")
}

func TestTheRulesOfSchema1NeverChange(t *testing.T) {
	rules, err := ledger.Schema1()
	testkit.Check(t, err)
	testkit.Equal(t, "their digest", rules.Digest, "f3fb583c1c80518d25a444f58d257b90")
	testkit.Equal(t, "they are known by it", []bool{rules.OfSchema1, ledger.Standard().OfSchema1}, []bool{true, false})
	testkit.Check(t, ledger.Standard().CanFollow(rules))
}

func TestMigrateBringsInACorrectedShippedRulebook(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	const source = "extends: standard\naccounts: {cash: 'assets:bank'}"
	// An earlier binary resolved the team's file over a standard that named the fees otherwise.
	earlier, err := ledger.Parse("own.yaml", []byte("extends: standard\naccounts: {cash: 'assets:bank', fees: 'revenue:feez'}"))
	testkit.Check(t, err)
	w.DB.Do(`INSERT INTO rulebooks VALUES (2, now(), 0, true, 'own.yaml', 'ops', $1, $2, $3)`, earlier.Digest, source, earlier.Text)
	w.Run("migrate").Expect(t, 0)
	w.Run("migrate").Expect(t, 0)
	w.Run("rules", "show").Expect(t, 0, "version 3 of 3", "assets:bank", "revenue:fees")
}
