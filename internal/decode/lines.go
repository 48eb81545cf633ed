package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/ledger"
)

// readLines reads the lines that an event brings with it.
func (r *reader) readLines(e *ledger.Event) {
	objects := r.elements(lines, "the journal has more than %d lines")
	currency, sums := r.currency(currencyCode), map[string]int64{}
	for i, object := range objects {
		line, refusal := r.readLine(object, currency)
		if refusal != nil {
			r.refuse(refusal.Reason, "line %d: %s", i+1, refusal.Message)
			return
		}
		if line.Amount != 0 {
			e.Lines = append(e.Lines, line)
			sums[line.Currency] += line.Amount
		}
	}
	if len(e.Lines) == 0 {
		r.invalid(lines, `send a list of {"account", "currency", "debit" or "credit"} that moves money`)
	}
	for _, currency := range slices.Sorted(maps.Keys(sums)) {
		if sum := sums[currency]; sum != 0 {
			r.refuse(ledger.Invalid, "lines do not balance: debits less credits are %s", r.settings.Rules.Assets.Money(sum, currency))
		}
	}
}

// readLine reads one line. Its amounts are in minor units whatever the settings are, unless the message states a unit.
func (r *reader) readLine(object jsontext.Value, journalCurrency string) (ledger.Line, *ledger.Refusal) {
	part := reader{settings: r.settings}
	if object.Kind() != '{' || part.readObject(object, r.settings.Rules) != nil {
		return ledger.Line{}, ledger.Refuse(ledger.Invalid, "%s is not an object", show(object))
	}
	if !r.settings.Rules.OfSchema1 {
		part.majorUnits = part.inMajorUnits(r.inMajorUnits(false))
	}
	line := ledger.Line{Account: part.text(account, ledger.MaxAccountBytes), Currency: cmp.Or(part.currency(currencyCode), journalCurrency)}
	if !ledger.HasRoot(line.Account) {
		part.invalid(account, fmt.Sprintf("begin with one of %s, then a colon",
			strings.Join(ledger.Roots(), ", ")))
	}
	if !r.settings.Rules.InChart(line.Account) {
		part.invalid(account, "it is not in the chart of accounts: correct it, or add it to the rulebook's accounts")
	}
	if line.Currency == "" {
		part.invalid(currencyCode, r.currencyAdvice())
	}
	debited, credited := part.money(debit, line.Currency), part.money(credit, line.Currency)
	if part.first(debit, credit) == noField || debited != 0 && credited != 0 {
		part.refuse(ledger.Invalid, "send either debit or credit")
	}
	line.Amount = debited - credited
	return line, part.refusal
}
