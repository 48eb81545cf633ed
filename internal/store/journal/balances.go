package journal

import (
	"cmp"
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// View is the part of the journal that a balance counts.
type View struct {
	Seq         int64     // entries through this one
	IsHead      bool      // Seq is the last entry that the reading transaction sees
	EffectiveAt time.Time // unless zero, only those that occurred by then
}

// Filter chooses balances.
type Filter struct {
	Prefix   string
	Account  string
	Currency string
	After    ledger.BalanceKey
}

// totalsThrough is SQL for the totals of a row b of balances through some entry. The first page that ends after that
// entry holds the answer. If there is none, nothing has changed since.
func totalsThrough(seq string) string {
	return `SELECT coalesce(debits_forward + part.debits, b.debits) AS debits, coalesce(credits_forward + part.credits, b.credits) AS credits
		FROM (SELECT) AS always
		LEFT JOIN (SELECT * FROM pages AS p WHERE (p.account, p.currency) = (b.account, b.currency) AND last_seq > ` + seq + `
			ORDER BY last_seq LIMIT 1) AS page ON true,
		LATERAL (SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits, coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits
			FROM unnest(seqs, amounts) AS line (seq, amount) WHERE seq <= ` + seq + `) AS part`
}

// Totals by event time start from the totals at the entry where the watermark passed that time, and are corrected for
// entries booked out of order. The corrections are one object, so any query plan computes them only once.
var (
	turningPoint = `least(@seq, ` + inOrderThrough + `)`
	corrections  = `(SELECT jsonb_object_agg(balance_key, correction) FROM (
		SELECT currency || account AS balance_key, jsonb_build_array(sum(sign * greatest(amount, 0)), sum(sign * greatest(-amount, 0))) AS correction
		FROM (SELECT currency, unnest(accounts) AS account, unnest(amounts) AS amount,
				(occurred_at <= @moment)::int - (seq <= ` + turningPoint + `)::int AS sign
			FROM ` + entriesOf(`disorder @> @moment::timestamptz AND last_seq - 256 < @seq`) + ` WHERE seq <= @seq) AS lines
		WHERE sign <> 0 AND account BETWEEN @after_account AND @last_account GROUP BY account, currency) AS keys)`
	totalsByEventTime = `SELECT debits + coalesce((correction -> 0)::numeric, 0) AS debits, credits + coalesce((correction -> 1)::numeric, 0) AS credits
		FROM (` + totalsThrough(turningPoint) + `) AS booked, (SELECT ` + corrections + ` -> (b.currency || b.account) AS correction OFFSET 0) AS c`
)

// balances is SQL for the rows b that a filter matches, with their totals t in the view.
func (v View) balances(filter Filter) (string, pgx.NamedArgs) {
	totals := totalsThrough("@seq")
	if !v.EffectiveAt.IsZero() {
		totals = totalsByEventTime
	} else if v.IsHead {
		totals = `SELECT b.debits, b.credits`
	}
	// Names are compared byte by byte, so a prefix is a range.
	first, last := cmp.Or(filter.Account, filter.Prefix), cmp.Or(filter.Account, filter.Prefix+"\U0010FFFF\U0010FFFF")
	// With two lower bounds, the index scan could start from the wrong one.
	after := filter.After
	if first > after.Account {
		after = ledger.BalanceKey{Account: first}
	}
	// A balance key without totals was first used after the view.
	return `balances AS b, LATERAL (` + totals + ` OFFSET 0) AS t WHERE (b.account, b.currency) > (@after_account, @after_currency)
			AND b.account <= @last_account AND @currency IN ('', b.currency) AND t.debits + t.credits > 0`,
		pgx.NamedArgs{
			"seq": v.Seq, "moment": v.EffectiveAt, "after_account": after.Account, "after_currency": after.Currency,
			"last_account": last, "currency": filter.Currency,
		}
}

// List returns balances in the order of account and currency.
func List(ctx context.Context, db postgres.DB, view View, filter Filter, limit int) ([]*Balance, error) {
	balances, args := view.balances(filter)
	args["limit"] = limit
	return postgres.Collect(ctx, db, (*Balance).Targets,
		`SELECT b.account, b.currency, t.debits, t.credits FROM `+balances+` ORDER BY b.account, b.currency LIMIT @limit`, args)
}

// Trial returns the debits and credits of all accounts, per currency.
func Trial(ctx context.Context, db postgres.DB, view View) ([]*Balance, error) {
	balances, args := view.balances(Filter{})
	return postgres.Collect(ctx, db, (*Balance).Targets,
		`SELECT '', b.currency, sum(t.debits), sum(t.credits) FROM `+balances+` GROUP BY b.currency ORDER BY b.currency`, args)
}
