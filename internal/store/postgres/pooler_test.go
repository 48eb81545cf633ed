package postgres_test

import (
	"testing"

	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// Booking speed depends on this. `make test-pgbouncer` covers connections through a pooler.
func TestADirectConnectionPreparesItsStatements(t *testing.T) {
	db := testkit.EmptyDatabase(t, testkit.SharedPostgres(t))
	if db.Count("pg_prepared_statements WHERE name <> ''") == 0 {
		t.Error("a direct connection was taken for a pooler's")
	}
}
