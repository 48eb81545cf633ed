package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type reportCommand struct {
	Report string `arg:"" help:"balance-sheet, income, roll-forward, ageing, sellers or general-ledger."`
	periodFlags
	Depth             string   `placeholder:"N" help:"How many segments of an account's name make a line; the default is 2."`
	Currency          string   `help:"Only this currency."`
	Format            string   `help:"table, json, csv or xlsx. For general-ledger also xero, quickbooks or netsuite."`
	CSV               bool     `name:"csv" help:"The same as --format csv."`
	Rates             *os.File `and:"rates" placeholder:"FILE" help:"A file with the columns currency and rate, and perhaps date."`
	ReportingCurrency string   `and:"rates" placeholder:"CODE" help:"The currency that those rates are in."`
	apiFlags
}

func (c reportCommand) Run(ctx context.Context) error {
	format := strings.ToLower(c.Format)
	switch {
	case c.JSON && c.CSV, c.JSON && cmp.Or(format, "json") != "json", c.CSV && cmp.Or(format, "csv") != "csv":
		return usage("give only one of --format, --json and --csv")
	case format == "xlsx" && isTerminal(os.Stdout):
		return usage("xlsx is not text: send it to a file, as in `> report.xlsx`")
	case c.CSV:
		format = "csv"
	case format == "json", format == "table":
		c.JSON, format = format == "json", ""
	}
	query := c.query(client.Query{"format": format, "depth": c.Depth, "currency": c.Currency, "reporting_currency": c.ReportingCurrency})
	method, rates := http.MethodGet, io.Reader(nil)
	if c.Rates != nil {
		method, rates = http.MethodPost, c.Rates
	}
	reply, err := c.client().Open(ctx, method, client.Path("reports", c.Report), query, "application/octet-stream", rates)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if format != "" {
		_, err := io.Copy(os.Stdout, reply.Body)
		return err
	}
	var report api.Report
	err = json.UnmarshalRead(reply.Body, &report)
	return c.showMoney(ctx, report, err, func(assets ledger.Assets) { printReport(&report, assets) })
}

func printReport(report *api.Report, assets ledger.Assets) {
	fmt.Printf("%s\n%s\n", report.Title(), report.Basis())
	for _, figures := range report.Tables() {
		var headings []string
		for _, label := range figures.Labels {
			headings = append(headings, strings.ToUpper(label))
		}
		for _, figure := range figures.Figures {
			headings = append(headings, ">"+strings.ToUpper(figure))
		}
		t := newTable(headings...)
		for _, row := range figures.Rows {
			var cells []any
			for _, text := range append(row.Labels, figures.Major(assets, row)...) {
				cells = append(cells, text)
			}
			t.add(cells...)
		}
		fmt.Printf("\n%s\n", figures.Title())
		t.print("")
	}
	if len(report.Items) == 0 {
		fmt.Println("\nThis report has no lines for that period.")
	}
	if notes := report.Notes(); notes != nil {
		fmt.Printf("\n%s\n", strings.Join(notes, "\n"))
	}
}
