// Package ledger is the accounting: which lines an event posts, and what must hold first.
// It is pure. rules.go is the whole table; decide.go is the order in which it is applied.
package ledger

// rule is all that the ledger knows about one type of event.
type rule struct {
	shape Shape
	// once makes a reference name one movement, so that the same one under a new key is a duplicate.
	once bool
	// post gives the lines for an amount a and a fee f.
	post func(a, f int64) []posting
	// count adds an event to its payment's totals. A repair takes one out again by negating sign.
	count func(t *Totals, c *Content, sign int64)
	// after names the event that must be booked first, or nothing if that is done.
	after func(t *Totals, c *Content) string
	// limit is a cap that the totals must keep once the event is counted.
	limit func(t *Totals, c *Content, p Policy) limit
}

// Authorization is the one type whose total is the highest of its events, and not their sum.
const Authorization = "payment.authorized"

var rules = map[string]rule{
	"payment.created":      {shape: PaymentNote},
	"payment.failed":       {shape: PaymentNote},
	"payment.canceled":     {shape: PaymentNote},
	"payment.dispute_lost": {shape: PaymentNote},

	Authorization: {
		shape: PaymentMove,
		count: func(t *Totals, c *Content, sign int64) {
			if sign > 0 {
				t.Authorized = max(t.Authorized, c.Amount)
			} else if t.Authorized == c.Amount {
				t.Authorized = 0 // whoever repairs it counts the payment's other authorizations again
			}
		},
	},
	"payment.imported": {
		shape: Import,
		count: func(t *Totals, c *Content, sign int64) {
			t.Captured += sign * c.Amount
			t.Fees += sign * c.Fee
			t.Unsettled += sign * c.Unsettled
		},
	},
	"payment.captured": {
		shape: PaymentMove,
		once:  true,
		post: func(a, f int64) []posting {
			return []posting{debit(receivable, a), credit(merchant, a-f), credit(fees, f)}
		},
		count: func(t *Totals, c *Content, sign int64) { t.Captured += sign * c.Amount },
		limit: func(t *Totals, _ *Content, p Policy) limit {
			if t.Authorized == 0 {
				return limit{}
			}
			return limit{"captures", t.Captured, "authorized", t.Authorized * (100 + p.OvercapturePercent) / 100}
		},
	},
	"payment.refunded": {
		shape: PaymentMove,
		once:  true,
		post: func(a, f int64) []posting {
			return []posting{debit(merchant, a-f), debit(fees, f), credit(receivable, a)}
		},
		count: func(t *Totals, c *Content, sign int64) { t.Refunded += sign * c.Amount },
		after: func(t *Totals, _ *Content) string { return missing("capture", t.Captured) },
		limit: func(t *Totals, _ *Content, _ Policy) limit {
			return limit{"refunds", t.Refunded - t.RefundFailed, "captured", t.Captured}
		},
	},
	"payment.refund_failed": {
		shape: PaymentMove,
		post: func(a, f int64) []posting {
			return []posting{debit(receivable, a), credit(merchant, a-f), credit(fees, f)}
		},
		count: func(t *Totals, c *Content, sign int64) { t.RefundFailed += sign * c.Amount },
		after: func(t *Totals, _ *Content) string { return missing("refund", t.Refunded) },
		limit: func(t *Totals, _ *Content, _ Policy) limit {
			return limit{"failed refunds", t.RefundFailed, "refunded", t.Refunded}
		},
	},
	"payment.disputed": { // no limit: a dispute can exceed the charge
		shape: PaymentMove,
		post: func(a, f int64) []posting {
			return []posting{debit(merchant, a+f), credit(receivable, a), credit(fees, f)}
		},
		count: func(t *Totals, c *Content, sign int64) { t.Disputed += sign * c.Amount },
		after: func(t *Totals, _ *Content) string { return missing("capture", t.Captured) },
	},
	"payment.dispute_won": {
		shape: PaymentMove,
		post: func(a, f int64) []posting {
			return []posting{debit(receivable, a), debit(fees, f), credit(merchant, a+f)}
		},
		count: func(t *Totals, c *Content, sign int64) { t.DisputeWon += sign * c.Amount },
		after: func(t *Totals, _ *Content) string { return missing("dispute", t.Disputed) },
		limit: func(t *Totals, _ *Content, _ Policy) limit {
			return limit{"won disputes", t.DisputeWon, "disputed", t.Disputed}
		},
	},
	"payment.settled": { // the processor paid (a > 0), took back (a < 0), or only charged
		shape: Settlement,
		once:  true,
		post:  func(a, f int64) []posting { return []posting{debit(cash, a-f), debit(costs, f), credit(receivable, a)} },
		count: func(t *Totals, c *Content, sign int64) {
			t.Paid += sign * max(c.Amount, 0)
			t.TakenBack += sign * max(-c.Amount, 0)
		},
		after: func(t *Totals, c *Content) string {
			switch {
			case c.Amount > 0:
				return missing("capture", t.Captured)
			case c.Amount < 0:
				return missing("refund or dispute", t.Refunded+t.Disputed)
			}
			return ""
		},
		limit: func(t *Totals, c *Content, _ Policy) limit {
			if c.Amount < 0 {
				return limit{"money taken back", t.TakenBack, "refunded or disputed", t.Refunded + t.Disputed}
			}
			return limit{"money paid", t.Paid, "owed", t.Captured + t.DisputeWon + t.RefundFailed}
		},
	},

	"payout.sent": {
		shape: PayoutMove,
		once:  true,
		post:  func(a, f int64) []posting { return []posting{debit(merchant, a+f), credit(cash, a), credit(fees, f)} },
		count: func(t *Totals, c *Content, sign int64) { t.Sent += sign * c.Amount },
	},
	"payout.returned": {
		shape: PayoutMove,
		post:  func(a, f int64) []posting { return []posting{debit(cash, a), debit(fees, f), credit(merchant, a+f)} },
		count: func(t *Totals, c *Content, sign int64) { t.Returned += sign * c.Amount },
		after: func(t *Totals, _ *Content) string { return missing("payout.sent", t.Sent) },
		limit: func(t *Totals, _ *Content, _ Policy) limit { return limit{"returns", t.Returned, "sent", t.Sent} },
	},

	"transfer": {
		shape: Transfer,
		post:  func(a, _ int64) []posting { return []posting{debit(sender, a), credit(recipient, a)} },
	},
	"journal.posted": {shape: Journal}, // brings its own lines
}

// limit says that one total may not pass another.
type limit struct {
	what    string
	total   int64
	against string
	most    int64
}

func missing(what string, total int64) string {
	if total == 0 {
		return what
	}
	return ""
}

// Shapes gives the decoder the types that can be booked.
func Shapes() map[string]Shape {
	shapes := make(map[string]Shape, len(rules))
	for name, rule := range rules {
		shapes[name] = rule.shape
	}
	return shapes
}

// OwnsReference reports whether content, once booked, is the only one with its payment, type and reference.
func OwnsReference(c *Content) bool {
	return c.Reference != "" && rules[c.Type].once
}
