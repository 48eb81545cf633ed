package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/service/client"
)

type closeCommand struct {
	Month  string `arg:"" help:"Such as 2026-03."`
	DryRun bool   `help:"Only show the checklist."`
	Force  bool   `help:"Close although the checklist is not clear. It needs --note."`
	Note   string `help:"For the audit trail."`
	apiFlags
}

func (c closeCommand) Run(ctx context.Context) error {
	if c.Force && strings.TrimSpace(c.Note) == "" {
		return usage("--force needs --note, to say why the checklist is not cleared first")
	}
	month, err := client.Get[api.Period](ctx, c.client(), client.Path("periods", c.Month), nil)
	if err != nil {
		return err
	}
	var refusal error
	switch {
	case month.CannotClose != "":
		refusal = errors.New(month.CannotClose)
	case !c.Force && slices.ContainsFunc(month.Checklist, func(check api.Check) bool { return !check.Clear }):
		refusal = exitError{fmt.Errorf("%s is not closed: clear its checklist, or give --force with --note", month.Period), exitDifferences}
	case !c.DryRun:
		request := api.CloseRequest{Force: c.Force, Note: c.Note}
		month, err = client.Call[api.Period](ctx, c.client(), http.MethodPost, client.Path("periods", c.Month, "close"), nil, request)
	}
	return errors.Join(c.show(month, err, func() { printMonth(month) }), refusal)
}

func printMonth(month api.Period) {
	fmt.Printf("%s is %s to %s, in %s.\n\n", month.Period, month.From, month.Through, month.TimeZone)
	t := newTable("CHECK", "RESULT")
	for _, check := range month.Checklist {
		if check.Clear {
			check.Detail = "clear"
		}
		t.add(heading(check.Name), check.Detail)
	}
	if t.print(""); month.Closed {
		fmt.Printf("\nClosed by %s, through entry %d.\n", printable(month.ClosedBy), month.Seq)
	}
	if month.First {
		fmt.Println("This is the first close, so it holds for all earlier months too.")
	}
	if month.Hash != "" {
		fmt.Printf("Keep this elsewhere, for `ledger verify --expect`: %d:%s\n", month.Seq, month.Hash)
	}
}

type reopenCommand struct {
	Month string `arg:"" help:"The latest closed month, such as 2026-03."`
	Note  string `required:"" help:"Why, for the audit trail."`
	apiFlags
}

func (c reopenCommand) Run(ctx context.Context) error {
	path := client.Path("periods", c.Month, "reopen")
	month, err := client.Call[api.Period](ctx, c.client(), http.MethodPost, path, nil, api.NoteRequest{Note: c.Note})
	return c.show(month, err, func() {
		if fmt.Println(month.Period, "is open again. Its late entries now count in it."); month.First {
			fmt.Println("That was the first close, so all earlier months are open too.")
		}
	})
}

type periodsCommand struct{ apiFlags }

func (c periodsCommand) Run(ctx context.Context) error {
	list, err := client.Get[api.PeriodList](ctx, c.client(), client.Path("periods"), nil)
	return c.show(list, err, func() {
		t := newTable("MONTH", "STATE", "BY", "AT", ">THROUGH ENTRY", "NOTE")
		for _, month := range list.Items {
			switch {
			case !month.Closed:
				t.add(month.Period, "open")
			case month.ClosedWith != "":
				t.add(month.Period, "closed with "+month.ClosedWith)
			case len(month.Forced) > 0:
				t.add(month.Period, "closed by force", month.ClosedBy, month.ClosedAt, month.Seq, month.Note)
			default:
				t.add(month.Period, "closed", month.ClosedBy, month.ClosedAt, month.Seq, month.Note)
			}
		}
		t.print("")
		fmt.Printf("\nMonths are in %s.\n", list.TimeZone)
	})
}
