package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"

	"ledger/internal/service/client"
)

type exportCommand struct {
	Report   string `arg:"" enum:"journal,statement,trial-balance,late" help:"journal, statement, trial-balance or late."`
	Account  string `arg:"" optional:"" help:"The account of a statement."`
	Format   string `default:"csv" enum:"csv,hledger" help:"csv or hledger."`
	Currency string `help:"Only this currency."`
	Prefix   string `help:"For the trial balance, only accounts whose name begins with this."`
	viewFlags
	apiFlags
}

func (c exportCommand) Run(ctx context.Context) error {
	if (c.Report == "statement") != (c.Account != "") {
		return usage("a statement needs an account, and no other report takes one")
	}
	if c.JSON {
		return usage("export writes CSV or an hledger journal: for JSON, use `ledger balance --json` or /v1/journal")
	}
	query := c.query(client.Query{"format": c.Format, "account": c.Account, "prefix": c.Prefix, "currency": c.Currency})
	reply, err := c.client().Open(ctx, http.MethodGet, client.Path("exports", c.Report), query, "", nil)
	if err != nil {
		return err
	}
	defer func() { _ = reply.Body.Close() }()
	if _, err := io.Copy(os.Stdout, reply.Body); err != nil {
		return fmt.Errorf("the export is incomplete: %w", err)
	}
	fmt.Fprintf(os.Stderr, "Exported through entry %s.\n", reply.Header.Get("Ledger-Seq"))
	return nil
}
