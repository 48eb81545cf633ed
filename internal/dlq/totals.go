package dlq

import (
	"context"
	"math/big"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Total is the letters of one state, reason and currency.
type Total struct {
	State    State
	Reason   ledger.Reason
	Currency string // empty for letters whose currency is not known; in a summary, also for those without an amount
	Count    int64
	Amount   big.Int
	Oldest   time.Time // of all letters with this state and reason
}

func (t *Total) targets() []any {
	return []any{&t.State, &t.Reason, &t.Currency, &t.Count, journal.Whole{Int: &t.Amount}, &t.Oldest}
}

const oldest = `(SELECT received_at FROM letters AS l WHERE (l.state, l.reason) = (t.state, t.reason)
	ORDER BY l.state, l.reason, l.arrival LIMIT 1)`

// Totals sums up the waiting and open letters, without reading them.
func Totals(ctx context.Context, db postgres.DB) ([]*Total, error) {
	return postgres.Collect(ctx, db, (*Total).targets, `SELECT state, reason, currency, count, amount, `+oldest+`
		FROM letter_totals AS t WHERE count > 0 ORDER BY state, reason, currency`)
}

// summed is SQL that sums up some letters, with the currency that they have and the one in which a summary counts them.
// It looks a payment's currency up once, however many letters need it.
func summed(where string) string {
	return `SELECT state, reason, currency AS stored, CASE WHEN amount = 0 THEN '' ELSE ` + knownCurrency + ` END AS currency, count, amount, oldest
		FROM (
			SELECT state, reason, currency, CASE WHEN currency = '' AND amount <> 0 THEN payment_id ELSE '' END AS payment_id, payout,
				count(*), sum(abs(amount)) AS amount, min(received_at) AS oldest
			FROM letters WHERE ` + where + ` GROUP BY 1, 2, 3, 4, 5, letters.amount = 0) AS letters`
}

// Summarize sums up the letters that a filter chooses. It reads them all, unless the filter names only a pending state.
// Then it starts from the totals, and moves the letters that those count under another currency.
func Summarize(ctx context.Context, db postgres.DB, filter Filter) ([]*Total, error) {
	if filter == (Filter{State: Open}) || filter == (Filter{State: Waiting}) {
		// Those without an amount can be millions, so they are counted from the index alone.
		const halfRead = `state = $1 AND state IN ('waiting', 'open') AND (amount = 0) <> (currency = '')`
		return postgres.Collect(ctx, db, (*Total).targets, `
			WITH misplaced AS (`+summed(halfRead+` AND currency = ''`)+`
				UNION ALL SELECT state, reason, currency, '', count(*), 0, NULL FROM letters WHERE `+halfRead+` AND currency <> '' GROUP BY 1, 2, 3)
			SELECT state, reason, currency, sum(count)::bigint, sum(amount), `+oldest+` FROM (
				SELECT state, reason, currency, count, amount FROM letter_totals WHERE state = $1
				UNION ALL SELECT state, reason, stored, -count, -amount FROM misplaced
				UNION ALL SELECT state, reason, currency, count, amount FROM misplaced) AS t
			GROUP BY 1, 2, 3 HAVING sum(count) > 0 ORDER BY 1, 2, 3`, filter.State)
	}
	where, args := filter.Where(nil)
	return postgres.Collect(ctx, db, (*Total).targets, `
		SELECT min(state), reason, currency, sum(count)::bigint, sum(amount), min(min(oldest)) OVER (PARTITION BY reason)
		FROM (`+summed(where)+`) AS t GROUP BY 2, 3 ORDER BY 2, 3`, args...)
}
