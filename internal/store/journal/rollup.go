package journal

import (
	"context"
	"math/big"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Grouping says which accounts are summed into one: those that share their first Depth segments.
type Grouping struct {
	Depth int
	Apart []string // longer names, each of which makes a group with the accounts under it
	Limit int      // the most groups to give
}

// group is SQL for the group of an account.
const group = `coalesce(
	(SELECT name FROM unnest(@apart::text[]) AS name WHERE starts_with(account || ':', name || ':') ORDER BY length(name) DESC LIMIT 1),
	array_to_string((string_to_array(account, ':'))[1 : @depth], ':')) COLLATE "C"`

func (g Grouping) addTo(args pgx.NamedArgs) {
	args["depth"], args["apart"], args["limit"] = g.Depth, g.Apart, g.Limit
}

// Group is the sum of some balances in one currency.
type Group struct {
	Balance
	InCredit, InDebit Side
}

// Side is the accounts of a group whose balance is on one side.
type Side struct {
	Count  int64
	Amount big.Int // credits less debits
}

// RollUp sums the balances of a view, in the order of group and currency.
func RollUp(ctx context.Context, db postgres.DB, view View, filter Filter, by Grouping) ([]*Group, error) {
	if view.Seq == 0 {
		return nil, nil
	}
	balances, args, err := view.balances(ctx, db, filter)
	if err != nil {
		return nil, err
	}
	by.addTo(args)
	return postgres.Collect(ctx, db, func(g *Group) []any {
		return append(g.Targets(), &g.InCredit.Count, Whole{&g.InCredit.Amount}, &g.InDebit.Count, Whole{&g.InDebit.Amount})
	}, `SELECT `+group+`, currency, sum(t.debits), sum(t.credits),
			count(*) FILTER (WHERE t.credits > t.debits), sum(greatest(t.credits - t.debits, 0)),
			count(*) FILTER (WHERE t.credits < t.debits), sum(least(t.credits - t.debits, 0))
		FROM `+balances+` GROUP BY 1, 2 ORDER BY 1, 2 LIMIT @limit`, args)
}

// Movement is what the events of one type have posted to a group.
type Movement struct {
	Balance
	Type string
	Late bool
}

// Movements sums the entries of a span. It reads them all. An entry is late if the last of the closes before its seq,
// which are in order, has its time.
func (s Span) Movements(ctx context.Context, db postgres.DB, by Grouping, closes []View) ([]*Movement, error) {
	args := s.args()
	args["closed_seqs"] = postgres.Column(closes, func(v View) int64 { return v.Seq })
	args["closed_times"] = postgres.Column(closes, func(v View) time.Time { return v.EffectiveAt })
	by.addTo(args)
	// Lines are first summed by account, so that each group's name is worked out seldom.
	return postgres.Collect(ctx, db, func(m *Movement) []any { return append(m.Targets(), &m.Type, &m.Late) }, `
		SELECT `+group+`, currency, sum(debits), sum(credits), type, late FROM (
			SELECT account, currency, type, late, sum(greatest(amount, 0)) AS debits, sum(greatest(-amount, 0)) AS credits
			FROM (SELECT currency, e.type, unnest(accounts) AS account, unnest(amounts) AS amount,
					occurred_at <= (@closed_times::timestamptz[])[width_bucket(seq - 1, @closed_seqs::bigint[])] IS TRUE AS late
				FROM (`+Occurring+` UNION ALL `+lateEntries+`) AS j,
					LATERAL (SELECT type FROM events WHERE (payment_number, number) = (j.payment_number, j.event_number) LIMIT 1) AS e
				WHERE seq <= @closing_seq) AS lines
			GROUP BY 1, 2, 3, 4) AS accounts
		GROUP BY 1, 2, 5, 6 ORDER BY 1, 2, 6, 5 LIMIT @limit`, args)
}

var lateEntries = `SELECT j.* FROM ` + entriesOf(`last_seq > @opening_seq AND last_seq - 256 < @closing_seq AND lower(disorder) <= @moment`) + `
	WHERE seq > @opening_seq AND occurred_at <= @moment`

// Outside gives SQL for the entries that a view with a time does not count, some of them twice, and its arguments.
func (v View) Outside() (sql string, args pgx.NamedArgs) {
	return `SELECT * FROM journal WHERE seq > @seq UNION ALL ` + Occurring,
		pgx.NamedArgs{"seq": v.Seq, "moment": v.EffectiveAt, "from": v.EffectiveAt.Add(ledger.Instant), "to": ledger.EndOfTime}
}
