package main

import (
	"context"
	"fmt"
	"net/http"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type approveCommand struct {
	ID     string `arg:"" optional:"" help:"The entry's letter. Without it, those that wait are listed."`
	DryRun bool   `help:"Show what it would book, and approve nothing."`
	Note   string `help:"For the audit trail."`
	apiFlags
}

func (c approveCommand) Run(ctx context.Context) error {
	if c.ID == "" {
		return c.list(ctx)
	}
	letter, err := client.Get[api.Letter](ctx, c.client(), client.Path("dlq", c.ID), nil)
	if err != nil {
		return err
	}
	if letter.Reason != ledger.NeedsApproval {
		return fmt.Errorf("this letter does not wait for approval, since its reason is %s: see `ledger dlq show`", letter.Reason)
	}
	request := api.ReplayRequest{DryRun: c.DryRun, Note: c.Note}
	result, err := client.Call[api.ReplayResult](ctx, c.client(), http.MethodPost, client.Path("dlq", c.ID, "replay"), nil, request)
	err = c.showMoney(ctx, result, err, func(assets ledger.Assets) {
		facts("Event", letter.EventID, "Counts on", countsOn(letter.Date, letter.Late), "Memo", letter.Memo)
		if printReplay(result, assets); result.Outcome == ledger.Waiting {
			fmt.Println(printable(result.Error) + ".")
		}
	})
	if err == nil && result.Outcome == ledger.Dead {
		return fmt.Errorf("not booked (%s): %s", *result.Reason, result.Error)
	}
	return err
}

func (c approveCommand) list(ctx context.Context) error {
	query := client.Query{"state": "waiting", "reason": string(ledger.NeedsApproval)}
	list, err := client.GetAll[api.Letter](ctx, c.client(), client.Path("dlq"), query, 1000)
	return c.show(list, err, func() {
		t := newTable("LETTER", "OCCURRED", "EVENT", "TYPE", "STATE")
		for _, l := range list.Items {
			t.add(l.ID, l.OccurredAt, l.EventID, l.Type, shorten(l.Error, 120))
		}
		if t.print("No entry waits for approval."); len(list.Items) > 0 {
			fmt.Println("\n`ledger approve LETTER --dry-run` shows what one books. To refuse it, use `ledger dlq discard`.")
		}
	})
}
