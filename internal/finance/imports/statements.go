package imports

import (
	"context"
	"math/big"
	"slices"

	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// One check covers opening balances, missing statements and lost lines: at the end of each day that a statement closes,
// the bank account in the books equals its closing balance. A difference is what that day adds to the gap between the two.

// statement is a row of bank_statements that has balances.
type statement struct {
	*item
	itemID, number            int64
	openedOn, closedOn        string
	opening, entries, closing int64
	// Through its last day: all of the account's lines, and what it has from other events, such as an opening journal.
	lines, other big.Int
}

func (p *planner) statements(ctx context.Context, queued []*item) error {
	accounts := map[[2]string]bool{}
	for _, it := range queued {
		accounts[[2]string{it.Source, it.NetCurrency}] = true
	}
	for account := range accounts {
		if err := p.checkAccount(ctx, account[0], account[1]); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) checkAccount(ctx context.Context, account, currency string) error {
	items, err := loadItems(ctx, p.tx, `bank_statements AS s JOIN import_items AS i ON i.id = item_id
		WHERE (s.account, s.currency) = ($1, $2) ORDER BY i.id`, account, currency)
	if err != nil {
		return err
	}
	if err := p.take(ctx, items); err != nil {
		return err
	}
	statements, err := postgres.Collect(ctx, p.tx, func(s *statement) []any {
		return []any{
			&s.itemID, &s.number, &s.openedOn, &s.closedOn, &s.opening, &s.entries, &s.closing, journal.Whole{Int: &s.lines},
			journal.Whole{Int: &s.other},
		}
	}, `WITH days AS MATERIALIZED (SELECT batch::date AS day, sum(net) AS net FROM import_items
			WHERE kind = 'line' AND (source, net_currency) = ($1, $2) GROUP BY 1),
		other AS MATERIALIZED (SELECT (j.occurred_at AT TIME ZONE $4)::date AS day, sum(line.amount) AS net
			FROM statement_pages AS pages, unnest(seqs, pages.amounts) AS line (seq, amount), LATERAL (SELECT * FROM journal
				WHERE seq = line.seq)`+withEvents+`
			WHERE (pages.account, pages.currency) = ($3, $2) AND e.id NOT LIKE '`+idPrefix+`%' GROUP BY 1)
		SELECT item_id, number, to_char(opened_on, 'YYYY-MM-DD'), to_char(closed_on, 'YYYY-MM-DD'), opening, entries, closing,
			(SELECT coalesce(sum(net), 0) FROM days WHERE day <= closed_on), (SELECT coalesce(sum(net), 0) FROM other
				WHERE day <= closed_on)
		FROM bank_statements WHERE (account, currency) = ($1, $2) AND balanced ORDER BY closed_on, item_id`,
		account, currency, p.bank(account), p.Zone().String())
	if err != nil || len(statements) == 0 {
		return err
	}
	for _, s := range statements {
		at, _ := slices.BinarySearchFunc(items, s.itemID, func(it *item, id int64) int { return int(it.ID - id) })
		s.item = items[at]
	}
	statements[0].watches = []string{p.bank(account)}

	var before *statement
	var gap int64
	for len(statements) > 0 {
		count := 1
		for count < len(statements) && statements[count].closedOn == statements[0].closedOn {
			count++
		}
		before, gap = p.checkDay(statements[:count], before, gap)
		statements = statements[count:]
	}
	return nil
}

// checkDay checks the statements that close on one day. It gives the last of them, and the gap after it.
func (p *planner) checkDay(day []*statement, before *statement, earlierGap int64) (last *statement, gap int64) {
	first, last := day[0], day[len(day)-1]
	for _, s := range day {
		if !slices.ContainsFunc(day, func(next *statement) bool { return next != s && next.opening == s.closing }) {
			last = s
		}
		if !slices.ContainsFunc(day, func(earlier *statement) bool { return earlier != s && earlier.closing == s.opening }) &&
			s.openedOn <= first.openedOn {
			first = s
		}
	}
	money := func(amount int64) string { return p.money(amount, last.NetCurrency) }
	other := bounded(&last.other)
	gap = last.closing - other - bounded(&last.lines)
	added := gap - earlierGap
	switch {
	case before == nil && added != 0 && first.opening != other:
		last.blame(OpeningBalance, "the first statement opens at %s on %s, and the books have %s by then", money(first.opening),
			first.openedOn, money(other))
	case before != nil && added != 0 && first.opening != before.closing && first.openedOn >= before.closedOn:
		last.blame(MissingStatement, "a statement is missing: the one of %s closes at %s, and the next opens at %s on %s",
			before.closedOn,
			money(before.closing), money(first.opening), first.openedOn)
	case before != nil && added != 0 && other != bounded(&before.other):
		last.blame(StatementSum, "events that were not imported have posted %s to the account, which the statement of %s does not show",
			money(other-bounded(&before.other)), last.closedOn)
	case before != nil && before.number > 0 && first.number > before.number+1:
		last.blame(MissingStatement, "a statement is missing: number %d of %s is followed by number %d", before.number,
			before.closedOn, first.number)
	}
	for _, s := range day {
		if s.opening+s.entries != s.closing {
			last.blame(StatementSum, "the statement of %s opens at %s and has entries of %s, but closes at %s",
				s.closedOn, money(s.opening),
				money(s.entries), money(s.closing))
		}
		if s != last { // it was the day's last when it was written off
			s.readWriteOffs()
			added -= s.WrittenOff
		}
	}
	if last.fault == nil && added != 0 && gap != earlierGap {
		last.blame(StatementSum, "the statements of %s close at %s, which is %s more than their lines give: import them as one file",
			last.closedOn, money(last.closing), money(gap-earlierGap))
	}
	p.conclude(last.item, added, p.bank(last.Source))
	return last, gap
}
