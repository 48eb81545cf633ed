package api

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/imports"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

func (s *Server) importSettings(ctx context.Context, tx pgx.Tx) (imports.Settings, error) {
	rules, err := s.Rules.Current(ctx, tx)
	return imports.Settings{Rules: rules, Flags: s.Booker.Flags, PayoutDays: s.PayoutDays, Zone: s.Zone.Load}, err
}

// ImportFile implements ServerInterface.
func (s *Server) ImportFile(w http.ResponseWriter, r *http.Request, params ImportFileParams) {
	withFile(w, r, func(ctx context.Context, file io.Reader) (err error) {
		var shown Import
		status := http.StatusOK
		switch {
		case unknownParameter(r) != nil:
			return unknownParameter(r)
		case params.Keep && !params.DryRun:
			return problem(http.StatusBadRequest, "keep is for a dry run: give dry_run as well")
		case params.Keep:
			shown, err = s.keepDryRun(ctx, file, params, actor(r))
		case params.DryRun:
			shown, err = s.dryRun(ctx, file, params, actor(r))
		default:
			status, err = http.StatusAccepted, pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
				shown, err = s.store(ctx, tx, file, params, actor(r))
				return err
			})
		}
		if s.Acted(); err == nil {
			write(w, status, "application/json", shown)
		}
		return err
	})
}

// unknownParameter refuses one, since a misspelled dry_run must not book a file.
func unknownParameter(r *http.Request) error {
	taken := queryNames(names().byRoute["POST /v1/imports"])
	for name := range r.URL.Query() {
		if !slices.Contains(taken, name) {
			return problem(http.StatusBadRequest, "this route has no parameter %.50q: it takes %s", name, strings.Join(taken, ", "))
		}
	}
	return nil
}

func (s *Server) store(ctx context.Context, tx pgx.Tx, file io.Reader, params ImportFileParams, actor string) (Import, error) {
	options, optionsErr := fileOptions(params)
	settings, err := s.importSettings(ctx, tx)
	if err := cmp.Or(optionsErr, err); err != nil {
		return Import{}, err
	}
	options.BooksZone = s.Zone.Load()
	id, err := imports.Store(ctx, tx, file, imports.Request{
		Name: params.Name, Processor: strings.TrimSpace(params.Processor), BankAccount: strings.TrimSpace(params.BankAccount), Options: options,
	}, actor, settings)
	if err != nil {
		return Import{}, err
	}
	return findImport(ctx, tx, id)
}

// dryRun is the real path, rolled back.
func (s *Server) dryRun(ctx context.Context, file io.Reader, params ImportFileParams, actor string) (shown Import, err error) {
	tx, err := s.Pool.Begin(ctx)
	if err != nil {
		return shown, err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	if shown, err = s.store(ctx, tx, file, params, actor); err != nil {
		return shown, err
	}
	settings, err := s.importSettings(ctx, tx)
	if err != nil {
		return shown, err
	}
	preview, err := imports.DryRun(ctx, tx, shown.ID, settings)
	if err != nil {
		return shown, err
	}
	differences, err := imports.Differences(ctx, tx, imports.Filter{State: imports.Open, ImportID: shown.ID}, 0,
		imports.PreviewedEvents)
	if err != nil {
		return shown, err
	}
	shown, err = findImport(ctx, tx, shown.ID)
	shown.ID, shown.Pending, shown.DryRun = 0, 0, &ImportPreview{
		EventCount: preview.Count,
		Events: each(preview.Events, func(e imports.PlannedEvent) PlannedEvent {
			return PlannedEvent{Row: e.Row, Type: e.Type, PaymentID: e.Subject.PaymentID(),
				OccurredAt: e.OccurredAt.UTC(), Lines: each(e.Lines, showLine)}
		}),
		Changes: each(preview.Changes(), func(b *journal.Balance) JobChange {
			return JobChange{Account: b.Account, Currency: b.Currency, Change: b.Net()}
		}),
		Differences: each(differences, func(d *imports.Difference) Difference {
			d.ID, d.ImportID, d.Pending = 0, 0, false
			return s.showDifference(d)
		}),
	}
	return shown, err
}

// keptFile refuses to grow past what a dry run may keep.
type keptFile struct{ bytes.Buffer }

func (f *keptFile) Write(chunk []byte) (int, error) {
	if f.Len()+len(chunk) > imports.MaxKeptBytes {
		return 0, problem(http.StatusRequestEntityTooLarge, "this file is too large to keep for a preview: use `ledger import`")
	}
	return f.Buffer.Write(chunk)
}

func (s *Server) keepDryRun(ctx context.Context, file io.Reader, params ImportFileParams, actor string) (Import, error) {
	var kept keptFile
	packer := gzip.NewWriter(&kept)
	shown, err := s.dryRun(ctx, io.TeeReader(file, packer), params, actor)
	if err := cmp.Or(err, packer.Close()); err != nil {
		return shown, err
	}
	request, requestErr := json.Marshal(params)
	result, err := json.Marshal(shown)
	if err := cmp.Or(requestErr, err); err != nil {
		return shown, err
	}
	err = pgx.BeginTxFunc(ctx, s.Pool, postgres.Brief, func(tx pgx.Tx) (err error) {
		shown.PreviewID, err = imports.Keep(ctx, tx, imports.Kept{Request: request, Result: result, File: kept.Bytes()})
		return err
	})
	return shown, err
}

var errNoPreview = problem(http.StatusNotFound, "there is no such preview, or it is more than a day old: upload the file again")

// GetImportPreview implements ServerInterface.
func (s *Server) GetImportPreview(w http.ResponseWriter, r *http.Request, id int64) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		kept, err := imports.FindKept(ctx, tx, id)
		if err != nil || kept == nil {
			return nil, cmp.Or[error](err, errNoPreview)
		}
		var shown Import
		err = json.Unmarshal(kept.Result, &shown)
		shown.ID, shown.PreviewID = kept.ImportID, id
		return shown, err
	})
}

// ImportKeptFile implements ServerInterface.
func (s *Server) ImportKeptFile(w http.ResponseWriter, r *http.Request, id int64) {
	withFile(w, r, func(ctx context.Context, _ io.Reader) error {
		var shown Import
		err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			shown, err = s.storeKept(ctx, tx, id, actor(r))
			return err
		})
		if s.Acted(); err == nil {
			write(w, http.StatusAccepted, "application/json", shown)
		}
		return err
	})
}

func (s *Server) storeKept(ctx context.Context, tx pgx.Tx, id int64, actor string) (shown Import, err error) {
	kept, err := imports.TakeKept(ctx, tx, id)
	if err != nil || kept == nil {
		return shown, cmp.Or[error](err, errNoPreview)
	}
	if kept.ImportID != 0 {
		return findImport(ctx, tx, kept.ImportID)
	}
	var params ImportFileParams
	file, err := gzip.NewReader(bytes.NewReader(kept.File))
	if err := cmp.Or(err, json.Unmarshal(kept.Request, &params)); err != nil {
		return shown, err
	}
	if shown, err = s.store(ctx, tx, file, params, actor); err != nil {
		return shown, err
	}
	return shown, imports.MarkImported(ctx, tx, id, shown.ID)
}

func showImport(m *imports.Import) Import {
	shown := Import{
		ID: m.ID, Name: m.Name, Digest: m.Digest, Format: m.Format, Source: m.Source, Notice: m.Notice, Actor: m.Actor,
		ImportedAt: m.ImportedAt.UTC(), Pending: m.Pending, Differences: m.Differences,
	}
	shown.Totals = each(m.Totals, func(t imports.Total) ImportTotal {
		shown.Rows, shown.NewRows = shown.Rows+t.Rows, shown.NewRows+t.NewRows
		return ImportTotal{Kind: t.Kind, Currency: t.Currency, Rows: t.Rows, NewRows: t.NewRows, Gross: t.Gross, Net: t.Net}
	})
	return shown
}

func findImport(ctx context.Context, tx pgx.Tx, id int64) (Import, error) {
	found, err := imports.Find(ctx, tx, id)
	if err != nil || found == nil {
		return Import{}, cmp.Or[error](err, problem(http.StatusNotFound, "there is no import %d", id))
	}
	return showImport(found), nil
}

// GetImport implements ServerInterface.
func (s *Server) GetImport(w http.ResponseWriter, r *http.Request, id int64) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) { return findImport(ctx, tx, id) })
}

// ListImports implements ServerInterface.
func (s *Server) ListImports(w http.ResponseWriter, r *http.Request, params ListImportsParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		found, err := imports.List(ctx, tx, cmp.Or(page.After, math.MaxInt64), page.fetchLimit())
		found, next := cut(page, found, func(last *imports.Import) cursor { return cursor{After: last.ID} })
		return ImportList{Items: each(found, showImport), Next: next}, err
	})
}
