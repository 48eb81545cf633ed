package merchants

import (
	"cmp"
	"context"
	"math/big"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/lookups"
	"ledger/internal/store/postgres"
)

// Line is what one entry did to a merchant. Each amount is positive in the merchant's favour, except the fee.
type Line struct {
	*journal.Entry
	OrderID   string
	Fee       int64 // charged to the merchant, or if negative given back
	Net       int64 // the change in all that we owe it
	Available int64 // the change in what is available
	Late      bool  // it occurred in a month that was closed by then
}

// Gross is the amount before our fee.
func (l Line) Gross() int64 { return l.Net + l.Fee }

// Statement is the entries of a period that changed what a merchant is owed, by the day on which they count.
// Money that only moves among its own accounts, as in a release, is left out.
type Statement struct {
	*Merchant
	Currency string // empty for all
	Period   periods.Period
}

// PeriodBalance is all that a merchant was owed in one currency, before and after a period.
type PeriodBalance struct {
	Currency         string
	Opening, Closing *big.Int
}

// Balances gives one for each currency in which the merchant had money by the period's end.
func (s Statement) Balances(ctx context.Context, db postgres.DB) ([]PeriodBalance, error) {
	opening, openingErr := s.Positions(ctx, db, s.Period.Opening, s.Currency)
	closing, err := s.Positions(ctx, db, s.Period.Closing, s.Currency)
	return postgres.Column(closing, func(end *Position) PeriodBalance {
		balance := PeriodBalance{end.Currency, new(big.Int), end.Total}
		if at := slices.IndexFunc(opening, func(p *Position) bool { return p.Currency == end.Currency }); at >= 0 {
			balance.Opening = opening[at].Total
		}
		return balance
	}), cmp.Or(openingErr, err)
}

// Page gives the next lines, in the order of their booking, after the entry past. Only an empty page is the end.
func (s Statement) Page(ctx context.Context, db postgres.DB, past int64, limit int) (_ []Line, err error) {
	for walk := (journal.Walk{Accounts: s.Accounts(), Currency: s.Currency, Past: past}); ; {
		if walk.Past, err = s.Period.Skip(ctx, db, walk.Past); err != nil {
			return nil, err
		}
		entries, err := walk.Next(ctx, db, max(limit, journal.StretchEntries))
		if err != nil || len(entries) == 0 || entries[0].Seq > s.Period.Closing.Seq {
			return nil, err
		}
		walk.Past = entries[len(entries)-1].Seq
		entries = slices.DeleteFunc(entries, func(e *journal.Entry) bool {
			onlyMoves := s.lineOf(e).Net == 0 && s.lineOf(e).Fee == 0
			return !s.Period.Holds(e) || onlyMoves
		})
		if len(entries) > 0 {
			lines, err := s.describe(ctx, db, entries[:min(limit, len(entries))])
			for i := range lines {
				_, lines[i].Late = s.Period.Calendar.DateOf(lines[i].Entry)
			}
			return lines, err
		}
	}
}

func (m *Merchant) feeAccount() string { return m.Rules.Accounts["fees"].Name() }

func (m *Merchant) lineOf(e *journal.Entry) Line {
	line := Line{Entry: e}
	for i, account := range e.Accounts {
		line.add(m, account, e.Amounts[i])
	}
	return line
}

func (l *Line) add(m *Merchant, account string, debit int64) {
	switch role := m.roles[account]; {
	case role == Available:
		l.Net, l.Available = l.Net-debit, l.Available-debit
	case role != "":
		l.Net -= debit
	case account == m.feeAccount():
		l.Fee -= debit
	}
}

// describe gives entries their fees and their orders.
func (m *Merchant) describe(ctx context.Context, db postgres.DB, entries []*journal.Entry) ([]Line, error) {
	events, err := eventsBehind(ctx, db, entries)
	if err != nil {
		return nil, err
	}
	orders, err := ordersOf(ctx, db, entries)
	if err != nil {
		return nil, err
	}
	lines := make([]Line, len(entries))
	for i, entry := range entries {
		rules, err := m.Cache.Version(ctx, db, events[entry.Seq].RulesVersion)
		if err != nil {
			return nil, err
		}
		lines[i] = m.lineOf(entry)
		lines[i].Fee, lines[i].OrderID = m.ownFee(lines[i], events[entry.Seq].Booked(rules)), orders[entry.PaymentNumber]
	}
	return lines, nil
}

// ownFee is the merchant's share of the fees in an entry, which has them as one line for all its sellers.
func (m *Merchant) ownFee(whole Line, event ledger.Booked) int64 {
	shares := event.Shares()
	at := slices.IndexFunc(shares, func(share ledger.Share) bool { return share.MerchantID == m.ID })
	if at < 0 || whole.Fee == 0 {
		return 0
	}
	if len(shares) == 1 {
		return whole.Fee
	}
	var own Line
	for _, line := range shares[at].Lines {
		own.add(m, line.Account, line.Amount)
	}
	switch {
	case whole.Reverses == 0 && whole.Net == own.Net:
		return own.Fee
	case whole.Reverses != 0 && whole.Net == -own.Net:
		return -own.Fee
	}
	return 0 // a repair has replaced this entry, and the event no longer has its amounts
}

// eventsBehind gives the event of each entry, by its seq. For a reversal it is the event that was reversed.
func eventsBehind(ctx context.Context, db postgres.DB, entries []*journal.Entry) (map[int64]*dedup.Record, error) {
	reversed, err := journal.At(ctx, db, slices.DeleteFunc(
		postgres.Column(entries, func(e *journal.Entry) int64 { return e.Reverses }), func(seq int64) bool { return seq == 0 }))
	if err != nil {
		return nil, err
	}
	keys := map[int64]ledger.Key{}
	for _, entry := range slices.Concat(entries, reversed) {
		keys[entry.Seq] = entry.Key
	}
	keyOf := func(e *journal.Entry) ledger.Key { return keys[cmp.Or(e.Reverses, e.Seq)] }
	records, err := dedup.Load(postgres.Column(entries, func(e *journal.Entry) string { return keyOf(e).ID })).From(ctx, db)
	byKey, events := map[ledger.Key]*dedup.Record{}, map[int64]*dedup.Record{}
	for _, record := range records {
		byKey[record.Key] = record
	}
	for _, entry := range entries {
		events[entry.Seq] = byKey[keyOf(entry)]
	}
	return events, err
}

// orderKey is the key of the metadata that names an order. No other key is shown, since metadata may tell of other sellers.
const orderKey = "order_id"

// ordersOf gives the first order that an event of each entry's subject names, by the subject's number.
func ordersOf(ctx context.Context, db postgres.DB, entries []*journal.Entry) (map[int64]string, error) {
	orders := map[int64]string{}
	numbers := postgres.Column(entries, func(e *journal.Entry) int64 { return e.PaymentNumber })
	return orders, dedup.FirstMetadataWith(ctx, db, numbers, orderKey, func(number int64, metadata []byte) {
		orders[number] = cmp.Or(orders[number], lookups.InMetadata(metadata, orderKey))
	})
}
