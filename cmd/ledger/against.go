package main

import (
	"fmt"
	"math/big"
	"slices"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

// comparison says how the result of `check` differs from that under other rules. Before is under those other rules.
type comparison struct {
	Against  string           `json:"against"`
	Outcomes []*outcomeChange `json:"outcomes"` // the most frequent first
	Accounts []accountChange  `json:"accounts"`

	assetsBefore, assetsAfter ledger.Assets
}

type outcomeChange struct {
	Before       ledger.Outcome `json:"before"`
	BeforeReason ledger.Reason  `json:"before_reason,omitzero"`
	After        ledger.Outcome `json:"after"`
	AfterReason  ledger.Reason  `json:"after_reason,omitzero"`
	Count        int            `json:"count"`
	Example      place          `json:"example"`
}

type accountChange struct {
	Account  string   `json:"account"`
	Currency string   `json:"currency"`
	Before   *big.Int `json:"before"`
	After    *big.Int `json:"after"`
	Change   *big.Int `json:"change"`
}

// compare takes two runs over the same records, which were read at origins.
func compare(before, after *run, origins []dlq.Origin) *comparison {
	c := &comparison{Against: before.rules.Name, assetsBefore: before.rules.Assets, assetsAfter: after.rules.Assets}
	changes := map[[2]book.Fate]*outcomeChange{}
	for i, was := range before.Fates {
		now := after.Fates[i]
		if was == now {
			continue
		}
		pair := [2]book.Fate{was, now}
		if changes[pair] == nil {
			changes[pair] = &outcomeChange{was.Outcome, was.Reason, now.Outcome, now.Reason, 0, placeOf(origins[i])}
			c.Outcomes = append(c.Outcomes, changes[pair])
		}
		changes[pair].Count++
	}
	slices.SortStableFunc(c.Outcomes, func(a, b *outcomeChange) int { return b.Count - a.Count })
	for _, d := range book.Differences(before.Nets(), after.Nets()) {
		c.Accounts = append(c.Accounts, accountChange{d.Account, d.Currency, d.Before, d.After, new(big.Int).Sub(d.After, d.Before)})
	}
	return c
}

func (c *comparison) print() {
	fmt.Printf("\nCompared with %s:\n\n", printable(c.Against))
	fate := func(outcome ledger.Outcome, reason ledger.Reason) string {
		if reason == "" {
			return string(outcome)
		}
		return fmt.Sprintf("%s (%s)", outcome, reason)
	}
	outcomes := newTable("WAS", "WOULD BE", ">MESSAGES", "THE FIRST")
	for _, change := range c.Outcomes {
		outcomes.add(fate(change.Before, change.BeforeReason), fate(change.After, change.AfterReason), change.Count, change.Example)
	}
	outcomes.print("Every message has the same outcome.")
	fmt.Println()
	accounts := newTable("ACCOUNT", "CURRENCY", ">WAS", ">WOULD BE", ">CHANGE")
	for _, change := range c.Accounts {
		assets := c.assetsAfter
		if _, declared := assets[change.Currency]; !declared {
			assets = c.assetsBefore
		}
		major := func(minor *big.Int) string { return assets.Major(minor, change.Currency) }
		accounts.add(change.Account, change.Currency, major(change.Before), major(change.After), major(change.Change))
	}
	accounts.print("Every balance is the same.")
}
