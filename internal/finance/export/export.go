// Package export writes the books as files, for a spreadsheet or for hledger.
package export

import (
	"context"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const pageSize = 1000

// Books are the part of the ledger that a file shows.
type Books struct {
	Pool     *pgxpool.Pool
	View     journal.View
	Assets   ledger.Assets
	Account  string // of a statement
	Currency string // empty for all
}

// pageReader gives the page after an item. A short page need not be the last.
type pageReader[T any] func(tx pgx.Tx, last T) (page []T, more bool, err error)

// pages yields a list's items. The journal up to a given seq never changes, so each page uses its own transaction, and a
// slow reader holds no connection.
func pages[T any](ctx context.Context, pool *pgxpool.Pool, first T, read pageReader[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for last, more := first, true; more; {
			var page []T
			if err := postgres.Snapshot(ctx, pool, func(tx pgx.Tx) (err error) {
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

func (b Books) shows(e *journal.Entry) bool {
	return (b.View.EffectiveAt.IsZero() || !e.OccurredAt.After(b.View.EffectiveAt)) && (b.Currency == "" || b.Currency == e.Currency)
}

func (b Books) eachEntry(ctx context.Context, write func(*journal.Entry) error) error {
	for entry, err := range pages(ctx, b.Pool, new(journal.Entry), func(tx pgx.Tx, last *journal.Entry) ([]*journal.Entry, bool, error) {
		entries, more, err := journal.After(ctx, tx, last.Seq, pageSize)
		inView := slices.DeleteFunc(entries, func(e *journal.Entry) bool { return e.Seq > b.View.Seq })
		return inView, more && len(inView) > 0, err
	}) {
		if err == nil && b.shows(entry) {
			err = write(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachLine computes its own running balances, since the stored ones also count entries that occurred later.
func (b Books) eachLine(ctx context.Context, write func(journal.StatementLine) error) error {
	running := map[string]*journal.Balance{}
	key, start := ledger.BalanceKey{Account: b.Account, Currency: b.Currency}, journal.StatementLine{Entry: new(journal.Entry)}
	for line, err := range pages(ctx, b.Pool, start, func(tx pgx.Tx, last journal.StatementLine) ([]journal.StatementLine, bool, error) {
		return journal.Statement(ctx, tx, b.View, key, journal.Place{Seq: last.Seq, Nth: last.Nth}, pageSize)
	}) {
		if err == nil && b.shows(line.Entry) {
			if running[line.Currency] == nil {
				running[line.Currency] = &journal.Balance{BalanceKey: line.Balance.BalanceKey}
			}
			line.Balance = running[line.Currency]
			line.Balance.Add(line.Amount)
			err = write(line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b Books) eachBalance(ctx context.Context, write func(*journal.Balance) error) error {
	b.View.IsHead = false // booking continues between pages
	for balance, err := range pages(ctx, b.Pool, new(journal.Balance), func(tx pgx.Tx, last *journal.Balance) ([]*journal.Balance, bool, error) {
		balances, err := journal.List(ctx, tx, b.View, journal.Filter{Currency: b.Currency, After: last.BalanceKey}, pageSize)
		return balances, len(balances) == pageSize, err
	}) {
		if err == nil {
			err = write(balance)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
