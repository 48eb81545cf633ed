package ledger

import (
	"slices"
)

// role is the part that an account plays in a rule.
type role int

const (
	merchant role = iota
	sender
	recipient
	cash
	fees
	receivable
	costs
)

// MerchantAccount is where the ledger keeps what it owes a merchant.
func MerchantAccount(merchantID string) string {
	return "liabilities:merchants:" + merchantID
}

// account names the account that plays a role for an event, or nothing while its merchant is unknown.
func (r role) account(c *Content) string {
	owedTo := func(merchantID string) string {
		if merchantID == "" {
			return ""
		}
		return MerchantAccount(merchantID)
	}
	perProcessor := func(account string) string {
		if c.Processor == "" {
			return account
		}
		return account + ":" + c.Processor
	}
	switch r {
	case merchant:
		return owedTo(c.MerchantID)
	case sender:
		return owedTo(c.From)
	case recipient:
		return owedTo(c.To)
	case cash:
		return "assets:cash"
	case fees:
		return "revenue:fees"
	case receivable:
		return perProcessor("assets:receivable")
	default:
		return perProcessor("expenses:processing")
	}
}

// posting is a line whose account is not named yet. Debits are positive, so a negative one changes sides by itself.
type posting struct {
	role   role
	amount int64
}

func debit(r role, amount int64) posting  { return posting{r, amount} }
func credit(r role, amount int64) posting { return posting{r, -amount} }

func (r *rule) postings(c *Content) []posting {
	if r.post == nil {
		return nil
	}
	return r.post(c.Amount, c.Fee)
}

// lines names the accounts of an event's postings, and leaves out those of zero.
func lines(postings []posting, c *Content) []Line {
	if len(postings) == 0 {
		return c.Lines
	}
	named := make([]Line, 0, len(postings))
	for _, p := range postings {
		if p.amount != 0 {
			named = append(named, Line{Account: p.role.account(c), Currency: c.Currency, Amount: p.amount})
		}
	}
	return named
}

// Touches lists the accounts that an unbooked event is known to concern. Its content may be incomplete.
func Touches(c Content) []string {
	if c.Amount == 0 {
		c.Amount = 1 // an unreadable amount would still go to the same accounts
	}
	rule := rules[c.Type]
	accounts := []string{merchant.account(&c)}
	for _, line := range lines(rule.postings(&c), &c) {
		accounts = append(accounts, line.Account)
	}
	slices.Sort(accounts)
	return slices.DeleteFunc(slices.Compact(accounts), func(account string) bool { return account == "" })
}
