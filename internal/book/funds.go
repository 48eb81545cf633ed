package book

import (
	"math/big"
	"slices"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// Range bounds a stored balance, with both ends included. A nil end is open.
type Range struct{ Least, Most *big.Int }

func (r *Range) holds(balance *big.Int) bool {
	return (r.Least == nil || balance.Cmp(r.Least) >= 0) && (r.Most == nil || balance.Cmp(r.Most) <= 0)
}

func (r *Range) atLeast(least *big.Int) {
	if r.Least == nil || least.Cmp(r.Least) > 0 {
		r.Least = least
	}
}

func (r *Range) atMost(most *big.Int) {
	if r.Most == nil || most.Cmp(r.Most) < 0 {
		r.Most = most
	}
}

// balance gives a balance as it is stored, what has been added to it since, and the range that the decision relies on.
func (d *decider) balance(key ledger.BalanceKey) (stored, added *big.Int, relied *Range) {
	stored, added = new(big.Int), new(big.Int)
	if balance := lookUp(d.snapshot, d.snapshot.funds, key, &d.missing.funds); balance != nil {
		stored = balance.Net()
	}
	for _, more := range []*big.Int{d.snapshot.assumed[key], d.moved[key]} {
		if more != nil {
			added.Add(added, more)
		}
	}
	if d.Funds[key] == nil {
		d.Funds[key] = new(Range)
	}
	return stored, added, d.Funds[key]
}

// Covers implements ledger.Books. Other transactions may move the balance meanwhile, as long as the answer stays.
func (d *decider) Covers(key ledger.BalanceKey, amount int64) bool {
	stored, added, relied := d.balance(key)
	needed := added.Sub(big.NewInt(amount), added)
	if stored.Cmp(needed) >= 0 {
		relied.atLeast(needed)
		return true
	}
	relied.atMost(needed.Sub(needed, big.NewInt(1)))
	return false
}

// Holds implements ledger.Books. A rule may do anything with the number, so the balance must not move at all.
func (d *decider) Holds(key ledger.BalanceKey) int64 {
	stored, added, relied := d.balance(key)
	relied.atLeast(stored)
	relied.atMost(stored)
	if balance := added.Add(added, stored); balance.CmpAbs(big.NewInt(ledger.MaxTotal)) <= 0 {
		return balance.Int64()
	}
	return int64(added.Sign()) * ledger.MaxTotal
}

// move counts a line in the funds. A balance that is not loaded cannot be read, so it needs no counting.
func (d *decider) move(line ledger.Line) {
	key := ledger.BalanceKey{Account: line.Account, Currency: line.Currency}
	if _, loaded := d.snapshot.funds[key]; !loaded && !d.snapshot.whole {
		return
	}
	if d.moved[key] == nil {
		d.moved[key] = new(big.Int)
	}
	d.moved[key].Add(d.moved[key], big.NewInt(line.OnNormalSide()))
}

// Has implements ledger.Books. No account is ever closed, so the answer needs no second look.
func (d *decider) Has(account string) bool {
	return slices.ContainsFunc(d.Entries, func(e *journal.Entry) bool { return slices.Contains(e.Accounts, account) }) ||
		lookUp(d.snapshot, d.snapshot.accounts, account, &d.missing.accounts)
}
