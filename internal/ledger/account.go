package ledger

import (
	"maps"
	"slices"
	"strings"
)

// debitNormal holds the five roots of the chart of accounts, and whether a debit raises the balance.
var debitNormal = map[string]bool{
	"assets":      true,
	"expenses":    true,
	"liabilities": false,
	"revenue":     false,
	"equity":      false,
}

// DebitNormal reports whether an account's balance is its debits less its credits, rather than the reverse.
func DebitNormal(account string) bool {
	root, _, _ := strings.Cut(account, ":")
	return debitNormal[root]
}

// Roots lists the first segments that an account may have.
func Roots() []string { return slices.Sorted(maps.Keys(debitNormal)) }

// HasRoot reports whether an account begins with one of the Roots.
func HasRoot(account string) bool {
	root, _, _ := strings.Cut(account, ":")
	_, known := debitNormal[root]
	return known
}
