package financials

import (
	"cmp"
	"context"
	"maps"
	"math/big"
	"slices"
	"strings"

	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// retainedEarnings takes all revenue and expenses so far, so that the balance sheet balances. Nothing is posted to it.
const retainedEarnings = "equity:retained_earnings"

func isIncome(account string) bool {
	return strings.HasPrefix(account, "revenue") || strings.HasPrefix(account, "expenses")
}

// rollingUp keeps apart the accounts that have a code of their own, where that matters.
func (r Request) rollingUp() journal.Grouping {
	by := journal.Grouping{Depth: r.Depth, Limit: maxLines + 1}
	for _, name := range slices.Sorted(maps.Keys(r.Codes.Codes)) {
		if r.Kind.Name == GeneralLedger && strings.Count(name, ":") >= r.Depth {
			by.Apart = append(by.Apart, name)
		}
	}
	return by
}

var errTooLong = refuse("this report has more than %d lines: give a smaller depth, or export the trial balance", maxLines)

func (r Request) rollUp(ctx context.Context, db postgres.DB, view journal.View, prefix string) ([]*journal.Group, error) {
	groups, err := journal.RollUp(ctx, db, view, journal.Filter{Prefix: prefix}, r.rollingUp())
	if len(groups) > maxLines {
		return nil, errTooLong
	}
	return groups, err
}

func (r Request) balanceSheet(ctx context.Context, db postgres.DB) ([]*Line, error) {
	groups, err := r.rollUp(ctx, db, r.Period.Closing, "")
	var set lineSet
	for _, group := range groups {
		if isIncome(group.Account) {
			group.Account = retainedEarnings
		}
		if r.Depth == 1 {
			group.Account, _, _ = strings.Cut(group.Account, ":")
		}
		set.of(group.Account, group.Currency).post(&group.Balance)
	}
	return set.lines, err
}

// changes gives what the period posted to the accounts under some prefixes, without reading its entries.
func (r Request) changes(ctx context.Context, db postgres.DB, prefixes ...string) ([]*Line, error) {
	var set lineSet
	for _, prefix := range prefixes {
		closing, closingErr := r.rollUp(ctx, db, r.Period.Closing, prefix)
		opening, openingErr := r.rollUp(ctx, db, r.Period.Opening, prefix)
		if err := cmp.Or(closingErr, openingErr); err != nil {
			return nil, err
		}
		for _, group := range opening {
			group.Debits.Neg(&group.Debits)
			group.Credits.Neg(&group.Credits)
		}
		for _, group := range slices.Concat(closing, opening) {
			set.of(group.Account, group.Currency).post(&group.Balance)
		}
	}
	return slices.DeleteFunc(set.lines, func(l *Line) bool { return l.Debits.Sign() == 0 && l.Credits.Sign() == 0 }), nil
}

func (r Request) income(ctx context.Context, db postgres.DB) ([]*Line, error) {
	return r.changes(ctx, db, "revenue", "expenses")
}

// summaryJournal has each account's net change, as a debit or a credit.
func (r Request) summaryJournal(ctx context.Context, db postgres.DB) ([]*Line, error) {
	lines, err := r.changes(ctx, db, "")
	return netted(lines), err
}

func netted(lines []*Line) []*Line {
	for _, l := range lines {
		if l.Debits, l.Credits = l.signed(l.Balance), new(big.Int); l.Debits.Sign() < 0 {
			l.Debits, l.Credits = l.Credits, l.Debits.Neg(l.Debits)
		}
	}
	return slices.DeleteFunc(lines, func(l *Line) bool { return l.Balance.Sign() == 0 })
}

func (r Request) rollForward(ctx context.Context, db postgres.DB) ([]*Line, error) {
	opening, err := r.rollUp(ctx, db, r.Period.Opening, "")
	if err != nil {
		return nil, err
	}
	var set lineSet
	for _, group := range opening {
		line := set.of(group.Account, group.Currency)
		line.Opening, line.Balance = group.Net(), group.Net()
	}
	const maxMovements = 10 * maxLines
	by := r.rollingUp()
	by.Limit = maxMovements + 1
	movements, err := r.Period.Movements(ctx, db, by, r.Period.Calendar.Closed())
	for _, m := range movements {
		line := set.of(m.Account, m.Currency)
		line.Opening = cmp.Or(line.Opening, new(big.Int))
		line.post(&m.Balance)
		line.addPart(Part{Name: m.Type, Late: m.Late, Amount: m.Net()})
	}
	if len(set.lines) > maxLines || len(movements) > maxMovements {
		return nil, errTooLong
	}
	return set.lines, err
}

// sellers has a line for each kind of account that a seller has. One that owes us does not hide what others are owed.
func (r Request) sellers(ctx context.Context, db postgres.DB) ([]*Line, error) {
	var set lineSet
	var seen []string // two roles may share a pattern
	for _, role := range slices.Sorted(maps.Keys(r.Rules.Accounts)) {
		account := r.Rules.Accounts[role]
		if !account.IsOwedTo("merchant_id") || slices.Contains(seen, account.Pattern) {
			continue
		}
		seen = append(seen, account.Pattern)
		filter := journal.Filter{Prefix: account.Prefix(), Pattern: account.Expression()}
		groups, err := journal.RollUp(ctx, db, r.Period.Closing, filter, journal.Grouping{Depth: 1, Limit: maxLines})
		if err != nil {
			return nil, err
		}
		for _, group := range groups {
			line := set.of(account.Parent(), group.Currency)
			line.post(&group.Balance)
			line.addPart(Part{Name: "owed", Count: group.InCredit.Count, Amount: &group.InCredit.Amount})
			line.addPart(Part{Name: "overdrawn", Count: group.InDebit.Count, Amount: &group.InDebit.Amount})
		}
	}
	return set.lines, nil
}
