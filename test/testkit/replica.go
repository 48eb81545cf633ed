package testkit

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"ledger/internal/service/local"
)

// StartReplica makes a server that has no data yet a streaming replica of a primary.
func StartReplica(t testing.TB, primary, replica *local.Postgres) {
	t.Helper()
	data := filepath.Join(replica.Dir, "data")
	passfile, err := os.ReadFile(filepath.Join(primary.Dir, "pgpass"))
	Check(t, err)
	Check(t, os.WriteFile(filepath.Join(replica.Dir, "pgpass"), passfile, 0o600))
	password := strings.TrimSpace(strings.Split(string(passfile), ":")[4])
	Run(t, exec.Command(primary.Program("pg_basebackup"), "--checkpoint=fast", "--no-sync", "--no-manifest", "--write-recovery-conf",
		"--pgdata", data, "--dbname", fmt.Sprintf("host=127.0.0.1 port=%d user=ledger password=%s", primary.Port, password))).Expect(t, 0)
	if os.Geteuid() == 0 {
		Run(t, exec.Command("chown", "-R", "nobody:", data)).Expect(t, 0)
	}
	t.Cleanup(replica.Stop)
	Check(t, replica.Start(t.Context()))
}
