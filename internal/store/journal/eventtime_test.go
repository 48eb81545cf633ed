package journal_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var start = time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)

func year(number int) time.Time { return time.Date(number, 1, 1, 0, 0, 0, 0, time.UTC) }

func hour(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }

// post books entries with the times that dateOf gives, as any release does: it trims nothing.
func post(t *testing.T, db *testkit.Database, count int, dateOf func(i int) time.Time) {
	entries := make([]*journal.Entry, count)
	for i := range entries {
		amount := int64(1+i%97) * int64(1-i%5/4*2)
		entries[i] = &journal.Entry{
			OccurredAt: dateOf(i), Currency: []string{"USD", "EUR"}[i%7/6],
			Accounts: []string{"assets:receivable", fmt.Sprint("liabilities:m", i%11)}, Amounts: []int64{amount, -amount},
		}
	}
	tx, err := postgres.Begin(t.Context(), db.Pool)
	testkit.Check(t, err)
	defer tx.End(t.Context())
	posting := journal.Lock(tx, entries, nil)
	testkit.Check(t, tx.Flush(t.Context()))
	_, err = posting.Post(t.Context(), tx)
	testkit.Check(t, err)
	testkit.Check(t, tx.Commit(t.Context(), `SELECT`))
}

func trimAll(t *testing.T, db *testkit.Database) {
	for more := true; more; {
		var err error
		more, err = journal.Trimmer{Pool: db.Pool}.Pass(t.Context())
		testkit.Check(t, err)
	}
}

func TestTotalsByEventTimeEqualTheirEntriesHoweverFarTrimmingHasCome(t *testing.T) {
	t.Parallel()
	db, random := testkit.NewDatabase(t, testkit.SharedPostgres(t)), rand.New(rand.NewPCG(5, 5))
	var times []time.Time
	book := func(count, wrongIn100 int) {
		post(t, db, count, func(int) time.Time {
			at := hour(len(times) + random.IntN(10))
			if random.IntN(100) < wrongIn100 {
				at = []time.Time{year(1970), year(9999), year(2001), year(2 + random.IntN(9997)), hour(random.IntN(9000) - 2000)}[random.IntN(5)]
			}
			times = append(times, at)
			return at
		})
	}
	check := func(stage string) {
		for round := range 30 {
			// A time that an entry has is the hardest case, so the moment is that or just before it.
			moment := times[random.IntN(len(times))].Add(-time.Duration(round%2) * time.Microsecond)
			if round%5 == 0 {
				moment = []time.Time{year(1970), year(1990), year(2001), year(2024), year(5000), year(9999)}[round/5]
			}
			seq := int64([]int{len(times), random.IntN(len(times)), 256 * random.IntN(len(times)/256)}[round%3])
			balances, err := journal.List(t.Context(), db, journal.View{Seq: seq, EffectiveAt: moment}, journal.Filter{}, 100)
			testkit.Check(t, err)
			var got []string
			for _, b := range balances {
				got = append(got, fmt.Sprint(b.Account, " ", b.Currency, " ", &b.Debits, " ", &b.Credits))
			}
			testkit.Equal(t, fmt.Sprint(stage, ", by ", moment, ", through ", seq), got, testkit.Value[[]string](db, `SELECT ARRAY(
				SELECT concat_ws(' ', account, currency, sum(greatest(amount, 0)), sum(greatest(-amount, 0))) FROM entries
				WHERE seq <= $1 AND occurred_at <= $2 GROUP BY account, currency ORDER BY account, currency)`, seq, moment))

			period := pgx.NamedArgs{"from": moment, "to": moment.AddDate(0, round, 1)}
			testkit.Equal(t, fmt.Sprint(stage, ", occurring in ", period),
				testkit.Value[[]int64](db, `SELECT array_agg(seq ORDER BY seq) FROM (`+journal.Occurring+`) AS found`, period),
				testkit.Value[[]int64](db, `SELECT array_agg(seq ORDER BY seq) FROM journal WHERE occurred_at >= @from AND occurred_at < @to`, period))
		}
	}

	book(600, 0)
	book(1500, 3)
	book(400, 80) // the wrong dates are the usual ones here
	check("untrimmed")
	trimAll(t, db)
	book(700, 0)
	book(1000, 3)
	check("partly trimmed")
	trimAll(t, db)
	check("trimmed")
	testkit.Equal(t, "trimmed stretches", db.Count("trimmed_stretches"), len(times)/journal.StretchEntries)
}

func TestWrongDatesDoNotMakeAQueryReadMore(t *testing.T) {
	t.Parallel()
	const count = 20_000 // more than one pass trims
	rowsRead := func(dateOf func(i int) time.Time) (rows int) {
		db := testkit.NewDatabase(t, testkit.SharedPostgres(t))
		post(t, db, count, dateOf)
		trimAll(t, db)
		db.Do(`ANALYZE`)
		testkit.Check(t, pgx.BeginFunc(t.Context(), db.Pool, func(tx pgx.Tx) error {
			const readSoFar = `SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables WHERE relname = 'journal'`
			var before int
			testkit.Check(t, tx.QueryRow(t.Context(), readSoFar).Scan(&before))
			_, err := journal.Trial(t.Context(), tx, journal.View{Seq: count, EffectiveAt: start.Add(count / 3 * time.Minute)})
			testkit.Check(t, err)
			return tx.QueryRow(t.Context(), `SELECT (`+readSoFar+`) - $1`, before).Scan(&rows)
		}))
		return rows
	}
	inOrder := func(i int) time.Time { return start.Add(time.Duration(i) * time.Minute) }
	clean := rowsRead(inOrder)
	for _, wrong := range []time.Time{year(1970), year(9999), year(2023)} {
		rows := rowsRead(func(i int) time.Time {
			if i%100 == 50 {
				return wrong
			}
			return inOrder(i)
		})
		if clean == 0 || rows > clean+50 {
			t.Errorf("with one entry in 100 dated %d, a query reads %d entries; on clean books, %d", wrong.Year(), rows, clean)
		}
	}
}
