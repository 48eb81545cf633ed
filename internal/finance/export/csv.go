package export

import (
	"cmp"
	"context"
	"io"
	"math/big"
	"slices"

	"ledger/internal/store/journal"
)

var lineColumns = []string{
	"seq", "occurred_at", "booked_at", "type", "event_id", "source", "payment_id", "payout_id", "reverses", "account", "currency", "debit", "credit",
}

func (b Books) lineCells(e *journal.Entry, account string, amount int64) []any {
	debit, credit := b.total(big.NewInt(amount), e.Currency), Number("")
	if amount < 0 {
		debit, credit = "", b.total(big.NewInt(-amount), e.Currency)
	}
	return []any{
		e.Seq, e.OccurredAt, e.BookedAt, e.Type, e.Key.ID, e.Key.Source, e.Subject.PaymentID(), e.Subject.PayoutID(), e.Reverses,
		account, e.Currency, debit, credit,
	}
}

// JournalCSV writes a row for each line of each entry.
func (b Books) JournalCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, lineColumns...)
	return cmp.Or(b.eachEntry(ctx, func(e *journal.Entry) error {
		for i, account := range e.Accounts {
			if err := sheet.Row(b.lineCells(e, account, e.Amounts[i])...); err != nil {
				return err
			}
		}
		return nil
	}), sheet.Flush())
}

// StatementCSV writes the lines of one account, each with the balance after it.
func (b Books) StatementCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, append(slices.Clone(lineColumns), "balance")...)
	return cmp.Or(b.eachLine(ctx, func(line journal.StatementLine) error {
		return sheet.Row(append(b.lineCells(line.Entry, b.Account, line.Amount), b.total(line.Balance.Net(), line.Currency))...)
	}), sheet.Flush())
}

// TrialBalanceCSV writes a row for each account and currency.
func (b Books) TrialBalanceCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, "account", "currency", "debits", "credits", "balance")
	return cmp.Or(b.eachBalance(ctx, func(balance *journal.Balance) error {
		currency := balance.Currency
		return sheet.Row(balance.Account, currency, b.total(&balance.Debits, currency), b.total(&balance.Credits, currency),
			b.total(balance.Net(), currency))
	}), sheet.Flush())
}
