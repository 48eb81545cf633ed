package financials

import (
	"cmp"
	"context"
	"math/big"
	"slices"
	"strings"
	"time"

	"ledger/internal/finance/report"
	"ledger/internal/ledger"
)

// Converted is a report in one reporting currency. Openings are at the rates of the day before the period, and all else
// at those of its last day.
type Converted struct {
	Currency string `json:"currency"`
	Figures
	Rates []UsedRate `json:"rates"`
	// ConversionGain is what changing currencies has gained, or if negative lost: so far in a balance sheet, and within
	// the period in an income statement or a roll-forward.
	ConversionGain *big.Int `json:"conversion_gain,omitzero"`
}

// UsedRate is a row of the file that a report has used.
type UsedRate struct {
	Currency string `json:"currency"`
	Date     string `json:"date,omitzero"`
	Rate     string `json:"rate"`
}

// These are only in a converted report.
const (
	rounding    = "equity:rounding" // what rounding each line has left over
	revaluation = "revaluation"     // the part of a roll-forward that is due to the rates
)

// converter keeps its first error.
type converter struct {
	*Converted
	assets ledger.Assets
	rates  []report.Rate
	err    error
}

// rateOf finds the latest rate that holds on a day, for minor units.
func (c *converter) rateOf(currency, day string) *big.Rat {
	var latest *report.Rate
	for i, rate := range c.rates {
		if rate.Currency == currency && rate.Day <= day && (latest == nil || rate.Day > latest.Day) {
			latest = &c.rates[i]
		}
	}
	if latest == nil {
		c.err = cmp.Or(c.err, refuse("the file has no rate for %s on or before %s: add what 1 %[1]s is worth in %[3]s", currency, day, c.Currency))
		return new(big.Rat)
	}
	if used := (UsedRate{currency, latest.Day, latest.Text}); !slices.Contains(c.Rates, used) {
		c.Rates = append(c.Rates, used)
	}
	rate := new(big.Rat).Mul(latest.Value, c.unit(c.Currency))
	return rate.Quo(rate, c.unit(currency))
}

func (c *converter) unit(currency string) *big.Rat {
	places, _ := c.assets.Exponent(currency)
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places)), nil))
}

// worth rounds halves away from zero.
func (c *converter) worth(amount *big.Int, currency, day string) *big.Int {
	if amount.Sign() == 0 || currency == c.Currency {
		return amount
	}
	exact := new(big.Rat).Mul(new(big.Rat).SetInt(amount), c.rateOf(currency, day))
	rounded, _ := new(big.Int).SetString(exact.FloatString(0), 10)
	return rounded
}

// Convert adds the reporting currency to a report.
func (r Request) Convert(ctx context.Context, db Database, to *Report, currency string, rates []report.Rate) error {
	for _, rate := range rates {
		if rate.Currency == currency && rate.Value.Cmp(big.NewRat(1, 1)) != 0 {
			return refuse("the file says that 1 %s is worth %s, so its rates are not in %[1]s", currency, rate.Text)
		}
	}
	c := converter{Converted: &Converted{Currency: currency}, assets: r.Codes.Assets, rates: rates}
	eve := r.Period.First.AddDate(0, 0, -1).Format(time.DateOnly)
	var set lineSet
	for _, line := range to.Items {
		sum := set.of(line.Account, currency)
		sum.Balance.Add(sum.Balance, c.worth(line.Balance, line.Currency, to.Through))
		sum.Debits.Add(sum.Debits, c.worth(line.Debits, line.Currency, to.Through))
		sum.Credits.Add(sum.Credits, c.worth(line.Credits, line.Currency, to.Through))
		if line.Opening != nil {
			sum.Opening = new(big.Int).Add(cmp.Or(sum.Opening, new(big.Int)), c.worth(line.Opening, line.Currency, eve))
		}
		for _, part := range line.Parts {
			part.Amount = c.worth(part.Amount, line.Currency, to.Through)
			sum.addPart(part)
		}
	}
	for _, line := range set.lines {
		switch rest := line.rest(); {
		case rest.Sign() == 0:
		case line.Opening != nil:
			line.addPart(Part{Name: revaluation, Amount: rest})
		case line.Parts != nil: // the balance is the sum of its rounded parts
			line.Balance.Sub(line.Balance, rest)
		}
	}
	if r.Kind.Name == GeneralLedger {
		if err := c.revalue(ctx, db, r, &set, to, eve); err != nil {
			return err
		}
	}
	leftOver := new(big.Int)
	for _, line := range set.lines {
		leftOver.Add(leftOver, line.signed(line.Balance))
	}
	if leftOver.Sign() != 0 && (r.Kind.Name == BalanceSheet || r.Kind.Name == GeneralLedger) {
		line := set.of(rounding, currency)
		line.Balance.Add(line.Balance, leftOver)
	}
	if r.Kind.Name == GeneralLedger {
		set.lines = netted(set.lines)
	}
	c.Figures, to.Converted = figuresOf(r.Kind.Name, set.lines), c.Converted
	err := c.addGain(ctx, db, r, to.Through, eve)
	slices.SortFunc(c.Rates, func(a, b UsedRate) int {
		return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Date, b.Date))
	})
	return cmp.Or(err, c.err)
}

// revalue adds to a summary journal what the rates have done to the opening balances, so that a general ledger which takes
// every month's journal has the converted balance sheet. That of earlier revenue and expenses is not the period's income.
func (c *converter) revalue(ctx context.Context, db Database, r Request, journal *lineSet, of *Report, eve string) error {
	if r.Period.First.IsZero() {
		return nil
	}
	r.Period = r.Period.Before()
	openings, err := r.Lines(ctx, db)
	var moved lineSet
	for _, line := range of.Items {
		moved.of(line.Account, line.Currency).Balance = line.Balance
	}
	for _, opening := range openings {
		account, currency := opening.Account, opening.Currency
		movement := moved.of(account, currency).Balance
		change := new(big.Int).Sub(c.worth(new(big.Int).Add(opening.Balance, movement), currency, of.Through), c.worth(movement, currency, of.Through))
		if change.Sub(change, c.worth(opening.Balance, currency, eve)); isIncome(account) {
			account = retainedEarnings
		}
		line := journal.of(account, c.Currency)
		line.Balance.Add(line.Balance, line.signed(opening.signed(change)))
	}
	return err
}

// addGain values the account that holds both sides of each change of currency. At the rates of the changes themselves it
// is worth nothing, so whatever it is worth now was gained or lost.
func (c *converter) addGain(ctx context.Context, db Database, r Request, last, eve string) error {
	account := r.Rules.Accounts["conversion"]
	if account == nil || !r.Kind.RollsUp {
		return nil
	}
	atEnd := r.Kind.AtEnd
	r.Kind, r.Depth = Kinds[0], max(DefaultDepth, strings.Count(account.Parent(), ":")+1)
	c.ConversionGain = new(big.Int)
	add := func(day string, sign int64) error {
		lines, err := r.Lines(ctx, db)
		for _, line := range lines {
			if line.Account == account.Parent() {
				c.ConversionGain.Add(c.ConversionGain, new(big.Int).Mul(c.worth(line.Balance, line.Currency, day), big.NewInt(sign)))
			}
		}
		return err
	}
	if err := add(last, 1); err != nil || atEnd || r.Period.First.IsZero() {
		return err
	}
	r.Period = r.Period.Before()
	return add(eve, -1)
}
