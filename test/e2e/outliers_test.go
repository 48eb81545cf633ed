package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/api"
	"ledger/test/testkit"
)

func TestOutliersAreCountedAndVerified(t *testing.T) {
	w := world(t, 1)
	var events []string
	for i := range 600 {
		at := time.Date(2026, 1, 1, 0, i, 0, 0, time.UTC)
		if i%100 == 50 {
			at = time.Date([]int{1970, 9999}[i/100%2], 6, 1, 0, 0, 0, 0, time.UTC)
		}
		events = append(events, dated(capture(fmt.Sprint("e", i), 1), at))
	}
	w.Publish(events...)
	service := w.Serve()
	service.Drain()
	testkit.Eventually(t, "the service has trimmed the stretches", func() bool { return w.DB.Count("outliers") == 5 })
	// Of the first 300, one is dated 9999. Of the rest, one is dated 1970.
	account := testkit.Get[api.Account](service, "/v1/accounts/assets:receivable?effective_at=2026-01-01T04:59:00Z")
	testkit.Equal(t, "the balance", account.Balances[0].Balance.Int64(), int64(300-1+1))
	service.Stop()
	w.Run("verify").Expect(t, 0, "sound")

	asSuperuser := func(sql string) {
		testkit.Check(t, pgx.BeginFunc(t.Context(), w.DB.Pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(t.Context(), `SET LOCAL session_replication_role = replica;`+sql)
			return err
		}))
	}
	// verify checks these in the reverse order, so each change hides the one before.
	for _, change := range []struct{ sql, fault string }{
		{`UPDATE outlier_totals SET debits = debits + 1 WHERE account = 'assets:receivable'`, "the outliers of 'assets:receivable'"},
		{`DELETE FROM outliers WHERE seq = 51`, "entry 51 does not match the list of outliers"},
		{`UPDATE trimmed_stretches SET watermark = '2020-01-01' WHERE last_seq = 512`, "trimmed stretch that ends at entry 512"},
	} {
		asSuperuser(change.sql)
		w.Run("verify").Expect(t, 3, change.fault)
	}
}
