package main

import (
	"cmp"
	"context"
	"iter"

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
	list, entries, err := openList[api.Entry](ctx, c.apiFlags, client.Path("journal", "late"),
		client.Query{"effective_at": c.EffectiveAt, "through_seq": c.ThroughSeq}, 0)
	if err != nil {
		return err
	}
	return showPaged(ctx, c.apiFlags, list, entries, func(assets ledger.Assets, entries iter.Seq[api.Entry]) {
		t := newLongTable(">SEQ", "OCCURRED", "BOOKED", "TYPE", "OF", "ACCOUNT", ">DEBIT", ">CREDIT")
		for e := range entries {
			about := []any{e.Seq, e.OccurredAt, e.BookedAt, e.Type, cmp.Or(e.PaymentID, e.PayoutID, e.EventID)}
			for _, line := range e.Lines {
				t.add(append(about, line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency))...)
				about = []any{"", "", "", "", ""}
			}
		}
		t.print("Nothing has been booked into that period since it was closed.")
	})
}
