// Package merchants shows the books from one seller's side: what we owe it, its statement, and what a payout covers.
// Nothing that it gives for one merchant tells of another.
package merchants

import (
	"cmp"
	"context"
	"maps"
	"math/big"
	"slices"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/internal/store/timers"
)

// The roles under which a rulebook has a merchant's accounts.
const (
	Available = "merchant"
	Pending   = "pending"
	Reserved  = "reserved"
	Held      = "held"
	PayingOut = "payouts"
)

// Merchant is one seller's part of the books.
type Merchant struct {
	ID    string
	Rules *ledger.Rulebook
	Cache *rulebooks.Cache
	roles map[string]string // by account
}

// New finds a merchant's accounts: the liabilities that have {merchant_id} as their only placeholder.
func New(id string, rules *ledger.Rulebook, cache *rulebooks.Cache) *Merchant {
	m := &Merchant{ID: id, Rules: rules, Cache: cache, roles: map[string]string{}}
	for _, role := range slices.Sorted(maps.Keys(rules.Accounts)) {
		// An id with a colon could otherwise name an account that lies under another merchant's.
		if account := rules.Accounts[role]; account.IsOwedTo("merchant_id") && account.IDIn(account.Name(id)) == id {
			m.roles[account.Name(id)] = role
		}
	}
	return m
}

// Accounts lists them.
func (m *Merchant) Accounts() []string { return slices.Sorted(maps.Keys(m.roles)) }

// Position is what a merchant is owed in one currency.
type Position struct {
	Currency string
	ByRole   map[string]*big.Int
	Total    *big.Int
	Due      []Due
}

// Due is money that will become available on a day, in UTC, unless something takes it first.
type Due struct {
	Day    time.Time
	Role   string
	Amount *big.Int
}

// maxDays bounds the days of one account that a position lists.
const maxDays = 400

// Positions gives one for each currency in which the merchant has had money in a view.
func (m *Merchant) Positions(ctx context.Context, db postgres.DB, view journal.View, currency string) ([]*Position, error) {
	positions := map[string]*Position{}
	for account, role := range m.roles {
		balances, err := journal.List(ctx, db, view, journal.Filter{Account: account, Currency: currency}, ledger.MaxLines)
		if err != nil {
			return nil, err
		}
		for _, balance := range balances {
			p := positions[balance.Currency]
			if p == nil {
				p = &Position{Currency: balance.Currency, ByRole: map[string]*big.Int{}, Total: new(big.Int)}
			}
			positions[p.Currency], p.ByRole[role] = p, balance.Net()
			p.Total.Add(p.Total, balance.Net())
		}
	}
	return slices.SortedFunc(maps.Values(positions), func(a, b *Position) int { return cmp.Compare(a.Currency, b.Currency) }), nil
}

// AddDue says when the money of a present position becomes available.
func (m *Merchant) AddDue(ctx context.Context, db postgres.DB, p *Position) error {
	for _, role := range m.roles {
		if role == Available || p.ByRole[role] == nil {
			continue
		}
		days, err := timers.UpcomingOf(ctx, db, m.ID, role, p.Currency, maxDays)
		if err != nil {
			return err
		}
		for _, day := range days {
			p.Due = append(p.Due, Due{time.Unix(day.Start, 0).UTC(), role, &day.Amount})
		}
	}
	slices.SortFunc(p.Due, func(a, b Due) int { return cmp.Or(a.Day.Compare(b.Day), cmp.Compare(a.Role, b.Role)) })
	return nil
}

// Payable is what one merchant can be paid in one currency.
type Payable struct {
	MerchantID string
	*journal.Balance
}

// PayoutID names a payout of all of it. It stays the same until the balance moves, so a request that is sent twice is one.
func (p Payable) PayoutID() string {
	return "po_" + ledger.DigestOf("payout", []byte(p.Account), []byte(p.Currency), p.Debits.Bytes(), p.Credits.Bytes())[:24]
}

// ListPayable lists the available balances of at least some amount, in the order of their accounts, after a given one.
func ListPayable(
	ctx context.Context, db postgres.DB, rules *ledger.Rulebook, filter journal.Filter, minimum int64, limit int,
) (payable []Payable, err error) {
	account := rules.Merchant()
	filter.Prefix, filter.LeastCredit = account.Prefix(), max(minimum, 1)
	for len(payable) < limit {
		balances, err := journal.List(ctx, db, journal.View{IsHead: true}, filter, limit-len(payable))
		if err != nil || len(balances) == 0 {
			return payable, err
		}
		for _, balance := range balances {
			if filter.After = balance.BalanceKey; account.IDIn(balance.Account) != "" {
				payable = append(payable, Payable{account.IDIn(balance.Account), balance})
			}
		}
	}
	return payable, nil
}
