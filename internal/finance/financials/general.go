package financials

import (
	"cmp"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"time"

	"ledger/internal/finance/export"
	"ledger/internal/ledger"
)

// AddCodes gives the lines of a summary journal their codes in the general ledger. A line may be left without one.
func (r *Report) AddCodes(rules *ledger.Rulebook) {
	lines := r.Items
	if r.Converted != nil {
		lines = slices.Concat(lines, r.Converted.Items)
	}
	for _, line := range lines {
		line.Code = rules.CodeOf(line.Account)
	}
}

// journalLine is a line of a summary journal, with all that a layout may need.
type journalLine struct {
	*Line
	number, memo       string
	date               time.Time
	debit, credit, net export.Number
}

// Layout is the CSV file in which an accounting product imports journals.
type Layout struct {
	oneCurrency bool
	columns     []string
	row         func(journalLine) []any
}

// Layouts are by the product's name. They follow each maker's description of its import.
var Layouts = map[string]Layout{
	"xero": {
		true, []string{"*Narration", "*Date", "Description", "*AccountCode", "*TaxRate", "*Amount"},
		func(l journalLine) []any {
			return []any{l.memo, l.date.Format("02 Jan 2006"), l.Account, l.Code, "Tax Exempt", l.net}
		},
	},
	"quickbooks": {
		false, []string{"Journal No.", "Journal Date", "Account Name", "Debits", "Credits", "Description", "Currency"},
		func(l journalLine) []any {
			return []any{l.number, l.date.Format("01/02/2006"), l.Code, l.debit, l.credit, l.Account + ": " + l.memo, l.Currency}
		},
	},
	"netsuite": {
		false, []string{"External ID", "Date", "Currency", "Memo", "Account", "Debit", "Credit", "Line Memo"},
		func(l journalLine) []any {
			return []any{l.number, l.date.Format("01/02/2006"), l.Currency, l.memo, l.Code, l.debit, l.credit, l.Account}
		},
	},
}

// Write gives a journal for each currency of a summary, or one in the reporting currency if it has that.
func (layout Layout) Write(r *Report, to io.Writer, assets ledger.Assets) error {
	if err := layout.Check(r); err != nil {
		return err
	}
	date, err := time.Parse(time.DateOnly, r.Through)
	sheet := export.NewSheet(to, layout.columns...)
	for _, line := range r.journalLines() {
		major := func(amount *big.Int) export.Number {
			if amount.Sign() == 0 {
				return ""
			}
			return export.Number(assets.Major(amount, line.Currency))
		}
		err = cmp.Or(err, sheet.Row(layout.row(journalLine{
			Line: line, number: date.Format("20060102") + "-" + line.Currency, date: date,
			memo:  fmt.Sprintf("Ledger summary %s in %s (%s) through entry %d", r.Period, line.Currency, r.TimeZone, r.Seq),
			debit: major(line.Debits), credit: major(line.Credits), net: major(line.signed(line.Balance)),
		})...))
	}
	return cmp.Or(err, sheet.Flush())
}

func (r *Report) journalLines() []*Line {
	if r.Converted != nil {
		return r.Converted.Items
	}
	return r.Items
}

// Check gives a Refusal if a report cannot be written in the layout.
func (layout Layout) Check(r *Report) error {
	if r.Report != GeneralLedger {
		return refuse("only the report %s comes in an accounting product's layout", GeneralLedger)
	}
	var uncoded, currencies []string
	for _, line := range r.journalLines() {
		if currencies = append(currencies, line.Currency); line.Code == "" && !slices.Contains(uncoded, line.Account) {
			uncoded = append(uncoded, line.Account)
		}
	}
	if len(uncoded) > 0 {
		return refuse("these accounts have no code: %.2000s. Give each one under codes in your rulebook, as `%s: CODE`, and apply it",
			strings.Join(uncoded, ", "), uncoded[0])
	}
	if currencies = slices.Compact(currencies); layout.oneCurrency && len(currencies) > 1 {
		return refuse("such a file has only one currency, and the period has %s. Choose a currency, or give rates",
			strings.Join(currencies, ", "))
	}
	return nil
}
