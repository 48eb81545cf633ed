package api

import (
	"cmp"
	"context"
	"io"
	"math/big"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dlq"
	"ledger/internal/finance/export"
	"ledger/internal/finance/merchants"
	"ledger/internal/finance/periods"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// openMerchant gives a merchant that the caller may read, and how many events that concern it are waiting or dead.
// Its accounts are those of today's rules, or of a close if there is one.
func (s *Server) openMerchant(
	ctx context.Context, tx pgx.Tx, r *http.Request, id string, closed *periods.Close,
) (*merchants.Merchant, int64, error) {
	caller := callerOf(r)
	if caller.Role == merchant && caller.Merchant != id {
		return nil, 0, caller.onlyItsOwn()
	}
	rules, err := s.Rules.Current(ctx, tx)
	if err != nil {
		return nil, 0, err
	}
	m := merchants.New(id, rules, s.Rules)
	accounts := m.Accounts()
	if closed != nil {
		then, err := s.Rules.Version(ctx, tx, closed.RulesVersion)
		if err != nil {
			return nil, 0, err
		}
		if then.Merchant().IsOwedTo("merchant_id") {
			m = merchants.New(id, then, s.Rules)
		}
	}
	used, err := journal.Existing(ctx, tx, slices.Concat(accounts, m.Accounts()))
	if err != nil {
		return nil, 0, err
	}
	open, err := dlq.Touching(ctx, tx, rules.Merchant().Name(id))
	if err == nil && len(used) == 0 && open == 0 && caller.Role != merchant { // so that a typo does not read as zero
		err = problem(http.StatusNotFound, "no money of merchant %q is booked", id)
	}
	return m, open, err
}

// GetMerchant implements ServerInterface.
func (s *Server) GetMerchant(w http.ResponseWriter, r *http.Request, id string) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		m, open, err := s.openMerchant(ctx, tx, r, id, nil)
		if err != nil {
			return nil, err
		}
		positions, err := m.Positions(ctx, tx, journal.View{IsHead: true}, "")
		for _, position := range positions {
			err = cmp.Or(err, m.AddDue(ctx, tx, position))
		}
		return Merchant{MerchantID: id, OpenEvents: open, Positions: each(positions, showPosition)}, err
	})
}

func showPosition(p *merchants.Position) Position {
	of := func(role string) *big.Int { return cmp.Or(p.ByRole[role], new(big.Int)) }
	return Position{
		Currency: p.Currency, Available: of(merchants.Available), Pending: of(merchants.Pending), Reserved: of(merchants.Reserved),
		Held: of(merchants.Held), PayingOut: of(merchants.PayingOut), Total: p.Total,
		Due: each(p.Due, func(d merchants.Due) Due {
			return Due{Date: d.Day.Format(time.DateOnly), From: d.Role, Amount: d.Amount}
		}),
	}
}

func showMerchantLine(l merchants.Line) MerchantLine {
	return MerchantLine{
		OccurredAt: l.OccurredAt.UTC(), Type: l.Type, Reversal: l.Reverses != 0, EventID: l.Key.ID,
		PaymentID: l.Subject.PaymentID(), PayoutID: l.Subject.PayoutID(), Subject: showSubject(l.Subject), OrderID: l.OrderID,
		Currency: l.Currency, Gross: l.Gross(), Fee: l.Fee, Net: l.Net, Available: l.Available, Late: l.Late,
	}
}

// linePager gives the lines after an entry. A page may be short, and only an empty one is the end.
type linePager func(ctx context.Context, db postgres.DB, past int64, limit int) ([]merchants.Line, error)

// page gives the next lines, and leads on from them with a cursor if more follow.
func (read linePager) page(ctx context.Context, tx pgx.Tx, p page, next cursor) ([]MerchantLine, *string, error) {
	lines, err := read(ctx, tx, p.After, p.limit)
	if err != nil || len(lines) == 0 {
		return nil, nil, err
	}
	next.After = lines[len(lines)-1].Seq
	more, err := read(ctx, tx, next.After, 1)
	return each(lines, showMerchantLine), nextCursor(lines, len(more) > 0, func(merchants.Line) cursor { return next }), err
}

func wantsCSV(format string) bool { return strings.EqualFold(format, "csv") }

// GetMerchantStatement implements ServerInterface.
func (s *Server) GetMerchantStatement(w http.ResponseWriter, r *http.Request, id string, params GetMerchantStatementParams) {
	var statement merchants.Statement
	read := func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		days, daysErr := periods.ParseDays(params.Period, params.From, params.Through)
		if err := cmp.Or(pageErr, badRequest(daysErr)); err != nil {
			return nil, err
		}
		calendar, err := periods.Read(ctx, tx)
		if err != nil {
			return nil, err
		}
		m, open, err := s.openMerchant(ctx, tx, r, id, calendar.Period(days).Close)
		if err != nil {
			return nil, err
		}
		statement = merchants.Statement{
			Merchant: m, Currency: strings.ToUpper(params.Currency), Period: calendar.Period(days).Through(*cmp.Or(page.Seq, &calendar.Head.Seq)),
		}
		statement.Period.Closing.IsHead = false // a file is read in several transactions
		if _, known := m.Rules.Assets.Exponent(statement.Currency); !known && params.Currency != "" {
			return nil, problem(http.StatusBadRequest, "currency is %q: give an ISO 4217 code, such as USD", params.Currency)
		}
		if wantsCSV(params.Format) {
			return nil, nil
		}
		balances, err := statement.Balances(ctx, tx)
		if err != nil {
			return nil, err
		}
		shown := MerchantStatement{MerchantID: id, TimeZone: calendar.Zone.String(), OpenEvents: open}
		shown.From, shown.Through = days.Dates()
		shown.Balances = each(balances, func(b merchants.PeriodBalance) PeriodBalance {
			return PeriodBalance{Currency: b.Currency, Opening: b.Opening, Closing: b.Closing}
		})
		shown.Items, shown.Next, err = linePager(statement.Page).page(ctx, tx, page, cursor{Seq: &statement.Period.Closing.Seq})
		return shown, err
	}

	switch strings.ToLower(params.Format) {
	case "", "json":
		s.readBooks(w, r, read)
	case "csv":
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		if err := postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) error { _, err := read(ctx, tx); return err }); err != nil {
			fail(w, r, err)
			return
		}
		attach(w, strings.TrimSuffix("statement-"+statement.Period.Name(), "-")+".csv")
		stream(w, r, csvType, func(to io.Writer) error {
			return export.MerchantCSV(r.Context(), s.Reads.Snapshots(r.Context()), statement, to)
		})
	default:
		fail(w, r, problem(http.StatusBadRequest, "format is %q: give json or csv", params.Format))
	}
}

// GetPayoutLines implements ServerInterface.
func (s *Server) GetPayoutLines(w http.ResponseWriter, r *http.Request, id, payoutID string, params GetPayoutLinesParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		m, _, err := s.openMerchant(ctx, tx, r, id, nil)
		if err != nil {
			return nil, err
		}
		cover, err := m.CoverOf(ctx, tx, payoutID, page.Start)
		if err != nil || cover == nil {
			return nil, cmp.Or[error](err, problem(http.StatusNotFound, "no payout %q has taken money of merchant %q",
				payoutID, id))
		}
		shown := PayoutLines{
			MerchantID: id, PayoutID: payoutID, Currency: cover.Currency, Amount: cover.Amount, TakenLater: cover.TakenLater,
			BroughtForward: cover.BroughtForward, CarriedForward: cover.CarriedForward,
		}
		shown.Items, shown.Next, err = linePager(cover.Page).page(ctx, tx, page, cursor{Start: &cover.After})
		return shown, err
	})
}

// ListPayable implements ServerInterface.
func (s *Server) ListPayable(w http.ResponseWriter, r *http.Request, params ListPayableParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		rules, err := s.Rules.Current(ctx, tx)
		if err := cmp.Or(pageErr, err); err != nil {
			return nil, err
		}
		filter := journal.Filter{Currency: strings.ToUpper(params.Currency), After: page.balanceKey()}
		switch _, known := rules.Assets.Exponent(filter.Currency); {
		case !rules.Merchant().IsOwedTo("merchant_id"):
			return nil, problem(http.StatusConflict, "the rules have no account merchant, with a liability for each {merchant_id}")
		case params.Currency != "" && !known:
			return nil, problem(http.StatusBadRequest, "currency is %q: give an ISO 4217 code, such as USD", params.Currency)
		case params.Minimum < 0 || params.Minimum > 0 && !known:
			return nil, problem(http.StatusBadRequest, "minimum is %d: give 0 or more, and the currency that it is in",
				params.Minimum)
		}
		payable, err := merchants.ListPayable(ctx, tx, rules, filter, params.Minimum, page.fetchLimit())
		payable, next := cut(page, payable, func(last merchants.Payable) cursor {
			return cursor{Account: last.Account, Currency: last.Currency}
		})
		open, openErr := dlq.TouchingEach(ctx, tx, each(payable, func(p merchants.Payable) string { return p.Account }))
		return PayableList{Next: next, Items: each(payable, func(p merchants.Payable) Payable {
			return Payable{MerchantID: p.MerchantID, Currency: p.Currency, Amount: p.Net(), PayoutID: p.PayoutID(),
				OpenEvents: open[p.Account]}
		})}, cmp.Or(err, openErr)
	})
}
