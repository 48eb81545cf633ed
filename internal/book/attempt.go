package book

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// attempt gives an input an outcome that owns its key, or refuses it and changes nothing.
// letter is the one being tried, if any.
func (s *state) attempt(in *input, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	reading := s.meaning(in)
	e, owner := &reading.Event, s.owners[reading.Key]
	switch {
	case repeats(reading, owner):
		return owner.Outcome, nil
	case reading.Refusal != nil:
		return "", reading.Refusal
	case s.refusal != nil:
		return "", s.refusal
	case reading.Ignored:
		s.writes.ignored = append(s.writes.ignored, dedup.Ignored{Key: ledger.Key{ID: cmp.Or(e.ID, in.Digest()), Source: e.Source}, Type: e.Type})
		return ledger.Ignored, nil
	case owner != nil && letter != nil && letter.repairs() && e.DiffersOnlyInAmounts(&owner.Content):
		return s.repair(owner, e, letter)
	case owner != nil:
		return "", conflict(reading, owner)
	}

	p := s.payment(e.Subject)
	if first := s.references[referenceOf(&e.Content)]; first != nil && ledger.OwnsReference(&e.Content) {
		if !repeats(reading, first) {
			return "", conflict(reading, first)
		}
		s.own(in, e, p, first.Content, ledger.Duplicate, letter)
		return ledger.Duplicate, nil
	}

	booking, refusal := s.Policy.Decide(p.Payment, e, s.covers)
	switch {
	case refusal == nil:
		s.post(s.own(in, e, p, booking.Content, ledger.Applied, letter), p, &booking)
		return ledger.Applied, nil
	case refusal.Reason == ledger.InsufficientFunds && e.IfShort == ledger.Reject:
		s.own(in, e, p, e.Content, ledger.Rejected, letter)
		return ledger.Rejected, nil
	}
	return "", refusal
}

// own gives an event its key for good.
func (s *state) own(in *input, e *ledger.Event, p *heldPayment, content ledger.Content, outcome ledger.Outcome, letter *heldLetter) *dedup.Record {
	s.touch(p)
	number := s.nextNumber()
	owner := &dedup.Record{
		Event: *e, Number: number, PaymentNumber: cmp.Or(p.Number, number), Outcome: outcome, DecidedAt: s.now,
		PartitionID: in.PartitionID, Offset: in.Offset,
	}
	owner.Content = content
	if owner.OccurredAt.IsZero() {
		owner.OccurredAt = s.now
	}
	s.owners[owner.Key], s.writes.owners = owner, append(s.writes.owners, owner)
	if outcome == ledger.Applied && ledger.OwnsReference(&content) {
		s.references[referenceOf(&content)] = owner
	}
	s.overtake(owner, letter)
	return owner
}

// post applies a booking to its payment, and makes a journal entry for each currency in its lines.
func (s *state) post(owner *dedup.Record, p *heldPayment, booking *ledger.Booking) {
	switch {
	case booking.Payment.Unsettled == 0:
		p.UnsettledSince = never
	case p.Unsettled == 0:
		p.UnsettledSince = owner.OccurredAt
	}
	p.Payment = booking.Payment

	first := len(s.writes.entries)
	for _, line := range booking.Lines {
		at := slices.IndexFunc(s.writes.entries[first:], func(e *journal.Entry) bool { return e.Currency == line.Currency })
		if at < 0 {
			at = len(s.writes.entries) - first
			s.writes.entries = append(s.writes.entries, &journal.Entry{
				PaymentNumber: owner.PaymentNumber, EventNumber: owner.Number, Key: owner.Key, Type: owner.Type, Subject: owner.Subject,
				OccurredAt: owner.OccurredAt, Currency: line.Currency, Accounts: make([]string, 0, 3), Amounts: make([]int64, 0, 3),
			})
		}
		entry := s.writes.entries[first+at]
		entry.Accounts, entry.Amounts = append(entry.Accounts, line.Account), append(entry.Amounts, line.Amount)
		s.moveFunds(line.Account, line.Currency, line.Amount)
	}
}

func (s *state) moveFunds(account, currency string, amount int64) {
	key := journal.BalanceKey{Account: account, Currency: currency}
	if s.holdsAllFunds && s.funds[key] == nil {
		s.funds[key] = &journal.Balance{BalanceKey: key}
	}
	if balance := s.funds[key]; balance != nil {
		balance.Add(amount)
	}
}

// repair reverses the entries that stand for an event, and books it in its new amounts.
func (s *state) repair(owner *dedup.Record, e *ledger.Event, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	p := s.payment(owner.Subject)
	booking, refusal := ledger.Repair(p.Payment, &owner.Content, &e.Content)
	if refusal != nil {
		return "", refusal
	}
	s.touch(p)
	s.writes.repaired = append(s.writes.repaired, dedup.Repair{Record: owner, Was: owner.Content})
	owner.Content = booking.Content
	if owner.Type == ledger.Authorization {
		for _, other := range s.owners {
			if other.Type == owner.Type && other.Subject == owner.Subject {
				booking.Payment.Recount(&other.Content)
			}
		}
	}

	// A duplicate or a rejected transfer moved no money, and a repair does not make it.
	if owner.Outcome == ledger.Applied {
		for _, booked := range s.standing[owner.Number] {
			reversal := *booked
			reversal.Reverses, reversal.Amounts = booked.Seq, make([]int64, len(booked.Amounts))
			for i, amount := range booked.Amounts {
				reversal.Amounts[i] = -amount
				s.moveFunds(booked.Accounts[i], booked.Currency, -amount)
			}
			s.writes.entries = append(s.writes.entries, &reversal)
		}
		s.post(owner, p, &booking)
	}
	s.overtake(owner, letter)
	return owner.Outcome, nil
}

func conflict(reading *decode.Reading, first *dedup.Record) *ledger.Refusal {
	switch differences := strings.Join(reading.Differences(&first.Content), ", "); {
	case !reading.Readable():
		return ledger.Refuse(ledger.Conflict, "event %q has since been %s with other content, which stands", first.ID, first.Outcome)
	case reading.Key != first.Key:
		return ledger.Refuse(ledger.Conflict, "reference %q was booked by event %q, which differs in %s and stands", first.Reference, first.ID, differences)
	default:
		return ledger.Refuse(ledger.Conflict, "event %q was already %s with other content, which stands; they differ in %s", first.ID, first.Outcome, differences)
	}
}

// figures describes the numbers in some content.
func figures(c *ledger.Content) string {
	if len(c.Lines) == 0 {
		return fmt.Sprintf("amount %d and fee %d", c.Amount, c.Fee)
	}
	var debits int64
	for _, line := range c.Lines {
		debits += max(line.Amount, 0)
	}
	return fmt.Sprintf("debits of %d", debits)
}
