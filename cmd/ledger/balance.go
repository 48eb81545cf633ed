package main

import (
	"cmp"
	"context"
	"iter"
	"math/big"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// periodFlags choose whole days in the books' zone.
type periodFlags struct {
	Period  string `placeholder:"MONTH" help:"A month, such as 2026-03."`
	From    string `placeholder:"DATE" help:"The first day, in the books' zone."`
	Through string `aliases:"to" placeholder:"DATE" help:"The last day, all of it."`
}

func (f periodFlags) query(query client.Query) client.Query {
	query["period"], query["from"], query["through"] = f.Period, f.From, f.Through
	return query
}

// viewFlags choose the part of the journal that counts.
type viewFlags struct {
	periodFlags
	At          string `placeholder:"TIME" help:"Count only what was booked by then."`
	EffectiveAt string `placeholder:"TIME" help:"Count only what occurred by then."`
	ThroughSeq  string `placeholder:"SEQ" help:"Count only up to this journal entry."`
}

func (f viewFlags) query(query client.Query) client.Query {
	query["at"], query["effective_at"], query["through_seq"] = f.At, f.EffectiveAt, f.ThroughSeq
	return f.periodFlags.query(query)
}

type balanceCommand struct {
	Account  string `arg:"" optional:"" help:"An account, or the start of several accounts' names."`
	Currency string `help:"Only this currency."`
	viewFlags
	apiFlags
}

func (c balanceCommand) Run(ctx context.Context) error {
	query := c.query(client.Query{"prefix": c.Account, "currency": c.Currency})
	list, all, err := openList[api.Balance](ctx, c.apiFlags, client.Path("balances"), query, 0)
	if err != nil {
		return err
	}
	// A full name matches that account and its sub-accounts: m_1 does not match m_10.
	named := func(b api.Balance) bool { return b.Account == c.Account || strings.HasPrefix(b.Account, c.Account+":") }
	isFullName := slices.ContainsFunc(list.Items, named)
	if !isFullName && c.Account != "" { // the flags may leave it no balance, or its sub-accounts may be on a later page
		if isFullName, err = c.exists(ctx); err != nil {
			return err
		}
	}
	shown := func(yield func(api.Balance, error) bool) {
		for b, err := range all {
			if (err != nil || !isFullName || named(b)) && !yield(b, err) {
				return
			}
		}
	}
	if c.Period+c.From != "" {
		return showPaged(ctx, c.apiFlags, list, shown, printEachRolled)
	}
	return showPaged(ctx, c.apiFlags, list, shown, printEachBalance)
}

// exists reports whether the account or one under it has a balance today, in any currency.
func (c balanceCommand) exists(ctx context.Context) (bool, error) {
	for _, prefix := range []string{c.Account, c.Account + ":"} {
		first, err := client.GetAll[api.Balance](ctx, c.client(), client.Path("balances"), client.Query{"prefix": prefix}, 1)
		if err != nil || len(first.Items) > 0 && (prefix != c.Account || first.Items[0].Account == c.Account) {
			return err == nil, err
		}
	}
	return false, nil
}

func printEachRolled(assets ledger.Assets, balances iter.Seq[api.Balance]) {
	t := newLongTable("ACCOUNT", "CURRENCY", ">OPENING", ">CLOSING")
	for b := range balances {
		t.add(b.Account, b.Currency, assets.Major(cmp.Or(b.Opening, new(big.Int)), b.Currency), assets.Major(b.Balance, b.Currency))
	}
	t.print("No balances.")
}

func printBalances(balances []api.Balance, assets ledger.Assets) {
	printEachBalance(assets, slices.Values(balances))
}

func printEachBalance(assets ledger.Assets, balances iter.Seq[api.Balance]) {
	t := newLongTable("ACCOUNT", "CURRENCY", ">DEBITS", ">CREDITS", ">BALANCE")
	for b := range balances {
		t.add(b.Account, b.Currency, assets.Major(b.Debits, b.Currency), assets.Major(b.Credits, b.Currency), assets.Major(b.Balance, b.Currency))
	}
	t.print("No balances.")
}
