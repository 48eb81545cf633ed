package timers

import (
	"context"
	"hash/maphash"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Day is one account's money in one currency, on one day in UTC.
type Day struct {
	Owner, Role, Currency string
	Start                 int64 // in Unix seconds
}

// Tally is what a transaction changes in the table upcoming.
type Tally map[Day]*big.Int

// Add counts some outflows, or with a sign of -1 takes them out.
func (t Tally) Add(outflows []ledger.Outflow, sign int64) {
	var amount big.Int
	for _, outflow := range outflows {
		day := Day{outflow.Owner, outflow.Role, outflow.Currency, outflow.Due.Truncate(24 * time.Hour).Unix()}
		if t[day] == nil {
			t[day] = new(big.Int)
		}
		if t[day].Add(t[day], amount.SetInt64(sign*outflow.Amount)).Sign() == 0 {
			delete(t, day)
		}
	}
}

// Save updates the table. Many batches want the same rows, so it belongs under the head's lock.
func (t Tally) Save(tx *postgres.Pipeline) {
	if len(t) == 0 {
		return
	}
	days := slices.Collect(maps.Keys(t))
	tx.Queue(`
		MERGE INTO upcoming AS u
		USING unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::numeric[]) AS n (owner, role, currency, day, amount)
		ON (u.owner, u.role, u.currency, u.day) = (n.owner, n.role, n.currency, n.day)
		WHEN MATCHED AND u.amount + n.amount = 0 THEN DELETE
		WHEN MATCHED THEN UPDATE SET amount = u.amount + n.amount
		WHEN NOT MATCHED THEN INSERT VALUES (n.owner, n.role, n.currency, n.day, n.amount)`,
		postgres.Column(days, func(d Day) string { return d.Owner }),
		postgres.Column(days, func(d Day) string { return d.Role }),
		postgres.Column(days, func(d Day) string { return d.Currency }),
		postgres.Column(days, func(d Day) time.Time { return time.Unix(d.Start, 0) }),
		postgres.Column(days, func(d Day) pgtype.Numeric { return journal.Numeric(t[d]) }))
}

// Upcoming is what timers will take out of an account on one day.
type Upcoming struct {
	Day
	Amount big.Int
}

func (u *Upcoming) targets() []any {
	return []any{&u.Owner, &u.Role, &u.Currency, &u.Start, journal.Whole{Int: &u.Amount}}
}

const selectUpcoming = `SELECT owner, role, currency, extract(epoch FROM day)::bigint, amount FROM upcoming `

// UpcomingOf lists the first days of an account in one currency.
func UpcomingOf(ctx context.Context, db postgres.DB, owner, role, currency string, limit int) ([]*Upcoming, error) {
	return postgres.Collect(ctx, db, (*Upcoming).targets,
		selectUpcoming+`WHERE (owner, role, currency) = ($1, $2, $3) ORDER BY day LIMIT $4`, owner, role, currency, limit)
}

// Checksum stands for a Tally of any size. Equal tallies have equal ones, however their amounts were added up.
type Checksum struct{ sum big.Int }

var checksumSeed = maphash.MakeSeed()

// Add counts a tally.
func (c *Checksum) Add(tally Tally) {
	for day, amount := range tally {
		weight := new(big.Int).SetUint64(maphash.Comparable(checksumSeed, day))
		c.sum.Add(&c.sum, weight.Mul(weight, amount))
	}
}

// IsStored reports whether the table holds what was counted.
func (c *Checksum) IsStored(ctx context.Context, db postgres.DB) (bool, error) {
	rows, err := db.Query(ctx, selectUpcoming)
	if err != nil {
		return false, err
	}
	var stored Checksum
	var row Upcoming
	_, err = pgx.ForEachRow(rows, row.targets(), func() error {
		stored.Add(Tally{row.Day: &row.Amount})
		return nil
	})
	return stored.sum.Cmp(&c.sum) == 0, err
}
