package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
	"ledger/internal/decode/jsonl"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type postCommand struct {
	File *os.File `arg:"" help:"One event as JSON, such as a journal.posted; - reads standard input."`
	Open []string `placeholder:"ACCOUNT" help:"An account that this entry is the first to use."`
	apiFlags
}

func (c postCommand) Run(ctx context.Context) error {
	var event jsontext.Value
	text, err := io.ReadAll(io.LimitReader(jsonl.Text(c.File), 2*ledger.MaxBytes))
	if err := cmp.Or(err, json.Unmarshal(text, &event)); err != nil {
		return usage("the file is not one JSON event: %w", err)
	}
	if err := c.checkForSlips(ctx, event); err != nil {
		return err
	}
	booked, err := c.client().Post(ctx, event, 30*time.Second)
	var letter api.Letter
	if err == nil && booked.LetterID != "" {
		letter, err = client.Get[api.Letter](ctx, c.client(), client.Path("dlq", booked.LetterID), nil)
	}
	if err := c.showMoney(ctx, booked, err, func(assets ledger.Assets) { printPosted(booked, letter, assets) }); err != nil {
		return err
	}
	switch {
	case booked.Outcome == ledger.Discarded:
		return fmt.Errorf("not booked: an operator has discarded this entry, as `ledger dlq show %s` tells. Post it under a new id", letter.ID)
	case booked.Outcome == ledger.Dead:
		return fmt.Errorf("not booked (%s): %s. It is the dead letter %s, which must be discarded or replayed", booked.Reason, booked.Error, letter.ID)
	case booked.Reason != "" && !awaitsApproval(letter):
		return fmt.Errorf("not booked (%s): %s", booked.Reason, booked.Error)
	}
	return nil
}

// checkForSlips refuses what the ledger would book, but people seldom mean. The API judges all else.
func (c postCommand) checkForSlips(ctx context.Context, event jsontext.Value) error {
	var entry struct {
		Date       any `json:"date"`
		OccurredAt any `json:"occurred_at"`
		Lines      []struct {
			Account string `json:"account"`
		} `json:"lines"`
	}
	_ = json.Unmarshal(event, &entry)
	if entry.Date != nil && entry.OccurredAt == nil {
		return usage("the field date is not read, so the entry would count today: name it occurred_at")
	}
	if err := client.CheckYear(fmt.Sprint(entry.OccurredAt)); err != nil {
		return usage("%w", err)
	}
	var unknown []string
	for _, line := range entry.Lines {
		if !ledger.WellFormed(line.Account) || slices.Contains(c.Open, line.Account) || slices.Contains(unknown, line.Account) {
			continue
		}
		_, err := client.Get[api.Account](ctx, c.client(), client.Path("accounts", line.Account), client.Query{"through_seq": "0"})
		if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusNotFound {
			unknown = append(unknown, line.Account)
		}
	}
	if len(unknown) > 0 {
		return usage("nothing was ever posted to %s: correct the name, or if it is new, give --open with it", strings.Join(unknown, ", "))
	}
	return nil
}

func awaitsApproval(l api.Letter) bool {
	return l.State == dlq.Waiting && l.Reason == ledger.NeedsApproval
}

func countsOn(date string, late bool) string {
	if late {
		return date + ", since its own month is closed"
	}
	return date
}

func printPosted(e api.Event, letter api.Letter, assets ledger.Assets) {
	if awaitsApproval(letter) {
		fmt.Printf("It is not booked yet: %s.\nIt will count on %s.\nTo approve it: ledger approve %s\n",
			printable(e.Error), countsOn(letter.Date, letter.Late), letter.ID)
		return
	}
	fmt.Printf("The outcome is %s.\n", e.Outcome)
	t := newTable("ACCOUNT", ">DEBIT", ">CREDIT")
	for i, entry := range e.Entries {
		if i == 0 && entry.Date != "" {
			fmt.Printf("It is entry %d, and counts on %s.\n", entry.Seq, countsOn(entry.Date, entry.Late))
		}
		for _, line := range entry.Lines {
			t.add(line.Account, money(assets, line.Debit, line.Currency), money(assets, line.Credit, line.Currency))
		}
	}
	t.print("")
}
