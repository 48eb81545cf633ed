package testkit

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
)

// releasing keeps parallel tests from building the same commit twice.
var releasing sync.Mutex

// Released gives the path of the binary of an earlier commit. It is built from Git's history once, and kept in .cache.
func Released(t testing.TB, commit string) string {
	t.Helper()
	releasing.Lock()
	defer releasing.Unlock()
	module, err := outputOf(exec.Command("go", "env", "GOMOD"))
	Check(t, err)
	root := filepath.Dir(module)
	hash, err := outputOf(exec.Command("git", "-C", root, "rev-parse", "--verify", commit+"^{commit}"))
	if err != nil {
		t.Fatalf("the released commit %s is not in this clone; if it is shallow, run `git fetch --unshallow`: %v", commit, err)
	}
	path := filepath.Join(root, ".cache", "releases", hash, "ledger")
	if _, err := os.Stat(path); err == nil {
		return path
	}

	source, archive := t.TempDir(), filepath.Join(t.TempDir(), "source.tar")
	Check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	// Another package's tests may look for it meanwhile, so it gets its name only when it is whole.
	partial := uniqueName(path + "-")
	defer func() { _ = os.Remove(partial) }()
	// -race=false overrides GOFLAGS, since all test runs and benchmarks share this one file.
	build := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-o", partial, "./cmd/ledger")
	build.Dir, build.Env = source, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	for _, step := range []*exec.Cmd{
		exec.Command("git", "-C", root, "archive", "--output", archive, hash),
		exec.Command("tar", "-xf", archive, "-C", source),
		build,
	} {
		if _, err := outputOf(step); err != nil {
			t.Fatalf("build the released commit %s: %v", commit, err)
		}
	}
	Check(t, os.Rename(partial, path))
	return path
}

func outputOf(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// NewEmptyWorld makes a world on the shared servers whose database has no schema, for its Binary to migrate.
func NewEmptyWorld(t testing.TB, partitions int32) *World {
	t.Helper()
	return NewEmptyWorldOn(t, SharedPostgres(t), SharedBroker(t), partitions)
}

// NewEmptyWorldOn is NewEmptyWorld on the given servers.
func NewEmptyWorldOn(t testing.TB, server *local.Postgres, cluster kafka.Cluster, partitions int32) *World {
	t.Helper()
	return newWorld(t, EmptyDatabase(t, server), cluster, partitions)
}

// ServeAsNewRole has `ledger serve` log in as a new role of the world's server. It gives the role's name, for
// `ledger migrate --grant-to`.
func (w *World) ServeAsNewRole(server *local.Postgres) string {
	w.T.Helper()
	role, err := NewRole(w.T.Context(), server)
	Check(w.T, err)
	w.DB.servingURL = role.URL(server.Port, w.DB.Name)
	return role.Name
}
