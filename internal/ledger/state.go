package ledger

import (
	"fmt"
	"slices"
	"strings"
)

// MaxTotal bounds each total of one subject, and the debits of one event, so that a sum of several fits in 64 bits.
// Account balances have no bound.
const MaxTotal = 1_000_000_000_000_000_000

// State is what the booked events of one subject add up to. The zero State is that before its first event.
type State struct {
	Fields          // those that it keeps
	MoneyMoved bool // an event that moves money was booked
	Totals     Totals
	Parts      []Part  // in the order in which they were first named
	Timers     []Timer // that are open, in the order of their times
}

// clone gives a state whose totals and list of parts may be changed. A part's totals need a clone of their own.
func (s State) clone() State {
	s.Totals, s.Parts = s.Totals.clone(), slices.Clone(s.Parts)
	return s
}

// Totals holds a subject's totals that are not zero, in the order of their names. A subject has few.
type Totals []NamedTotal

// NamedTotal is one of a subject's totals. Money is in the minor unit of the subject's currency.
type NamedTotal struct {
	Name   string
	Amount int64
}

// Get gives a total.
func (t Totals) Get(name string) int64 {
	for _, total := range t {
		if total.Name == name {
			return total.Amount
		}
	}
	return 0
}

// Set changes a total in place.
func (t *Totals) Set(name string, amount int64) {
	at, found := slices.BinarySearchFunc(*t, name, func(total NamedTotal, name string) int { return strings.Compare(total.Name, name) })
	switch {
	case found && amount == 0:
		*t = slices.Delete(*t, at, at+1)
	case found:
		(*t)[at].Amount = amount
	case amount != 0:
		*t = slices.Insert(*t, at, NamedTotal{name, amount})
	}
}

// Add changes a total in place.
func (t *Totals) Add(name string, amount int64) {
	if amount != 0 {
		t.Set(name, t.Get(name)+amount)
	}
}

// clone makes a copy with room for what one event usually adds.
func (t Totals) clone() Totals { return append(make(Totals, 0, len(t)+3), t...) }

func (t Totals) largest() (largest int64) {
	for _, total := range t {
		largest = max(largest, total.Amount, -total.Amount)
	}
	return largest
}

func (t Totals) String() string {
	var parts []string
	for _, total := range t {
		parts = append(parts, fmt.Sprint(total.Name, " ", total.Amount))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}

// Complete fills in what an event leaves to its subject.
func (t *Type) Complete(c Content, held *Fields) Content {
	for _, kept := range t.keeps() {
		if c.Text(kept.Name) == "" {
			c.SetText(kept.Name, held.Text(kept.Name))
		}
	}
	return c
}
