// Package export writes the books as files, for a spreadsheet or for hledger.
package export

import (
	"context"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const pageSize = 1000

// Books are the part of the ledger that a file shows.
type Books struct {
	Snapshot postgres.Snapshots
	Period   periods.Period // without days, it is only a view, and the files have no opening balance
	Assets   ledger.Assets
	Account  string // of a statement
	Prefix   string // of the accounts in a trial balance
	Currency string // empty for all
}

// pageReader gives the page after an item. A short page need not be the last.
type pageReader[T any] func(tx pgx.Tx, last T) (page []T, more bool, err error)

// pages yields a list's items. The journal up to a given seq never changes, so each page uses its own transaction, and a
// slow reader holds no connection.
func pages[T any](ctx context.Context, snapshot postgres.Snapshots, first T, read pageReader[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for last, more := first, true; more; {
			var page []T
			if err := snapshot(ctx, func(tx pgx.Tx) (err error) {
				page, more, err = read(tx, last)
				return err
			}); err != nil {
				yield(last, err)
				return
			}
			for _, last = range page {
				if !yield(last, nil) {
					return
				}
			}
		}
	}
}

// each calls write for every item of a list.
func each[T any](ctx context.Context, snapshot postgres.Snapshots, first T, read pageReader[T], write func(T) error) error {
	for item, err := range pages(ctx, snapshot, first, read) {
		if err == nil {
			err = write(item)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b Books) inCurrency(e *journal.Entry) bool { return b.Currency == "" || b.Currency == e.Currency }

func (b Books) eachEntry(ctx context.Context, write func(*journal.Entry) error) error {
	return each(ctx, b.Snapshot, new(journal.Entry), func(tx pgx.Tx, last *journal.Entry) ([]*journal.Entry, bool, error) {
		past, err := b.Period.Skip(ctx, tx, last.Seq)
		if err != nil {
			return nil, false, err
		}
		entries, more, err := journal.After(ctx, tx, past, pageSize)
		inView := slices.DeleteFunc(entries, func(e *journal.Entry) bool { return e.Seq > b.Period.Closing.Seq })
		return inView, more && len(inView) > 0, err
	}, func(e *journal.Entry) error {
		if !b.Period.Holds(e) || !b.inCurrency(e) {
			return nil
		}
		return write(e)
	})
}

// eachLate visits the entries that were booked after the period's close, and occurred by its end.
func (b Books) eachLate(ctx context.Context, write func(*journal.Entry) error) error {
	closed := b.Period.Closing
	return each(ctx, b.Snapshot, &journal.Entry{Seq: closed.Seq}, func(tx pgx.Tx, last *journal.Entry) ([]*journal.Entry, bool, error) {
		return journal.Late(ctx, tx, closed.EffectiveAt, last.Seq, pageSize)
	}, func(e *journal.Entry) error {
		if !b.inCurrency(e) {
			return nil
		}
		return write(e)
	})
}

func (b Books) eachLine(ctx context.Context, write func(journal.StatementLine) error) error {
	var opening []*journal.Balance
	if err := b.eachOpening(ctx, func(balance *journal.Balance) error {
		opening = append(opening, balance)
		return nil
	}); err != nil {
		return err
	}
	key, running := ledger.BalanceKey{Account: b.Account, Currency: b.Currency}, journal.RunningOf(opening)
	start, from, before := journal.StatementLine{Entry: new(journal.Entry)}, journal.Place{}, running
	return each(ctx, b.Snapshot, start, func(tx pgx.Tx, last journal.StatementLine) ([]journal.StatementLine, bool, error) {
		// A page is read again if the replica fails meanwhile, so the balances move on only with the place.
		if place := (journal.Place{Seq: last.Seq, Nth: last.Nth}); place != from {
			from, before = place, running
		}
		running = before.Clone()
		return b.Period.Statement(ctx, tx, key, from, running, pageSize)
	}, write)
}

func (b Books) filterAfter(last ledger.BalanceKey) journal.Filter {
	return journal.Filter{Account: b.Account, Prefix: b.Prefix, Currency: b.Currency, After: last}
}

// eachOpening visits the balances before the period.
func (b Books) eachOpening(ctx context.Context, write func(*journal.Balance) error) error {
	if b.Period.Opening.Seq == 0 {
		return nil
	}
	return each(ctx, b.Snapshot, new(journal.Balance), func(tx pgx.Tx, last *journal.Balance) ([]*journal.Balance, bool, error) {
		balances, err := journal.List(ctx, tx, b.Period.Opening, b.filterAfter(last.BalanceKey), pageSize)
		return balances, len(balances) == pageSize, err
	}, write)
}

func (b Books) eachBalance(ctx context.Context, write func(journal.Rolled) error) error {
	b.Period.Closing.IsHead = false // booking continues between pages
	start := journal.Rolled{Balance: new(journal.Balance)}
	return each(ctx, b.Snapshot, start, func(tx pgx.Tx, last journal.Rolled) ([]journal.Rolled, bool, error) {
		balances, err := b.Period.Balances(ctx, tx, b.filterAfter(last.BalanceKey), pageSize)
		return balances, len(balances) == pageSize, err
	}, write)
}
