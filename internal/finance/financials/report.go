// Package financials makes the reports of a period: the balance sheet, the income statement and the others.
//
// Each report is a list of lines. Those of a closed month are computed once and stored, so that they never change and
// cost nothing to read again. tables.go lays a report out for people, and files.go writes that.
package financials

import (
	"cmp"
	"context"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Kind is one of the reports.
type Kind struct {
	Name, Title string
	// AtEnd says that it shows balances at the period's end, so that the period's start plays no part.
	AtEnd   bool
	RollsUp bool // it takes a depth

	lines func(Request, context.Context, postgres.DB) ([]*Line, error)
}

// The names of the reports.
const (
	BalanceSheet  = "balance-sheet"
	Income        = "income"
	RollForward   = "roll-forward"
	Ageing        = "ageing"
	Sellers       = "sellers"
	GeneralLedger = "general-ledger"
)

// Kinds lists the reports.
var Kinds = []Kind{
	{Name: BalanceSheet, Title: "Balance sheet", AtEnd: true, RollsUp: true, lines: Request.balanceSheet},
	{Name: Income, Title: "Income statement", RollsUp: true, lines: Request.income},
	{Name: RollForward, Title: "Roll-forward", RollsUp: true, lines: Request.rollForward},
	{Name: Ageing, Title: "Ageing of receivables", AtEnd: true, lines: Request.ageing},
	{Name: Sellers, Title: "Owed to sellers", AtEnd: true, lines: Request.sellers},
	{Name: GeneralLedger, Title: "Summary journal", lines: Request.summaryJournal},
}

// KindOf finds a report by its name, as people may spell it.
func KindOf(name string) (Kind, error) {
	spelled := strings.NewReplacer("_", "-", " ", "-", "aging", Ageing).Replace(strings.ToLower(name))
	if at := slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == spelled }); at >= 0 {
		return Kinds[at], nil
	}
	return Kind{}, refuse("there is no report %q: ask for one of %s. The journal and the trial balance are exports", name,
		strings.Join(postgres.Column(Kinds, func(k Kind) string { return k.Name }), ", "))
}

// Refusal says what is wrong with a request.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// DefaultDepth makes one line of all sellers, such as liabilities:merchants.
const DefaultDepth = 2

const maxLines = 10_000

// Request says which report to make.
type Request struct {
	Kind   Kind
	Period periods.Period   // it must have a last day
	Rules  *ledger.Rulebook // those of the period's close, or else those in force
	// Codes are the rules in force, so that a wrong account code can be corrected after a close.
	Codes *ledger.Rulebook
	Depth int
}

// Report is one report of a period. Its amounts are in minor units.
type Report struct {
	Report   string `json:"report"`
	Period   string `json:"period"`
	From     string `json:"from,omitzero"`
	Through  string `json:"through"`
	TimeZone string `json:"time_zone"`
	Seq      int64  `json:"seq"`
	Closed   bool   `json:"closed"`
	AgedTo   string `json:"aged_to,omitzero"` // today, in the ageing of a period that has not ended
	Figures
	Converted *Converted `json:"converted,omitzero"`
}

// Figures are a report's lines, and their totals in each currency.
type Figures struct {
	Items  []*Line `json:"items"`
	Totals []Total `json:"totals"`
}

// Line is an account, or several that are rolled up, in one currency. Its amounts are positive on its normal side.
type Line struct {
	Account  string   `json:"account"`
	Code     string   `json:"code,omitzero"`
	Currency string   `json:"currency"`
	Debits   *big.Int `json:"debits"`
	Credits  *big.Int `json:"credits"`
	// Opening and Parts, where a report has them, add up to Balance.
	Opening *big.Int `json:"opening,omitzero"`
	Parts   []Part   `json:"parts,omitzero"`
	Balance *big.Int `json:"balance"`
}

// Part is a share of a line: the movements of one type, the receivables of one age, or the sellers on one side.
type Part struct {
	Name   string   `json:"name"`
	Late   bool     `json:"late,omitzero"`
	Count  int64    `json:"count,omitzero"`
	Amount *big.Int `json:"amount"`
}

// Total sums some lines of one currency.
type Total struct {
	Name     string   `json:"name"`
	Currency string   `json:"currency"`
	Amount   *big.Int `json:"amount"`
}

// Report completes some lines. Unless currency is empty, it keeps only those in that.
func (r Request) Report(lines []*Line, currency string) *Report {
	report := &Report{
		Report: r.Kind.Name, Period: r.Period.Name(), TimeZone: r.Period.Calendar.Zone.String(), Seq: r.Period.Closing.Seq,
		Closed: r.Period.Close != nil,
	}
	report.From, report.Through = r.Period.Dates()
	if today := r.Period.Calendar.Today(); r.Kind.Name == Ageing && today.Before(r.Period.Last) {
		report.AgedTo = today.Format(time.DateOnly)
	}
	report.Figures = figuresOf(r.Kind.Name, slices.DeleteFunc(lines, func(l *Line) bool { return currency != "" && l.Currency != currency }))
	return report
}

// roots are in the order in which accountants read them.
var roots = []string{"assets", "liabilities", "equity", "revenue", "expenses"}

func (l *Line) root() string {
	root, _, _ := strings.Cut(l.Account, ":")
	return root
}

// signed turns one of the line's amounts into debits less credits, or back.
func (l *Line) signed(amount *big.Int) *big.Int {
	if ledger.DebitNormal(l.Account) {
		return new(big.Int).Set(amount)
	}
	return new(big.Int).Neg(amount)
}

const netIncome = "net income"

// figuresOf sorts lines by currency and account, and totals them.
func figuresOf(kind string, lines []*Line) Figures {
	slices.SortFunc(lines, func(a, b *Line) int {
		return cmp.Or(cmp.Compare(a.Currency, b.Currency), slices.Index(roots, a.root())-slices.Index(roots, b.root()),
			cmp.Compare(a.Account, b.Account))
	})
	f := Figures{Items: lines}
	add := func(name, currency string, amount *big.Int) {
		at := slices.IndexFunc(f.Totals, func(t Total) bool { return t.Name == name && t.Currency == currency })
		if at < 0 {
			at, f.Totals = len(f.Totals), append(f.Totals, Total{name, currency, new(big.Int)})
		}
		f.Totals[at].Amount.Add(f.Totals[at].Amount, amount)
	}
	for _, line := range lines {
		if kind != GeneralLedger && kind != RollForward {
			add(line.root(), line.Currency, line.Balance)
		}
	}
	for _, line := range lines {
		switch {
		case kind == Income:
			add(netIncome, line.Currency, new(big.Int).Neg(line.signed(line.Balance)))
		case kind == BalanceSheet && line.root() != "assets":
			add("liabilities and equity", line.Currency, line.Balance)
		}
	}
	slices.SortStableFunc(f.Totals, func(a, b Total) int { return cmp.Compare(a.Currency, b.Currency) })
	return f
}

// lineSet gathers amounts into lines.
type lineSet struct {
	byKey map[ledger.BalanceKey]*Line
	lines []*Line
}

func (s *lineSet) of(account, currency string) *Line {
	key := ledger.BalanceKey{Account: account, Currency: currency}
	if s.byKey == nil {
		s.byKey = map[ledger.BalanceKey]*Line{}
	}
	if s.byKey[key] == nil {
		s.byKey[key] = &Line{Account: account, Currency: currency, Debits: new(big.Int), Credits: new(big.Int), Balance: new(big.Int)}
		s.lines = append(s.lines, s.byKey[key])
	}
	return s.byKey[key]
}

// post adds the debits and credits of a balance.
func (l *Line) post(b *journal.Balance) {
	l.Debits.Add(l.Debits, &b.Debits)
	l.Credits.Add(l.Credits, &b.Credits)
	l.Balance.Add(l.Balance, l.signed(new(big.Int).Sub(&b.Debits, &b.Credits)))
}

// addPart adds to the part of that name.
func (l *Line) addPart(part Part) {
	at := slices.IndexFunc(l.Parts, func(p Part) bool { return p.Name == part.Name && p.Late == part.Late })
	if at < 0 {
		at, l.Parts = len(l.Parts), append(l.Parts, Part{Name: part.Name, Late: part.Late, Amount: new(big.Int)})
	}
	l.Parts[at].Count += part.Count
	l.Parts[at].Amount.Add(l.Parts[at].Amount, part.Amount)
}

// rest is what the balance has beyond the opening and the parts.
func (l *Line) rest() *big.Int {
	rest := new(big.Int).Sub(l.Balance, cmp.Or(l.Opening, new(big.Int)))
	for _, part := range l.Parts {
		rest.Sub(rest, part.Amount)
	}
	return rest
}
