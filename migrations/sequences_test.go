package migrations_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"ledger/api"
	"ledger/migrations"
	"ledger/test/testkit"
)

func TestAMoveByLogicalReplication(t *testing.T) {
	t.Parallel()
	oldServer, newServer := testkit.OwnPostgres(t, "wal_level=logical", "fsync=off"), testkit.OwnPostgres(t, "wal_retrieve_retry_interval=50ms")
	w := testkit.NewWorldOn(t, oldServer, testkit.SharedBroker(t), 1)
	old, moved := w.DB, testkit.EmptyDatabase(t, newServer)
	service := w.Serve()
	book := func(event string) api.Status {
		w.Publish(event)
		return service.Drain()
	}
	const authorized = `{"id":%q,"type":"payment.authorized","payment_id":"p2","merchant_id":"m1","amount":5,"currency":"USD"}`
	book(capture("p1"))
	book("poison")
	book(fmt.Sprintf(authorized, "a1"))

	dump := testkit.Run(t, exec.Command(oldServer.Program("pg_dump"), "--schema-only", old.URL)).Expect(t, 0)
	testkit.Run(t, psql(newServer, moved.URL, dump.Stdout)).Expect(t, 0)
	login := old.Config().ConnConfig
	old.Do(`CREATE PUBLICATION ledger FOR TABLES IN SCHEMA public`)
	w.Run("migrate", "--database-url", moved.URL).Expect(t, 1, "wait until all rows are copied")
	moved.Do(fmt.Sprintf(`CREATE SUBSCRIPTION ledger CONNECTION 'host=127.0.0.1 port=%d dbname=%s user=%s password=%s' PUBLICATION ledger`,
		login.Port, login.Database, login.User, login.Password))
	// No index finds these numbers, since the events make neither an entry nor a payment.
	book(fmt.Sprintf(authorized, "a2"))
	book(fmt.Sprintf(authorized, "a3"))
	testkit.Eventually(t, "the tables are copied", func() bool {
		old.Do(`SELECT pg_logical_emit_message(true, '', '')`) // the copying of a table ends at the next write
		return moved.Count(`pg_subscription_rel WHERE srsubstate <> 'r'`) == 0
	})
	service.Stop()
	end := testkit.Value[string](old, `SELECT pg_current_wal_lsn()::text`)
	testkit.Eventually(t, "the new server has caught up", func() bool {
		return testkit.Value[bool](old, `SELECT confirmed_flush_lsn >= $1::text::pg_lsn FROM pg_replication_slots WHERE slot_name = 'ledger'`, end)
	})
	moved.Do(`DROP SUBSCRIPTION ledger`)

	w.DB = moved
	const behind = "history_id_seq, letters_arrival_seq, number_blocks, partitions_id_seq"
	w.Run("doctor", "--only=postgres").Expect(t, 1, "failed sequences: behind their tables: "+behind, "ledger migrate")
	w.Run("serve", "--http-addr=127.0.0.1:0").Expect(t, 1, behind, "ledger migrate")
	w.Run("migrate").Expect(t, 0, "now past them: "+behind)
	w.Run("doctor", "--only=postgres").Expect(t, 0, "ok sequences")
	service = w.Serve()
	book(capture("p2"))
	status := book("more poison")
	testkit.Equal(t, "entries and dead letters", []int64{status.Seq, status.DlqDepth}, []int64{2, 2})
	testkit.Equal(t, "the events by their numbers", testkit.Value[[]string](moved, `SELECT array_agg(id ORDER BY number, id DESC) FROM events`),
		[]string{"p1", "a1", "a2", "a3", "p2"})
	w.Run("verify").Expect(t, 0)
}

func TestEverySequenceIsExaminedAndNoTableIsScanned(t *testing.T) {
	t.Parallel()
	server := testkit.SharedPostgres(t)
	w := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1)
	role, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	doctor := func() testkit.Output { return w.Run("doctor", "--database-url", role.URL(server.Port, w.DB.Name)) }
	w.Run("migrate", "--grant-to", role.Name).Expect(t, 0)
	const rows = 2000
	w.DB.Do(fmt.Sprintf(`
		INSERT INTO events SELECT n, n, 0, 0, now(), now(), 0, 0, false, n, '', '', '', '', '', '', '', '' FROM generate_series(1, %d) AS n;
		INSERT INTO payments (number, version, payout, money_moved, id, merchant_id, currency, processor)
			SELECT number, 0, false, false, id, '', '', '' FROM events;
		INSERT INTO journal SELECT number, number, number, now(), now(), 0, NULL, '', '{a,b}', '{1,-1}' FROM events;
		INSERT INTO history OVERRIDING SYSTEM VALUE SELECT number, now(), '', '', '', '', '', '', '' FROM events`, rows))

	testkit.Check(t, pgx.BeginFunc(t.Context(), w.DB.Pool, func(tx pgx.Tx) error {
		var before, after int
		const read = `SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables`
		testkit.Check(t, tx.QueryRow(t.Context(), read).Scan(&before))
		sequences, err := migrations.Sequences(t.Context(), tx)
		testkit.Check(t, err)
		testkit.Equal(t, "sequences", len(sequences), w.DB.Count("pg_sequences"))
		err = tx.QueryRow(t.Context(), read).Scan(&after)
		testkit.Equal(t, "a whole table was read", after-before >= rows, false)
		return err
	}))

	doctor().Expect(t, 1, "behind their tables: history_id_seq, number_blocks They")
	w.DB.Do(`SELECT setval('history_id_seq', $1, false)`, rows+1)
	doctor().Expect(t, 1, "behind their tables: number_blocks They")
	w.DB.Do(`REVOKE SELECT ON ALL SEQUENCES IN SCHEMA public FROM ` + role.Name) // as older binaries left it
	doctor().Expect(t, 1, "behind their tables: number_blocks They")
	w.Run("migrate").Expect(t, 0, "now past them: number_blocks.")
	doctor().Expect(t, 3, "advice sequences: this role cannot read closes_id_seq, differences_id_seq", "--grant-to")
	if said := w.Run("migrate").Expect(t, 0); strings.Contains(said.Stdout, "sequences") {
		t.Error(said.Stdout)
	}
}
