package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/schollz/progressbar/v3"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// bulkFlags choose the letters of a bulk replay or discard.
type bulkFlags struct {
	filterFlags
	All     bool  `group:"Filter" help:"Every open letter."`
	Preview int64 `group:"Filter" placeholder:"NUMBER" help:"The letters of this earlier --dry-run, unless it is out of date."`
	Rate    int   `default:"2000" help:"Letters a second, in bulk."`
	Yes     bool  `short:"y" help:"Start in bulk without asking."`
}

// AfterApply refuses an empty filter, such as that of a variable that is not set. It would choose every letter.
func (f *bulkFlags) AfterApply(command *kong.Context) error {
	for _, given := range command.Path {
		if flag := given.Flag; flag != nil && flag.Group != nil && flag.Group.Key == "Filter" && command.FlagValue(flag) == "" {
			return fmt.Errorf("--%s is empty: give a value, or leave the flag out", flag.Name)
		}
	}
	return nil
}

func (f bulkFlags) inBulk(letterID string) (bool, error) {
	filtered := f.All || f.filterFlags != filterFlags{}
	if bulk := filtered || f.Preview != 0; bulk != (letterID != "") && (!filtered || f.Preview == 0) {
		return bulk, nil
	}
	return false, usage("give either a letter's id, or a filter such as --reason, or --all, or --preview")
}

// runJob starts a replay or a discard, and follows it.
func (f bulkFlags) runJob(ctx context.Context, flags apiFlags, action string, request api.JobRequest) error {
	if request.Rate, request.PreviewID = f.Rate, f.Preview; f.Preview == 0 {
		summary, err := client.Get[api.Summary](ctx, flags.client(), client.Path("dlq", "summary"), f.query("open"))
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "The filter matches %s.\n", plural(summary.Count, "open dead letter"))
		if summary.Count > 0 && !request.DryRun && !f.Yes && !confirmed(ctx, heading(action)+" them?") {
			return fmt.Errorf("nothing was %sed: answer y, or give --yes", action)
		}
		// Letters that arrive during the prompt were not counted, so they stay out of the job.
		until, err := api.ParseMoment("--until", f.Until)
		if err != nil || until.IsZero() || until.After(summary.AsOf) {
			until = summary.AsOf
		}
		request.Reason, request.PaymentID, request.Subject, request.MerchantID = ledger.Reason(f.Reason), f.PaymentID, f.Subject, f.MerchantID
		request.Since, request.Until = f.Since, until.Format(time.RFC3339Nano)
	}
	job, err := client.Call[api.Job](ctx, flags.client(), http.MethodPost, client.Path(action+"s"), nil, request)
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Started bulk %s %d.\n", action, job.ID)
	return followJob(ctx, flags, job)
}

func confirmed(ctx context.Context, question string) bool {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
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
	ID     int64  `arg:"" help:"The job's number."`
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
			return fmt.Errorf("job %s continues in the service; `ledger dlq job %[1]s` follows it, and --cancel stops it: %w", id, err)
		}
	}
	_ = bar.Finish()

	changes, err := client.GetAll[api.JobChange](ctx, flags.client(), client.Path("replays", id, "changes"), nil, 0)
	document := struct {
		api.Job
		Changes []api.JobChange `json:"changes"`
	}{job, changes.Items}
	return flags.showMoney(ctx, document, err, func(assets ledger.Assets) { printJob(job, changes.Items, assets) })
}

func printJob(job api.Job, changes []api.JobChange, assets ledger.Assets) {
	if job.DryRun {
		fmt.Printf("Dry run: nothing was changed. To do it, give --preview %d in place of the filter.\n", job.ID)
	}
	pairs := []any{"Bulk " + cmp.Or(job.Action, "replay"), job.ID, "State", job.State, "Letters", fmt.Sprint(job.Done, " of ", job.Total)}
	count := func(outcomes map[string]int64) {
		for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
			pairs = append(pairs, "  "+outcome, outcomes[outcome])
		}
	}
	if count(job.Outcomes); len(job.Followers) > 0 {
		pairs = append(pairs, "Followers", "the other letters that waited for these")
		count(job.Followers)
	}
	facts(pairs...)
	fmt.Println()
	columns := []string{"ACCOUNT", "CURRENCY", ">NET CHANGE"}
	if job.DiffersFromPreview {
		fmt.Printf("This is not what preview %d showed.\n", job.PreviewID)
		columns = append(columns, ">PREVIEWED")
	}
	t := newTable(columns...)
	for _, change := range changes {
		row := []any{change.Account, change.Currency, assets.Major(change.Change, change.Currency)}
		if job.DiffersFromPreview {
			row = append(row, assets.Major(change.Previewed, change.Currency))
		}
		t.add(row...)
	}
	t.print("No money moves.")
}
