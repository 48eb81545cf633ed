package financials

import (
	"context"
	"math/big"
	"slices"
	"sort"
	"strings"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// ages are the least number of days in each group. What occurred on the period's last day has none.
var ages = []struct {
	days int
	name string
}{{0, "0-2 days"}, {3, "3-6 days"}, {7, "7-29 days"}, {30, "30-59 days"}, {60, "60-89 days"}, {90, "90+ days"}}

// noPayment is the part of receivable that belongs to no payment, such as a manual entry.
const noPayment = "no payment"

// ageing divides receivable by how long each payment's share had been there at the period's end.
func (r Request) ageing(ctx context.Context, db postgres.DB) ([]*Line, error) {
	receivable := ReceivableOf(r.Rules)
	if receivable.Account == nil {
		return nil, nil
	}
	groups, err := receivable.Balances(ctx, db, r.Period.Closing)
	if err != nil {
		return nil, err
	}
	var set lineSet
	lineOf := func(account, currency string) *Line {
		line := set.of(account, currency)
		for _, age := range ages {
			line.addPart(Part{Name: age.name, Amount: new(big.Int)})
		}
		return line
	}
	for _, group := range groups {
		lineOf(group.Account, group.Currency).post(&group.Balance)
	}

	calendar := r.Period.Calendar
	last := slices.MinFunc([]time.Time{r.Period.Last, calendar.Today()}, time.Time.Compare)
	var limits []time.Time // a payment that is unsettled since before the nth is older than the nth group
	for _, age := range ages[1:] {
		limits = append(limits, ledger.StartOfDay(last.AddDate(0, 0, 1-age.days), calendar.Zone))
	}
	err = totals.UnsettledAt(ctx, db, r.Period.Closing, receivable, limits, func(share totals.Share) {
		age := sort.Search(len(limits), func(i int) bool { return !share.Since.Before(limits[i]) })
		lineOf(share.Account, share.Currency).addPart(Part{Name: ages[age].name, Count: share.Count, Amount: share.Amount})
	})
	for _, line := range set.lines {
		line.addPart(Part{Name: noPayment, Amount: line.rest()})
	}
	return set.lines, err
}

// Receivable is the account that payments' unsettled amounts are in. Account is nil if the rules have none.
type Receivable struct{ *ledger.Account }

// ReceivableOf finds it.
func ReceivableOf(rules *ledger.Rulebook) Receivable { return Receivable{rules.Accounts["receivable"]} }

func (r Receivable) root() string { return strings.TrimSuffix(r.Prefix(), ":") }

func (r Receivable) isPerProcessor() bool {
	return strings.Replace(r.Pattern, "?}", "}", 1) == r.root()+":{processor}"
}

// GroupOfAccount names the group that Balances has for an account.
func (r Receivable) GroupOfAccount(account string) string {
	if r.isPerProcessor() {
		return account
	}
	return r.root()
}

// GroupOfProcessor names the group that Balances has for a processor.
func (r Receivable) GroupOfProcessor(processor string) string {
	if processor == "" || !r.isPerProcessor() {
		return r.root()
	}
	return r.Name(processor)
}

// Balances gives one for each processor, or one for all if the account is not divided so.
func (r Receivable) Balances(ctx context.Context, db postgres.DB, view journal.View) ([]*journal.Group, error) {
	by := journal.Grouping{Depth: strings.Count(r.root(), ":") + 1, Limit: maxLines + 1}
	if r.isPerProcessor() {
		by.Depth = ledger.MaxAccountBytes
	}
	groups, err := journal.RollUp(ctx, db, view, journal.Filter{Prefix: r.root(), Pattern: r.Expression()}, by)
	if len(groups) > maxLines {
		return nil, errTooLong
	}
	return groups, err
}
