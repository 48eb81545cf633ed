package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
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

// OnNormalSide turns a line's amount into what it adds to its account's balance.
func (line Line) OnNormalSide() int64 {
	if DebitNormal(line.Account) {
		return line.Amount
	}
	return -line.Amount
}

// Roots lists the first segments that an account may have.
func Roots() []string { return slices.Sorted(maps.Keys(debitNormal)) }

// HasRoot reports whether an account begins with one of the Roots.
func HasRoot(account string) bool {
	root, _, _ := strings.Cut(account, ":")
	_, known := debitNormal[root]
	return known
}

// WellFormed reports whether an account has a segment after its root, and none that is empty or has outer spaces.
func WellFormed(account string) bool {
	for segment := range strings.SplitSeq(account, ":") {
		if segment == "" || segment != strings.TrimSpace(segment) {
			return false
		}
	}
	return strings.Contains(account, ":")
}

// IllFormed refuses an account that is not WellFormed.
func IllFormed(account string) *Refusal {
	return Refuse(Invalid, "account is %q: write a root and one or more names, such as assets:cash, with one colon between "+
		"them and no spaces around them", account)
}

// BalanceKey is one account's money in one currency.
type BalanceKey struct {
	Account  string
	Currency string
}

// Compare orders keys by account and currency.
func (k BalanceKey) Compare(other BalanceKey) int {
	return cmp.Or(cmp.Compare(k.Account, other.Account), cmp.Compare(k.Currency, other.Currency))
}

// Account is an entry of the chart. With placeholders it stands for many accounts, such as one for each customer.
type Account struct {
	Role    string // what the rules call it
	Pattern string // such as liabilities:wallets:{customer_id}
	Guarded bool   // no event may take it below zero

	segments     []segment
	placeholders []segment
	// nests says that the last placeholder may hold colons, because no other account lies under this one.
	nests   bool
	matcher *regexp.Regexp
	place
}

// segment is a part of a pattern: a word, or the name of a placeholder.
type segment struct {
	text                  string
	placeholder, optional bool
}

var (
	placeholderSyntax = regexp.MustCompile(`^\{([a-z][a-z0-9_]*)(\??)\}$`)
	wordSyntax        = regexp.MustCompile(`^[^{}\pC\pZ]([^{}\pC]*[^{}\pC\pZ])?$`)
)

func (a *Account) parsePattern() error {
	parts := strings.Split(a.Pattern, ":")
	if !HasRoot(a.Pattern) || len(parts) < 2 {
		return fmt.Errorf("begin with one of %s, then a colon and a name", strings.Join(Roots(), ", "))
	}
	if len(a.Pattern) > MaxAccountBytes {
		return fmt.Errorf("an account has at most %d bytes", MaxAccountBytes)
	}
	for i, part := range parts {
		s := segment{text: part}
		if found := placeholderSyntax.FindStringSubmatch(part); found != nil {
			s = segment{text: found[1], placeholder: true, optional: found[2] != ""}
			a.placeholders = append(a.placeholders, s)
		} else if !wordSyntax.MatchString(part) {
			return fmt.Errorf("between two colons stands a word or one {field}, and %q is neither", part)
		}
		if s.optional && i < len(parts)-1 {
			return fmt.Errorf("only the last segment can be optional, and %s is not the last", part)
		}
		a.segments = append(a.segments, s)
	}
	return nil
}

// placeAmong finishes an account once the whole chart is known.
func (a *Account) placeAmong(chart map[string]*Account) {
	last := len(a.segments) - 1
	a.nests = a.segments[last].placeholder
	for _, other := range chart {
		if len(other.segments) > last+1 && slices.EqualFunc(a.segments, other.segments[:last+1], mayBeEqual) {
			a.nests = false
		}
	}
	expression := "^" + a.segments[0].text
	for i, s := range a.segments[1:] {
		part := ":" + regexp.QuoteMeta(s.text)
		if s.placeholder {
			part = ":[^:]+"
		}
		if a.nests && i+1 == last {
			part = ":.+"
		}
		if s.optional {
			part = "(" + part + ")?"
		}
		expression += part
	}
	a.matcher = regexp.MustCompile(expression + "$")
}

func mayBeEqual(a, b segment) bool { return a.placeholder || b.placeholder || a.text == b.text }

// Name fills the placeholders with values, in their order. It is empty if one that is needed is missing.
func (a *Account) Name(values ...string) string {
	if a == nil || len(values) != len(a.placeholders) {
		return ""
	}
	if len(values) == 0 {
		return a.Pattern
	}
	var buffer [96]byte
	name := buffer[:0]
	for _, s := range a.segments {
		text := s.text
		if s.placeholder {
			text, values = values[0], values[1:]
		}
		if text == "" && !s.optional {
			return ""
		}
		if text != "" {
			name = append(append(name, text...), ':')
		}
	}
	return string(name[:len(name)-1])
}

// IDIn undoes Name for an account with one placeholder. It is empty for the name of any other account.
func (a *Account) IDIn(name string) string {
	if a == nil || len(a.placeholders) != 1 || !a.Matches(name) {
		return ""
	}
	prefix, rest, _ := strings.Cut(a.Pattern, "{")
	_, suffix, _ := strings.Cut(rest, "}")
	if id, found := strings.CutPrefix(name, prefix); found {
		return strings.TrimSuffix(id, suffix)
	}
	return ""
}

// IsOwedTo reports whether the account is a liability with one placeholder, of some name. The account may be nil.
func (a *Account) IsOwedTo(field string) bool {
	return a != nil && a.segments[0].text == "liabilities" && len(a.placeholders) == 1 && a.placeholders[0].text == field
}

// Prefix is what the account's names all begin with.
func (a *Account) Prefix() string {
	prefix, _, _ := strings.Cut(a.Pattern, "{")
	return prefix
}

// Matches reports whether a name is one of those that the account stands for.
func (a *Account) Matches(name string) bool { return a.matcher.MatchString(name) }

// Expression is a regular expression for those names, which Postgres reads too.
func (a *Account) Expression() string { return a.matcher.String() }

// Parent is the account's pattern without its placeholders, such as liabilities:merchants.
func (a *Account) Parent() string {
	var words []string
	for _, s := range a.segments {
		if !s.placeholder {
			words = append(words, s.text)
		}
	}
	return strings.Join(words, ":")
}

// CodeOf gives an account's code in the general ledger: its own, or that of its nearest parent. It is empty for none.
func (r *Rulebook) CodeOf(name string) string {
	for r.Codes[name] == "" && strings.Contains(name, ":") {
		name = name[:strings.LastIndex(name, ":")]
	}
	return r.Codes[name]
}

// InChart reports whether a journal may post to an account.
func (r *Rulebook) InChart(name string) bool {
	if !r.ClosedChart {
		return true
	}
	for _, account := range r.Accounts {
		if account.Matches(name) {
			return true
		}
	}
	return false
}

// Merchant is the account that letters are filtered by, and that pages link a merchant_id to. It may be nil.
func (r *Rulebook) Merchant() *Account { return r.Accounts["merchant"] }
