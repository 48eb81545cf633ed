package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Limits on one event.
const (
	MaxBytes        = 256 << 10
	MaxDepth        = 32
	MaxLines        = 1000
	MaxAmount       = 1_000_000_000_000_000
	MaxIDBytes      = 255
	MaxAccountBytes = 512
)

// Event is something that happened to money, as its producer told it.
type Event struct {
	Key
	Content
	IfShort    IfShort
	OccurredAt time.Time // zero if neither the event nor its message has a time
	Metadata   []byte    // a JSON object, exactly as it was sent
	PostedBy   string    // of a journal that came through the API
}

// Key is the idempotency key: an id, scoped by a CloudEvents source where there is one.
type Key struct {
	ID     string
	Source string
}

// Content is what an event means, without its bytes, time or metadata.
type Content struct {
	Type       string
	Subject    Subject
	MerchantID string
	Processor  string
	Currency   string
	Reference  string
	From, To   string
	Amount     int64
	Fee        int64
	Unsettled  int64
	Lines      []Line
}

// Subject is the payment or payout that an event belongs to. Transfers and journals have none.
type Subject struct {
	ID     string
	Payout bool
}

// Line is one side of a movement of money: a debit if Amount is positive, a credit if it is negative.
type Line struct {
	Account  string `json:"account"`
	Currency string `json:"currency"`
	Amount   int64  `json:"amount"`
}

// IfShort says what becomes of a transfer whose sender lacks the funds.
type IfShort string

// The choices of IfShort.
const (
	Wait     IfShort = "wait"
	Reject   IfShort = "reject"
	Overdraw IfShort = "overdraw"
)

// Shape names the fields that a type of event reads. All others are passed over.
type Shape int

// The shapes of events.
const (
	PaymentNote Shape = iota + 1 // a payment, and an amount if it likes
	PaymentMove                  // a payment, an amount and a fee
	Import                       // as PaymentMove, with an unsettled amount
	Settlement                   // as PaymentMove, with either sign
	PayoutMove                   // a payout, an amount and a fee
	Transfer                     // two merchants and an amount
	Journal                      // lines
)

// Noun is "payment" or "payout".
func (s Subject) Noun() string {
	if s.Payout {
		return "payout"
	}
	return "payment"
}

// PaymentID is the subject's id if it is a payment.
func (s Subject) PaymentID() string {
	if s.Payout {
		return ""
	}
	return s.ID
}

// PayoutID is the subject's id if it is a payout.
func (s Subject) PayoutID() string {
	if s.Payout {
		return s.ID
	}
	return ""
}

// PartitionKey is the record key that keeps related events in order.
func (e Event) PartitionKey() string {
	return cmp.Or(e.Subject.ID, e.From, e.ID)
}

// Differences names the fields in which c departs from content that was booked. What c leaves out it would
// have inherited from its payment, so that is no difference.
func (c *Content) Differences(booked *Content) []string {
	var fields []string
	note := func(field string, differs bool) {
		if differs {
			fields = append(fields, field)
		}
	}
	note("type", c.Type != booked.Type)
	note("payment_id", c.Subject.PaymentID() != booked.Subject.PaymentID())
	note("payout_id", c.Subject.PayoutID() != booked.Subject.PayoutID())
	note("merchant_id", c.MerchantID != "" && c.MerchantID != booked.MerchantID)
	note("processor", c.Processor != "" && c.Processor != booked.Processor)
	note("currency", c.Currency != "" && c.Currency != booked.Currency)
	note("reference", c.Reference != booked.Reference)
	note("from", c.From != booked.From)
	note("to", c.To != booked.To)
	note("amount", c.Amount != booked.Amount)
	note("fee", c.Fee != booked.Fee)
	note("unsettled", c.Unsettled != booked.Unsettled)
	note("lines", !slices.Equal(sorted(c.Lines), sorted(booked.Lines)))
	return fields
}

// DiffersOnlyInAmounts reports whether c is the booked content with nothing but its numbers changed.
func (c *Content) DiffersOnlyInAmounts(booked *Content) bool {
	figureless := func(c Content) *Content {
		c.Amount, c.Fee, c.Unsettled = 0, 0, 0
		c.Lines = slices.Clone(c.Lines)
		for i := range c.Lines {
			c.Lines[i].Amount = 0
		}
		return &c
	}
	return len(figureless(*c).Differences(figureless(*booked))) == 0
}

// sorted gives lines in one fixed order, since the order in which they were sent means nothing.
func sorted(lines []Line) []Line {
	if len(lines) == 0 {
		return nil
	}
	return slices.SortedFunc(slices.Values(lines), func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Amount, b.Amount))
	})
}
