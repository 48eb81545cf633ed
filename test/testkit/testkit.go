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
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"ledger/internal/service/local"
)

// shared is what the tests of one package start once and use together.
var shared struct {
	dir      string
	postgres atomic.Pointer[local.Postgres]
	mu       sync.Mutex
	stops    []func()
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
	shared.postgres.Store(server)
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
