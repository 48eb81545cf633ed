package book

import (
	"cmp"
	"maps"
	"math/big"
	"slices"

	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/totals"
)

// Report is what some records come to.
type Report struct {
	Fates    []Fate             // one for each event
	Dead     []*dlq.Letter      // in the order of their arrival
	Balances []*journal.Balance // by account and currency
	Subjects []*totals.Stored   // in no order
	Unread   []decode.Finding
}

// Fate is what became of an event in the end. For one that was decided again, it is the second outcome.
type Fate struct {
	Outcome ledger.Outcome
	Reason  ledger.Reason // if it is dead
}

// Outcomes counts the events by their outcome.
func (r Report) Outcomes() map[ledger.Outcome]int {
	counts := map[ledger.Outcome]int{}
	for _, fate := range r.Fates {
		counts[fate.Outcome]++
	}
	return counts
}

// Nets gives the balances that are not zero, each positive on its normal side.
func (r Report) Nets() map[ledger.BalanceKey]*big.Int {
	nets := map[ledger.BalanceKey]*big.Int{}
	for _, balance := range r.Balances {
		if net := balance.Net(); net.Sign() != 0 {
			nets[balance.BalanceKey] = net
		}
	}
	return nets
}

// Difference is a balance that is not the same in two sets of books.
type Difference struct {
	ledger.BalanceKey
	Before, After *big.Int
}

// Differences compares two sets of balances, in the order of account and currency.
func Differences(before, after map[ledger.BalanceKey]*big.Int) (differences []Difference) {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.SortFunc(keys, ledger.BalanceKey.Compare)
	for _, key := range slices.Compact(keys) {
		if d := (Difference{key, cmp.Or(before[key], new(big.Int)), cmp.Or(after[key], new(big.Int))}); d.Before.Cmp(d.After) != 0 {
			differences = append(differences, d)
		}
	}
	return differences
}
