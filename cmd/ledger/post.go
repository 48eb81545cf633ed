package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
	"ledger/internal/decode/jsonl"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type postCommand struct {
	File *os.File `arg:"" help:"One event as JSON, such as a journal.posted; - reads standard input."`
	apiFlags
}

func (c postCommand) Run(ctx context.Context) error {
	var event jsontext.Value
	text, err := io.ReadAll(io.LimitReader(jsonl.Text(c.File), 2*ledger.MaxBytes))
	if err := cmp.Or(err, json.Unmarshal(text, &event)); err != nil {
		return usage("the file is not one JSON event: %w", err)
	}
	booked, err := c.client().Post(ctx, event, 30*time.Second)
	if err := c.showMoney(ctx, booked, err, func(assets ledger.Assets) { printPosted(booked, assets) }); err != nil {
		return err
	}
	if booked.Reason != "" && booked.Reason != ledger.NeedsApproval {
		return fmt.Errorf("not booked (%s): %s", booked.Reason, booked.Error)
	}
	return nil
}

func printPosted(e api.Event, assets ledger.Assets) {
	if e.Reason == ledger.NeedsApproval {
		fmt.Printf("It is not booked yet: %s.\nTo do that: ledger approve %s\n", printable(e.Error), e.LetterID)
		return
	}
	fmt.Printf("The outcome is %s.\n", e.Outcome)
	t := newTable("ACCOUNT", ">DEBIT", ">CREDIT")
	for _, entry := range e.Entries {
		for _, line := range entry.Lines {
			t.add(line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency))
		}
	}
	t.print("")
}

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
		facts("Event", letter.EventID, "Occurred", letter.OccurredAt, "Memo", letter.Memo)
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
		t := newTable("LETTER", "RECEIVED", "EVENT", "TYPE", "STATE")
		for _, l := range list.Items {
			t.add(l.ID, l.ReceivedAt, l.EventID, l.Type, shorten(l.Error, 120))
		}
		if t.print("No entry waits for approval."); len(list.Items) > 0 {
			fmt.Println("\n`ledger approve LETTER --dry-run` shows what one books. To refuse it, use `ledger dlq discard`.")
		}
	})
}
