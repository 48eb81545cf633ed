package totals

import (
	"context"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Share is what some payments had unsettled.
type Share struct {
	Processor, Currency string
	Since               time.Time
	Count               int64
	Amount              *big.Int
}

// UnsettledAt visits what was unsettled in a view that has a time. receivable is a regular expression for the accounts.
// Payments whose times lie between the same two limits may come as one Share.
//
// A payment that nothing has moved since is as it is stored. The others are worked out from their entries, so the cost
// grows with what has been booked after the view.
func UnsettledAt(ctx context.Context, db postgres.DB, view journal.View, receivable string, limits []time.Time, visit func(Share)) error {
	outside, args := view.Outside()
	args["receivable"], args["limits"] = receivable, slices.SortedFunc(slices.Values(limits), time.Time.Compare)
	moved := `WITH moved AS (SELECT DISTINCT payment_number AS number FROM (` + outside + `) AS j) `

	rows, err := db.Query(ctx, moved+`
		SELECT processor, currency, min(unsettled_since), count(*), sum(unsettled) FROM payments AS p
		WHERE unsettled_since <= @moment AND NOT EXISTS (SELECT FROM moved WHERE number = p.number)
		GROUP BY processor, currency, width_bucket(unsettled_since, @limits::timestamptz[])`, args)
	if err != nil {
		return err
	}
	share := Share{Amount: new(big.Int)}
	_, err = pgx.ForEachRow(rows, []any{&share.Processor, &share.Currency, &share.Since, &share.Count, journal.Whole{Int: share.Amount}},
		func() error { visit(share); return nil })
	if err != nil {
		return err
	}

	// A reversal counts at the time of the entry that it takes back. What a payment has beyond its entries, it has from
	// its first event: it was imported with that.
	rows, err = db.Query(ctx, moved+`
		SELECT processor, currency, first.occurred_at, coalesce(unsettled, 0) - posted, times, amounts FROM moved,
			LATERAL (SELECT payment_id, occurred_at FROM events WHERE payment_number = moved.number ORDER BY number LIMIT 1) AS first,
			LATERAL (SELECT * FROM payments WHERE id = first.payment_id AND NOT payout AND number = moved.number
				AND strpos(id, E'\t') = 0 OFFSET 0) AS p,
			LATERAL (SELECT coalesce(sum(whole), 0)::bigint AS posted,
					array_agg(occurred_at ORDER BY origin) AS times, array_agg(counted ORDER BY origin) AS amounts
				FROM (SELECT coalesce(reverses, seq) AS origin, min(occurred_at) AS occurred_at, sum(amount) AS whole,
						coalesce(sum(amount) FILTER (WHERE seq <= @seq AND occurred_at <= @moment), 0)::bigint AS counted
					FROM `+journal.SubjectEntries+` AS j, unnest(accounts, amounts) AS line (account, amount)
					WHERE account ~ @receivable AND j.currency = p.currency GROUP BY 1) AS entries) AS moves`, args)
	if err != nil {
		return err
	}
	var imported ledger.Move
	var times []time.Time
	var amounts []int64
	_, err = pgx.ForEachRow(rows, []any{&share.Processor, &share.Currency, &imported.OccurredAt, &imported.Amount, &times, &amounts}, func() error {
		var moves []ledger.Move
		if !imported.OccurredAt.After(view.EffectiveAt) {
			moves = append(moves, imported)
		}
		for i, amount := range amounts {
			moves = append(moves, ledger.Move{OccurredAt: times[i], Amount: amount})
		}
		if sum, since := ledger.Outstanding(moves); sum != 0 {
			visit(Share{share.Processor, share.Currency, since, 1, big.NewInt(sum)})
		}
		return nil
	})
	return err
}
