package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// readPayment reads an event of a payment or a payout, and what it can of one whose type is unknown.
func (r *reader) readPayment(e *ledger.Event, shape ledger.Shape, recordKey []byte, inheritedCurrency string) {
	subject := paymentID
	if shape == ledger.PayoutMove {
		subject = payoutID
	}
	if r.values[subject] == nil && len(recordKey) > 0 {
		r.readRecordKey(subject, recordKey, e.ID)
	}
	if e.Subject.ID = r.id(subject); e.Subject.ID == "" {
		r.invalid(subject, "send it in the body or as the record's key")
	}
	e.MerchantID, e.Currency = r.id(merchantID), r.currency()
	if shape == ledger.PayoutMove {
		e.Subject.Payout, e.Reference = true, e.Subject.ID
	} else {
		e.Processor, e.Reference = r.id(processor), r.id(reference)
	}

	currency := cmp.Or(e.Currency, inheritedCurrency)
	e.Amount, e.Fee = r.money(amount, currency), r.money(fee, currency)
	switch {
	case shape == ledger.Settlement:
		if e.Amount == 0 && e.Fee == 0 {
			r.invalid(amount, "a settlement needs an amount or a fee that is not zero")
		}
	case e.Amount < 0 || e.Amount == 0 && shape != ledger.PaymentNote:
		r.invalid(amount, "send a positive amount; the type says which way it moves")
	case e.Fee < 0:
		r.invalid(fee, "send zero or more; the type says which way it moves")
	}
	if shape == ledger.Import {
		if e.Unsettled = r.money(unsettled, currency); max(e.Unsettled, -e.Unsettled) > e.Amount {
			r.invalid(unsettled, "it cannot be larger than amount")
		}
	}
}

func (r *reader) readTransfer(e *ledger.Event) {
	e.From, e.To, e.Currency = r.id(from), r.id(to), r.currency()
	switch {
	case e.From == "":
		r.invalid(from, "name the merchant that pays")
	case e.To == "" || e.To == e.From:
		r.invalid(to, "name another merchant, which is paid")
	case e.Currency == "":
		r.invalid(currencyCode, "a transfer has no payment to take it from")
	}
	if e.Amount = r.money(amount, e.Currency); e.Amount <= 0 {
		r.invalid(amount, "send a positive amount")
	}
	if r.money(fee, e.Currency) != 0 {
		r.invalid(fee, "a transfer charges no fee; book one with journal.posted")
	}
	e.IfShort = cmp.Or(ledger.IfShort(strings.ToLower(r.id(ifShort))), ledger.Wait)
	if !slices.Contains([]ledger.IfShort{ledger.Wait, ledger.Reject, ledger.Overdraw}, e.IfShort) {
		r.invalid(ifShort, "send wait, reject or overdraw")
	}
}

func (r *reader) readJournal(e *ledger.Event) {
	var objects []jsontext.Value
	if list := r.value(lines); list.Kind() == '[' {
		// The list was parsed with the body, so it has no syntax error.
		_ = eachMember(list, func(_ []byte, object jsontext.Value) {
			if len(objects) <= ledger.MaxLines {
				objects = append(objects, object)
			}
		})
	}
	if len(objects) > ledger.MaxLines {
		r.refuse(ledger.TooLarge, "the journal has more than %d lines", ledger.MaxLines)
		return
	}

	currency, sums := r.currency(), map[string]int64{}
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
			r.refuse(ledger.Invalid, "lines do not balance: in %s, debits less credits are %d minor units", currency, sum)
		}
	}
}

func (r *reader) readLine(object jsontext.Value, journalCurrency string) (ledger.Line, *ledger.Refusal) {
	part := reader{settings: r.settings}
	if object.Kind() != '{' || part.readObject(object) != nil {
		return ledger.Line{}, ledger.Refuse(ledger.Invalid, "%s is not an object", show(object))
	}
	line := ledger.Line{Account: part.text(account, ledger.MaxAccountBytes), Currency: cmp.Or(part.currency(), journalCurrency)}
	if !ledger.HasRoot(line.Account) {
		part.invalid(account, fmt.Sprintf("begin with one of %s, then a colon",
			strings.Join(ledger.Roots(), ", ")))
	}
	if line.Currency == "" {
		part.invalid(currencyCode, "send an ISO 4217 code such as USD")
	}
	debited, credited := part.money(debit, line.Currency), part.money(credit, line.Currency)
	if part.first(debit, credit) == noField || debited != 0 && credited != 0 {
		part.refuse(ledger.Invalid, "send either debit or credit")
	}
	line.Amount = debited - credited
	return line, part.refusal
}
