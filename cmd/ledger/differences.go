package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"strings"
	"time"

	"ledger/api"
	"ledger/internal/service/client"
)

type differencesCommand struct {
	List     differencesListCommand     `cmd:"" default:"withargs" help:"List differences."`
	Show     differencesShowCommand     `cmd:"" help:"Show a difference, its file and its history."`
	Assign   differencesAssignCommand   `cmd:"" help:"Say who looks into some differences."`
	Note     differencesNoteCommand     `cmd:"" help:"Add a note to some differences."`
	Match    differencesMatchCommand    `cmd:"" help:"Match a row or a bank's line with a booked event."`
	WriteOff differencesWriteOffCommand `cmd:"" help:"Close some differences, and book their amounts to an account."`
}

type differencesListCommand struct {
	State    string `default:"open" help:"open, resolved or written_off."`
	Kind     string `help:"Only those with this cause, such as missing_event."`
	Assignee string `placeholder:"NAME" help:"Only those that were assigned to this name."`
	Source   string `placeholder:"NAME" help:"Only those of this processor or bank account."`
	Import   int64  `placeholder:"ID" help:"Only those of this import."`
	Limit    int    `default:"200" help:"The most to list; 0 for all."`
	apiFlags
}

func (c differencesListCommand) Run(ctx context.Context) error {
	list, err := client.GetAll[api.Difference](ctx, c.client(), client.Path("differences"), client.Query{
		"state": c.State, "kind": c.Kind, "assignee": c.Assignee, "source": c.Source, "import_id": fmt.Sprint(c.Import),
	}, c.Limit)
	return c.show(list, err, func() { printDifferences(list.Items, list.Next != nil) })
}

func printDifferences(differences []api.Difference, more bool) {
	t := newTable(">ID", "KIND", ">AMOUNT", "DATE", "WHERE", "ASSIGNEE", "")
	for _, d := range differences {
		id := ""
		if d.ID != 0 {
			id = fmt.Sprint(d.ID)
		}
		t.add(id, d.Kind, money(currenciesOnly, d.Amount, d.Currency), d.Day, whereIs(d),
			d.Assignee, d.Reason)
	}
	if t.print("No differences."); more {
		fmt.Println("… and more: `ledger differences --limit 0` lists them all.")
	}
}

func whereIs(d api.Difference) string {
	if d.Row == 0 {
		return cmp.Or(d.Source, d.PayoutID)
	}
	return fmt.Sprint(shorten(d.File, 30), ":", d.Row)
}

func summary(total api.DifferenceTotal) string {
	return fmt.Sprintf("%d, of %s; the oldest since %s", total.Count, currenciesOnly.Major(total.Amount, total.Currency),
		total.Oldest.Format(time.RFC3339))
}

type differencesShowCommand struct {
	ID int64 `arg:"" help:"The difference's id."`
	apiFlags
}

func (c differencesShowCommand) Run(ctx context.Context) error {
	d, err := client.Get[api.Difference](ctx, c.client(), client.Path("differences", fmt.Sprint(c.ID)), nil)
	return c.show(d, err, func() {
		facts("Difference", d.ID, "State", d.State, "Kind", d.Kind, "Reason", d.Reason, "Amount",
			money(currenciesOnly, d.Amount, d.Currency),
			"In account", d.Account, "Of", d.Source, "Type", d.Type, "Date", d.Date, "Payment", d.PaymentID, "Payout", d.PayoutID,
			"Reference", d.Reference, "Text", d.Description, "Event", d.EventID, "File", d.File, "Row", strings.TrimPrefix(fmt.Sprint(d.Row), "0"),
			"SHA-256", d.Digest, "Imported by", d.ImportedBy, "Assignee", d.Assignee, "Opened", d.OpenedAt, "Closed", d.ClosedAt)
		steps := newTable("WHEN", "ACTION", "BY", "NOTE")
		for _, step := range d.History {
			steps.add(step.At, step.Action, step.Actor, step.Note)
		}
		if len(d.History) > 0 {
			fmt.Println()
			steps.print("")
		}
	})
}

// actOn posts an action for each of some differences, and waits until what it books is booked.
func (f apiFlags) actOn(ctx context.Context, ids []int64, action string, request any, say func(api.Difference) string) error {
	for _, id := range ids {
		var d api.Difference
		path, began := client.Path("differences", fmt.Sprint(id)), time.Now()
		err := poll(ctx, func() (done bool, err error) {
			d, err = client.Call[api.Difference](ctx, f.client(), http.MethodPost, path+"/"+action, nil, request)
			// An action that closes a difference happens once, so it is safe to ask again.
			if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusServiceUnavailable &&
				(action == "match" || action == "write-off") && time.Since(began) < 5*time.Second {
				return false, nil
			}
			return true, err
		})
		if err == nil && (action == "match" || action == "write-off") {
			err = poll(ctx, func() (done bool, err error) {
				d, err = client.Get[api.Difference](ctx, f.client(), path, nil)
				return !d.Pending, err
			})
			awaitEffects(ctx, f.client())
		}
		if err := f.show(d, err, func() { fmt.Println(printable(fmt.Sprintf("Difference %d %s.", id, say(d)))) }); err != nil {
			return err
		}
	}
	return nil
}

type differencesAssignCommand struct {
	IDs  []int64 `arg:"" name:"id" help:"The differences' ids."`
	To   string  `required:"" placeholder:"NAME" help:"Any name; empty for nobody."`
	Note string  `help:"For the audit trail."`
	apiFlags
}

func (c differencesAssignCommand) Run(ctx context.Context) error {
	return c.actOn(ctx, c.IDs, "assign", api.AssignRequest{Assignee: c.To, Note: c.Note},
		func(d api.Difference) string { return "is assigned to " + cmp.Or(d.Assignee, "nobody") })
}

type differencesNoteCommand struct {
	IDs  []int64 `arg:"" name:"id" help:"The differences' ids."`
	Note string  `required:"" help:"For the audit trail."`
	apiFlags
}

func (c differencesNoteCommand) Run(ctx context.Context) error {
	return c.actOn(ctx, c.IDs, "notes", api.NoteRequest{Note: c.Note}, func(api.Difference) string { return "has the note" })
}

type differencesMatchCommand struct {
	ID     int64  `arg:"" help:"The difference's id."`
	Event  string `required:"" placeholder:"ID" help:"The booked event that its row or line is."`
	Source string `help:"That event's source, if several events have its id."`
	Note   string `help:"For the audit trail."`
	apiFlags
}

func (c differencesMatchCommand) Run(ctx context.Context) error {
	return c.actOn(ctx, []int64{c.ID}, "match", api.MatchRequest{EventID: c.Event, Source: c.Source, Note: c.Note},
		func(d api.Difference) string {
			if d.State == "open" {
				return "is matched, and stays open: " + d.Reason
			}
			return "is resolved"
		})
}

type differencesWriteOffCommand struct {
	IDs     []int64 `arg:"" name:"id" help:"The differences' ids."`
	Account string  `help:"The account that takes the amount, such as expenses:write_offs. A difference of zero needs none."`
	Note    string  `required:"" help:"Why, for the audit trail."`
	apiFlags
}

func (c differencesWriteOffCommand) Run(ctx context.Context) error {
	return c.actOn(ctx, c.IDs, "write-off", api.WriteOffRequest{Account: c.Account, Note: c.Note}, func(d api.Difference) string {
		if d.Amount == 0 {
			return "is closed, with nothing to post"
		}
		if d.State == "open" {
			return "stays open until another operator approves its write-off: see `ledger approve`"
		}
		return fmt.Sprintf("is written off: %s to %s", money(currenciesOnly, d.Amount, d.Currency), c.Account)
	})
}

type cashCommand struct{ apiFlags }

func (c cashCommand) Run(ctx context.Context) error {
	list, err := client.Get[api.CashList](ctx, c.client(), client.Path("cash"), nil)
	return c.show(list, err, func() {
		t := newTable("CURRENCY", "PROCESSOR", ">RECEIVABLE", ">AT PROCESSOR", ">IN RESERVE", ">IN TRANSIT",
			">IN THE BANK", ">UNEXPLAINED")
		for _, p := range list.Items {
			row := []any{p.Currency, cmp.Or(p.Processor, "(none)")}
			for _, amount := range []*big.Int{p.Receivable, p.AtProcessor, p.InReserve, p.InTransit, p.InBank, p.Unexplained} {
				row = append(row, currenciesOnly.Major(amount, p.Currency))
			}
			t.add(row...)
		}
		t.print("No money is booked yet.")
	})
}
