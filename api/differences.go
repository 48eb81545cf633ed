package api

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/imports"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
)

func (s *Server) showDifference(d *imports.Difference) Difference {
	return Difference{
		ID: d.ID, State: d.State, Kind: string(d.Kind), Reason: d.Reason, Currency: d.Currency, Amount: d.Amount, Account: d.Account,
		Source: d.Source, Type: d.Type, Date: d.Date.UTC(), Row: d.Row, Reference: d.Reference, Description: d.Description,
		PaymentID: d.Subject.PaymentID(), PayoutID: d.Subject.PayoutID(), EventID: d.EventID, Assignee: d.Assignee,
		OpenedAt: d.OpenedAt.UTC(), ClosedAt: d.ClosedAt.UTC(), Pending: d.Pending,
		Day: d.Date.In(s.Zone.Load()).Format(time.DateOnly), ImportID: d.ImportID, File: d.File, Digest: d.Digest, ImportedBy: d.ImportedBy,
	}
}

func showDifferenceTotal(t *imports.OpenTotal) DifferenceTotal {
	return DifferenceTotal{Currency: t.Currency, Count: t.Count, Amount: &t.Amount, Oldest: t.Oldest.UTC()}
}

// ListDifferences implements ServerInterface.
func (s *Server) ListDifferences(w http.ResponseWriter, r *http.Request, params ListDifferencesParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		asWord := strings.NewReplacer(" ", "_", "-", "_").Replace
		filter := imports.Filter{
			State: cmp.Or(asWord(strings.ToLower(params.State)),
				imports.Open), Kind: imports.Kind(asWord(strings.ToLower(params.Kind))),
			Assignee: params.Assignee, Source: params.Source, ImportID: params.ImportID,
		}
		page, err := readPage(params.Limit, params.Cursor)
		switch {
		case err != nil:
			return nil, err
		case !slices.Contains([]string{imports.Open, imports.Resolved, imports.WrittenOff}, filter.State):
			return nil, problem(http.StatusBadRequest, "state is %q: give open, resolved or written_off", params.State)
		case filter.Kind != "" && !slices.Contains(imports.Kinds, filter.Kind):
			return nil, problem(http.StatusBadRequest, "kind is %q: give one of %v", params.Kind, imports.Kinds)
		}
		totals, err := imports.OpenTotals(ctx, tx)
		if err != nil {
			return nil, err
		}
		found, err := imports.Differences(ctx, tx, filter, page.After, page.fetchLimit())
		found, next := cut(page, found, func(last *imports.Difference) cursor { return cursor{After: last.ID} })
		return DifferenceList{Items: each(found, s.showDifference), Next: next, Totals: each(totals, showDifferenceTotal)}, err
	})
}

func findDifference(ctx context.Context, tx pgx.Tx, id int64) (*imports.Difference, error) {
	found, err := imports.FindDifference(ctx, tx, id)
	if err == nil && found == nil {
		err = problem(http.StatusNotFound, "there is no difference %d", id)
	}
	return found, err
}

func (s *Server) differenceWithHistory(ctx context.Context, tx pgx.Tx, id int64) (any, error) {
	found, err := findDifference(ctx, tx, id)
	if err != nil {
		return nil, err
	}
	steps, _, err := history.Of(ctx, tx, imports.Target(id), 0)
	shown := s.showDifference(found)
	shown.History = each(steps, showStep)
	return shown, err
}

// GetDifference implements ServerInterface.
func (s *Server) GetDifference(w http.ResponseWriter, r *http.Request, id int64) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) { return s.differenceWithHistory(ctx, tx, id) })
}

// actOn runs an operator's action on a difference, and replies with what it has become.
func (s *Server) actOn(w http.ResponseWriter, r *http.Request, id int64, note string, act func(context.Context, imports.Action) error) {
	s.change(w, r, http.StatusOK, func(ctx context.Context, tx pgx.Tx) (_ any, err error) {
		action := imports.Action{Tx: tx, Actor: actor(r), Note: note}
		if action.Difference, err = findDifference(ctx, tx, id); err != nil {
			return nil, err
		}
		if action.Settings, err = s.importSettings(ctx, tx); err != nil {
			return nil, err
		}
		if err := checkNote(note, false); err != nil {
			return nil, err
		}
		if err := act(ctx, action); err != nil {
			return nil, importProblem(err)
		}
		return s.differenceWithHistory(ctx, tx, id)
	})
}

// AssignDifference implements ServerInterface.
func (s *Server) AssignDifference(w http.ResponseWriter, r *http.Request, id int64) {
	var request AssignRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.actOn(w, r, id, request.Note, func(ctx context.Context, a imports.Action) error {
		if len(request.Assignee) > 100 {
			return problem(http.StatusBadRequest, "an assignee may have at most 100 bytes")
		}
		return a.Assign(ctx, report.Printable(request.Assignee))
	})
}

// NoteDifference implements ServerInterface.
func (s *Server) NoteDifference(w http.ResponseWriter, r *http.Request, id int64) {
	var request NoteRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.actOn(w, r, id, request.Note, func(ctx context.Context, a imports.Action) error {
		if err := checkNote(request.Note, true); err != nil {
			return err
		}
		return a.AddNote(ctx)
	})
}

// MatchDifference implements ServerInterface.
func (s *Server) MatchDifference(w http.ResponseWriter, r *http.Request, id int64) {
	var request MatchRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.actOn(w, r, id, request.Note, func(ctx context.Context, a imports.Action) error {
		key := ledger.Key{ID: strings.TrimSpace(request.EventID), Source: request.Source}
		if key.ID == "" || !storable(key.ID) {
			return problem(http.StatusBadRequest, "give the id of the event that it is, as event_id")
		}
		return a.Match(ctx, key)
	})
}

// WriteOffDifference implements ServerInterface.
func (s *Server) WriteOffDifference(w http.ResponseWriter, r *http.Request, id int64) {
	var request WriteOffRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.actOn(w, r, id, request.Note, func(ctx context.Context, a imports.Action) error {
		if err := checkNote(request.Note, true); err != nil {
			return err
		}
		if request.Amount != nil && *request.Amount != a.Amount {
			return problem(http.StatusConflict, "its amount is now %s, and nothing was done",
				a.Rules.Assets.Money(a.Amount, a.Currency))
		}
		return a.WriteOff(ctx, strings.TrimSpace(request.Account))
	})
}

// GetCash implements ServerInterface.
func (s *Server) GetCash(w http.ResponseWriter, r *http.Request) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		head, err := journal.ReadHead(ctx, tx)
		if err != nil {
			return nil, err
		}
		positions, err := imports.Positions(ctx, tx, s.Rules.Last())
		return CashList{Seq: head.Seq, Items: each(positions, func(p *imports.Position) CashPosition {
			return CashPosition{
				Processor: p.Processor, Currency: p.Currency, Receivable: p.Amounts[imports.Receivable], AtProcessor: p.Amounts[imports.AtProcessor],
				InReserve: p.Amounts[imports.InReserve], InTransit: p.Amounts[imports.InTransit], InBank: p.Amounts[imports.InBank],
				Unexplained: p.Amounts[imports.InSuspense],
			}
		})}, err
	})
}
