package main

import (
	"context"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// viewFlags choose the part of the journal that counts.
type viewFlags struct {
	At          string `placeholder:"TIME" help:"Count only what was booked by then."`
	EffectiveAt string `placeholder:"TIME" help:"Count only what occurred by then."`
	ThroughSeq  string `placeholder:"SEQ" help:"Count only up to this journal entry."`
}

func (f viewFlags) query(query client.Query) client.Query {
	query["at"], query["effective_at"], query["through_seq"] = f.At, f.EffectiveAt, f.ThroughSeq
	return query
}

type balanceCommand struct {
	Account  string `arg:"" optional:"" help:"An account, or the start of several accounts' names."`
	Currency string `help:"Only this currency."`
	viewFlags
	apiFlags
}

func (c balanceCommand) Run(ctx context.Context) error {
	list, err := client.GetAll[api.Balance](ctx, c.client(), client.Path("balances"), c.query(client.Query{"prefix": c.Account, "currency": c.Currency}), 0)
	// A full name matches that account and its sub-accounts: m_1 does not match m_10.
	var named []api.Balance
	for _, b := range list.Items {
		if b.Account == c.Account || strings.HasPrefix(b.Account, c.Account+":") {
			named = append(named, b)
		}
	}
	if len(named) > 0 {
		list.Items = named
	}
	return c.showMoney(ctx, list, err, func(assets ledger.Assets) { printBalances(list.Items, assets) })
}

func printBalances(balances []api.Balance, assets ledger.Assets) {
	t := newTable("ACCOUNT", "CURRENCY", ">DEBITS", ">CREDITS", ">BALANCE")
	for _, b := range balances {
		t.add(b.Account, b.Currency, assets.Major(b.Debits, b.Currency), assets.Major(b.Credits, b.Currency), assets.Major(b.Balance, b.Currency))
	}
	t.print("No balances.")
}
