package traffic

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

// Life is what happened to one payment or payout, and the events that tell it, in order. Its balances follow from who
// has paid whom in the end. They use no rule of the ledger's, nor the model's.
type Life struct {
	Name   string // its id, which also begins the id of each of its events
	Events []Event

	random    *rand.Rand
	currency  string
	processor string
	settlesIn string // a currency, if the processor converts
	lines     int    // of settlements so far

	customerPaid  int64 // less all that went back to the customer
	sellerGot     int64
	weKept        int64
	processorPaid int64 // of customerPaid, before its costs
	converted     int64 // what that came to in settlesIn
	processorKept int64
}

// NewLife makes up a payment or a payout.
func NewLife(random *rand.Rand, name string) *Life {
	l := &Life{Name: name, random: random, currency: []string{"USD", "EUR", "JPY"}[random.IntN(3)]}
	if l.chance(15) {
		l.payout()
	} else {
		l.payment()
	}
	return l
}

// SureLife is a life whose events each say all that they could inherit, and that is booked even if one of them is
// overtaken by a few others.
func SureLife(random *rand.Rand, name string) *Life {
	for {
		l := NewLife(random, name)
		amounts, sure := map[[2]string]int64{}, true
		for i := range l.Events {
			e := &l.Events[i]
			if e.Type == "journal.reversed" {
				l.inFull(e.Target)
			} else if e.Type != "payment.failed" {
				l.inFull(e)
			}
			earlier, seen := amounts[[2]string{e.Type, e.Reference}]
			amounts[[2]string{e.Type, e.Reference}] = e.Amount
			sure = sure && (!seen || earlier == e.Amount) && (undoes[e.Type] == "" || e.Reference != "" || e.Payout != "")
		}
		if sure {
			return l
		}
	}
}

// Balances gives those that are not zero, as "account CURRENCY".
func (l *Life) Balances() map[string]int64 {
	at := ""
	if l.processor != "" {
		at = ":" + l.processor
	}
	in, cashIn, cash := " "+l.currency, " "+l.currency, l.processorPaid
	balances := map[string]int64{
		"liabilities:merchants:m_" + l.Name + in: l.customerPaid - l.weKept - l.sellerGot,
		"revenue:fees" + in:                      l.weKept,
		"assets:receivable" + at + in:            l.customerPaid - l.processorPaid,
	}
	if l.settlesIn != "" {
		cashIn, cash = " "+l.settlesIn, l.converted
		balances["equity:conversion"+in], balances["equity:conversion"+cashIn] = -l.processorPaid, l.converted
	}
	balances["assets:cash"+cashIn], balances["expenses:processing"+at+cashIn] = cash-l.processorKept-l.sellerGot, l.processorKept
	maps.DeleteFunc(balances, func(_ string, balance int64) bool { return balance == 0 })
	return balances
}

func (l *Life) chance(percent int) bool { return l.random.IntN(100) < percent }

// tell adds the next event. All but the first may leave out what their payment has.
func (l *Life) tell(eventType, reference string, amount, fee int64) *Event {
	e := Event{ID: fmt.Sprint(l.Name, "-", len(l.Events)), Content: Content{Type: eventType, Payment: l.Name, Reference: reference, Amount: amount, Fee: fee}}
	e.OccurredAt = time.Date(2026, 3, 1, len(l.Events), 0, 0, 0, time.UTC)
	if len(l.Events) == 0 || l.chance(50) {
		l.inFull(&e)
	}
	l.Events = append(l.Events, e)
	return &l.Events[len(l.Events)-1]
}

func (l *Life) inFull(e *Event) {
	e.Merchant, e.Currency, e.Processor = "m_"+l.Name, l.currency, l.processor
}

func (l *Life) payout() {
	amount, fee := 1000+l.random.Int64N(9000), 25*l.random.Int64N(2)
	tell := func(eventType string, amount, fee int64) {
		e := l.tell(eventType, "", amount, fee)
		e.Payment, e.Payout = "", l.Name
	}
	for tries := 0; tries == 0 || tries < 3 && l.chance(70); tries++ {
		tell("payout.sent", amount, fee)
		if l.sellerGot, l.weKept = amount, fee; l.chance(35) {
			return
		}
		if part := amount / 3; l.chance(20) {
			tell("payout.returned", part, 0)
			tell("payout.returned", amount-part, fee)
		} else {
			tell("payout.returned", amount, fee)
		}
		if l.sellerGot, l.weKept = 0, 0; l.chance(15) {
			amount += 1 + l.random.Int64N(100)
		}
	}
}

func (l *Life) payment() {
	amount := 4000 + 4*l.random.Int64N(5000)
	if l.chance(70) {
		l.processor = "beta"
	}
	if l.chance(20) {
		l.settlesIn = "GBP"
	}
	if l.chance(10) {
		l.beganEarlier(amount)
	} else if l.authorize(amount); !l.capture(amount) {
		return
	}
	for i := range l.random.IntN(3) {
		l.refund(fmt.Sprint("r", i), amount/4-l.random.Int64N(2))
	}
	if l.chance(30) {
		l.dispute(amount)
	}
}

// beganEarlier is a payment whose money is in the opening balances, with a refund that is not taken back yet.
func (l *Life) beganEarlier(amount int64) {
	l.tell("payment.imported", "c0", amount, 0).Unsettled = -amount / 4
	l.settle(-amount / 4)
}

func (l *Life) authorize(amount int64) {
	if l.processor != "" && l.chance(30) {
		declined := l.tell("payment.failed", "", amount, 0)
		declined.Processor, declined.Currency = "alpha", []string{l.currency, "CHF"}[l.random.IntN(2)]
		l.inFull(l.tell("payment.created", "", amount, 0))
	}
	if l.chance(20) {
		l.tell("payment.authorized", "", 0, 0)
	}
	switch l.random.IntN(3) {
	case 0:
		l.tell("payment.authorized", "a0", amount, 30)
	case 1:
		l.tell("payment.authorized", "a0", amount/2, 0)
		l.tell("payment.authorization_increased", "a1", amount-amount/2, 0)
	}
}

// capture reports whether the customer has paid in the end.
func (l *Life) capture(amount int64) bool {
	reference, fee := "c0", 30*l.random.Int64N(3)
	for tries := 1; ; tries++ {
		l.tell("payment.captured", reference, amount, fee)
		l.customerPaid, l.weKept = amount, fee
		paid := l.chance(60)
		if paid {
			l.settle(amount)
		}
		if tries == 3 || l.chance(70) {
			return true
		}
		l.tell("payment.capture_failed", l.naming(reference), amount, fee)
		if l.customerPaid, l.weKept = 0, 0; paid {
			l.settle(-amount)
		}
		if l.chance(25) {
			return false
		}
		if l.chance(40) {
			reference = fmt.Sprint("c", tries)
		}
	}
}

// naming is the reference of an undoing. While a payment has had only one, a producer need not repeat it.
func (l *Life) naming(reference string) string {
	if reference[1:] == "0" && l.chance(15) {
		return ""
	}
	return reference
}

func (l *Life) refund(reference string, amount int64) {
	fee := min(l.weKept, 5)
	for tries := 0; tries == 0 || tries < 3 && l.chance(70); tries++ {
		l.tell("payment.refunded", reference, amount, fee)
		if l.chance(60) {
			l.customerPaid, l.weKept = l.customerPaid-amount, l.weKept-fee
			if l.chance(50) {
				l.settle(-amount)
			}
			return
		}
		l.tell("payment.refund_failed", l.naming(reference), amount, fee)
	}
}

func (l *Life) dispute(amount int64) {
	for round := range 2 {
		l.tell("payment.disputed", "d0", amount, 1500)
		if l.weKept += 1500; round == 1 || l.chance(40) {
			l.tell("payment.dispute_lost", "d0", amount, 0)
			l.customerPaid -= amount
			return
		}
		if l.tell("payment.dispute_won", "d0", amount, 0); l.chance(50) {
			return
		}
	}
}

// settle has the processor pay an amount, or take it back. Its first word of that may be wrong.
func (l *Life) settle(amount int64) {
	l.lines++
	reference, cost := fmt.Sprint("s", l.lines), 10+l.random.Int64N(90)
	tell := func(cost int64) *Event {
		if l.settlesIn == "" {
			return l.tell("payment.settled", reference, amount, cost)
		}
		e := l.tell("payment.settled_fx", reference, amount, 0)
		e.SettledAmount, e.SettledFee, e.SettledCurrency = amount*3/4, cost, l.settlesIn
		return e
	}
	if l.chance(10) {
		wrong := *tell(100 * cost)
		l.tell("journal.reversed", "", 0, 0).Content = Content{Type: "journal.reversed", Payment: l.Name, Reverses: wrong.ID}
		l.Events[len(l.Events)-1].Target = &wrong
	}
	tell(cost)
	l.processorPaid, l.converted, l.processorKept = l.processorPaid+amount, l.converted+amount*3/4, l.processorKept+cost
}

// WithRepeats gives the events in their order, with some delivered again later, under their own id or a new one.
func (l *Life) WithRepeats() []Event {
	events := slices.Clone(l.Events)
	for i, e := range slices.Backward(l.Events) {
		for copies := 1; l.chance(25); copies++ {
			repeat := e
			// Only a reference, or the event that is reversed, can show that two ids are one movement.
			if known := e.Reference != "" || e.Payout != "" || e.Reverses != ""; known && l.chance(70) {
				repeat.ID = fmt.Sprint(e.ID, "-copy", copies)
				repeat.Copy = e.Type != "payment.authorized" && e.Type != "payment.dispute_lost" // those are no movements
			}
			events = slices.Insert(events, i+1+l.random.IntN(len(events)-i), repeat)
		}
	}
	return events
}
