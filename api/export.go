package api

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/export"
	"ledger/internal/store/postgres"
)

const csvType = "text/csv; charset=utf-8"

type fileFormat struct {
	contentType, extension string
	reports                map[string]func(export.Books, context.Context, io.Writer) error
}

var fileFormats = map[string]fileFormat{
	"csv": {csvType, "csv", map[string]func(export.Books, context.Context, io.Writer) error{
		"journal": export.Books.JournalCSV, "statement": export.Books.StatementCSV, "trial-balance": export.Books.TrialBalanceCSV,
	}},
	"hledger": {"text/plain; charset=utf-8", "journal", map[string]func(export.Books, context.Context, io.Writer) error{
		"journal": export.Books.JournalHledger, "statement": export.Books.StatementHledger, "trial-balance": export.Books.TrialBalanceHledger,
	}},
}

// Export implements ServerInterface.
func (s *Server) Export(w http.ResponseWriter, r *http.Request, report string, params ExportParams) {
	format, known := fileFormats[cmp.Or(strings.ToLower(params.Format), "csv")]
	write := format.reports[report]
	books := export.Books{Pool: s.Pool, Account: params.Account, Currency: strings.ToUpper(params.Currency)}
	rules, err := s.Rules.Current(r.Context(), s.Pool)
	if err != nil {
		fail(w, r, err)
		return
	}
	books.Assets = rules.Assets
	switch _, isCurrency := books.Assets.Exponent(books.Currency); {
	case !known:
		err = problem(http.StatusBadRequest, "format is %q: give csv or hledger", params.Format)
	case books.Currency != "" && !isCurrency:
		err = problem(http.StatusBadRequest, "currency is %q: give an ISO 4217 code, such as USD, or an asset of the rulebook", params.Currency)
	case write == nil:
		err = problem(http.StatusNotFound, "there is no report %q: ask for journal, statement or trial-balance", report)
	case (report == "statement") != (params.Account != ""):
		err = problem(http.StatusBadRequest, "a statement needs an account, and no other report takes one")
	default:
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		err = postgres.Snapshot(ctx, books.Pool, func(tx pgx.Tx) (err error) {
			if books.View, err = view(ctx, tx, cursor{}, params.At, params.EffectiveAt, params.ThroughSeq); err != nil || books.Account == "" {
				return err
			}
			return knownAccount(ctx, tx, books.Account)
		})
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	w.Header().Set("Ledger-Seq", strconv.FormatInt(books.View.Seq, 10))
	w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%d.%s"`, report, books.View.Seq, format.extension))
	stream(w, r, format.contentType, func(to io.Writer) error { return write(books, r.Context(), to) })
}
