package export

import (
	"cmp"
	"context"
	"io"
	"math/big"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/merchants"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// MerchantCSV writes a merchant's statement: its opening balances, its lines with the balance after each, and its
// closing balances.
func MerchantCSV(ctx context.Context, snapshot postgres.Snapshots, s merchants.Statement, to io.Writer) error {
	var balances []merchants.PeriodBalance
	if err := snapshot(ctx, func(tx pgx.Tx) (err error) {
		balances, err = s.Balances(ctx, tx)
		return err
	}); err != nil {
		return err
	}
	b, running := Books{Assets: s.Rules.Assets}, map[string]*big.Int{}
	sheet := NewSheet(to, "occurred_at", "type", "order_id", "payment_id", "payout_id", "event_id", "currency", "gross",
		"fee", "net", "balance", "late")
	var err error
	end := func(name, currency string, amount *big.Int) {
		err = cmp.Or(err, sheet.Row("", name, "", "", "", "", currency, "", "", "", b.total(amount, currency), ""))
	}
	for _, balance := range balances {
		running[balance.Currency] = new(big.Int).Set(balance.Opening)
		end("opening balance", balance.Currency, balance.Opening)
	}
	read := func(tx pgx.Tx, last merchants.Line) ([]merchants.Line, bool, error) {
		lines, err := s.Page(ctx, tx, last.Seq, pageSize)
		return lines, len(lines) > 0, err
	}
	for l, pageErr := range pages(ctx, snapshot, merchants.Line{Entry: new(journal.Entry)}, read) {
		if err = cmp.Or(err, pageErr); err != nil {
			return err
		}
		major := func(amount int64) Number { return b.total(big.NewInt(amount), l.Currency) }
		balance := running[l.Currency].Add(running[l.Currency], big.NewInt(l.Net))
		err = sheet.Row(l.OccurredAt, l.Type, l.OrderID, l.Subject.PaymentID(), l.Subject.PayoutID(), l.Key.ID, l.Currency,
			major(l.Gross()), major(l.Fee), major(l.Net), b.total(balance, l.Currency), l.Late)
	}
	for _, balance := range balances {
		end("closing balance", balance.Currency, balance.Closing)
	}
	return cmp.Or(err, sheet.Flush())
}
