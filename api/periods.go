package api

import (
	"cmp"
	"context"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/periods"
	"ledger/internal/store/approvals"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

func showPeriod(p periods.Period) Period {
	shown := Period{Period: p.Month(), TimeZone: p.Calendar.Zone.String(), EndsAt: p.Until.UTC(), Seq: p.Closing.Seq, Closed: p.Close != nil}
	shown.From, shown.Through = p.Dates()
	shown.First = p.Calendar.Last() == nil || p.Calendar.Closes[0].Month == p.Month()
	if c := p.Close; c != nil {
		shown.ClosedAt, shown.ClosedBy, shown.Hash = c.ClosedAt.UTC(), c.Actor, hex.EncodeToString(c.Hash)
		if shown.CanReopen = p.Calendar.Last().Month == p.Month(); c.Month == p.Month() {
			shown.Note, shown.Forced = c.Note, c.Forced
		} else {
			shown.ClosedWith = c.Month
		}
	} else if err := p.CanClose(); err != nil {
		shown.CannotClose = err.Error()
	}
	return shown
}

// ListPeriods implements ServerInterface.
func (s *Server) ListPeriods(w http.ResponseWriter, r *http.Request) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		calendar, err := periods.Read(ctx, tx)
		if err != nil {
			return nil, err
		}
		first, err := journal.FirstTime(ctx, tx)
		if err != nil {
			return nil, err
		}
		list := PeriodList{TimeZone: calendar.Zone.String(), Items: each(calendar.Months(first), showPeriod)}
		slices.Reverse(list.Items)
		list.RequireApproval, err = approvals.Required(ctx, tx)
		return list, err
	})
}

func readMonth(ctx context.Context, tx pgx.Tx, month string) (periods.Period, error) {
	return bounds{period: month}.read(ctx, tx, cursor{})
}

// check gives a month as it stands, with its checklist unless it is closed.
func (s *Server) check(ctx context.Context, month string) (shown Period, list *periods.Checklist, err error) {
	var period periods.Period
	read := func(tx pgx.Tx) (err error) {
		if period, err = readMonth(ctx, tx, month); err != nil {
			return err
		}
		steps, _, err := history.Of(ctx, tx, periods.Target(period.Month()), 0)
		shown, list = showPeriod(period), &periods.Checklist{Period: period}
		shown.History = each(steps, showStep)
		return err
	}
	if err := postgres.Snapshot(ctx, s.Pool, read); err != nil || shown.Closed {
		return shown, list, err
	}
	unread, err := s.Status.AwaitRead(ctx)
	if err != nil {
		return shown, nil, err
	}
	err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) error {
		rules, err := s.Rules.Current(ctx, tx)
		if err := cmp.Or(err, read(tx)); err != nil {
			return err
		}
		list, err = period.Check(ctx, tx, rules, unread)
		shown.Checklist = list.Checks
		return err
	})
	return shown, list, err
}

// GetPeriod implements ServerInterface.
func (s *Server) GetPeriod(w http.ResponseWriter, r *http.Request, month string) {
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		shown, _, err := s.check(ctx, month)
		return shown, err
	})
}

// ClosePeriod implements ServerInterface.
func (s *Server) ClosePeriod(w http.ResponseWriter, r *http.Request, month string) {
	var request CloseRequest
	if !readJSON(w, r, &request) {
		return
	}
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		if err := checkNote(request.Note, request.Force); err != nil {
			return nil, err
		}
		_, list, err := s.check(ctx, month)
		if err != nil {
			return nil, err
		}
		if err := list.CanClose(); err != nil {
			return nil, refusedWith(http.StatusConflict, err)
		}
		if unclear := list.Unclear(); len(unclear) > 0 && !request.Force {
			return nil, problem(http.StatusConflict, "%s was not closed, because of %s. Clear that, or force the close with a note "+
				"that says why not", list.Month(), strings.Join(unclear, ", "))
		}
		err = pgx.BeginTxFunc(ctx, s.Pool, postgres.Brief, func(tx pgx.Tx) error { return list.Close(ctx, tx, actor(r), request.Note) })
		if err != nil {
			return nil, refusedWith(http.StatusConflict, err)
		}
		go s.storeReports(context.WithoutCancel(ctx), month)
		shown, _, err := s.check(ctx, month)
		shown.Checklist = list.Checks
		return shown, err
	})
}

// ReopenPeriod implements ServerInterface.
func (s *Server) ReopenPeriod(w http.ResponseWriter, r *http.Request, month string) {
	var request NoteRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.change(w, r, http.StatusOK, func(ctx context.Context, tx pgx.Tx) (any, error) {
		period, err := readMonth(ctx, tx, month)
		if err := cmp.Or(err, checkNote(request.Note, true)); err != nil {
			return nil, err
		}
		if err := periods.Reopen(ctx, tx, period.Days, actor(r), request.Note); err != nil {
			return nil, refusedWith(http.StatusConflict, err)
		}
		if period, err = readMonth(ctx, tx, month); err != nil {
			return nil, err
		}
		return showPeriod(period), nil
	})
}
