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
	Pattern  string // a regular expression
	Currency string
	After    ledger.BalanceKey
	// LeastCredit, unless it is zero, is the least by which credits must exceed debits.
	LeastCredit int64
}

// totalsThrough is SQL for the totals of a row b of balances through some entry. The first page that ends after that
// entry holds the answer. If there is none, only the lines that wait in b can be later.
func totalsThrough(seq string) string {
	return `SELECT coalesce(debits_forward + part.debits, b.debits - part.debits) AS debits,
			coalesce(credits_forward + part.credits, b.credits - part.credits) AS credits
		FROM (SELECT) AS always
		LEFT JOIN (SELECT * FROM pages AS p WHERE (p.account, p.currency) = (b.account, b.currency) AND last_seq > ` + seq + `
			ORDER BY last_seq LIMIT 1) AS page ON true,
		LATERAL (SELECT coalesce(sum(amount) FILTER (WHERE amount > 0), 0) AS debits, coalesce(-sum(amount) FILTER (WHERE amount < 0), 0) AS credits
			FROM unnest(coalesce(seqs, b.last_seqs), coalesce(amounts, b.last_amounts)) AS line (seq, amount)
			WHERE (seq <= ` + seq + `) = (seqs IS NOT NULL)) AS part`
}

// balances is SQL for the rows b that a filter matches, with their totals t in the view.
func (v View) balances(ctx context.Context, db postgres.DB, filter Filter) (sql string, args pgx.NamedArgs, err error) {
	// Names are compared byte by byte, so a prefix is a range.
	first, last := cmp.Or(filter.Account, filter.Prefix), cmp.Or(filter.Account, filter.Prefix+"\U0010FFFF\U0010FFFF")
	// With two lower bounds, the index scan could start from the wrong one.
	after := filter.After
	if first > after.Account {
		after = ledger.BalanceKey{Account: first}
	}
	args = pgx.NamedArgs{
		"seq": v.Seq, "moment": v.EffectiveAt, "after_account": after.Account, "after_currency": after.Currency,
		"last_account": last, "currency": filter.Currency, "pattern": filter.Pattern,
	}
	totals := totalsThrough("@seq")
	if !v.EffectiveAt.IsZero() {
		totals, err = totalsByEventTime(ctx, db, v, args)
	} else if v.IsHead {
		totals = `SELECT b.debits, b.credits`
	}
	// A balance key without totals was first used after the view.
	return `balances AS b, LATERAL (` + totals + ` OFFSET 0) AS t WHERE (b.account, b.currency) > (@after_account, @after_currency)
			AND b.account <= @last_account AND (@pattern = '' OR b.account ~ @pattern) AND @currency IN ('', b.currency)
			AND t.debits + t.credits > 0`, args, err
}

// List returns balances in the order of account and currency.
func List(ctx context.Context, db postgres.DB, view View, filter Filter, limit int) ([]*Balance, error) {
	balances, args, err := view.balances(ctx, db, filter)
	if err != nil {
		return nil, err
	}
	if args["limit"] = limit; filter.LeastCredit != 0 {
		balances, args["least"] = balances+` AND t.credits - t.debits >= @least::bigint`, filter.LeastCredit
	}
	return postgres.Collect(ctx, db, (*Balance).Targets,
		`SELECT b.account, b.currency, t.debits, t.credits FROM `+balances+` ORDER BY b.account, b.currency LIMIT @limit`, args)
}

// Trial returns the debits and credits of all accounts, per currency.
func Trial(ctx context.Context, db postgres.DB, view View) ([]*Balance, error) {
	balances, args, err := view.balances(ctx, db, Filter{})
	if err != nil {
		return nil, err
	}
	return postgres.Collect(ctx, db, (*Balance).Targets,
		`SELECT '', b.currency, sum(t.debits), sum(t.credits) FROM `+balances+` GROUP BY b.currency ORDER BY b.currency`, args)
}

// ofKeys is SQL for the rows of the keys $1 and $2, with NULLs for a key that was never used.
const ofKeys = ` FROM unnest($1::text[], $2::text[]) AS wanted (account, currency) LEFT JOIN balances USING (account, currency)`

func keyArgs(keys []ledger.BalanceKey) []any {
	return []any{
		postgres.Column(keys, func(key ledger.BalanceKey) string { return key.Account }),
		postgres.Column(keys, func(key ledger.BalanceKey) string { return key.Currency }),
	}
}

// Balances reads the current balance of each key, which is zero for one that was never used.
func Balances(keys []ledger.BalanceKey) (none postgres.Read[[]*Balance]) {
	if len(keys) == 0 {
		return none
	}
	return postgres.Rows((*Balance).Targets, `SELECT account, currency, coalesce(debits, 0), coalesce(credits, 0)`+ofKeys, keyArgs(keys)...)
}

// Existing lists those of some accounts that anything was ever posted to.
func Existing(ctx context.Context, db postgres.DB, accounts []string) (found []string, err error) {
	if len(accounts) > 0 {
		err = db.QueryRow(ctx, `SELECT array_agg(DISTINCT account) FROM balances WHERE account = ANY($1)`, accounts).Scan(&found)
	}
	return found, err
}
