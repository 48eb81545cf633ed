package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq/jobs"
	"ledger/internal/store/journal"
)

const (
	defaultRate = 2000
	maxRate     = 1_000_000
)

func knownJob(id int64, job *jobs.Job, err error) error {
	if err == nil && job == nil {
		return problem(http.StatusNotFound, "there is no bulk replay %d", id)
	}
	return err
}

func showJob(ctx context.Context, tx pgx.Tx, job *jobs.Job) (Job, error) {
	outcomes, err := jobs.Outcomes(ctx, tx, job.ID)
	return Job{
		ID: job.ID, State: job.State, Actor: job.Actor, Note: job.Note, DryRun: job.DryRun, Rate: job.Rate, Total: job.Total,
		Done: job.Done, Outcomes: outcomes, StartedAt: job.StartedAt.UTC(), FinishedAt: job.FinishedAt.UTC(),
	}, err
}

// StartReplay implements ServerInterface.
func (s *Server) StartReplay(w http.ResponseWriter, r *http.Request) {
	var request JobRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.change(w, r, http.StatusAccepted, func(ctx context.Context, tx pgx.Tx) (any, error) {
		filter, err := s.readFilter(SummarizeLettersParams{
			Reason: request.Reason, PaymentID: request.PaymentID, Subject: request.Subject, MerchantID: request.MerchantID,
			Since: request.Since, Until: request.Until,
		})
		if err := cmp.Or(err, checkNote(request.Note, false)); err != nil {
			return nil, err
		}
		if request.Rate < 0 || request.Rate > maxRate {
			return nil, problem(http.StatusBadRequest, "rate is %d: give 1 to %d letters a second", request.Rate, maxRate)
		}
		wanted := jobs.Job{Actor: actor(r), Note: request.Note, DryRun: request.DryRun, Rate: cmp.Or(request.Rate, defaultRate)}
		job, err := jobs.Start(ctx, tx, wanted, filter)
		if err != nil {
			return nil, err
		}
		return showJob(ctx, tx, job)
	})
}

// GetReplay implements ServerInterface.
func (s *Server) GetReplay(w http.ResponseWriter, r *http.Request, id int64) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		job, err := jobs.Find(ctx, tx, id)
		if err := knownJob(id, job, err); err != nil {
			return nil, err
		}
		return showJob(ctx, tx, job)
	})
}

// CancelReplay implements ServerInterface.
func (s *Server) CancelReplay(w http.ResponseWriter, r *http.Request, id int64, params CancelReplayParams) {
	s.change(w, r, http.StatusOK, func(ctx context.Context, tx pgx.Tx) (any, error) {
		if err := checkNote(params.Note, false); err != nil {
			return nil, err
		}
		job, err := jobs.Cancel(ctx, tx, id, actor(r), params.Note)
		if err := knownJob(id, job, err); err != nil {
			return nil, err
		}
		return showJob(ctx, tx, job)
	})
}

// readJob answers with a page of something that belongs to a job.
func (s *Server) readJob(w http.ResponseWriter, r *http.Request, id int64, params ListReplayItemsParams, list func(context.Context, pgx.Tx, page) (any, error)) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		job, err := jobs.Find(ctx, tx, id)
		if err := cmp.Or(pageErr, knownJob(id, job, err)); err != nil {
			return nil, err
		}
		return list(ctx, tx, page)
	})
}

// ListReplayItems implements ServerInterface.
func (s *Server) ListReplayItems(w http.ResponseWriter, r *http.Request, id int64, params ListReplayItemsParams) {
	s.readJob(w, r, id, params, func(ctx context.Context, tx pgx.Tx, page page) (any, error) {
		items, err := jobs.Items(ctx, tx, id, page.After, page.fetchLimit())
		items, next := cut(page, items, func(last *jobs.Item) cursor { return cursor{After: last.Position} })
		return JobItemList{Next: next, Items: each(items, func(item *jobs.Item) JobItem {
			return JobItem{LetterID: item.LetterID, Outcome: item.Outcome, Reason: item.Reason}
		})}, err
	})
}

// ListReplayChanges implements ServerInterface.
func (s *Server) ListReplayChanges(w http.ResponseWriter, r *http.Request, id int64, params ListReplayChangesParams) {
	s.readJob(w, r, id, ListReplayItemsParams(params), func(ctx context.Context, tx pgx.Tx, page page) (any, error) {
		changes, err := jobs.Changes(ctx, tx, id, page.balanceKey(), page.fetchLimit())
		changes, next := cut(page, changes, func(last *journal.Balance) cursor { return cursor{Account: last.Account, Currency: last.Currency} })
		return JobChangeList{Next: next, Items: each(changes, func(c *journal.Balance) JobChange {
			return JobChange{Account: c.Account, Currency: c.Currency, Change: c.Net()}
		})}, err
	})
}
