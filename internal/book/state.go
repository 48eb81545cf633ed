package book

import (
	"math/big"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/totals"
)

// state is the part of the ledger that some work touches, as it stands after each event so far.
type state struct {
	*Settings
	mode
	now    time.Time
	number int64 // the last that was given to an event or a payment

	owners     map[ledger.Key]*dedup.Record
	references map[reference]*dedup.Record
	payments   map[ledger.Subject]*heldPayment
	standing   map[int64][]*journal.Entry // by event number: the entries that a repair would reverse

	divisible    bool // the work is more than one record or order
	anyCorrected bool

	letters         map[string]*heldLetter
	lettersByKey    map[ledger.Key][]*heldLetter
	lettersByDigest map[string][]*heldLetter
	followers       map[ledger.Subject][]*heldLetter // in the order of their arrival

	opening     map[journal.BalanceKey]*big.Int         // the funds of each sender of a transfer, as they were read
	funds       map[journal.BalanceKey]*journal.Balance // and as they stand
	fundsChecks []fundsCheck
	// holdsAllFunds says that no database stands behind funds, so every account is kept there.
	holdsAllFunds bool

	writes  writes
	receipt *Receipt
}

// writes are what the transaction has to store.
type writes struct {
	payments []*totals.Stored
	owners   []*dedup.Record
	repaired []dedup.Repair
	ignored  []dedup.Ignored
	entries  []*journal.Entry
	letters  []*dlq.Letter
	redacted []string
	steps    []history.Step
	outgoing []outbox.Message
}

type reference struct {
	subject         ledger.Subject
	eventType, name string
}

func referenceOf(c *ledger.Content) reference { return reference{c.Subject, c.Type, c.Reference} }

type heldPayment struct {
	totals.Stored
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
		owners:          make(map[ledger.Key]*dedup.Record, size),
		references:      map[reference]*dedup.Record{},
		payments:        make(map[ledger.Subject]*heldPayment, size),
		standing:        map[int64][]*journal.Entry{},
		letters:         map[string]*heldLetter{},
		lettersByKey:    map[ledger.Key][]*heldLetter{},
		lettersByDigest: map[string][]*heldLetter{},
		followers:       map[ledger.Subject][]*heldLetter{},
		opening:         map[journal.BalanceKey]*big.Int{},
		funds:           map[journal.BalanceKey]*journal.Balance{},
		writes: writes{
			payments: make([]*totals.Stored, 0, size), owners: make([]*dedup.Record, 0, size), entries: make([]*journal.Entry, 0, size),
		},
		receipt: &Receipt{Outcomes: map[ledger.Outcome]int{}},
	}
}

// payment is a subject's state, which is empty before its first event and for events that have no subject.
func (s *state) payment(subject ledger.Subject) *heldPayment {
	p := s.payments[subject]
	if p == nil {
		p = &heldPayment{Stored: totals.Stored{Subject: subject}}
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
	key    journal.BalanceKey
	margin *big.Int
}

// covers is the rules' view of funds. It remembers each answer, to be confirmed under the head's lock.
func (s *state) covers(account, currency string, amount int64) bool {
	key, margin := journal.BalanceKey{Account: account, Currency: currency}, big.NewInt(-amount)
	if balance := s.funds[key]; balance != nil {
		margin.Add(margin, balance.Net())
	}
	s.fundsChecks = append(s.fundsChecks, fundsCheck{key, margin})
	return margin.Sign() >= 0
}

// fundsChecksHold reports whether every transfer would be decided the same way from the current balances.
func (s *state) fundsChecksHold(current map[journal.BalanceKey]*journal.Balance) bool {
	for _, check := range s.fundsChecks {
		margin := current[check.key].Net()
		margin.Sub(margin, s.opening[check.key]).Add(margin, check.margin)
		if (margin.Sign() >= 0) != (check.margin.Sign() >= 0) {
			return false
		}
	}
	return true
}
