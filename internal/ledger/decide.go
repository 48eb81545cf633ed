package ledger

import (
	"cmp"
	"slices"
)

// Policy holds the choices that a team makes about the rules.
type Policy struct {
	OvercapturePercent int64
	DefaultMerchant    string
}

// Funds reports whether an account holds at least an amount.
type Funds func(account, currency string, amount int64) bool

// Booking is what booking an event does.
type Booking struct {
	Content Content // with all that it inherits filled in
	Payment Payment // afterwards
	Lines   []Line
}

// Decide says what booking an event would do to its payment and the accounts, or why it cannot be booked.
// The checks run in this order: mismatch, out_of_order, exceeds, insufficient_funds.
func (p Policy) Decide(payment Payment, e *Event, covers Funds) (Booking, *Refusal) {
	rule, c := rules[e.Type], payment.Complete(e.Content)
	if refusal := mismatch(&payment, &c); refusal != nil {
		return Booking{}, refusal
	}

	postings := rule.postings(&c)
	needsMerchant := slices.ContainsFunc(postings, func(p posting) bool { return p.role == merchant })
	if needsMerchant {
		c.MerchantID = cmp.Or(c.MerchantID, p.DefaultMerchant)
	}
	movesMoney := len(postings) > 0 || rule.shape == Import
	if rule.after != nil {
		if earlier := rule.after(&payment.Totals, &c); earlier != "" {
			return Booking{}, Refuse(OutOfOrder, "%s %q has no %s booked yet", c.Subject.Noun(), c.Subject.ID, earlier)
		}
	}
	if needsMerchant && c.MerchantID == "" {
		return Booking{}, Refuse(OutOfOrder, "no merchant is known for %s %q: send merchant_id in this "+
			"or an earlier event, or run with --default-merchant", c.Subject.Noun(), c.Subject.ID)
	}
	if movesMoney && c.Currency == "" {
		return Booking{}, Refuse(OutOfOrder, "no currency is known for %s %q: send currency in this or an "+
			"earlier event", c.Subject.Noun(), c.Subject.ID)
	}

	feesBefore := payment.Fees
	payment.count(&rule, postings, &c, 1)
	if refusal := p.exceeds(&rule, &payment.Totals, &c, feesBefore); refusal != nil {
		return Booking{}, refusal
	}

	if rule.shape == Transfer && e.IfShort != Overdraw && !covers(sender.account(&c), c.Currency, c.Amount) {
		return Booking{}, Refuse(InsufficientFunds, "merchant %q holds less than the %d (minor units of %s) "+
			"that it transfers", c.From, c.Amount, c.Currency)
	}

	payment.MerchantID, payment.Currency, payment.Processor = c.MerchantID, c.Currency, c.Processor
	payment.MoneyMoved = payment.MoneyMoved || movesMoney
	return Booking{Content: c, Payment: payment, Lines: lines(postings, &c)}, nil
}

func mismatch(payment *Payment, c *Content) *Refusal {
	differs := func(field, stated, fixed string) *Refusal {
		return Refuse(Mismatch, "%s is %q, but that of %s %q is %q", field, stated, c.Subject.Noun(), c.Subject.ID, fixed)
	}
	switch {
	case payment.Currency != "" && c.Currency != payment.Currency:
		return differs("currency", c.Currency, payment.Currency)
	case payment.MerchantID != "" && c.MerchantID != payment.MerchantID:
		return differs("merchant_id", c.MerchantID, payment.MerchantID)
	case (payment.Processor != "" || payment.MoneyMoved) && c.Processor != payment.Processor:
		return differs("processor", c.Processor, payment.Processor)
	}
	return nil
}

// exceeds checks totals that already count the event.
func (p Policy) exceeds(rule *rule, t *Totals, c *Content, feesBefore int64) *Refusal {
	var own limit
	if rule.limit != nil {
		own = rule.limit(t, c, p)
	}
	for _, l := range [...]limit{
		own,
		{"fees given back", feesBefore - t.Fees, "still charged", max(feesBefore, 0)},
		{"a total", t.largest(), "that one payment can hold", MaxTotal},
	} {
		if l.total > l.most {
			return Refuse(Exceeds, "%s of %s %q would come to %d, more than the %d %s",
				l.what, c.Subject.Noun(), c.Subject.ID, l.total, l.most, l.against)
		}
	}
	return nil
}

// Repair gives the booking that replaces booked content with the same event in other amounts.
// Caps are set aside: the payment's other events may not be repaired yet.
func Repair(payment Payment, booked, changed *Content) (Booking, *Refusal) {
	rule, c := rules[booked.Type], *booked
	c.Amount, c.Fee, c.Unsettled, c.Lines = changed.Amount, changed.Fee, changed.Unsettled, changed.Lines

	postings := rule.postings(&c)
	payment.count(&rule, rule.postings(booked), booked, -1)
	payment.count(&rule, postings, &c, 1)
	if payment.largest() > MaxTotal {
		return Booking{}, Refuse(Changed, "the repair would take a total of %s %q past 10^18", c.Subject.Noun(), c.Subject.ID)
	}
	return Booking{Content: c, Payment: payment, Lines: lines(postings, &c)}, nil
}

// Recount adds content that was booked to its payment's totals, and gives the lines that it must have posted.
func (t *Totals) Recount(booked *Content) []Line {
	rule := rules[booked.Type]
	postings := rule.postings(booked)
	t.count(&rule, postings, booked, 1)
	return lines(postings, booked)
}
