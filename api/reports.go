package api

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"ledger/internal/finance/financials"
	"ledger/internal/finance/periods"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

const (
	reportsPath = "/v1/reports/"
	// The first roll-forward of a month reads all its entries.
	reportTimeout = time.Hour
	workbookType  = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
)

// reportRequest reads the parameters that choose a report's lines.
func (s *Server) reportRequest(ctx context.Context, name string, params GetReportParams) (request financials.Request, err error) {
	if request.Kind, err = financials.KindOf(name); err != nil {
		return request, refusedWith(http.StatusNotFound, err)
	}
	if request.Depth = *cmp.Or(params.Depth, new(financials.DefaultDepth)); request.Depth < 1 || request.Depth > 20 {
		return request, problem(http.StatusBadRequest, "depth is %d: give 1 to 20", request.Depth)
	}
	if !request.Kind.RollsUp && request.Depth != financials.DefaultDepth {
		return request, problem(http.StatusBadRequest, "the report %s takes no depth", request.Kind.Name)
	}
	days, err := periods.ParseDays(params.Period, params.From, params.Through)
	if err != nil {
		return request, err
	}
	err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) error {
		calendar, err := periods.Read(ctx, tx)
		if err != nil {
			return err
		}
		if days.IsZero() {
			days = periods.MonthOf(calendar.Today())
		}
		if days.Last = cmp.Or(days.Last, calendar.Today()); days.First.After(days.Last) {
			return problem(http.StatusBadRequest, "from is after today: give through too")
		}
		request.Period = calendar.Period(days)
		request.Codes, err = s.Rules.Current(ctx, tx)
		if request.Rules = request.Codes; err == nil && request.Period.Close != nil {
			request.Rules, err = s.Rules.Version(ctx, tx, request.Period.Close.RulesVersion)
		}
		return err
	})
	return request, err
}

// storeReports computes a month's reports as soon as it is closed. If that fails, the first request for one does it.
func (s *Server) storeReports(ctx context.Context, month string) {
	ctx, cancel := context.WithTimeout(ctx, reportTimeout)
	defer cancel()
	go func() {
		select {
		case <-s.Stopping:
			cancel()
		case <-ctx.Done():
		}
	}()
	for _, kind := range financials.Kinds {
		request, err := s.reportRequest(ctx, kind.Name, GetReportParams{Period: month})
		if err == nil {
			_, err = request.Lines(ctx, financials.Database{Pool: s.Pool, Snapshot: s.Reads.Snapshots(ctx)})
		}
		if err != nil && ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Str("report", kind.Name).Msg("a closed month's report is not stored yet")
		}
	}
}

// GetReport implements ServerInterface.
func (s *Server) GetReport(w http.ResponseWriter, r *http.Request, name string, params GetReportParams) {
	s.sendReport(w, r, name, params, nil)
}

// ConvertReport implements ServerInterface.
func (s *Server) ConvertReport(w http.ResponseWriter, r *http.Request, name string, params ConvertReportParams) {
	body, read := readBody(w, r)
	if !read {
		return
	}
	rates, err := report.ReadRates(bytes.NewReader(body))
	if err != nil {
		fail(w, r, importProblem(err))
		return
	}
	s.sendReport(w, r, name, GetReportParams{
		Period: params.Period, From: params.From, Through: params.Through, Depth: params.Depth, Currency: params.Currency, Format: params.Format,
	}, &conversion{strings.ToUpper(params.ReportingCurrency), rates})
}

type conversion struct {
	currency string
	rates    []report.Rate
}

func (s *Server) makeReport(ctx context.Context, name string, params GetReportParams, into *conversion) (*financials.Report, ledger.Assets, error) {
	request, err := s.reportRequest(ctx, name, params)
	if err != nil {
		return nil, nil, err
	}
	assets, currency := request.Codes.Assets, strings.ToUpper(params.Currency)
	if _, known := assets.Exponent(currency); !known && currency != "" {
		return nil, nil, problem(http.StatusBadRequest, "currency is %q: give an ISO 4217 code, such as USD", params.Currency)
	}
	if into != nil {
		if _, known := assets.Exponent(into.currency); !known {
			return nil, nil, problem(http.StatusBadRequest, "the reporting currency is %q: give an ISO 4217 code, such as USD", into.currency)
		}
		if currency != "" {
			return nil, nil, problem(http.StatusBadRequest, "rates convert all currencies: leave out currency, or else the rates")
		}
	}
	db := financials.Database{Pool: s.Pool, Snapshot: s.Reads.Snapshots(ctx)}
	lines, err := request.Lines(ctx, db)
	if err != nil {
		return nil, nil, err
	}
	made := request.Report(lines, currency)
	if into != nil {
		err = request.Convert(ctx, db, made, into.currency, into.rates)
	}
	if made.Report == financials.GeneralLedger {
		made.AddCodes(request.Codes)
	}
	return made, assets, err
}

func (s *Server) sendReport(w http.ResponseWriter, r *http.Request, name string, params GetReportParams, into *conversion) {
	format := strings.ToLower(cmp.Or(params.Format, "json"))
	file, known := reportFile(format)
	if !known && format != "json" {
		fail(w, r, problem(http.StatusBadRequest, "format is %q: give json, csv, xlsx, xero, quickbooks or netsuite", params.Format))
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), reportTimeout)
	defer cancel()
	connection, deadline := http.NewResponseController(w), time.Now().Add(reportTimeout+requestTimeout)
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(deadline) // fails only for an in-process caller

	made, assets, err := s.makeReport(ctx, name, params, into)
	var content bytes.Buffer
	if err == nil && known {
		err = file.write(made, &content, assets)
	}
	if err != nil {
		fail(w, r, badRequest(err))
		return
	}
	if w.Header().Set("Ledger-Seq", strconv.FormatInt(made.Seq, 10)); !known {
		write(w, http.StatusOK, "application/json", made)
		return
	}
	currency := strings.ToUpper(params.Currency)
	if into != nil {
		currency = "in-" + into.currency
	}
	attach(w, strings.TrimSuffix(made.Report+"-"+made.Period+"-"+currency, "-")+file.ending)
	w.Header().Set("Content-Type", file.contentType)
	_, _ = content.WriteTo(w) // an error means that the client has disconnected
}

type reportFormat struct {
	contentType, ending string
	write               func(*financials.Report, io.Writer, ledger.Assets) error
}

func reportFile(format string) (_ reportFormat, known bool) {
	switch format {
	case "csv":
		return reportFormat{csvType, ".csv", (*financials.Report).CSV}, true
	case "xlsx":
		return reportFormat{workbookType, ".xlsx", (*financials.Report).Workbook}, true
	}
	layout, known := financials.Layouts[format]
	return reportFormat{csvType, "-" + format + ".csv", layout.Write}, known
}
