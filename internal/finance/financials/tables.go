package financials

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"ledger/internal/ledger"
)

// Table is one currency of a report, as the terminal, the console and the files show it.
type Table struct {
	Currency  string
	Converted bool
	Labels    []string // the headings of the columns that hold text
	Figures   []string // and of those that hold amounts
	Rows      []Row
}

// Row is a row of a table. An amount is nil where its cell is empty.
type Row struct {
	Account string // of a line; empty for a total
	Labels  []string
	Amounts []*big.Int
	Strong  bool
}

// Title is the table's heading.
func (t Table) Title() string {
	if t.Converted {
		return "All currencies, in " + t.Currency
	}
	return t.Currency
}

// Title is the report's heading.
func (r *Report) Title() string {
	kind, _ := KindOf(r.Report)
	if kind.AtEnd {
		return kind.Title + " at the end of " + r.Through
	}
	return kind.Title + ", " + cmp.Or(r.From, "the beginning") + " to " + r.Through
}

// Basis says which entries the report counts.
func (r *Report) Basis() string {
	period := strings.NewReplacer("-to-", " to ", "through-", "through ").Replace(r.Period)
	state := "open, so these figures may change"
	if r.Closed {
		state = "closed"
	}
	return fmt.Sprintf("Period %s, in %s, through entry %d: %s.", period, r.TimeZone, r.Seq, state)
}

// Notes say how a report was aged or converted.
func (r *Report) Notes() (notes []string) {
	if r.AgedTo != "" {
		notes = append(notes, "Ages are counted to today, "+r.AgedTo+".")
	}
	if r.Converted == nil {
		return notes
	}
	if r.Converted.ConversionGain != nil {
		notes = append(notes, "The gain or loss in conversion is held in equity. It is not a part of net income.")
	}
	for _, rate := range r.Converted.Rates {
		note := fmt.Sprintf("1 %s is worth %s %s from %s", rate.Currency, rate.Rate, r.Converted.Currency, rate.Date)
		notes = append(notes, strings.TrimSuffix(note, " from ")+".")
	}
	return notes
}

// Tables gives one for each currency, and then the converted one.
func (r *Report) Tables() (tables []Table) {
	for i, line := range r.Items {
		if i == 0 || line.Currency != r.Items[i-1].Currency {
			tables = append(tables, r.table(r.Figures, line.Currency))
		}
	}
	if c := r.Converted; c != nil {
		t := r.table(c.Figures, c.Currency)
		if t.Converted = true; c.ConversionGain != nil {
			t.add("", true, []string{"Gain or loss in conversion"}, c.ConversionGain)
		}
		tables = append(tables, t)
	}
	return tables
}

// add fills a row's last cells with its amounts.
func (t *Table) add(account string, strong bool, labels []string, amounts ...*big.Int) {
	t.Rows = append(t.Rows, Row{
		Account: account, Strong: strong, Labels: append(labels, make([]string, len(t.Labels)-len(labels))...),
		Amounts: append(make([]*big.Int, len(t.Figures)-len(amounts)), amounts...),
	})
}

func (r *Report) table(f Figures, currency string) Table {
	t := Table{Currency: currency, Labels: []string{"account"}, Figures: []string{"amount"}}
	lines := slices.DeleteFunc(slices.Clone(f.Items), func(l *Line) bool { return l.Currency != currency })
	switch r.Report {
	case RollForward:
		t.addMovements(lines)
	case GeneralLedger:
		t.addJournal(lines)
	case Ageing:
		t.addParts(lines, append(ageNames(), noPayment))
	case Sellers:
		t.addParts(lines, []string{"owed", "overdrawn"})
	default:
		t.addSections(lines, f.Totals)
	}
	return t
}

func ageNames() (names []string) {
	for _, age := range ages {
		names = append(names, age.name)
	}
	return names
}

// addSections puts each total under its lines.
func (t *Table) addSections(lines []*Line, totals []Total) {
	for _, total := range totals {
		if total.Currency != t.Currency {
			continue
		}
		for _, line := range lines {
			if line.root() == total.Name {
				t.add(line.Account, false, []string{line.Account}, line.Balance)
			}
		}
		label := "Total " + total.Name
		if total.Name == netIncome {
			label = "Net income"
		}
		t.add("", true, []string{label}, total.Amount)
	}
}

func (t *Table) addMovements(lines []*Line) {
	t.Labels = append(t.Labels, "movement")
	for _, line := range lines {
		t.add(line.Account, false, []string{line.Account, "opening balance"}, line.Opening)
		for _, part := range line.Parts {
			if part.Late {
				part.Name += " (late)"
			}
			t.add(line.Account, false, []string{line.Account, part.Name}, part.Amount)
		}
		t.add(line.Account, true, []string{line.Account, "closing balance"}, line.Balance)
	}
}

func (t *Table) addJournal(lines []*Line) {
	t.Labels, t.Figures = append(t.Labels, "code"), []string{"debit", "credit"}
	for _, line := range lines {
		t.add(line.Account, false, []string{line.Account, line.Code}, unlessZero(line.Debits), unlessZero(line.Credits))
	}
	t.addSums()
}

// addParts gives each part a column.
func (t *Table) addParts(lines []*Line, names []string) {
	t.Figures = slices.Concat(names, []string{"balance"})
	for _, line := range lines {
		amounts := make([]*big.Int, len(names))
		for _, part := range line.Parts {
			amounts[slices.Index(names, part.Name)] = unlessZero(part.Amount)
		}
		t.add(line.Account, false, []string{line.Account}, append(amounts, line.Balance)...)
	}
	t.addSums()
}

func (t *Table) addSums() {
	sums := make([]*big.Int, len(t.Figures))
	for i := range sums {
		sums[i] = new(big.Int)
		for _, row := range t.Rows {
			sums[i].Add(sums[i], cmp.Or(row.Amounts[i], new(big.Int)))
		}
	}
	t.add("", true, []string{"Total"}, sums...)
}

func unlessZero(amount *big.Int) *big.Int {
	if amount.Sign() == 0 {
		return nil
	}
	return amount
}

// Major writes a row's amounts in major units.
func (t Table) Major(assets ledger.Assets, row Row) []string {
	cells := make([]string, len(row.Amounts))
	for i, amount := range row.Amounts {
		if amount != nil {
			cells[i] = assets.Major(amount, t.Currency)
		}
	}
	return cells
}
