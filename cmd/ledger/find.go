package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type findCommand struct {
	By    string `arg:"" help:"merchant_id, reference, or a name that the rulebook lists under find_by, such as order_id."`
	Value string `arg:"" help:"Its whole value."`
	Of    string `default:"payment" placeholder:"KIND" help:"The kind of subject to find, such as payout."`
	Limit int    `default:"50" help:"How many of the newest to list, up to 1000."`
	apiFlags
}

func (c findCommand) Run(ctx context.Context) error {
	list, err := client.Get[api.FoundList](ctx, c.client(), client.Path("subjects", strings.ToLower(c.Of)),
		client.Query{"by": c.By, "value": c.Value, "limit": strconv.Itoa(c.Limit)})
	if err == nil && !list.Complete {
		fmt.Fprintln(os.Stderr, "Older events are not in the index, so this list may lack some. The rulebook's find_by indexes them, in the background.")
	}
	return c.showMoney(ctx, list, err, func(assets ledger.Assets) {
		t := newTable(strings.ToUpper(heading(c.Of)), "MERCHANT", "PROCESSOR", "TOTALS")
		for _, found := range list.Items {
			t.add(found.ID, found.MerchantID, found.Processor, mainTotals(found, assets))
		}
		if t.print("Nothing was found."); list.Next != nil {
			fmt.Println("… and more: see --limit.")
		}
	})
}

func mainTotals(found api.Found, assets ledger.Assets) string {
	var shown []string
	for _, name := range []string{"captured", "refunded", "disputed", "requested", "sent", "returned", "held"} {
		if amount := found.Totals[name]; amount != 0 {
			shown = append(shown, name+" "+money(assets, amount, found.Currency))
		}
	}
	return strings.Join(shown, ", ")
}
