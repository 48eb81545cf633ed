package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"ledger/internal/service/local"
	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

func (r *round) newPostgres() *local.Postgres {
	dir, err := os.MkdirTemp(r.disk, "postgres")
	testkit.Check(r.t, err)
	server := &local.Postgres{Dir: dir, Settings: postgresSettings}
	r.t.Cleanup(server.Stop)
	return server
}

func (r *round) head() int { return testkit.Value[int](r.DB, `SELECT seq FROM head`) }

// getAhead waits until the primary has booked what a copy made before now does not have.
func (r *round) getAhead() {
	seq := r.head()
	testkit.Eventually(r.t, "more is booked", func() bool { return r.head() > seq+1000 })
}

// startReplica returns a streaming replica of the primary.
func (r *round) startReplica() *local.Postgres {
	replica := r.newPostgres()
	testkit.StartReplica(r.t, r.primary, replica)
	r.getAhead()
	return replica
}

// replacePrimary destroys the primary, and leads new connections to a replica.
func (r *round) replacePrimary(replica *local.Postgres) {
	for _, link := range r.links {
		link.Target.Store(int32(replica.Port))
	}
	r.primary.Crash()
	testkit.Check(r.t, os.RemoveAll(filepath.Join(r.primary.Dir, "data"))) // commands still read its password file
	r.primary = replica
	r.DB.Reset()
}

// failOver streams to a replica, cuts it off, and promotes it once it is behind. The instances run throughout, and
// meet it first while it is still read-only.
func (r *round) failOver() {
	replica := r.startReplica()
	r.admin(replica, "ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()")
	r.getAhead()
	r.awaitComplaint("SQLSTATE 25006", func() { r.replacePrimary(replica) })
	r.admin(replica, "SELECT pg_promote()")
}

// withholdReplica cuts the instances' connections while a COMMIT waits for a replica. It must go on waiting.
func (r *round) withholdReplica() {
	heal := absentReplica(r)
	var waiting []int
	const waiters = `SELECT array_agg(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`
	testkit.Eventually(r.t, "a COMMIT waits", func() bool {
		waiting = testkit.Value[[]int](r.DB, waiters)
		return len(waiting) > 0
	})
	cutLinks(r)
	r.hold()
	if !testkit.Value[bool](r.DB, `SELECT coalesce((`+waiters+`) @> $1, false)`, waiting) {
		r.violate("lost: a COMMIT stopped waiting for its replica")
	}
	heal()
}

// loseSynchronousReplica keeps the replica away for longer than any timeout of ours, and then fails over to it.
// It must have all that the primary has shown.
func (r *round) loseSynchronousReplica() {
	replica := r.startReplica()
	r.setting("synchronous_standby_names", "*")
	testkit.Eventually(r.t, "the replica is synchronous", func() bool { return r.DB.Count(`pg_stat_replication WHERE sync_state = 'sync'`) > 0 })
	r.getAhead()
	replica.Crash()
	time.Sleep(postgres.SilenceLimit + 3*time.Second)
	shown := r.head()

	r.replacePrimary(replica)
	testkit.Check(r.t, replica.Start(r.t.Context()))
	// Nothing may be booked before the two are compared.
	heal := readOnlyPostgres(r)
	r.admin(replica, "SELECT pg_promote()")
	if kept := r.head(); kept < shown {
		r.violate(fmt.Sprintf("lost: the primary showed entry %d, and its synchronous replica ends at %d", shown, kept))
	}
	heal()
}
