package book_test

import (
	"fmt"
	"testing"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/test/testkit"
)

func TestAStatementIsWholeHoweverItsLinesWereBatched(t *testing.T) {
	b := newBooks(t)
	db := b.Database
	key, head := ledger.BalanceKey{Account: "assets:receivable", Currency: "USD"}, int64(0)
	for _, count := range []int{1, 1, 3, 6, 5, 1, 1, 250, 2, 110, 1} {
		b.feed(numbered(count, fmt.Sprintf(`e%d_%%d captured 1%%[1]d "payment_id":"p%[1]d_%%[1]d"`, head))...)
		head += int64(count)
		db.Balances()

		want := testkit.Value[[]int64](db, `SELECT array_agg(seq ORDER BY seq) FROM entries WHERE (account, currency) = ($1, $2)`, key.Account, key.Currency)
		lines, more, err := journal.Statement(t.Context(), db, journal.View{Seq: head}, key, journal.Place{}, 1000)
		testkit.Check(t, err)
		var got []int64
		for _, line := range lines {
			got = append(got, line.Seq)
		}
		testkit.Equal(t, "the lines", got, want)
		testkit.Equal(t, "more", more, false)

		for seq := max(head-20, 1); seq <= head; seq++ {
			past, err := journal.List(t.Context(), db, journal.View{Seq: seq}, journal.Filter{Prefix: key.Account, Currency: key.Currency}, 1)
			testkit.Check(t, err)
			testkit.Equal(t, "a past balance", past[0].Net().Int64(), testkit.Value[int64](db,
				`SELECT sum(amount) FROM entries WHERE (account, currency) = ($1, $2) AND seq <= $3`, key.Account, key.Currency, seq))
		}
	}
	testkit.Equal(t, "short pages", db.Count(`pages WHERE cardinality(seqs) < 16`), 0)
}
