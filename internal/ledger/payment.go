package ledger

import (
	"cmp"
)

// MaxTotal bounds each total of one payment, so that a sum of several still fits in 64 bits.
// Account balances have no bound.
const MaxTotal = 1_000_000_000_000_000_000

// Payment is what the booked events of one payment, or of one payout, add up to.
type Payment struct {
	MerchantID string
	Currency   string
	Processor  string
	MoneyMoved bool // from then on, having no processor is fixed too
	Totals
}

// Totals are in the minor unit of the payment's currency.
type Totals struct {
	Authorized   int64
	Captured     int64
	Refunded     int64
	RefundFailed int64
	Disputed     int64
	DisputeWon   int64
	Paid         int64 // by the processor
	TakenBack    int64 // by the processor
	Sent         int64 // of a payout
	Returned     int64 // of a payout
	Fees         int64 // charged, less given back
	Unsettled    int64 // the payment's share of receivable
}

// Complete fills in what an event leaves to its payment.
func (p *Payment) Complete(c Content) Content {
	c.MerchantID = cmp.Or(c.MerchantID, p.MerchantID)
	c.Currency = cmp.Or(c.Currency, p.Currency)
	c.Processor = cmp.Or(c.Processor, p.Processor)
	return c
}

// count adds an event to the totals, or with a sign of -1 takes it out.
func (t *Totals) count(r *rule, postings []posting, c *Content, sign int64) {
	if r.count != nil {
		r.count(t, c, sign)
	}
	for _, p := range postings {
		if p.role == fees {
			t.Fees -= sign * p.amount
		}
		if p.role == receivable {
			t.Unsettled += sign * p.amount
		}
	}
}

func (t *Totals) largest() int64 {
	return max(t.Captured, t.Refunded, t.RefundFailed, t.Disputed, t.DisputeWon, t.Paid, t.TakenBack, t.Sent, t.Returned,
		t.Fees, t.Unsettled, -t.Unsettled)
}
