package main

import (
	"cmp"
	"context"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type lateCommand struct {
	EffectiveAt string `required:"" placeholder:"TIME" help:"The end of the closed period."`
	ThroughSeq  string `required:"" placeholder:"SEQ" help:"The journal entry through which it was closed."`
	apiFlags
}

func (c lateCommand) Run(ctx context.Context) error {
	list, err := client.GetAll[api.Entry](ctx, c.client(), client.Path("journal", "late"),
		client.Query{"effective_at": c.EffectiveAt, "through_seq": c.ThroughSeq}, 0)
	return c.showMoney(ctx, list, err, func(assets ledger.Assets) {
		t := newTable(">SEQ", "OCCURRED", "BOOKED", "TYPE", "OF", "ACCOUNT", ">DEBIT", ">CREDIT")
		for _, e := range list.Items {
			about := []any{e.Seq, e.OccurredAt, e.BookedAt, e.Type, cmp.Or(e.PaymentID, e.PayoutID, e.EventID)}
			for _, line := range e.Lines {
				t.add(append(about, line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency))...)
				about = []any{"", "", "", "", ""}
			}
		}
		t.print("Nothing has been booked into that period since it was closed.")
	})
}
