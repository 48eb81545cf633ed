package main

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/big"
	"os"
	"slices"
	"strconv"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type payoutsCommand struct {
	Due  payoutsDueCommand  `cmd:"" help:"List the merchants that can be paid, and how much."`
	Show payoutsShowCommand `cmd:"" help:"Show the lines that a payout covers."`
}

type payoutsDueCommand struct {
	Minimum  string `placeholder:"AMOUNT" help:"The least to pay in --currency: 25.00, or 2500 in minor units."`
	Currency string `help:"Only this currency."`
	Emit     bool   `help:"Print a payout.requested event for each, as JSON Lines for ledger send."`
	apiFlags
}

const requestType = "payout.requested"

func (c payoutsDueCommand) Run(ctx context.Context) error {
	rules, err := client.Get[api.Rules](ctx, c.client(), client.Path("rules"), nil)
	if err != nil {
		return err
	}
	minimum, err := c.minimum(rules.Assets)
	if err != nil {
		return err
	}
	if c.Emit && !slices.Contains(rules.Types, requestType) {
		return usage("the rules have no type %s: `ledger rules apply platform` brings it", requestType)
	}
	list, all, err := openList[api.Payable](ctx, c.apiFlags, client.Path("payable"),
		client.Query{"minimum": minimum, "currency": c.Currency}, 0)
	if err != nil {
		return err
	}
	if c.Emit {
		return emitRequests(all)
	}
	return showPaged(ctx, c.apiFlags, list, all, func(assets ledger.Assets, all iter.Seq[api.Payable]) {
		t := newLongTable("MERCHANT", "CURRENCY", ">AMOUNT", "")
		for p := range all {
			note := ""
			if p.OpenEvents > 0 {
				note = plural(p.OpenEvents, "event") + " waiting or dead"
			}
			t.add(p.MerchantID, p.Currency, assets.Major(p.Amount, p.Currency), note)
		}
		t.print("No merchant has that much available.")
	})
}

// minimum gives the flag in minor units. As in an event, a whole number is in those already.
func (c payoutsDueCommand) minimum(assets ledger.Assets) (string, error) {
	if c.Minimum == "" {
		return "", nil
	}
	places, known := assets.Exponent(strings.ToUpper(c.Currency))
	if !known {
		return "", usage("--minimum needs the currency that it is in, such as --currency USD")
	}
	whole, fraction, inMajorUnits := strings.Cut(c.Minimum, ".")
	if _, err := strconv.ParseUint(whole+fraction, 10, 63); err != nil || inMajorUnits && len(fraction) != places {
		return "", usage("--minimum is %q: give an amount with its %d decimals, or in minor units, and no separators",
			c.Minimum, places)
	}
	return whole + fraction, nil
}

// emitRequests prints events that are rejected, and not kept waiting, if the money has gone by the time they are booked.
func emitRequests(all iter.Seq2[api.Payable, error]) error {
	for p, err := range all {
		if err != nil {
			return err
		}
		if p.OpenEvents > 0 {
			fmt.Fprintf(os.Stderr, "Merchant %q has %s waiting or dead, which its request does not count.\n", p.MerchantID,
				plural(p.OpenEvents, "event"))
		}
		amount := int64(ledger.MaxAmount)
		if p.Amount.Cmp(big.NewInt(amount)) < 0 {
			amount = p.Amount.Int64()
		}
		request := ledger.Values{
			"id": p.PayoutID + "_requested", "type": requestType, "payout_id": p.PayoutID, "merchant_id": p.MerchantID,
			"currency": p.Currency, "amount": amount, "amount_unit": "minor", "if_short": string(ledger.Reject),
		}
		if _, err := fmt.Printf("%s\n", request.JSON()); err != nil {
			return err
		}
	}
	return nil
}

type payoutsShowCommand struct {
	ID       string `arg:"" help:"The payout's id."`
	Merchant string `help:"Its merchant. Only a merchant's token needs this."`
	apiFlags
}

func (c payoutsShowCommand) Run(ctx context.Context) error {
	if c.Merchant == "" {
		payout, err := client.Get[api.Payment](ctx, c.client(), client.Path("payouts", c.ID), client.Query{"limit": "1"})
		if c.Merchant = payout.MerchantID; err != nil || c.Merchant == "" {
			return cmp.Or(err, fmt.Errorf("payout %q has taken no money: `ledger payment --payout` shows its events", c.ID))
		}
	}
	path, query := client.Path("merchants", c.Merchant, "payouts", c.ID), client.Query{"limit": "1000"}
	p, err := client.Get[api.PayoutLines](ctx, c.client(), path, query)
	if err != nil {
		return err
	}
	lines := client.Follow(ctx, c.client(), path, query, p.Items, p.Next)
	p.Next = nil
	return showPaged(ctx, c.apiFlags, p, lines, func(assets ledger.Assets, lines iter.Seq[api.MerchantLine]) {
		t := newLongTable("OCCURRED", "TYPE", "ORDER", "ID", ">AVAILABLE")
		t.add("", "Brought forward", "", "", assets.Major(p.BroughtForward, p.Currency)+" "+p.Currency)
		for l := range lines {
			t.add(l.OccurredAt, l.Type, l.OrderID, idOf(l), money(assets, l.Available, l.Currency))
		}
		t.add("", "This payout to "+p.MerchantID, "", p.PayoutID, money(assets, -p.Amount, p.Currency))
		t.add("", "Carried forward", "", "", assets.Major(p.CarriedForward, p.Currency)+" "+p.Currency)
		if t.print(""); p.TakenLater < 0 {
			fmt.Printf("\nSince then, %s of it has come back.\n", money(assets, -p.TakenLater, p.Currency))
		} else if p.TakenLater > 0 {
			fmt.Printf("\nSince then, it has taken %s more.\n", money(assets, p.TakenLater, p.Currency))
		}
	})
}
