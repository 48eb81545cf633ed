package export

import (
	"cmp"
	"context"
	"io"
	"slices"

	"ledger/internal/store/journal"
)

var lineColumns = []string{
	"seq", "occurred_at", "booked_at", "type", "event_id", "source", "payment_id", "payout_id", "reverses", "account", "currency", "debit", "credit",
}

func lineCells(e *journal.Entry, account string, amount int64) []any {
	debit, credit := Money(amount, e.Currency), Number("")
	if amount < 0 {
		debit, credit = "", Money(-amount, e.Currency)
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
			if err := sheet.Row(lineCells(e, account, e.Amounts[i])...); err != nil {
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
		return sheet.Row(append(lineCells(line.Entry, b.Account, line.Amount), total(line.Balance.Net(), line.Currency))...)
	}), sheet.Flush())
}

// TrialBalanceCSV writes a row for each account and currency.
func (b Books) TrialBalanceCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, "account", "currency", "debits", "credits", "balance")
	return cmp.Or(b.eachBalance(ctx, func(balance *journal.Balance) error {
		currency := balance.Currency
		return sheet.Row(balance.Account, currency, total(&balance.Debits, currency), total(&balance.Credits, currency), total(balance.Net(), currency))
	}), sheet.Flush())
}
