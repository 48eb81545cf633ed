package main

import (
	"context"
	"fmt"
	"net/http"

	"ledger/api"
	"ledger/internal/service/client"
)

type dlqDiscardCommand struct {
	ID     string `arg:"" optional:"" help:"One letter's id. Without it, every open letter that matches the filter."`
	Note   string `required:"" help:"Why, for the audit trail."`
	Redact bool   `help:"Also erase the stored bytes."`
	DryRun bool   `help:"In bulk: count the letters, and discard none."`
	bulkFlags
	apiFlags
}

func (c dlqDiscardCommand) Run(ctx context.Context) error {
	switch bulk, err := c.inBulk(c.ID); {
	case err != nil:
		return err
	case bulk:
		return c.runJob(ctx, c.apiFlags, "discard", api.JobRequest{DryRun: c.DryRun, Note: c.Note, Redact: c.Redact})
	case c.DryRun:
		return usage("--dry-run goes with a filter: `ledger dlq show` shows one letter")
	}
	request := api.DiscardRequest{Note: c.Note, Redact: c.Redact}
	letter, err := client.Call[api.Letter](ctx, c.client(), http.MethodPost, client.Path("dlq", c.ID, "discard"), nil, request)
	return c.show(letter, err, func() {
		if letter.AlreadyDiscarded {
			fmt.Println("It was discarded already. Your note is added to", letter.ID)
		} else {
			fmt.Println("Discarded", letter.ID)
		}
		if letter.Redacted {
			printRedacted(letter)
		}
	})
}
