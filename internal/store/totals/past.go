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
	ledger.BalanceKey
	Since  time.Time
	Count  int64
	Amount *big.Int
}

// Receivable is the accounts that unsettled amounts are in, divided into groups.
type Receivable interface {
	Expression() string // a regular expression for their names
	GroupOfProcessor(processor string) string
	GroupOfAccount(account string) string
}

// UnsettledAt visits what was unsettled in a view that has a time. Payments whose times lie between the same two limits may
// come as one Share.
//
// A payment that nothing has moved since is as it is stored. The others are worked out from their entries, so the cost
// grows with what has been booked after the view.
func UnsettledAt(ctx context.Context, db postgres.DB, view journal.View, receivable Receivable, limits []time.Time, visit func(Share)) error {
	outside, args := view.Outside()
	args["receivable"], args["limits"] = receivable.Expression(), slices.SortedFunc(slices.Values(limits), time.Time.Compare)
	moved := `WITH moved AS (SELECT DISTINCT payment_number AS number FROM (` + outside + `) AS j) `

	rows, err := db.Query(ctx, moved+`
		SELECT processor, currency, min(unsettled_since), count(*), sum(unsettled) FROM payments AS p
		WHERE unsettled_since <= @moment AND NOT EXISTS (SELECT FROM moved WHERE number = p.number)
		GROUP BY processor, currency, width_bucket(unsettled_since, @limits::timestamptz[])`, args)
	if err != nil {
		return err
	}
	var processor string
	share := Share{Amount: new(big.Int)}
	_, err = pgx.ForEachRow(rows, []any{&processor, &share.Currency, &share.Since, &share.Count, journal.Whole{Int: share.Amount}}, func() error {
		share.Account = receivable.GroupOfProcessor(processor)
		visit(share)
		return nil
	})
	if err != nil {
		return err
	}

	// A reversal counts at the time of the entry that it takes back.
	rows, err = db.Query(ctx, moved+`
		SELECT processor, currency, coalesce(unsettled, 0), first.occurred_at, lines.* FROM moved,
			LATERAL (SELECT payment_id, occurred_at FROM events WHERE payment_number = moved.number ORDER BY number LIMIT 1) AS first,
			LATERAL (SELECT * FROM payments WHERE id = first.payment_id AND NOT payout AND number = moved.number
				AND strpos(id, E'\t') = 0 OFFSET 0) AS p,
			LATERAL (SELECT array_agg(account), array_agg(currency), array_agg(occurred_at), array_agg(today), array_agg(counted)
				FROM (SELECT account, currency, min(occurred_at) AS occurred_at, sum(amount)::bigint AS today,
						coalesce(sum(amount) FILTER (WHERE seq <= @seq AND occurred_at <= @moment), 0)::bigint AS counted
					FROM `+journal.SubjectEntries+` AS j, unnest(accounts, amounts) AS line (account, amount)
					WHERE account ~ @receivable GROUP BY coalesce(reverses, seq), 1, 2 ORDER BY coalesce(reverses, seq)) AS entries) AS lines`, args)
	if err != nil {
		return err
	}
	var p movedPayment
	_, err = pgx.ForEachRow(rows, []any{
		&p.processor, &p.currency, &p.unsettled, &p.firstAt, &p.accounts, &p.currencies, &p.times, &p.today, &p.counted,
	}, func() error {
		for key, moves := range p.moves(receivable, view.EffectiveAt) {
			if sum, since := ledger.Outstanding(moves); sum != 0 {
				visit(Share{key, since, 1, big.NewInt(sum)})
			}
		}
		return nil
	})
	return err
}

// movedPayment is a payment as it is today, with its lines on receivable.
type movedPayment struct {
	processor, currency string // a reversal may have cleared or changed these
	unsettled           int64
	firstAt             time.Time

	accounts, currencies []string
	times                []time.Time
	today, counted       []int64 // what is left of each line after reversals, now and in the view
}

func (p movedPayment) moves(receivable Receivable, moment time.Time) map[ledger.BalanceKey][]ledger.Move {
	// What a payment has beyond its entries, it was imported with.
	imported, moves := p.unsettled, map[ledger.BalanceKey][]ledger.Move{}
	for i, currency := range p.currencies {
		if currency == p.currency {
			imported -= p.today[i]
		}
	}
	if imported != 0 && !p.firstAt.After(moment) {
		key := ledger.BalanceKey{Account: receivable.GroupOfProcessor(p.processor), Currency: p.currency}
		moves[key] = []ledger.Move{{OccurredAt: p.firstAt, Amount: imported}}
	}
	for i, account := range p.accounts {
		key := ledger.BalanceKey{Account: receivable.GroupOfAccount(account), Currency: p.currencies[i]}
		moves[key] = append(moves[key], ledger.Move{OccurredAt: p.times[i], Amount: p.counted[i]})
	}
	return moves
}
