package main

import (
	"context"
	"fmt"
	"strconv"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type unsettledCommand struct {
	For   string `default:"72h" placeholder:"DURATION" help:"Only those unsettled for at least this long; 0 lists all."`
	Limit int    `default:"50" help:"How many of the oldest to list, up to 1000."`
	apiFlags
}

func (c unsettledCommand) Run(ctx context.Context) error {
	list, err := client.Get[api.UnsettledList](ctx, c.client(), client.Path("payments"),
		client.Query{"unsettled_for": c.For, "limit": strconv.Itoa(c.Limit)})
	return c.showMoney(ctx, list, err, func(assets ledger.Assets) {
		payments := newTable("PAYMENT", "MERCHANT", "PROCESSOR", "SINCE", ">UNSETTLED")
		for _, p := range list.Items {
			payments.add(p.PaymentID, p.MerchantID, p.Processor, p.UnsettledSince, money(assets, p.Unsettled, p.Currency))
		}
		payments.print("No payment has been unsettled for that long.")
		if list.Next != nil {
			fmt.Println("… and more: see --limit.")
		}
		fmt.Println()
		totals := newTable(">DAYS OR MORE", "PROCESSOR", ">PAYMENTS", ">UNSETTLED")
		for _, total := range list.Totals {
			totals.add(total.AgeDays, total.Processor, total.Count, assets.Major(total.Unsettled, total.Currency)+" "+total.Currency)
		}
		totals.print("")
	})
}
