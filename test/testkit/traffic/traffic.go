// Package traffic makes seeded streams of events, and holds the model that says what they should come to.
// It shares no code with the ledger.
package traffic

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/go-json-experiment/json"
)

// Event is one message. Poison, if set, is its whole text.
type Event struct {
	ID string `json:"id"`
	Content
	OccurredAt time.Time `json:"occurred_at,omitzero"`
	// RightAmount is what a mapping will find in place of Amount, which was misread.
	RightAmount int64 `json:"right_amount,omitzero"`

	Copy   bool   `json:"-"` // it tells a movement that an event with another id has told
	Target *Event `json:"-"` // of a reversal
	Poison string `json:"-"`
	Reason string `json:"-"` // of poison
}

// Content is all of an event but its key.
type Content struct {
	Type      string `json:"type"`
	Payment   string `json:"payment_id,omitzero"`
	Payout    string `json:"payout_id,omitzero"`
	Merchant  string `json:"merchant_id,omitzero"`
	From      string `json:"from,omitzero"`
	To        string `json:"to,omitzero"`
	IfShort   string `json:"if_short,omitzero"`
	Reference string `json:"reference,omitzero"`
	Amount    int64  `json:"amount"`
	Fee       int64  `json:"fee,omitzero"`
	Currency  string `json:"currency,omitzero"`
	Processor string `json:"processor,omitzero"`

	Unsettled       int64   `json:"unsettled,omitzero"`
	SettledAmount   int64   `json:"settled_amount,omitzero"`
	SettledFee      int64   `json:"settled_fee,omitzero"`
	SettledCurrency string  `json:"settled_currency,omitzero"`
	BankAccount     string  `json:"bank_account,omitzero"`
	Unmatched       bool    `json:"unmatched,omitzero"`
	Reverses        string  `json:"reverses,omitzero"`
	Lines           [2]Line `json:"lines,omitzero"`

	Splits      *[3]Split `json:"splits,omitzero"`
	Hold        string    `json:"hold_id,omitzero"`
	AvailableAt string    `json:"available_at,omitzero"`
	ExpiresAt   string    `json:"expires_at,omitzero"`
}

// Line is one of a journal's.
type Line struct {
	Account string `json:"account"`
	Debit   int64  `json:"debit,omitzero"`
	Credit  int64  `json:"credit,omitzero"`
}

// Key is the record key that the event should be published under.
func (e Event) Key() string {
	return cmp.Or(e.Payment, e.Payout, e.Hold, e.From, e.Processor, e.BankAccount, e.Reverses, e.ID)
}

// JSON is the record's value.
func (e Event) JSON() []byte {
	if e.Poison != "" {
		return []byte(e.Poison)
	}
	text, _ := json.Marshal(e) // strings and numbers cannot fail
	return text
}

// Mix says what share of a stream is what. The zero Mix is captures alone.
type Mix struct {
	Lifecycle    bool // authorizations, refunds, disputes, settlements, payouts and transfers too
	Everything   bool // with Lifecycle: also whole lives with their undoings, imports and reversals; journals; and cash
	Marketplace  bool // also split orders, payout requests and holds, with timers that are due within seconds
	Duplicates   float64
	Poison       float64
	EarlyRefunds float64
	Merchants    uint64 // 1,000 unless set
}

// Stream gives traffic in which every event but the poison is booked, in whatever order partitions are read.
// Keys are random, and merchants follow Zipf's law.
func Stream(seed uint64, mix Mix) func() Event {
	random := rand.New(rand.NewPCG(seed, 1))
	merchants := rand.NewZipf(random, 1.1, 1, cmp.Or(mix.Merchants, 1000)-1)
	id := func(prefix string) string {
		return fmt.Sprintf("%s_%016x%08x", prefix, random.Uint64(), random.Uint32())
	}
	merchant := func() string { return fmt.Sprint("m_", merchants.Uint64()) }

	// story is the events of one payment, payout or transfer, in order.
	story := func() []Content {
		capture := Content{Type: "payment.captured", Payment: id("pay"), Merchant: merchant(), Amount: 500 + random.Int64N(49500), Fee: 30, Currency: "USD"}
		like := func(eventType string, amount, fee int64) Content {
			c := capture
			c.Type, c.Amount, c.Fee, c.Reference = eventType, amount, fee, ""
			return c
		}
		if random.Float64() < mix.EarlyRefunds {
			return []Content{like("payment.refunded", capture.Amount/2, 0), capture}
		}
		if !mix.Lifecycle {
			return []Content{capture}
		}
		capture.Currency, capture.Reference = []string{"USD", "USD", "EUR", "JPY"}[random.IntN(4)], id("ch")
		events := []Content{like("payment.authorized", capture.Amount, 0), capture}
		switch roll := random.IntN(100); {
		case roll < 5:
			return []Content{{Type: "payout.sent", Payout: id("po"), Merchant: capture.Merchant, Amount: capture.Amount, Currency: "USD"}}
		case roll < 12:
			return []Content{{Type: "transfer", From: capture.Merchant, To: "m_platform", Amount: 100, Currency: "USD", IfShort: "overdraw"}}
		case roll < 20: // far more than the merchant will ever hold, so the funds are looked at and the answer is certain
			return []Content{{Type: "transfer", From: capture.Merchant, To: "m_platform", Amount: 1e15, Currency: "USD", IfShort: "reject"}}
		case roll < 40:
			events = append(events, like("payment.refunded", capture.Amount/2, 10))
		case roll < 44:
			events = append(events, like("payment.disputed", capture.Amount, 1500), like("payment.dispute_won", capture.Amount, 0))
		}
		return append(events, like("payment.settled", capture.Amount, 21))
	}

	// Stories are told many at a time, so a payment's events fall into different batches.
	stories, recent := make([][]Event, 5000), make([]Event, 0, 10_000)
	nextStory := func() (events []Event) {
		if mix.Marketplace && random.IntN(2) == 0 {
			return marketStory(random, id)
		}
		if mix.Everything && random.IntN(4) == 0 {
			return rareStory(random, id)
		}
		for _, content := range story() {
			events = append(events, Event{Content: content})
		}
		return events
	}
	return func() Event {
		switch roll := random.Float64(); {
		case roll < mix.Poison:
			return poison(random, id("bad"))
		case roll < mix.Poison+mix.Duplicates && len(recent) > 0:
			return recent[random.IntN(len(recent))]
		}
		slot := &stories[random.IntN(len(stories))]
		if len(*slot) == 0 {
			*slot = nextStory()
		}
		e := (*slot)[0]
		if *slot = (*slot)[1:]; e.ID == "" {
			e.ID = id("evt")
		}
		if len(recent) < cap(recent) {
			recent = append(recent, e)
		} else {
			recent[random.IntN(len(recent))] = e
		}
		return e
	}
}

// rareStory has the types that the usual lifecycle lacks.
func rareStory(random *rand.Rand, id func(string) string) []Event {
	amount := 1 + random.Int64N(9000)
	first := Event{ID: id("evt"), Content: Content{Amount: amount * int64(1-2*random.IntN(2)), Currency: "USD", Reference: id("ref")}}
	switch roll := random.IntN(10); roll {
	case 0:
		first.Type = "processor." + []string{"charged", "reserved", "paid_out", "adjusted"}[random.IntN(4)]
		first.Processor = fmt.Sprint("psp", random.IntN(3))
	case 1:
		first.Type, first.BankAccount, first.Unmatched = "bank.posted", "main", random.IntN(4) == 0
	case 2:
		first.Content = Content{Type: "journal.posted", Currency: "USD", Lines: [2]Line{{Account: "assets:cash", Debit: amount}, {Account: "equity:capital", Credit: amount}}}
	default:
		return SureLife(random, id("life")).WithRepeats()
	}
	events := []Event{first}
	if first.Reference != "" {
		events = append(events, Event{ID: id("evt"), Content: first.Content, Copy: true})
	} else if random.IntN(2) == 0 {
		events = append(events, Event{ID: id("evt"), Content: Content{Type: "journal.reversed", Reverses: first.ID}, Target: &first})
	}
	return events
}

func poison(random *rand.Rand, id string) Event {
	const capture = `{"id":%q,"type":%q,"payment_id":%[1]q,"merchant_id":"m_1","currency":"USD","amount":%[3]s}`
	return []Event{
		{ID: id, Reason: "malformed", Poison: fmt.Sprintf(`{"id":%q,"type":`, id)},
		{ID: id, Reason: "invalid", Poison: fmt.Sprintf(capture, id, "payment.captured", "10.5")},
		{ID: id, Reason: "unknown_type", Poison: fmt.Sprintf(capture, id, "payment.teleported", "100")},
	}[random.IntN(3)]
}

// Chaos gives traffic drawn from so few keys, payments and amounts that it keeps running into every rule.
// What it comes to depends on its order.
func Chaos(seed uint64, size int) func() Event {
	random := rand.New(rand.NewPCG(seed, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	var sent []Event
	return func() (e Event) {
		defer func() { sent = append(sent, e) }()
		e.ID = fmt.Sprint("e", len(sent))
		switch roll := random.IntN(100); {
		case roll < 3:
			return poison(random, "bad"+e.ID)
		case len(sent) == 0:
		case roll < 13: // a redelivery
			return sent[random.IntN(len(sent))]
		case roll < 18: // old content under a new key
			if e.Content = sent[random.IntN(len(sent))].Content; e.Type != "" {
				return e
			}
		case roll < 23: // new content under an old key
			e.ID = fmt.Sprint("e", random.IntN(len(sent)))
		}

		subject := random.IntN(size/12 + 1)
		e.Type = pick("payment.authorized", "payment.captured", "payment.captured", "payment.captured", "payment.refunded",
			"payment.refunded", "payment.refund_failed", "payment.disputed", "payment.dispute_won", "payment.settled", "payment.settled",
			"payment.capture_failed", "payment.authorization_increased", "payout.sent", "payout.returned", "transfer", "transfer")
		e.Amount, e.Fee, e.Currency = 100*(1+random.Int64N(5)), 10*random.Int64N(3), "USD"
		if random.IntN(30) == 0 {
			e.Currency = "EUR"
		}
		switch e.Type {
		case "transfer":
			from := random.IntN(8)
			e.From, e.To, e.Fee, e.Amount = fmt.Sprint("m", from), fmt.Sprint("m", (from+1+random.IntN(7))%8), 0, e.Amount*3
			// if_short is no part of an event's content, so it is tied to what is.
			e.IfShort = []string{"wait", "wait", "reject", "overdraw", "reject"}[e.Amount/300-1]
		case "payout.sent", "payout.returned":
			e.Payout, e.Merchant = fmt.Sprint("p", subject), fmt.Sprint("m", subject%8)
		default:
			e.Payment, e.Merchant, e.Reference = fmt.Sprint("p", subject), fmt.Sprint("m", subject%8), pick("", "", "A", "B")
			// The model does not know which movement an undoing means if it names none, while others have names.
			if e.Type != "payment.settled" {
				e.Reference = []string{"", "A"}[subject%2]
			}
			if e.Type == "payment.settled" && random.IntN(3) == 0 {
				e.Amount = -e.Amount
			}
		}
		return e
	}
}
