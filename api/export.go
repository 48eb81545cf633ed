package api

import (
	"cmp"
	"context"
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
		"late": export.Books.LateCSV,
	}},
	"hledger": {"text/plain; charset=utf-8", "journal", map[string]func(export.Books, context.Context, io.Writer) error{
		"journal": export.Books.JournalHledger, "statement": export.Books.StatementHledger, "trial-balance": export.Books.TrialBalanceHledger,
		"late": export.Books.LateHledger,
	}},
}

// Export implements ServerInterface.
func (s *Server) Export(w http.ResponseWriter, r *http.Request, report string, params ExportParams) {
	format, known := fileFormats[cmp.Or(strings.ToLower(params.Format), "csv")]
	write := format.reports[report]
	books := export.Books{Account: params.Account, Prefix: params.Prefix, Currency: strings.ToUpper(params.Currency)}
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
		err = problem(http.StatusNotFound, "there is no report %q: ask for journal, statement, trial-balance or late", report)
	case (report == "statement") != (params.Account != ""):
		err = problem(http.StatusBadRequest, "a statement needs an account, and no other report takes one")
	case report != "trial-balance" && params.Prefix != "":
		err = problem(http.StatusBadRequest, "only the trial balance takes a prefix")
	case report == "late" && params.Period == "" && (params.EffectiveAt == "" || params.ThroughSeq == nil):
		err = errNoClose
	default:
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			books.Period, err = bounds{params.Period, params.From, params.Through, params.At, params.EffectiveAt, params.ThroughSeq}.read(ctx, tx, cursor{})
			if err == nil && report == "late" {
				err = needsClose(books.Period)
			}
			if err != nil || books.Account == "" {
				return err
			}
			return knownAccount(ctx, tx, books.Account)
		})
	}
	if err != nil {
		fail(w, r, err)
		return
	}
	books.Snapshot = s.Reads.Snapshots(r.Context())
	seq := strconv.FormatInt(books.Period.Closing.Seq, 10)
	w.Header().Set("Ledger-Seq", seq)
	attach(w, report+"-"+cmp.Or(books.Period.Name(), seq)+"."+format.extension)
	stream(w, r, format.contentType, func(to io.Writer) error { return write(books, r.Context(), to) })
}
