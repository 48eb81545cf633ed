package export

import (
	"cmp"
	"context"
	"io"
	"math/big"
	"slices"
	"time"

	"ledger/internal/store/journal"
)

var lineColumns = []string{
	"seq", "occurred_at", "booked_at", "type", "event_id", "source", "payment_id", "payout_id", "reverses", "account", "currency", "debit", "credit",
}

// columns adds to a file's columns those that only a period has.
func (b Books) columns(always []string, ofPeriod ...string) []string {
	if b.Period.IsZero() {
		return always
	}
	return slices.Concat(always, ofPeriod)
}

// writeLine writes a line of an entry. Its more cells stand between those of every file and those of a period.
func (b Books) writeLine(sheet Sheet, e *journal.Entry, account string, amount *big.Int, more ...any) error {
	debit, credit := b.total(amount, e.Currency), Number("")
	if amount.Sign() < 0 {
		debit, credit = "", b.total(new(big.Int).Neg(amount), e.Currency)
	}
	cells := append([]any{
		e.Seq, e.OccurredAt, e.BookedAt, e.Type, e.Key.ID, e.Key.Source, e.Subject.PaymentID(), e.Subject.PayoutID(), e.Reverses,
		account, e.Currency, debit, credit,
	}, more...)
	switch {
	case e.Seq == 0:
		cells = append(cells, b.Period.First.Format(time.DateOnly), "")
	case !b.Period.IsZero():
		day, late := b.Period.Calendar.DateOf(e)
		cells = append(cells, day, late)
	}
	return sheet.Row(cells...)
}

// writeOpening writes an opening balance as a line of no entry.
func (b Books) writeOpening(sheet Sheet, balance *journal.Balance, more ...any) error {
	return b.writeLine(sheet, &journal.Entry{Type: "opening balance", Currency: balance.Currency}, balance.Account,
		new(big.Int).Sub(&balance.Debits, &balance.Credits), more...)
}

func (b Books) entryWriter(sheet Sheet) func(*journal.Entry) error {
	return func(e *journal.Entry) error {
		for i, account := range e.Accounts {
			if err := b.writeLine(sheet, e, account, big.NewInt(e.Amounts[i])); err != nil {
				return err
			}
		}
		return nil
	}
}

// JournalCSV writes a row for each line of each entry.
func (b Books) JournalCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, b.columns(lineColumns, "date", "late")...)
	if err := b.eachOpening(ctx, func(balance *journal.Balance) error { return b.writeOpening(sheet, balance) }); err != nil {
		return err
	}
	return cmp.Or(b.eachEntry(ctx, b.entryWriter(sheet)), sheet.Flush())
}

// LateCSV is JournalCSV for the entries that came too late for the period.
func (b Books) LateCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, b.columns(lineColumns, "date", "late")...)
	return cmp.Or(b.eachLate(ctx, b.entryWriter(sheet)), sheet.Flush())
}

// StatementCSV writes the lines of one account, each with the balance after it.
func (b Books) StatementCSV(ctx context.Context, to io.Writer) error {
	sheet := NewSheet(to, b.columns(append(slices.Clone(lineColumns), "balance"), "date", "late")...)
	if err := b.eachOpening(ctx, func(balance *journal.Balance) error {
		return b.writeOpening(sheet, balance, b.total(balance.Net(), balance.Currency))
	}); err != nil {
		return err
	}
	return cmp.Or(b.eachLine(ctx, func(line journal.StatementLine) error {
		return b.writeLine(sheet, line.Entry, b.Account, big.NewInt(line.Amount), b.total(line.Balance.Net(), line.Currency))
	}), sheet.Flush())
}

// TrialBalanceCSV writes a row for each account and currency.
func (b Books) TrialBalanceCSV(ctx context.Context, to io.Writer) error {
	columns := b.columns([]string{"account", "currency", "debits", "credits", "balance"}, "opening", "period_debits", "period_credits")
	sheet := NewSheet(to, columns...)
	return cmp.Or(b.eachBalance(ctx, func(r journal.Rolled) error {
		cells := []any{r.Account, r.Currency}
		for _, amount := range []*big.Int{
			&r.Debits, &r.Credits, r.Net(),
			r.Opening.Net(), new(big.Int).Sub(&r.Debits, &r.Opening.Debits), new(big.Int).Sub(&r.Credits, &r.Opening.Credits),
		} {
			cells = append(cells, b.total(amount, r.Currency))
		}
		return sheet.Row(cells[:len(columns)]...)
	}), sheet.Flush())
}
