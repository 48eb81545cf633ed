package book

import (
	"math/big"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/event"
	"ledger/internal/history"
	"ledger/internal/journal"
	"ledger/internal/outbox"
	"ledger/internal/payment"
)

// state is the part of the ledger that some work touches, as it stands after each event so far.
type state struct {
	*Settings
	mode
	now    time.Time
	number int64 // the last that was given to an event or a payment

	owners     map[event.Key]*dedup.Owner
	references map[reference]*dedup.Owner
	payments   map[event.Subject]*heldPayment
	standing   map[int64][]*journal.Entry // by event number: the entries that a repair would reverse

	divisible    bool // the work is more than one record or order
	anyCorrected bool

	letters         map[string]*heldLetter
	lettersByKey    map[event.Key][]*heldLetter
	lettersByDigest map[string][]*heldLetter
	followers       map[event.Subject][]*heldLetter // in the order of their arrival

	opening     map[journal.Purse]*big.Int         // the funds of each sender of a transfer, as they were read
	funds       map[journal.Purse]*journal.Balance // and as they stand
	fundsChecks []fundsCheck
	// holdsAllFunds says that no database stands behind funds, so every account is kept there.
	holdsAllFunds bool

	writes  writes
	receipt *Receipt
}

// writes are what the transaction has to store.
type writes struct {
	payments []*payment.Stored
	owners   []*dedup.Owner
	repaired []dedup.Repair
	ignored  []dedup.Ignored
	entries  []*journal.Entry
	letters  []*dlq.Letter
	redacted []string
	steps    []history.Step
	outgoing []outbox.Message
}

type reference struct {
	subject         event.Subject
	eventType, name string
}

func referenceOf(c *event.Content) reference { return reference{c.Subject, c.Type, c.Reference} }

type heldPayment struct {
	payment.Stored
	dirty bool
}

type heldLetter struct {
	*dlq.Letter
	input *input // its message as it reads today, once that is needed
	dirty bool
}

func newState(settings *Settings, mode mode, size int) *state {
	return &state{
		Settings:        new(*settings), // a copy, whose decoder gathers the schemas of this work
		mode:            mode,
		owners:          make(map[event.Key]*dedup.Owner, size),
		references:      map[reference]*dedup.Owner{},
		payments:        make(map[event.Subject]*heldPayment, size),
		standing:        map[int64][]*journal.Entry{},
		letters:         map[string]*heldLetter{},
		lettersByKey:    map[event.Key][]*heldLetter{},
		lettersByDigest: map[string][]*heldLetter{},
		followers:       map[event.Subject][]*heldLetter{},
		opening:         map[journal.Purse]*big.Int{},
		funds:           map[journal.Purse]*journal.Balance{},
		writes: writes{
			payments: make([]*payment.Stored, 0, size), owners: make([]*dedup.Owner, 0, size), entries: make([]*journal.Entry, 0, size),
		},
		receipt: &Receipt{Outcomes: map[event.Outcome]int{}},
	}
}

// payment is a subject's state, which is empty before its first event and for events that have no subject.
func (s *state) payment(subject event.Subject) *heldPayment {
	p := s.payments[subject]
	if p == nil {
		p = &heldPayment{Stored: payment.Stored{Subject: subject}}
		if subject.ID != "" {
			s.payments[subject] = p
		}
	}
	return p
}

// touch has a payment written, so that this transaction races with any other that relies on it.
func (s *state) touch(p *heldPayment) {
	if p.dirty || p.Subject.ID == "" {
		return
	}
	if p.Number == 0 {
		p.Number = s.nextNumber()
	}
	p.dirty, s.writes.payments = true, append(s.writes.payments, &p.Stored)
}

func (s *state) nextNumber() int64 {
	s.number++
	return s.number
}

// hold makes a letter known to the state.
func (s *state) hold(letter *dlq.Letter) *heldLetter {
	held := &heldLetter{Letter: letter}
	s.letters[letter.ID] = held
	s.lettersByDigest[letter.Digest] = append(s.lettersByDigest[letter.Digest], held)
	s.file(held, dlq.Summary{})
	return held
}

// file lists a letter under its key and its payment, where they are not what they were. New settings can change both.
func (s *state) file(letter *heldLetter, was dlq.Summary) {
	if letter.Key != was.Key && letter.Key.ID != "" {
		s.lettersByKey[letter.Key] = append(s.lettersByKey[letter.Key], letter)
	}
	if letter.Subject != was.Subject && letter.Subject.ID != "" {
		s.followers[letter.Subject] = append(s.followers[letter.Subject], letter)
	}
}

// fundsCheck is one look at a sender's funds. margin is what it held beyond the transfer's amount.
type fundsCheck struct {
	purse  journal.Purse
	margin *big.Int
}

// covers is the rules' view of funds. It remembers each answer, to be confirmed under the head's lock.
func (s *state) covers(account, currency string, amount int64) bool {
	purse, margin := journal.Purse{Account: account, Currency: currency}, big.NewInt(-amount)
	if balance := s.funds[purse]; balance != nil {
		margin.Add(margin, balance.Net())
	}
	s.fundsChecks = append(s.fundsChecks, fundsCheck{purse, margin})
	return margin.Sign() >= 0
}

// fundsChecksHold reports whether every transfer would be decided the same way from the current balances.
func (s *state) fundsChecksHold(current map[journal.Purse]*journal.Balance) bool {
	for _, check := range s.fundsChecks {
		margin := current[check.purse].Net()
		margin.Sub(margin, s.opening[check.purse]).Add(margin, check.margin)
		if (margin.Sign() >= 0) != (check.margin.Sign() >= 0) {
			return false
		}
	}
	return true
}
