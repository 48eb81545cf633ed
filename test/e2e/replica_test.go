package e2e

import (
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"ledger/api"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestAReplicaTakesLongReadsAndChangesNoAnswer(t *testing.T) {
	t.Parallel()
	primary, replica := testkit.OwnPostgres(t, "fsync=off"), &local.Postgres{Dir: t.TempDir(), Settings: []string{"fsync=off"}}
	w := testkit.NewWorldOn(t, primary, testkit.SharedBroker(t), 1)
	testkit.StartReplica(t, primary, replica)
	link := testkit.NewLink(t, replica.Port)
	replicaURL := link.Through(replica.URL(w.DB.Name))
	onReplica := func(sql string) {
		testkit.Run(t, exec.Command(replica.Program("psql"), replica.URL(w.DB.Name), "-c", sql)).Expect(t, 0)
	}

	plain, seq := w.Serve(), int64(0)
	publish := func() {
		seq++
		w.Publish(strings.NewReplacer("e1", fmt.Sprint("e", seq), "p1", fmt.Sprint("p", seq)).Replace(oneCapture))
	}
	// ask compares a new instance that has the replica with the plain one, and says where its reads went.
	ask := func() (served, fellBack float64) {
		service := w.Serve("--read-database-url", replicaURL)
		defer service.Stop()
		for _, path := range []string{
			fmt.Sprint("/v1/balances?through_seq=", seq), "/v1/trial-balance?effective_at=2100-01-01T00:00:00Z", "/v1/exports/journal",
			"/v1/reports/balance-sheet?period=" + time.Now().UTC().Format("2006-01"),
		} {
			status, got := service.Request(http.MethodGet, path, "")
			_, want := plain.Request(http.MethodGet, path, "")
			testkit.Equal(t, path, fmt.Sprint(status, " ", string(got)), "200 "+string(want))
		}
		testkit.Equal(t, "the seq of today's balance", testkit.Get[api.Account](service, "/v1/accounts/assets:receivable").Seq, seq)
		return gauge(t, service, `ledger_replica_reads_total{server="replica"}`), gauge(t, service, `ledger_replica_reads_total{server="primary"}`)
	}
	expect := func(what string, wantReplica, wantPrimary float64) {
		t.Helper()
		publish()
		plain.Until("the event is booked", func(s api.Status) bool { return s.Seq == seq })
		gotReplica, gotPrimary := ask()
		testkit.Equal(t, "reads of a replica that "+what, [2]float64{gotReplica, gotPrimary}, [2]float64{wantReplica, wantPrimary})
		out := w.Run("verify", "--read-database-url", replicaURL, "--json").Expect(t, 0, fmt.Sprintf(`"head": "%d:`, seq))
		testkit.Equal(t, "verify falls back", strings.Contains(out.Stderr, "the replica cannot be used"), wantPrimary > 0)
	}

	expect("streams", 4, 0)
	onReplica(`SELECT pg_wal_replay_pause()`)
	expect("is behind", 0, 4)
	onReplica(`SELECT pg_wal_replay_resume()`)
	expect("has caught up", 4, 0)

	// The replica has a booking that the primary hides, as it waits for another replica.
	requireReplica := func(name string) {
		w.DB.Do(`ALTER SYSTEM SET synchronous_standby_names = '` + name + `'`)
		w.DB.Do(`SELECT pg_reload_conf()`)
		testkit.Eventually(t, "the setting holds", func() bool { return testkit.Value[string](w.DB, `SHOW synchronous_standby_names`) == name })
	}
	requireReplica("absent")
	testkit.Eventually(t, "a booking waits", func() bool {
		if w.DB.Count(`pg_stat_activity WHERE wait_event = 'SyncRep' AND query = 'commit'`) > 0 {
			return true
		}
		if testkit.Value[int64](w.DB, `SELECT seq FROM head`) == seq {
			publish()
		}
		return false
	})
	w.Run("verify", "--read-database-url", replicaURL, "--json").Expect(t, 0, fmt.Sprintf(`"head": "%d:`, seq-1), "the replica cannot be used")
	requireReplica("")

	link.Silence(testkit.BothWays)
	expect("is silent", 0, 4)
	link.Heal()
	onReplica(`SELECT pg_promote()`)
	expect("was promoted", 0, 4)
	replica.Crash()
	expect("is down", 0, 4)
}
