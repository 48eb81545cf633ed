package api

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq"
	"ledger/internal/dlq/jobs"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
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
	outcomes, followers, outcomesErr := jobs.Outcomes(ctx, tx, job.ID)
	departs, err := jobs.Departs(ctx, tx, job)
	if len(followers) == 0 {
		followers = nil
	}
	return Job{
		ID: job.ID, State: job.State, Action: string(job.Action), Actor: job.Actor, Note: job.Note, DryRun: job.DryRun, Rate: job.Rate,
		Total: job.Total, Done: job.Done, Outcomes: outcomes, Followers: followers, StartedAt: job.StartedAt.UTC(),
		FinishedAt: job.FinishedAt.UTC(), PreviewID: job.PreviewID, RunID: job.RunID, DiffersFromPreview: departs, Filter: job.Filter,
	}, cmp.Or(outcomesErr, err)
}

// StartReplay implements ServerInterface.
func (s *Server) StartReplay(w http.ResponseWriter, r *http.Request) {
	s.startJob(w, r, history.Replay)
}

// StartDiscard implements ServerInterface.
func (s *Server) StartDiscard(w http.ResponseWriter, r *http.Request) {
	s.startJob(w, r, history.Discard)
}

// readJobRequest refuses a filter that has gone missing on the way, since the job would take every letter.
func readJobRequest(w http.ResponseWriter, r *http.Request, action history.Action) (request JobRequest, read bool) {
	text, read := readBody(w, r)
	if !read {
		return request, false
	}
	if jsontext.Value(text).Kind() != '{' {
		fail(w, r, problem(http.StatusBadRequest, `send the filter as a JSON body, such as {"reason": "unknown_type"}, or {} for all open letters`))
		return request, false
	}
	var sent map[string]any
	if !parseJSON(w, r, text, &request) || !parseJSON(w, r, text, &sent) {
		return request, false
	}
	filters := []string{"reason", "payment_id", "subject", "merchant_id", "since", "until", "preview_id"}
	// Some clients write null for each field that they leave out, and a replay has always taken that.
	takesNull := action == history.Replay && slices.ContainsFunc(filters, func(name string) bool { return sent[name] != nil })
	for _, name := range filters {
		if value, given := sent[name]; given && (value == "" || value == 0.0 || value == nil && !takesNull) {
			fail(w, r, problem(http.StatusBadRequest, "%s is empty, so it would choose every letter: give a value, or leave it out", name))
			return request, false
		}
	}
	return request, true
}

func (s *Server) startJob(w http.ResponseWriter, r *http.Request, action history.Action) {
	request, read := readJobRequest(w, r, action)
	if !read {
		return
	}
	s.change(w, r, http.StatusAccepted, func(ctx context.Context, tx pgx.Tx) (any, error) {
		filter, err := s.readFilter(SummarizeLettersParams{
			Reason: request.Reason, PaymentID: request.PaymentID, Subject: request.Subject, MerchantID: request.MerchantID,
			Since: request.Since, Until: request.Until,
		})
		if err := cmp.Or(err, s.checkJob(request, action, filter)); err != nil {
			return nil, err
		}
		job := &jobs.Job{
			Action: action, Actor: actor(r), Note: request.Note, DryRun: request.DryRun, Rate: cmp.Or(request.Rate, defaultRate),
			Redact: request.Redact, PreviewID: request.PreviewID, Filter: showFilter(request, filter),
		}
		if job.PreviewID == 0 {
			job, err = jobs.Start(ctx, tx, *job, filter)
		} else if job, err = jobs.Follow(ctx, tx, *job); errors.Is(err, jobs.ErrNoPreview) || errors.Is(err, jobs.ErrStale) {
			err = problem(http.StatusConflict, "nothing was started, because %v: preview it again", err)
		} else if errors.Is(err, jobs.ErrStarted) {
			err = problem(http.StatusConflict, "nothing was started, because %v", err)
		}
		if err != nil {
			return nil, err
		}
		return showJob(ctx, tx, job)
	})
}

// showFilter gives the parts of a request that choose letters, with moments in place of ages such as 48h.
func showFilter(request JobRequest, filter dlq.Filter) map[string]string {
	shown := map[string]string{
		"reason": string(filter.Reason), "payment_id": request.PaymentID, "subject": request.Subject, "merchant_id": request.MerchantID,
	}
	for name, moment := range map[string]time.Time{"since": filter.Since, "until": filter.Until} {
		if !moment.IsZero() {
			shown[name] = moment.UTC().Format(time.RFC3339Nano)
		}
	}
	maps.DeleteFunc(shown, func(_, value string) bool { return value == "" })
	return shown
}

func (s *Server) checkJob(request JobRequest, action history.Action, filter dlq.Filter) error {
	switch {
	case request.Rate < 0 || request.Rate > maxRate:
		return problem(http.StatusBadRequest, "rate is %d: give 1 to %d letters a second", request.Rate, maxRate)
	case request.PreviewID != 0 && (request.DryRun || filter != dlq.Filter{State: dlq.Open}):
		return problem(http.StatusBadRequest, "preview_id chooses the letters: give no filter and no dry_run with it")
	case request.Redact && action != history.Discard:
		return problem(http.StatusBadRequest, "only a discard takes redact")
	case action == history.Discard && s.Rules.Last().OfSchema1: // an instance of that release would replay the job's letters
		return problem(http.StatusConflict, "letters can be discarded in bulk once the upgrade is finished: run `ledger migrate` again")
	}
	return checkNote(request.Note, action == history.Discard && !request.DryRun)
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
func (s *Server) readJob(w http.ResponseWriter, r *http.Request, id int64, params ListReplayItemsParams, list func(context.Context, pgx.Tx, *jobs.Job, page) (any, error)) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		job, err := jobs.Find(ctx, tx, id)
		if err := cmp.Or(pageErr, knownJob(id, job, err)); err != nil {
			return nil, err
		}
		return list(ctx, tx, job, page)
	})
}

// SummarizeReplay implements ServerInterface.
func (s *Server) SummarizeReplay(w http.ResponseWriter, r *http.Request, id int64) {
	s.readJob(w, r, id, ListReplayItemsParams{}, func(ctx context.Context, tx pgx.Tx, _ *jobs.Job, _ page) (any, error) {
		return summarize(ctx, tx, dlq.Filter{JobID: id})
	})
}

// ListReplayItems implements ServerInterface.
func (s *Server) ListReplayItems(w http.ResponseWriter, r *http.Request, id int64, params ListReplayItemsParams) {
	s.listItems(w, r, id, params, jobs.Items)
}

// ListReplayFollowers implements ServerInterface.
func (s *Server) ListReplayFollowers(w http.ResponseWriter, r *http.Request, id int64, params ListReplayFollowersParams) {
	s.listItems(w, r, id, ListReplayItemsParams(params), jobs.Followers)
}

type itemReader func(ctx context.Context, db postgres.DB, id, after int64, limit int) ([]*jobs.Item, error)

func (s *Server) listItems(w http.ResponseWriter, r *http.Request, id int64, params ListReplayItemsParams, read itemReader) {
	s.readJob(w, r, id, params, func(ctx context.Context, tx pgx.Tx, _ *jobs.Job, page page) (any, error) {
		items, err := read(ctx, tx, id, page.After, page.fetchLimit())
		items, next := cut(page, items, func(last *jobs.Item) cursor { return cursor{After: last.Position} })
		return JobItemList{Next: next, Items: each(items, func(item *jobs.Item) JobItem {
			return JobItem{LetterID: item.LetterID, EventID: item.EventID, Type: item.Type, Outcome: item.Outcome, Reason: item.Reason}
		})}, err
	})
}

// ListReplayChanges implements ServerInterface.
func (s *Server) ListReplayChanges(w http.ResponseWriter, r *http.Request, id int64, params ListReplayChangesParams) {
	s.readJob(w, r, id, ListReplayItemsParams(params), func(ctx context.Context, tx pgx.Tx, job *jobs.Job, page page) (any, error) {
		changes, err := jobs.Changes(ctx, tx, job, page.balanceKey(), page.fetchLimit())
		changes, next := cut(page, changes, func(last *jobs.Change) cursor {
			return cursor{Account: last.Posted.Account, Currency: last.Posted.Currency}
		})
		return JobChangeList{Next: next, Items: each(changes, func(c *jobs.Change) JobChange {
			shown := JobChange{Account: c.Posted.Account, Currency: c.Posted.Currency, Change: c.Posted.Net()}
			if job.PreviewID != 0 {
				shown.Previewed = c.Previewed.Net()
			}
			return shown
		})}, err
	})
}
