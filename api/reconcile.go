package api

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/finance/export"
	"ledger/internal/finance/reconcile"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
)

// Reconcile implements ServerInterface.
func (s *Server) Reconcile(w http.ResponseWriter, r *http.Request, params ReconcileParams) {
	withFile(w, r, func(ctx context.Context, body io.Reader) error { return s.reconcile(ctx, w, r, body, params) })
}

func (s *Server) reconcile(ctx context.Context, w http.ResponseWriter, r *http.Request, body io.Reader, params ReconcileParams) error {
	options, err := reconcileOptions(params, s.Zone.Load())
	if err != nil {
		return err
	}
	reading, err := fileOptions(ImportFileParams{
		IDColumn: params.IDColumn, DateColumn: params.DateColumn, DateOrder: params.DateOrder, TimeZone: params.TimeZone,
		Encoding: params.Encoding, Layout: params.Layout,
	})
	if err != nil {
		return err
	}
	reading.BooksZone = s.Zone.Load()
	file, err := report.Open(body, reading)
	if err != nil {
		return err
	}
	defer file.Close()
	options.Rules = s.Rules.Last()
	return reconcile.Compare(ctx, s.Pool, file, options, func(c *reconcile.Comparison) error {
		eachRow := func(visit func(*reconcile.Finding) error) error {
			return c.Each(ctx, params.Rows == "attention", params.Limit, visit)
		}
		w.Header().Set("Ledger-Differences", strconv.FormatInt(c.Differences, 10))
		if params.Format == "csv" {
			stream(w, r, csvType, func(to io.Writer) error { return writeFindings(to, eachRow) })
			return nil
		}
		// The rows are streamed in place of the empty list.
		items := json.MarshalToFunc(func(to *jsontext.Encoder, _ []ReconciledRow) error {
			return cmp.Or(to.WriteToken(jsontext.BeginArray),
				eachRow(func(f *reconcile.Finding) error { return json.MarshalEncode(to, showFinding(f)) }),
				to.WriteToken(jsontext.EndArray))
		})
		stream(w, r, "application/json", func(to io.Writer) error {
			return json.MarshalWrite(to, Reconciliation{
				Report: file.Layout().Name, IDColumn: c.IDColumn, Seq: c.Seq, Rows: c.Rows, Differences: c.Differences,
				Totals: each(c.Totals, func(t *reconcile.Total) ReconciledTotal {
					return ReconciledTotal{Result: Finding(t.Result), Currency: t.Currency, Count: t.Count, Amount: &t.Amount, Net: &t.Net}
				}),
			}, Lenient, json.WithMarshalers(items))
		})
		return nil
	})
}

func reconcileOptions(params ReconcileParams, zone *time.Location) (reconcile.Options, error) {
	from, fromErr := ParseMoment("from", params.From)
	to, toErr := ParseMoment("to", params.To)
	if day, err := time.Parse(time.DateOnly, params.From); err == nil {
		from = ledger.StartOfDay(day, zone)
	}
	if day, err := time.Parse(time.DateOnly, params.To); err == nil {
		to = ledger.StartOfDay(day.AddDate(0, 0, 1), zone)
	}
	if !from.IsZero() {
		to = cmp.Or(to, ledger.EndOfTime)
	}
	options := reconcile.Options{Period: reconcile.Period{From: from, To: to}, Processor: params.Processor, Emit: params.Emit}
	switch err := cmp.Or(fromErr, toErr); {
	case err != nil:
		return options, err
	case !to.IsZero() && !from.Before(to):
		return options, problem(http.StatusBadRequest, "from must be before to")
	case params.Processor != "" && to.IsZero():
		return options, problem(http.StatusBadRequest, "processor narrows a period: give from or to as well")
	case !slices.Contains([]string{"", "json", "csv"}, params.Format), params.Emit && params.Format == "csv":
		return options, problem(http.StatusBadRequest, "format is %q: give json, or csv without emit", params.Format)
	case !slices.Contains([]string{"", "all", "attention"}, params.Rows), params.Limit < 0:
		return options, problem(http.StatusBadRequest, "rows must be all or attention, and limit must be at least 1")
	}
	return options, nil
}

func showFinding(f *reconcile.Finding) ReconciledRow {
	return ReconciledRow{
		Result: Finding(f.Result), Row: f.Line, PaymentID: f.PaymentID, Type: f.Type, Reference: f.Reference, Date: f.Date.UTC(),
		Currency: f.Currency, Amount: f.Amount, NetCurrency: f.NetCurrency, Net: f.Net, EventID: f.EventID,
		BookedCurrency: f.BookedCurrency, BookedAmount: f.BookedAmount, LetterID: f.LetterID, Note: f.Note, Settlement: f.Settlement,
	}
}

func writeFindings(to io.Writer, eachRow func(func(*reconcile.Finding) error) error) error {
	sheet := export.NewSheet(to, "result", "row", "payment_id", "type", "reference", "date", "currency", "amount", "net_currency", "net",
		"event_id", "booked_currency", "booked_amount", "letter_id", "note")
	return cmp.Or(eachRow(func(f *reconcile.Finding) error {
		var booked export.Number
		if f.EventID != "" {
			booked = export.Money(f.BookedAmount, f.BookedCurrency)
		}
		return sheet.Row(string(f.Result), f.Line, f.PaymentID, f.Type, f.Reference, f.Date, f.Currency, export.Money(f.Amount, f.Currency),
			f.NetCurrency, export.Money(f.Net, f.NetCurrency), f.EventID, f.BookedCurrency, booked, f.LetterID, f.Note)
	}), sheet.Flush())
}
