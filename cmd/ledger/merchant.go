package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/big"
	"net/http"
	"os"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type merchantCommand struct {
	ID string `arg:"" help:"The merchant's id."`
	apiFlags
}

func (c merchantCommand) Run(ctx context.Context) error {
	m, err := client.Get[api.Merchant](ctx, c.client(), client.Path("merchants", c.ID), nil)
	return c.showMoney(ctx, m, err, func(assets ledger.Assets) {
		now := newTable("CURRENCY", ">AVAILABLE", ">PENDING", ">RESERVED", ">HELD", ">PAYING OUT", ">TOTAL")
		later := newTable("AVAILABLE ON", "FROM", ">AMOUNT")
		for _, p := range m.Positions {
			major := func(amount *big.Int) string { return assets.Major(amount, p.Currency) }
			now.add(p.Currency, major(p.Available), major(p.Pending), major(p.Reserved), major(p.Held), major(p.PayingOut),
				major(p.Total))
			for _, due := range p.Due {
				later.add(due.Date, due.From, major(due.Amount)+" "+p.Currency)
			}
		}
		if now.print("No money is booked yet."); len(later.rows) > 1 {
			fmt.Println()
			later.print("")
		}
		warnOfOpenEvents(m.OpenEvents)
	})
}

func warnOfOpenEvents(count int64) {
	if count > 0 {
		fmt.Printf("\nNot counted: %s, waiting or dead.\n", plural(count, "event"))
	}
}

type statementCommand struct {
	ID string `arg:"" help:"The merchant's id."`
	periodFlags
	Currency string `help:"Only this currency."`
	CSV      bool   `name:"csv" help:"Print CSV, with amounts in major units."`
	apiFlags
}

func (c statementCommand) Run(ctx context.Context) error {
	path := client.Path("merchants", c.ID, "statement")
	query := c.query(client.Query{"currency": c.Currency, "limit": "1000"})
	if c.CSV {
		return c.printCSV(ctx, path, query)
	}
	s, err := client.Get[api.MerchantStatement](ctx, c.client(), path, query)
	if err != nil {
		return err
	}
	lines := client.Follow(ctx, c.client(), path, query, s.Items, s.Next)
	s.Next = nil
	return showPaged(ctx, c.apiFlags, s, lines, func(assets ledger.Assets, lines iter.Seq[api.MerchantLine]) {
		t := newLongTable("OCCURRED", "TYPE", "ORDER", "ID", ">GROSS", ">FEE", ">NET")
		for _, b := range s.Balances {
			t.add(s.From, "Opening balance", "", "", "", "", assets.Major(b.Opening, b.Currency)+" "+b.Currency)
		}
		for l := range lines {
			if l.Late {
				l.Type += " (late)"
			}
			t.add(l.OccurredAt, l.Type, l.OrderID, idOf(l), money(assets, l.Gross, l.Currency), money(assets, l.Fee, l.Currency),
				money(assets, l.Net, l.Currency))
		}
		for _, b := range s.Balances {
			t.add(s.Through, "Closing balance", "", "", "", "", assets.Major(b.Closing, b.Currency)+" "+b.Currency)
		}
		t.print("No money was booked by then.")
		warnOfOpenEvents(s.OpenEvents)
	})
}

func idOf(l api.MerchantLine) string { return cmp.Or(l.PaymentID, l.PayoutID, l.Subject.ID, l.EventID) }

func (c statementCommand) printCSV(ctx context.Context, path string, query client.Query) error {
	if query["format"] = "csv"; c.JSON {
		return usage("give --csv or --json, not both")
	}
	reply, err := c.client().Open(ctx, http.MethodGet, path, query, "", nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if _, err := io.Copy(os.Stdout, reply.Body); err != nil {
		return fmt.Errorf("the statement is incomplete: %w", err)
	}
	return nil
}
