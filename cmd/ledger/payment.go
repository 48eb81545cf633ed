package main

import (
	"cmp"
	"context"
	"fmt"

	"ledger/api"
	"ledger/internal/service/client"
)

type paymentCommand struct {
	ID     string `arg:"" help:"The payment's id."`
	Payout bool   `help:"The id is a payout's."`
	apiFlags
}

func (c paymentCommand) Run(ctx context.Context) error {
	path := client.Path("payments", c.ID)
	if c.Payout {
		path = client.Path("payouts", c.ID)
	}
	p, err := client.Get[api.Payment](ctx, c.client(), path, client.Query{"limit": "1000"})
	for err == nil && p.Next != nil {
		earlier := p.History
		p, err = client.Get[api.Payment](ctx, c.client(), path, client.Query{"limit": "1000", "cursor": *p.Next})
		p.History = append(earlier, p.History...)
	}
	return c.show(p, err, func() {
		in := func(minor int64) string { return money(minor, p.Currency) }
		facts("Payment", p.PaymentID, "Payout", p.PayoutID, "Merchant", p.MerchantID, "Processor", p.Processor,
			"Authorized", in(p.Authorized), "Captured", in(p.Captured), "Refunded", in(p.Refunded), "Refunds failed", in(p.RefundFailed),
			"Disputed", in(p.Disputed), "Disputes won", in(p.DisputeWon), "Paid by processor", in(p.Paid), "Taken back", in(p.TakenBack),
			"Sent", in(p.Sent), "Returned", in(p.Returned), "Fees", in(p.Fees), "Unsettled", in(p.Unsettled))
		fmt.Println()
		t := newTable("EVENT", "TYPE", ">AMOUNT", ">FEE", "OUTCOME", "REASON", "LETTER")
		for _, e := range p.History {
			currency := cmp.Or(e.Currency, p.Currency)
			t.add(e.ID, e.Type, money(e.Amount, currency), money(e.Fee, currency), e.Outcome, e.Reason, e.LetterID)
		}
		t.print("")
	})
}
