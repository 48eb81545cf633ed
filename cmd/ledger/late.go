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
	Period      string `placeholder:"MONTH" help:"A closed month, such as 2026-03."`
	EffectiveAt string `placeholder:"TIME" help:"In place of a month, the end of a period of your own."`
	ThroughSeq  string `placeholder:"SEQ" help:"The journal entry through which you closed that."`
	apiFlags
}

func (c lateCommand) Run(ctx context.Context) error {
	if c.Period == "" && (c.EffectiveAt == "" || c.ThroughSeq == "") {
		return usage("give --period, or else both --effective-at and --through-seq")
	}
	list, entries, err := openList[api.Entry](ctx, c.apiFlags, client.Path("journal", "late"),
		client.Query{"period": c.Period, "effective_at": c.EffectiveAt, "through_seq": c.ThroughSeq}, 0)
	if err != nil {
		return err
	}
	return showPaged(ctx, c.apiFlags, list, entries, func(assets ledger.Assets, entries iter.Seq[api.Entry]) {
		t := newLongTable(">SEQ", "OCCURRED", "BOOKED", "TYPE", "OF", "ACCOUNT", ">DEBIT", ">CREDIT")
		if c.Period != "" {
			t = newLongTable(">SEQ", "OCCURRED", "COUNTS ON", "TYPE", "OF", "ACCOUNT", ">DEBIT", ">CREDIT")
		}
		for e := range entries {
			about := []any{e.Seq, e.OccurredAt, e.BookedAt, e.Type, cmp.Or(e.PaymentID, e.PayoutID, e.EventID)}
			if c.Period != "" {
				about[1], about[2] = e.OwnDate, e.Date
			}
			for _, line := range e.Lines {
				t.add(append(about, line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency))...)
				about = []any{"", "", "", "", ""}
			}
		}
		t.print("Nothing has been booked into that period since it was closed.")
	})
}
