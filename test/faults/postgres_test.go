package faults

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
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
	var heal func()
	r.awaitComplaint("read-only transaction", func() { heal = readOnlyPostgres(r) })
	heal()
}

func (r *round) fillDisk() {
	var heal func()
	r.awaitComplaint(bookingWaits, func() { heal = fullDisk(r) })
	heal()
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
	links := r.links[:len(r.services)]
	for _, link := range links {
		link.CutCommits.Store(2)
	}
	testkit.Eventually(r.t, "the commits are cut", func() bool {
		return !slices.ContainsFunc(links, func(link *testkit.Link) bool { return link.CutCommits.Load() > 0 })
	})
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
