package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/schollz/progressbar/v3"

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
	filterFlags
	All  bool `group:"Filter" help:"Every open letter."`
	Rate int  `default:"2000" help:"Letters a second, in a bulk replay."`
	Yes  bool `short:"y" help:"Start a bulk replay without asking."`
	apiFlags
}

func (c dlqReplayCommand) Run(ctx context.Context) error {
	switch bulk := c.All || c.filterFlags != (filterFlags{}); {
	case bulk == (c.ID != ""):
		return usage("give either a letter's id, or a filter such as --reason, or --all")
	case bulk && c.Event != nil:
		return usage("--event corrects one letter: give its id")
	case bulk:
		return c.replayMany(ctx)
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

func (c dlqReplayCommand) replayMany(ctx context.Context) error {
	summary, err := client.Get[api.Summary](ctx, c.client(), client.Path("dlq", "summary"), c.query("open"))
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "The filter matches %s.\n", plural(summary.Count, "open dead letter"))
	if summary.Count > 0 && !c.DryRun && !c.Yes && !confirmed(ctx) {
		return errors.New("nothing was replayed: answer y, or give --yes")
	}
	// Letters that arrive during the prompt were not counted, so they stay out of the job.
	until, err := api.ParseMoment("--until", c.Until)
	if err != nil || until.IsZero() || until.After(summary.AsOf) {
		until = summary.AsOf
	}
	job, err := client.Call[api.Job](ctx, c.client(), http.MethodPost, client.Path("replays"), nil, api.JobRequest{
		Reason: ledger.Reason(c.Reason), PaymentID: c.PaymentID, Subject: c.Subject, MerchantID: c.MerchantID, Since: c.Since,
		Until: until.Format(time.RFC3339Nano), DryRun: c.DryRun, Rate: c.Rate, Note: c.Note,
	})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Started bulk replay %d.\n", job.ID)
	return followJob(ctx, c.apiFlags, job)
}

func confirmed(ctx context.Context) bool {
	fmt.Fprint(os.Stderr, "Replay them? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
		answers <- strings.ToLower(strings.TrimSpace(answer))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

type dlqJobCommand struct {
	ID     int64  `arg:"" help:"The bulk replay's number."`
	Cancel bool   `help:"Stop it. What it has booked stays."`
	Note   string `help:"Why it is canceled, for the audit trail."`
	apiFlags
}

func (c dlqJobCommand) Run(ctx context.Context) error {
	method := http.MethodGet
	if c.Cancel {
		method = http.MethodDelete
	}
	job, err := client.Call[api.Job](ctx, c.client(), method, client.Path("replays", fmt.Sprint(c.ID)), client.Query{"note": c.Note}, nil)
	if err != nil {
		return err
	}
	return followJob(ctx, c.apiFlags, job)
}

// followJob waits for a job to end, and shows its result. The job runs in the service, even if this command exits.
func followJob(ctx context.Context, flags apiFlags, job api.Job) error {
	id := fmt.Sprint(job.ID)
	bar := progressbar.NewOptions64(max(job.Total, 1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
		progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionClearOnFinish())
	for job.State == "running" {
		_ = bar.Set64(job.Done) // a progress bar error must not stop the command
		time.Sleep(min(100*time.Millisecond+time.Duration(job.Total)*5*time.Microsecond, 2*time.Second))
		var err error
		if job, err = client.Get[api.Job](ctx, flags.client(), client.Path("replays", id), nil); err != nil {
			return fmt.Errorf("bulk replay %s continues in the service; `ledger dlq job %[1]s` follows it, and --cancel stops it: %w", id, err)
		}
	}
	_ = bar.Finish()

	changes, err := client.GetAll[api.JobChange](ctx, flags.client(), client.Path("replays", id, "changes"), nil, 0)
	document := struct {
		api.Job
		Changes []api.JobChange `json:"changes"`
	}{job, changes.Items}
	return flags.showMoney(ctx, document, err, func(assets ledger.Assets) {
		if job.DryRun {
			fmt.Println("Dry run: nothing was changed.")
		}
		pairs := []any{"Bulk replay", job.ID, "State", job.State, "Letters", fmt.Sprint(job.Done, " of ", job.Total)}
		for _, outcome := range slices.Sorted(maps.Keys(job.Outcomes)) {
			pairs = append(pairs, "  "+outcome, job.Outcomes[outcome])
		}
		facts(pairs...)
		fmt.Println()
		t := newTable("ACCOUNT", "CURRENCY", ">NET CHANGE")
		for _, change := range changes.Items {
			t.add(change.Account, change.Currency, assets.Major(change.Change, change.Currency))
		}
		t.print("No money moves.")
	})
}
