package postgres_test

import (
	"context"
	"testing"
	"time"

	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

func TestASilentConnectionIsGivenUp(t *testing.T) {
	t.Parallel()
	server := testkit.SharedPostgres(t)
	link := testkit.NewLink(t, server.Port)
	pool, err := postgres.OpenImpatient(t.Context(), link.Through(server.URL("postgres")), time.Second)
	testkit.Check(t, err)
	defer pool.Close()
	defer link.Cut()
	held, err := pool.Acquire(t.Context())
	testkit.Check(t, err)

	link.Forget()
	patient, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(testkit.Patience, cancel).Stop()
	_, err = held.Exec(patient, `SELECT 1`)
	if held.Release(); !postgres.TimedOut(err) || !postgres.Unavailable(err) {
		t.Fatalf("on a silent connection: %v", err)
	}
	testkit.Eventually(t, "a new connection works", func() bool {
		_, err := pool.Exec(patient, `SELECT 1`)
		return err == nil
	})
}

func TestOnlyWhatMayPassIsAnOutage(t *testing.T) {
	t.Parallel()
	db := testkit.EmptyDatabase(t, testkit.SharedPostgres(t))
	for sql, unavailable := range map[string]bool{
		`SELECT * FROM missing`:                               true,
		`SET LOCAL statement_timeout = 1; SELECT pg_sleep(9)`: true,
		`SELECT pg_terminate_backend(pg_backend_pid())`:       true,
		`SELECT 1 / 0`:   false,
		`SELECT missing`: false,
		`SELECT $1::int`: false, // pgx itself refuses it
	} {
		_, err := db.Exec(t.Context(), sql)
		if err == nil || postgres.Unavailable(err) != unavailable {
			t.Errorf("%s: %v", sql, err)
		}
	}
}
