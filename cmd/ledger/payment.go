package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type paymentCommand struct {
	ID     string `arg:"" help:"The payment's id."`
	Payout bool   `help:"The id is a payout's."`
	Of     string `placeholder:"KIND" help:"The id is that of this kind of subject in your rulebook, such as gift_card."`
	apiFlags
}

func (c paymentCommand) Run(ctx context.Context) error {
	path := client.Path("payments", c.ID)
	if c.Of != "" {
		path = client.Path("subjects", strings.ToLower(c.Of), c.ID)
	} else if c.Payout {
		path = client.Path("payouts", c.ID)
	}
	query := client.Query{"limit": "1000"}
	p, err := client.Get[api.Payment](ctx, c.client(), path, query)
	if err != nil {
		return err
	}
	history := client.Follow(ctx, c.client(), path, query, p.History, p.Next)
	p.Next = nil
	return showPaged(ctx, c.apiFlags, p, history, func(assets ledger.Assets, history iter.Seq[api.Event]) {
		facts(factsOf(p, assets)...)
		fmt.Println()
		if len(p.Parts) > 0 {
			printParts(p, assets)
			fmt.Println()
		}
		if len(p.Pending) > 0 {
			printPending(p, assets)
			fmt.Println()
		}
		t := newLongTable("EVENT", "TYPE", ">AMOUNT", ">FEE", "OUTCOME", "REASON", "LETTER")
		for e := range history {
			currency := cmp.Or(e.Currency, p.Currency)
			outcome := string(e.Outcome)
			if e.ReversedBy.ID != "" {
				outcome += ", then reversed"
			} else if (ledger.Key{Source: e.Source}).IsAgain() {
				outcome += ", when decided again"
			}
			t.add(e.ID, e.Type, money(assets, e.Amount, currency), money(assets, e.Fee, currency), outcome, e.Reason, e.LetterID)
		}
		t.print("")
	})
}

func factsOf(p api.Payment, assets ledger.Assets) []any {
	pairs := []any{
		"Payment", p.PaymentID, "Payout", p.PayoutID, heading(p.Subject.Kind), p.Subject.ID, "Merchant", p.MerchantID, "Processor", p.Processor,
	}
	for _, name := range slices.Sorted(maps.Keys(p.Fields)) {
		pairs = append(pairs, heading(name), p.Fields.Text(name))
	}
	own := maps.Clone(p.Totals)
	if p.Subject.ID == "" {
		for _, total := range []struct {
			name, heading string
			amount        int64
		}{
			{"authorized", "Authorized", p.Authorized}, {"authorization_increased", "Of that, increases", own["authorization_increased"]},
			{"captured", "Captured", p.Captured}, {"capture_failed", "Captures failed", own["capture_failed"]}, {"refunded", "Refunded", p.Refunded},
			{"refund_failed", "Refunds failed", p.RefundFailed}, {"disputed", "Disputed", p.Disputed},
			{"dispute_won", "Disputes won", p.DisputeWon}, {"paid", "Paid by processor", p.Paid}, {"taken_back", "Taken back", p.TakenBack},
			{"sent", "Sent", p.Sent}, {"returned", "Returned", p.Returned}, {"fees", "Fees", p.Fees}, {"unsettled", "Unsettled", p.Unsettled},
		} {
			pairs = append(pairs, total.heading, money(assets, total.amount, p.Currency))
			delete(own, total.name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		pairs = append(pairs, heading(name), money(assets, own[name], p.Currency))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Counts)) {
		pairs = append(pairs, heading(name), p.Counts[name])
	}
	for _, timer := range p.Timers {
		pairs = append(pairs, "Due: "+timer.Type, timer.Due)
	}
	return pairs
}

// printParts shows a row for each part, and a column for each total of money that any of them has.
func printParts(p api.Payment, assets ledger.Assets) {
	names, headings := p.PartTotals(), []string{"PART"}
	for _, name := range names {
		headings = append(headings, ">"+strings.ToUpper(heading(name)))
	}
	t := newTable(headings...)
	for _, part := range p.Parts {
		cells := []any{part.ID}
		for _, name := range names {
			cells = append(cells, money(assets, part.Totals[name], p.Currency))
		}
		t.add(cells...)
	}
	t.print("")
}

func printPending(p api.Payment, assets ledger.Assets) {
	t := newTable("NOT BOOKED YET", "TYPE", ">AMOUNT", ">FEE", "REFERENCE", "OCCURRED", "REASON")
	for _, e := range p.Pending {
		currency := cmp.Or(e.Currency, p.Currency)
		t.add(e.ID, e.Type, money(assets, e.Amount, currency), money(assets, e.Fee, currency), e.Reference, e.OccurredAt, e.Reason)
	}
	t.print("")
}
