package e2e

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"ledger/internal/store/journal"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func TestVerifyFindsWhatASuperuserChanged(t *testing.T) {
	w := world(t, 1)
	w.Publish(capture("e1", 100), capture("e2", 200), payment("e3", "authorized", "pay_e3", 5), "poison", `{"id":"e4","type":"customer.created"}`)
	w.PublishTraffic(traffic.Stream(5, traffic.Mix{Lifecycle: true, Duplicates: 0.05, Poison: 0.02, EarlyRefunds: 0.02}), 1300, nil)
	service := w.Serve("--ignore-types=customer.*")
	service.Drain()
	service.Stop()
	sound := w.Run("verify").Expect(t, 0, "The books are sound", "Records 1305, each with an outcome")
	head := regexp.MustCompile(`\d+:[0-9a-f]{64}`).FindString(sound.Stdout)
	w.Run("verify", "--expect", head, "--json").Expect(t, 0, `"head": "`+head)
	w.Run("verify", "--expect", "9"+head).Expect(t, 3, "cut short")
	w.Run("verify", "--expect", "12:beef").Expect(t, 2, "64 hex digits")
	w.Run("verify", "--amount-unit=major").Expect(t, 3, "offset 0", "give verify the same")

	// tampered verifies a copy of the books.
	w.DB.Close()
	server := testkit.SharedPostgres(t)
	tampered := func(sql string, more func(*testkit.Database), args ...string) testkit.Output {
		db := testkit.EmptyDatabase(t, server)
		admin := testkit.EmptyDatabase(t, server)
		admin.Do(`DROP DATABASE ` + db.Name)
		admin.Do(`CREATE DATABASE ` + db.Name + ` TEMPLATE ` + w.DB.Name)
		db.Do(`ALTER TABLE journal DROP CONSTRAINT journal_balances; SET LOCAL session_replication_role = replica;` + sql)
		if more != nil {
			more(db)
		}
		return w.Run(append([]string{"verify", "--database-url", db.URL}, args...)...)
	}
	const balancedPair = `UPDATE journal SET amounts = '{150,-150}' WHERE seq = 1;
		UPDATE balances SET debits = debits + 50 WHERE account = 'assets:receivable';
		UPDATE balances SET credits = credits + 50 WHERE account = 'liabilities:merchants:m1';`
	for sql, fault := range map[string]string{
		`UPDATE journal SET amounts[1] = 201 WHERE seq = 2`: `entry 2 (event "e2") sums to 1`,
		balancedPair: `entry 1 (event "e1") does not match the hash chain`,
		`UPDATE journal SET occurred_at = '2020-01-01' WHERE seq = 2`:                                           "entry 2 (event \"e2\") does not match",
		`DELETE FROM journal WHERE seq = 2`:                                                                     "entry 2 is missing",
		`DELETE FROM journal WHERE seq = (SELECT seq FROM head)`:                                                "is missing",
		`UPDATE balances SET credits = 301 WHERE account = 'liabilities:merchants:m1'`:                          "running balance of 'liabilities:merchants:m1'",
		`UPDATE balances SET credits = 1, last_seqs = NULL, last_amounts = NULL WHERE account = 'revenue:fees'`: "'revenue:fees'",
		`INSERT INTO balances VALUES ('revenue:other', 'USD', 0, 301)`:                                          "credits of 301, but its entries have 0 and 0",
		`DELETE FROM balances WHERE account = 'revenue:fees'`:                                                   "of 'revenue:fees'",
		`UPDATE balances SET last_amounts[1] = -1 WHERE account = 'liabilities:merchants:m1'`:                   "differs from entry 1",
		`UPDATE pages SET amounts[1] = 1 WHERE account = 'assets:receivable' AND seqs[1] = 1`:                   "differs from entry 1",
		`UPDATE pages SET debits_forward = 1 WHERE account = 'assets:receivable'`:                               "running balance",
		`UPDATE stretches SET watermark = '2020-01-01'`:                                                         "stretch that ends at entry 256",
		`UPDATE events SET amount = 101 WHERE id = 'e1'`:                                                        `entries of event "e1"`,
		`UPDATE payments SET captured = 1 WHERE id = 'pay_e2'`:                                                  `totals of payment "pay_e2"`,
		`DELETE FROM events WHERE id = 'e3'`:                                                                    "'pay_e3' has totals and no event",
		`UPDATE unsettled_totals SET amount = amount + 1`:                                                       "unsettled",
		`DELETE FROM letters WHERE value = 'poison'`:                                                            "offset 3",
		`UPDATE payments SET merchant_id = 'other' WHERE id = 'pay_e1'`:                                         `processor of payment "pay_e1"`,
		`UPDATE events SET occurred_at = '2020-01-01' WHERE id = 'e2'`:                                          `entries of event "e2"`,
		`DELETE FROM ignored`: "offset 4",
		`INSERT INTO gaps (kind, topic, partition, from_offset) VALUES ('retention','t',0,7)`: "gap 1 (retention)",
	} {
		tampered(sql, nil).Expect(t, 3, fault)
	}

	// A head that was kept elsewhere detects tampering even if the hash chain was recomputed.
	tampered(balancedPair, func(db *testkit.Database) {
		entries, _, err := journal.After(t.Context(), db, 0, 2000)
		testkit.Check(t, err)
		var hash []byte
		var sql strings.Builder
		for _, e := range entries {
			next := e.Chain(hash)
			hash = next[:]
			fmt.Fprintf(&sql, "UPDATE journal SET seal = %d WHERE seq = %d;", journal.SealOf(next), e.Seq)
		}
		db.Do(`SET LOCAL session_replication_role = replica;` + sql.String() + `UPDATE head SET hash = '\x` + hex.EncodeToString(hash) + `'`)
	}, "--expect", head).Expect(t, 3, "was rewritten")
}

func TestVerifyRunsWhileBookingGoesOn(t *testing.T) {
	w := world(t, 3)
	service := w.Serve("--batch-size=5")
	w.PublishTraffic(traffic.Stream(6, traffic.Mix{Lifecycle: true, Duplicates: 0.05, Poison: 0.02, EarlyRefunds: 0.05}), 1500, nil)
	testkit.Eventually(t, "booking is under way", func() bool { return w.DB.Count("events") > 0 })
	w.Run("verify").Expect(t, 0, "sound")
	service.Drain()
	w.Run("verify").Expect(t, 0, "Records 1500")
}
