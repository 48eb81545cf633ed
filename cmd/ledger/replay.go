package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/go-json-experiment/json"

	"ledger/api"
	"ledger/internal/decode/jsonl"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type dlqReplayCommand struct {
	ID     string   `arg:"" optional:"" help:"One letter's id. Without it, every open letter that matches the filter."`
	Event  *os.File `placeholder:"FILE" help:"A corrected event to book in the letter's place; - reads standard input."`
	DryRun bool     `help:"Show what would be booked, and book nothing."`
	Note   string   `help:"Why, for the audit trail."`
	bulkFlags
	apiFlags
}

func (c dlqReplayCommand) Run(ctx context.Context) error {
	switch bulk, err := c.inBulk(c.ID); {
	case err != nil:
		return err
	case bulk && c.Event != nil:
		return usage("--event corrects one letter: give its id")
	case bulk:
		return c.runJob(ctx, c.apiFlags, "replay", api.JobRequest{DryRun: c.DryRun, Note: c.Note})
	}

	request := api.ReplayRequest{DryRun: c.DryRun, Note: c.Note}
	if c.Event != nil {
		text, err := io.ReadAll(io.LimitReader(jsonl.Text(c.Event), 2*ledger.MaxBytes))
		if err := cmp.Or(err, json.Unmarshal(text, &request.Event)); err != nil || request.Event.Kind() == 'n' {
			return usage("--event is not one JSON event: %w", cmp.Or(err, errors.New("it is null")))
		}
	}
	result, err := client.Call[api.ReplayResult](ctx, c.client(), http.MethodPost, client.Path("dlq", c.ID, "replay"), nil, request)
	if err := c.showMoney(ctx, result, err, func(assets ledger.Assets) { printReplay(result, assets) }); err != nil || result.Reason == nil {
		return err
	}
	return fmt.Errorf("not booked (%s): %s", *result.Reason, result.Error)
}

func printReplay(result api.ReplayResult, assets ledger.Assets) {
	switch {
	case !result.Replayed:
		fmt.Printf("The letter was already resolved as %s. Nothing was booked now.\n", result.Outcome)
		return
	case result.DryRun:
		fmt.Printf("Dry run: the outcome would be %s. Nothing was changed.\n", result.Outcome)
	default:
		fmt.Printf("The outcome is %s.\n", result.Outcome)
	}
	entries := result.Entries
	for _, follower := range result.Followers {
		fmt.Printf("It unblocks %s (%s): %s.\n", printable(follower.EventID), follower.Type, follower.Outcome)
		entries = append(entries, follower.Entries...)
	}
	for _, letter := range result.StillUnbooked {
		fmt.Printf("%s (%s) waited for it, and is still not booked: %s.\n", printable(letter.EventID), printable(letter.Type), letter.Reason)
	}
	if len(entries) == 0 {
		return
	}

	lines := newTable("EVENT", "ACCOUNT", ">DEBIT", ">CREDIT", "")
	for _, entry := range entries {
		remark := ""
		if entry.Reverses != 0 {
			remark = fmt.Sprint("reverses entry ", entry.Reverses)
		}
		for _, line := range entry.Lines {
			lines.add(entry.EventID, line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency), remark)
		}
	}
	balances := newTable("ACCOUNT", "CURRENCY", ">BEFORE", ">AFTER")
	for _, b := range result.Balances {
		balances.add(b.Account, b.Currency, assets.Major(b.Before, b.Currency), assets.Major(b.After, b.Currency))
	}
	for _, t := range []*table{lines, balances} {
		fmt.Println()
		t.print("")
	}
}
