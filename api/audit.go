package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/store/history"
)

// ListAudit implements ServerInterface.
func (s *Server) ListAudit(w http.ResponseWriter, r *http.Request, params ListAuditParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		since, sinceErr := ParseMoment("since", params.Since)
		until, untilErr := ParseMoment("until", params.Until)
		if err := cmp.Or(pageErr, sinceErr, untilErr); err != nil {
			return nil, err
		}
		filter := history.Filter{Actor: params.Actor, Action: strings.ToLower(params.Action), Since: since, Until: until, Grouped: params.Grouped}
		if filter.Action != "" && !slices.Contains(history.OperatorActions, history.Action(filter.Action)) {
			return nil, problem(http.StatusBadRequest, "action is %q: give one of %v", params.Action, history.OperatorActions)
		}
		steps, more, err := history.Audit(ctx, tx, filter, cmp.Or(page.After, math.MaxInt64), page.limit)
		next := nextCursor(steps, more, func(last *history.Step) cursor { return cursor{After: last.ID} })
		return StepList{Items: each(steps, showStep), Next: next}, err
	})
}
