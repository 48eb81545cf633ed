package merchants

import (
	"context"
	"math/big"
	"slices"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// Cover is what a payout covers: all that moved the merchant's available money since the payout before it.
// A payout whose money had come back by then does not count as the one before.
//
// BroughtForward, plus the lines, less Amount, is CarriedForward.
type Cover struct {
	*Merchant
	Currency       string
	After, Seq     int64 // the entries of the payout before, or 0, and of this one
	Amount         int64 // with its fee
	TakenLater     int64 // by its later entries, which the next payout covers; negative if money came back
	BroughtForward *big.Int
	CarriedForward *big.Int
}

// CoverOf gives nil unless the payout is the merchant's and has taken money from it. after is a Cover's After, if that
// is known from an earlier page.
func (m *Merchant) CoverOf(ctx context.Context, db postgres.DB, payoutID string, after *int64) (*Cover, error) {
	payout, err := totals.Find(ctx, db, ledger.Subject{Kind: ledger.PayoutKind, ID: payoutID})
	if err != nil || payout == nil || payout.MerchantID != m.ID {
		return nil, err
	}
	postings, err := journal.PostingsOf(ctx, db, payout.Number, m.available())
	taking, _ := takingOf(postings)
	if err != nil || taking == nil {
		return nil, err
	}
	c := &Cover{Merchant: m, Currency: payout.Currency, Seq: taking.Seq, Amount: taking.Amount}
	for _, posting := range postings {
		if posting.Seq > c.Seq {
			c.TakenLater += posting.Amount
		}
	}
	if after != nil {
		c.After = *after
	} else if c.After, err = c.payoutBefore(ctx, db); err != nil {
		return nil, err
	}
	if c.BroughtForward, err = c.availableAt(ctx, db, c.After); err == nil {
		c.CarriedForward, err = c.availableAt(ctx, db, c.Seq)
	}
	return c, err
}

func (m *Merchant) available() string { return m.Rules.Merchant().Name(m.ID) }

// takingOf finds the posting with which a payout last began to take money, and reports whether it still has some.
func takingOf(postings []*journal.Posted) (taking *journal.Posted, stands bool) {
	var taken int64
	for _, posting := range postings {
		if taken <= 0 && posting.Amount > 0 {
			taking = posting
		}
		taken += posting.Amount
	}
	return taking, taken > 0
}

func (c *Cover) payoutBefore(ctx context.Context, db postgres.DB) (seq int64, err error) {
	for walk := (journal.Walk{Accounts: []string{c.available()}, Currency: c.Currency, Past: c.Seq, NewestFirst: true}); ; {
		entries, err := walk.Next(ctx, db, ledger.MaxLines)
		if err != nil || len(entries) == 0 {
			return 0, err
		}
		for _, entry := range entries {
			if walk.Past = entry.Seq; !entry.Subject.IsPayout() {
				continue
			}
			postings, err := journal.PostingsOf(ctx, db, entry.PaymentNumber, c.available())
			taking, stands := takingOf(slices.DeleteFunc(postings, func(p *journal.Posted) bool { return p.Seq >= c.Seq }))
			if err != nil || stands && taking.Seq == entry.Seq {
				return entry.Seq, err
			}
		}
	}
}

func (c *Cover) availableAt(ctx context.Context, db postgres.DB, seq int64) (*big.Int, error) {
	filter := journal.Filter{Account: c.available(), Currency: c.Currency}
	balance, err := postgres.First(journal.List(ctx, db, journal.View{Seq: seq}, filter, 1))
	if balance == nil {
		return new(big.Int), err
	}
	return balance.Net(), err
}

// Page gives the next lines after the entry past. Only an empty page is the end.
func (c *Cover) Page(ctx context.Context, db postgres.DB, past int64, limit int) ([]Line, error) {
	walk := journal.Walk{Accounts: []string{c.available()}, Currency: c.Currency, Past: max(past, c.After)}
	entries, err := walk.Next(ctx, db, limit)
	if err != nil {
		return nil, err
	}
	return c.describe(ctx, db, slices.DeleteFunc(entries, func(e *journal.Entry) bool { return e.Seq >= c.Seq }))
}
