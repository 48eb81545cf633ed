package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// ShowBalance converts a balance to its API form.
func ShowBalance(b *journal.Balance) Balance {
	return Balance{Account: b.Account, Currency: b.Currency, Debits: &b.Debits, Credits: &b.Credits, Balance: b.Net()}
}

// showRolled gives each balance its opening, if the period has a start.
func showRolled(p periods.Period, balances []journal.Rolled) []Balance {
	return each(balances, func(r journal.Rolled) Balance {
		shown := ShowBalance(r.Balance)
		if !p.First.IsZero() {
			shown.Opening = r.Opening.Net()
		}
		return shown
	})
}

// ListBalances implements ServerInterface.
func (s *Server) ListBalances(w http.ResponseWriter, r *http.Request, params ListBalancesParams) {
	s.readBooks(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		period, err := bounds{params.Period, params.From, params.Through, params.At, params.EffectiveAt, params.ThroughSeq}.read(ctx, tx, page.cursor)
		if err != nil {
			return nil, err
		}
		filter := journal.Filter{Prefix: params.Prefix, Currency: strings.ToUpper(params.Currency), After: page.balanceKey()}
		view := period.Closing
		balances, err := period.Balances(ctx, tx, filter, page.fetchLimit())
		balances, next := cut(page, balances, func(last journal.Rolled) cursor {
			return cursor{Account: last.Account, Currency: last.Currency, Seq: &view.Seq, ByThen: view.EffectiveAt}
		})
		return BalanceList{Seq: view.Seq, Period: showBounds(period), Items: showRolled(period, balances), Next: next}, err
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
	s.readBooks(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		period, err := bounds{params.Period, params.From, params.Through, params.At, params.EffectiveAt, params.ThroughSeq}.read(ctx, tx, cursor{})
		if err != nil {
			return nil, err
		}
		balances, err := period.Balances(ctx, tx, journal.Filter{Account: account}, maxLimit)
		if err == nil && len(balances) == 0 {
			err = knownAccount(ctx, tx, account)
		}
		if err != nil {
			return nil, err
		}
		open, err := dlq.Touching(ctx, tx, account)
		return Account{
			Account: account, Seq: period.Closing.Seq, Period: showBounds(period), Balances: showRolled(period, balances), OpenEvents: open,
		}, err
	})
}

// GetStatement implements ServerInterface.
func (s *Server) GetStatement(w http.ResponseWriter, r *http.Request, account string, params GetStatementParams) {
	s.readBooks(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		if r.URL.Query().Get("effective_at") != "" {
			return nil, problem(http.StatusBadRequest, "a statement runs in the order of booking, and takes no effective_at: give a period, or use /v1/exports/statement")
		}
		period, err := bounds{params.Period, params.From, params.Through, params.At, "", params.ThroughSeq}.read(ctx, tx, page.cursor)
		if err != nil {
			return nil, err
		}
		if err := knownAccount(ctx, tx, account); err != nil {
			return nil, err
		}
		key := ledger.BalanceKey{Account: account, Currency: strings.ToUpper(params.Currency)}
		from := journal.Place{Seq: page.After, Nth: page.Nth, NewestFirst: params.NewestFirst}
		shown := Statement{Account: account, Seq: period.Closing.Seq, Period: showBounds(period)}
		var lines []journal.StatementLine
		var more bool
		if period.IsZero() {
			lines, more, err = journal.Statement(ctx, tx, period.Closing, key, from, page.limit)
		} else if shown.Balances, err = periodBalances(ctx, tx, period, key, &page.cursor, from.NewestFirst); err == nil {
			lines, more, err = period.Statement(ctx, tx, key, from, page.Running, page.limit)
		}
		shown.Next = nextCursor(lines, more, func(last journal.StatementLine) cursor {
			return cursor{After: last.Seq, Nth: last.Nth, Seq: &shown.Seq, Running: page.Running}
		})
		shown.Items = each(lines, func(l journal.StatementLine) StatementLine { return showStatementLine(period, l) })
		return shown, err
	})
}

// periodBalances gives an account's balances at both ends of a period. A first page takes its running balances from them.
func periodBalances(ctx context.Context, tx pgx.Tx, p periods.Period, key ledger.BalanceKey, page *cursor, newestFirst bool) ([]PeriodBalance, error) {
	balances, err := p.Balances(ctx, tx, journal.Filter{Account: key.Account, Currency: key.Currency}, maxLimit)
	if page.Running == nil {
		page.Running = journal.RunningOf(each(balances, func(r journal.Rolled) *journal.Balance {
			if newestFirst {
				return r.Balance
			}
			return r.Opening
		}))
	}
	return each(balances, func(r journal.Rolled) PeriodBalance {
		return PeriodBalance{Currency: r.Currency, Opening: r.Opening.Net(), Closing: r.Net()}
	}), err
}

func showStatementLine(p periods.Period, l journal.StatementLine) StatementLine {
	shown := StatementLine{
		Seq: l.Seq, BookedAt: l.BookedAt.UTC(), OccurredAt: l.OccurredAt.UTC(), EventID: l.Key.ID, Source: l.Key.Source,
		Type: l.Type, PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(), Subject: showSubject(l.Subject),
		Reverses: l.Reverses,
		Currency: l.Currency, Debit: max(l.Amount, 0), Credit: max(-l.Amount, 0), Balance: l.Balance.Net(),
	}
	if !p.IsZero() {
		shown.Date, shown.Late = p.Calendar.DateOf(l.Entry)
	}
	return shown
}

// GetTrialBalance implements ServerInterface.
func (s *Server) GetTrialBalance(w http.ResponseWriter, r *http.Request, params GetTrialBalanceParams) {
	s.readBooks(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		period, err := bounds{params.Period, params.From, params.Through, params.At, params.EffectiveAt, params.ThroughSeq}.read(ctx, tx, cursor{})
		if err != nil {
			return nil, err
		}
		totals, err := journal.Trial(ctx, tx, period.Closing)
		trial := TrialBalance{Seq: period.Closing.Seq, Period: showBounds(period), Balanced: true}
		for _, total := range totals {
			trial.Items = append(trial.Items, TrialTotal{Currency: total.Currency, Debits: &total.Debits, Credits: &total.Credits})
			trial.Balanced = trial.Balanced && total.Net().Sign() == 0
		}
		return trial, err
	})
}
