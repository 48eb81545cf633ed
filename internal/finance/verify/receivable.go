package verify

import (
	"context"
	"math/big"
	"slices"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/totals"
)

// Tie compares receivable with what payments have unsettled. A difference is no fault, since an operator may post to
// that account, but no settlement will ever clear it.
type Tie struct {
	Accounts []TiedAccount `json:"accounts"`
	// Entries are the latest of the EntryCount that posted to receivable for no payment, among those that were read.
	Entries    []OtherEntry `json:"entries"`
	EntryCount int64        `json:"entry_count"`
}

// TiedAccount is one processor's receivable, in one currency.
type TiedAccount struct {
	Account     string   `json:"account"`
	Currency    string   `json:"currency"`
	Balance     *big.Int `json:"balance"`
	Unsettled   *big.Int `json:"unsettled"`
	Unexplained *big.Int `json:"unexplained"`
}

// OtherEntry is a line on receivable that belongs to no payment. A debit is positive.
type OtherEntry struct {
	Seq      int64  `json:"seq"`
	EventID  string `json:"event_id"`
	Type     string `json:"type"`
	Account  string `json:"account"`
	Currency string `json:"currency"`
	Amount   int64  `json:"amount"`
}

const maxOtherEntries = 20

func (r *run) noteReceivable(e *journal.Entry) {
	if r.receivable.Account == nil || e.Subject.Kind == ledger.PaymentKind {
		return
	}
	for i, account := range e.Accounts {
		if t := &r.Receivable; r.receivable.Matches(account) {
			t.Entries = append(t.Entries[max(len(t.Entries)+1-maxOtherEntries, 0):], OtherEntry{e.Seq, e.Key.ID, e.Type, account, e.Currency, e.Amounts[i]})
			t.EntryCount++
		}
	}
}

func (r *run) tieReceivable(ctx context.Context) error {
	if r.receivable.Account == nil {
		return nil
	}
	t := &r.Receivable
	tied := func(account, currency string) *TiedAccount {
		at := slices.IndexFunc(t.Accounts, func(a TiedAccount) bool { return a.Account == account && a.Currency == currency })
		if at < 0 {
			at, t.Accounts = len(t.Accounts), append(t.Accounts, TiedAccount{account, currency, new(big.Int), new(big.Int), new(big.Int)})
		}
		return &t.Accounts[at]
	}
	balances, err := r.receivable.Balances(ctx, r.tx, journal.View{Seq: r.Head.Seq, IsHead: true})
	if err != nil {
		return err
	}
	for _, b := range balances {
		tied(b.Account, b.Currency).Balance.Set(b.Net())
	}
	unsettled, err := totals.UnsettledTotals(ctx, r.tx, time.Now(), ledger.EndOfTime)
	for _, total := range unsettled {
		a := tied(r.receivable.GroupOfProcessor(total.Processor), total.Currency)
		a.Unsettled.Add(a.Unsettled, &total.Amount)
	}
	for _, a := range t.Accounts {
		a.Unexplained.Sub(a.Balance, a.Unsettled)
	}
	return err
}
