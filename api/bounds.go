package api

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/financials"
	"ledger/internal/finance/periods"
	"ledger/internal/store/journal"
)

// bounds are the parameters that choose which entries a request counts: days of the books, or else instants.
type bounds struct {
	period, from, through string
	at, effectiveAt       string
	throughSeq            *int64
}

// read gives those entries. With instants, the period has no days and no calendar. Later pages keep the first page's
// last entry, which the cursor carries.
func (b bounds) read(ctx context.Context, tx pgx.Tx, page cursor) (periods.Period, error) {
	days, err := periods.ParseDays(b.period, b.from, b.through)
	switch {
	case err != nil:
		return periods.Period{}, badRequest(err)
	case !days.IsZero() && b.at+b.effectiveAt != "":
		return periods.Period{}, problem(http.StatusBadRequest, "at and effective_at cannot narrow a period: give one or the other")
	}
	view, err := b.view(ctx, tx, page)
	if err != nil || days.IsZero() {
		return periods.Period{Span: journal.Span{Closing: view}}, err
	}
	calendar, err := periods.Read(ctx, tx)
	if err != nil {
		return periods.Period{}, err
	}
	return calendar.Period(days).Through(view.Seq), nil
}

func (b bounds) view(ctx context.Context, tx pgx.Tx, page cursor) (journal.View, error) {
	bookedBy, atErr := ParseMoment("at", b.at)
	occurredBy, effectiveErr := ParseMoment("effective_at", b.effectiveAt)
	if err := cmp.Or(atErr, effectiveErr); err != nil {
		return journal.View{}, err
	}
	head, err := journal.ReadHead(ctx, tx)
	if err != nil {
		return journal.View{}, err
	}

	seq := *cmp.Or(page.Seq, b.throughSeq, &head.Seq)
	switch {
	case seq < 0:
		return journal.View{}, problem(http.StatusBadRequest, "through_seq is %d: give 0 or more", seq)
	case seq > head.Seq:
		return journal.View{}, problem(http.StatusConflict, "the journal ends at entry %d, so an answer through %d could still change", head.Seq, seq)
	case page.Seq != nil:
		occurredBy = page.ByThen
	case !bookedBy.IsZero():
		then, err := journal.SeqAt(ctx, tx, bookedBy)
		if err != nil {
			return journal.View{}, err
		}
		seq = min(seq, then)
	}
	return journal.View{Seq: seq, IsHead: seq == head.Seq, EffectiveAt: occurredBy}, nil
}

// showBounds is nil unless the request named days.
func showBounds(p periods.Period) *Bounds {
	if p.IsZero() {
		return nil
	}
	shown := &Bounds{Name: p.Name(), TimeZone: p.Calendar.Zone.String(), Closed: p.Close != nil}
	shown.From, shown.Through = p.Dates()
	return shown
}

// refusedWith gives a refusal of periods or reports a status. Any other error stays as it is.
func refusedWith(status int, err error) error {
	if errors.As(err, new(periods.Refusal)) || errors.As(err, new(financials.Refusal)) {
		return problem(status, "%v", err)
	}
	return err
}

func badRequest(err error) error { return refusedWith(http.StatusBadRequest, err) }

// dateEntries gives entries the days on which they count.
func dateEntries(calendar *periods.Calendar, entries []Entry) {
	for i, e := range entries {
		entries[i].Date, entries[i].Late = calendar.DateOf(&journal.Entry{Seq: e.Seq, OccurredAt: e.OccurredAt})
		if entries[i].Late {
			entries[i].OwnDate = e.OccurredAt.In(calendar.Zone).Format(time.DateOnly)
		}
	}
}

// readBooks is read for a route that takes bounds. With any of them, the replica may answer.
func (s *Server) readBooks(w http.ResponseWriter, r *http.Request, do func(context.Context, pgx.Tx) (any, error)) {
	query := r.URL.Query()
	given := func(name string) bool { return query.Get(name) != "" }
	if !slices.ContainsFunc([]string{"period", "from", "through", "at", "effective_at", "through_seq"}, given) {
		s.read(w, r, do)
		return
	}
	answer(w, r, http.StatusOK, func(ctx context.Context) (body any, err error) {
		err = s.Reads.Snapshots(ctx)(ctx, func(tx pgx.Tx) (err error) {
			body, err = do(ctx, tx)
			return err
		})
		return body, err
	})
}
