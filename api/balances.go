package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// view chooses which entries a request counts. Later pages reuse the first page's view, which the cursor carries.
func view(ctx context.Context, tx pgx.Tx, from cursor, at, effectiveAt string, throughSeq *int64) (journal.View, error) {
	bookedBy, atErr := ParseMoment("at", at)
	occurredBy, effectiveErr := ParseMoment("effective_at", effectiveAt)
	if err := cmp.Or(atErr, effectiveErr); err != nil {
		return journal.View{}, err
	}
	head, err := journal.ReadHead(ctx, tx)
	if err != nil {
		return journal.View{}, err
	}

	seq := *cmp.Or(from.Seq, throughSeq, &head.Seq)
	switch {
	case seq < 0:
		return journal.View{}, problem(http.StatusBadRequest, "through_seq is %d: give 0 or more", seq)
	case seq > head.Seq:
		return journal.View{}, problem(http.StatusConflict, "the journal ends at entry %d, so an answer through %d could still change", head.Seq, seq)
	case from.Seq != nil:
		occurredBy = from.ByThen
	case !bookedBy.IsZero():
		then, err := journal.SeqAt(ctx, tx, bookedBy)
		if err != nil {
			return journal.View{}, err
		}
		seq = min(seq, then)
	}
	return journal.View{Seq: seq, IsHead: seq == head.Seq, EffectiveAt: occurredBy}, nil
}

// ShowBalance converts a balance to its API form.
func ShowBalance(b *journal.Balance) Balance {
	return Balance{Account: b.Account, Currency: b.Currency, Debits: &b.Debits, Credits: &b.Credits, Balance: b.Net()}
}

// ListBalances implements ServerInterface.
func (s *Server) ListBalances(w http.ResponseWriter, r *http.Request, params ListBalancesParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		view, err := view(ctx, tx, page.cursor, params.At, params.EffectiveAt, params.ThroughSeq)
		if err != nil {
			return nil, err
		}
		filter := journal.Filter{Prefix: params.Prefix, Currency: strings.ToUpper(params.Currency), After: page.balanceKey()}
		balances, err := journal.List(ctx, tx, view, filter, page.fetchLimit())
		balances, next := cut(page, balances, func(last *journal.Balance) cursor {
			return cursor{Account: last.Account, Currency: last.Currency, Seq: &view.Seq, ByThen: view.EffectiveAt}
		})
		return BalanceList{Seq: view.Seq, Items: each(balances, ShowBalance), Next: next}, err
	})
}

// knownAccount refuses an account with no postings and no pending events, so that a typo does not read as zero.
func knownAccount(ctx context.Context, tx pgx.Tx, account string) error {
	used, err := journal.List(ctx, tx, journal.View{IsHead: true}, journal.Filter{Account: account}, 1)
	if err != nil || len(used) > 0 {
		return err
	}
	if open, err := dlq.Touching(ctx, tx, account); err != nil || open > 0 {
		return err
	}
	return problem(http.StatusNotFound, "nothing was ever posted to %q: /v1/balances lists the accounts", account)
}

// GetAccount implements ServerInterface.
func (s *Server) GetAccount(w http.ResponseWriter, r *http.Request, account string, params GetAccountParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		view, err := view(ctx, tx, cursor{}, params.At, params.EffectiveAt, params.ThroughSeq)
		if err != nil {
			return nil, err
		}
		balances, err := journal.List(ctx, tx, view, journal.Filter{Account: account}, maxLimit)
		if err == nil && len(balances) == 0 {
			err = knownAccount(ctx, tx, account)
		}
		if err != nil {
			return nil, err
		}
		open, err := dlq.Touching(ctx, tx, account)
		return Account{Account: account, Seq: view.Seq, Balances: each(balances, ShowBalance), OpenEvents: open}, err
	})
}

// GetStatement implements ServerInterface.
func (s *Server) GetStatement(w http.ResponseWriter, r *http.Request, account string, params GetStatementParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		if r.URL.Query().Get("effective_at") != "" {
			return nil, problem(http.StatusBadRequest, "a statement runs in the order of booking, and takes no effective_at: /v1/exports/statement does")
		}
		view, err := view(ctx, tx, page.cursor, params.At, "", params.ThroughSeq)
		if err != nil {
			return nil, err
		}
		if err := knownAccount(ctx, tx, account); err != nil {
			return nil, err
		}
		key := ledger.BalanceKey{Account: account, Currency: strings.ToUpper(params.Currency)}
		from := journal.Place{Seq: page.After, Nth: page.Nth, NewestFirst: params.NewestFirst}
		lines, more, err := journal.Statement(ctx, tx, view, key, from, page.limit)
		next := nextCursor(lines, more, func(last journal.StatementLine) cursor {
			return cursor{After: last.Seq, Nth: last.Nth, Seq: &view.Seq}
		})
		return Statement{Account: account, Seq: view.Seq, Next: next, Items: each(lines, func(l journal.StatementLine) StatementLine {
			return StatementLine{
				Seq: l.Seq, BookedAt: l.BookedAt.UTC(), OccurredAt: l.OccurredAt.UTC(), EventID: l.Key.ID, Source: l.Key.Source,
				Type: l.Type, PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(), Subject: showSubject(l.Subject),
				Reverses: l.Reverses,
				Currency: l.Currency, Debit: max(l.Amount, 0), Credit: max(-l.Amount, 0), Balance: l.Balance.Net(),
			}
		})}, err
	})
}

// GetTrialBalance implements ServerInterface.
func (s *Server) GetTrialBalance(w http.ResponseWriter, r *http.Request, params GetTrialBalanceParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		view, err := view(ctx, tx, cursor{}, params.At, params.EffectiveAt, params.ThroughSeq)
		if err != nil {
			return nil, err
		}
		totals, err := journal.Trial(ctx, tx, view)
		trial := TrialBalance{Seq: view.Seq, Balanced: true}
		for _, total := range totals {
			trial.Items = append(trial.Items, TrialTotal{Currency: total.Currency, Debits: &total.Debits, Credits: &total.Credits})
			trial.Balanced = trial.Balanced && total.Net().Sign() == 0
		}
		return trial, err
	})
}
