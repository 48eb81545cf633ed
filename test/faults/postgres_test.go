package faults

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"

	"ledger/internal/service/local"
	"ledger/migrations"
	"ledger/test/testkit"
)

// admin runs statements one by one, on a connection of their own that no fault has touched.
func (r *round) admin(server *local.Postgres, statements ...string) {
	connection, err := pgx.Connect(r.t.Context(), server.URL("postgres")+"&default_transaction_read_only=off")
	testkit.Check(r.t, err)
	defer func() { _ = connection.Close(r.t.Context()) }()
	for _, statement := range statements {
		_, err := connection.Exec(r.t.Context(), statement)
		testkit.Check(r.t, err)
	}
}

func (r *round) run(program string, args ...string) {
	if said, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", program, err, said)
	}
}

const bookingWaits = "booking must wait"

func (r *round) restartPostgres(stop func()) {
	r.awaitComplaint(bookingWaits, stop)
	testkit.Check(r.t, r.primary.Start(r.t.Context()))
	r.DB.Reset()
}

func (r *round) makeReadOnly() {
	set := func(value string) {
		r.admin(r.primary, "ALTER SYSTEM SET default_transaction_read_only = "+value, "SELECT pg_reload_conf()")
	}
	r.awaitComplaint("read-only transaction", func() { set("on") })
	set("off")
}

func (r *round) exhaustConnections() {
	r.awaitComplaint("too many connections", func() {
		r.admin(r.primary, "ALTER ROLE service CONNECTION LIMIT 0",
			"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'service'")
	})
	r.admin(r.primary, "ALTER ROLE service CONNECTION LIMIT -1")
}

func (r *round) removeTable() {
	table := []string{"pages", "payments", "letters", "journal"}[r.random.IntN(4)]
	rename := func(from, to string) {
		testkit.Eventually(r.t, "the table is renamed", func() bool { // it may lose a deadlock
			_, err := r.DB.Exec(r.t.Context(), fmt.Sprintf("ALTER TABLE %s RENAME TO %s", from, to))
			return err == nil
		})
	}
	r.awaitComplaint("SQLSTATE 42P01", func() { rename(table, "missing") })
	rename("missing", table)
}

func (r *round) cutCommits() {
	r.proxy.cutCommits.Store(5)
	testkit.Eventually(r.t, "the commits are cut", func() bool { return r.proxy.cutCommits.Load() <= 0 })
}

// getAhead waits until the primary has booked what a copy made before now does not have.
func (r *round) getAhead() {
	seq := testkit.Value[int](r.DB, `SELECT seq FROM head`)
	testkit.Eventually(r.t, "more is booked", func() bool { return testkit.Value[int](r.DB, `SELECT seq FROM head`) > seq+1000 })
}

// failOver streams to a replica, cuts it off, and promotes it once it is behind. The instances run throughout, and
// meet it first while it is still read-only.
func (r *round) failOver() {
	old, replica := r.primary, &local.Postgres{Dir: r.t.TempDir(), Settings: postgresSettings}
	r.t.Cleanup(replica.Stop)
	data := filepath.Join(replica.Dir, "data")
	passfile, err := os.ReadFile(filepath.Join(old.Dir, "pgpass"))
	testkit.Check(r.t, err)
	testkit.Check(r.t, os.WriteFile(filepath.Join(replica.Dir, "pgpass"), passfile, 0o600))
	password := strings.TrimSpace(strings.Split(string(passfile), ":")[4])
	r.run(old.Program("pg_basebackup"), "--checkpoint=fast", "--no-sync", "--write-recovery-conf", "--pgdata", data,
		"--dbname", fmt.Sprintf("host=127.0.0.1 port=%d user=ledger password=%s", old.Port, password))
	if os.Geteuid() == 0 {
		r.run("chown", "-R", "nobody:", data)
	}
	testkit.Check(r.t, replica.Start(r.t.Context()))
	r.getAhead()
	r.admin(replica, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
	r.getAhead()

	r.awaitComplaint("SQLSTATE 25006", func() {
		r.primary = replica
		r.proxy.target.Store(int32(replica.Port))
		old.Crash()
	})
	r.admin(replica, "SELECT pg_promote()")
	r.DB.Reset()
}

// restoreDump restores in one transaction, under the running instances, as docs/operations.md says to.
func (r *round) restoreDump() {
	dump, url := filepath.Join(r.t.TempDir(), "dump"), r.primary.URL(r.DB.Name)
	r.run(r.primary.Program("pg_dump"), "--format=custom", "--compress=0", "--file", dump, url)
	r.getAhead()
	r.admin(r.primary, "DROP DATABASE "+r.DB.Name+" WITH (FORCE)", "CREATE DATABASE "+r.DB.Name)
	r.run(r.primary.Program("pg_restore"), "--single-transaction", "--dbname", url, dump)
	r.DB.Reset()
}

// killMigration holds a migration up near its end by taking a name that it needs, and kills it there.
func (r *round) killMigration() {
	db := testkit.EmptyDatabase(r.t, r.primary)
	defer db.Close()
	migrate := func() *local.Process {
		process, err := local.StartProcess(r.Command("migrate", "--database-url", db.URL), filepath.Join(r.t.TempDir(), "log"), syscall.SIGKILL)
		testkit.Check(r.t, err)
		return process
	}
	obstacle, err := db.Begin(r.t.Context())
	testkit.Check(r.t, err)
	defer func() { _ = obstacle.Rollback(r.t.Context()) }()
	_, err = obstacle.Exec(r.t.Context(), `CREATE TABLE settings ()`)
	testkit.Check(r.t, err)

	const stuck = `pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`
	victim := migrate()
	testkit.Eventually(r.t, "the migration is under way", func() bool { return db.Count(stuck) > 0 })
	victim.End(syscall.SIGKILL)
	if r.random.IntN(2) == 0 { // otherwise Postgres does not notice, and finishes it
		db.Do(`SELECT pg_terminate_backend(pid) FROM ` + stuck)
	}
	both := []*local.Process{migrate(), migrate()}
	testkit.Check(r.t, obstacle.Rollback(r.t.Context()))
	for _, process := range both {
		if <-process.Exited; !process.ProcessState.Success() {
			r.violate("migrate: " + process.Tail())
		}
	}
	testkit.Check(r.t, migrations.Check(r.t.Context(), db.Pool))
}
