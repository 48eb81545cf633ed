package imports

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/postgres"
)

// This file keeps an item for each payout that a bank's line may show, and finds those that none has.

func transitKey(seq string) string { return keySQL(`'transit ' || ` + seq) }

// noteTransits makes the items for some entries: for whatever went in transit, and for a seller's payout that came out
// of cash and names no processor. Sellers' payouts are many, so they are noted only once there is a statement.
// A bank's own lines are left out, and so are the journals that imports write.
func noteTransits(ctx context.Context, tx pgx.Tx, c chart, entries string, args pgx.NamedArgs) error {
	args["in_transit"], args["cash"] = c.inTransit(), c.cash("")
	args["first_bank"], args["last_bank"] = c.namesOf("bank")
	_, err := tx.Exec(ctx, `
	WITH entries AS MATERIALIZED (
		SELECT *, CASE WHEN @in_transit = ANY(accounts) THEN @in_transit::text ELSE @cash END AS account
		FROM (`+entries+`) AS j
		WHERE (@in_transit = ANY(accounts) OR @cash = ANY(accounts) AND EXISTS (SELECT FROM bank_statements))
			AND reverses IS NULL),
	payouts AS (
		SELECT e.*, j.seq, j.account, j.currency AS moved_in, coalesce(nullif(e.reference, ''), e.id) AS name,
			(SELECT sum(amount) FROM unnest(accounts, amounts) AS l (name, amount) WHERE l.name = j.account) AS moved
		FROM entries`+withEvents+`
		WHERE (account = @in_transit OR e.payout AND e.processor = '')
			AND (e.processor <> '' AND NOT e.payout OR EXISTS (SELECT FROM bank_statements))
			AND strpos(e.payment_id, E'bank_account\t') <> 1 AND NOT EXISTS (`+bankAccounts+`)
			AND (e.id NOT LIKE '`+idPrefix+`%' OR e.processor <> '') AND e.details -> 'reversed_by' IS NULL
			AND NOT EXISTS (SELECT FROM journal WHERE event_number = e.number AND reverses = j.seq OFFSET 0)),
	noted AS (
		INSERT INTO import_items (import_id, key, kind, source, payment_id, payout, event_number, line_id, word,
			reference, date, account, currency, net_currency, amount, gross, net, alias)
		SELECT coalesce((SELECT import_id FROM import_items WHERE key = `+keyOfEvent+`), 0), `+transitKey("seq")+`,
			'transit', processor, CASE WHEN payout THEN payment_id ELSE '' END, payout, number, id, type,
			name, occurred_at, account, moved_in, moved_in, moved, moved, moved,
			coalesce(substring(lower(name) FROM '`+wordWithDigit+`'), substring(lower(name) FROM '`+word+`'), '')
		FROM payouts AS e WHERE moved <> 0 ORDER BY seq
		ON CONFLICT (key) DO NOTHING RETURNING id, net_currency, net, date, alias),
	queued AS (INSERT INTO import_queue SELECT true, id FROM noted)
	`+enqueue(rivalsOf("noted")), args)
	return err
}

// overdue is SQL that gives, for each of some payouts, the last day of the statements if they should have shown it.
// One from before the first statement may have arrived before it. One that an unmatched line may be, or that a missing
// statement may have, is a part of that difference.
var overdue = `
	WITH covered AS (
		SELECT currency, min(opened_on) AS first, max(closed_on) AS last FROM bank_statements GROUP BY 1),
	chained AS (
		SELECT *, lag(closed_on) OVER days AS since, lag(closing) OVER days AS left_at FROM bank_statements
		WHERE balanced WINDOW days AS (PARTITION BY account, currency ORDER BY closed_on, item_id)),
	missing AS MATERIALIZED (
		SELECT * FROM chained WHERE opening <> left_at AND opened_on >= since AND closed_on > since
			AND NOT (SELECT accepted OR written_off <> 0 FROM import_items WHERE id = item_id))
	SELECT coalesce((
		SELECT last::text FROM covered
		WHERE currency = t.net_currency AND day BETWEEN first AND last - $3::integer AND t.account = $2
			AND ` + unmatched("t") + ` AND NOT ` + takenBack("t") + `
			AND NOT EXISTS (SELECT FROM missing WHERE currency = t.net_currency AND day BETWEEN since - $3 AND opened_on)
			AND (t.written_off <> 0 OR NOT EXISTS (SELECT FROM ` + equals("line", "t", fmt.Sprint(longestTransitDays)) + `
				AND NOT EXISTS (SELECT FROM import_items AS named WHERE named.kind = 'transit'
					AND named.alias = ANY(e.names) AND named.net = e.net AND named.partner_id > 0)))), '')
	FROM unnest($1::bigint[]) WITH ORDINALITY AS wanted (id, place) JOIN import_items AS t USING (id),
		LATERAL (SELECT (t.date AT TIME ZONE $4)::date) AS paid (day)
	ORDER BY place`

func (p *planner) transits(ctx context.Context, payouts []*item) error {
	// Read again, since a line of this page may have matched one.
	payouts, err := loadByID(ctx, p.tx, idsOf(payouts)...)
	if err != nil {
		return err
	}
	if err := p.take(ctx, payouts); err != nil {
		return err
	}
	through, err := postgres.Collect(ctx, p.tx, func(day *string) []any { return []any{day} },
		overdue, idsOf(payouts), p.inTransit(), p.PayoutDays, p.Zone().String())
	for i, last := range through {
		payout, missing := payouts[i], int64(0)
		if *last != "" {
			payout.blame(Overdue, "payout %q of %s is in no statement through %s", payout.Reference, day(payout.Date.In(p.Zone())), *last)
			missing, payout.fault.eventID = -payout.Net, payout.LineID
		}
		p.conclude(payout, missing, p.inTransit())
	}
	return err
}
