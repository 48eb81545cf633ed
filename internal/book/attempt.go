package book

import (
	"cmp"
	"slices"
	"strings"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// attempt gives an input an outcome that owns its key, or refuses it and books nothing of it.
// letter is the one being tried, if any.
func (d *decider) attempt(in *Input, letter *heldLetter) (outcome ledger.Outcome, refusal *ledger.Refusal) {
	reading, record := d.meaning(in)
	switch {
	case repeats(reading, record):
		return record.Outcome, nil
	case reading.Refusal != nil:
		return "", reading.Refusal
	case d.batch.Unstorable != nil:
		return "", d.batch.Unstorable
	case reading.Ignored:
		d.Ignored = append(d.Ignored, dedup.Ignored{Key: in.ignoredKey(), Type: reading.Type})
		return ledger.Ignored, nil
	case record != nil && letter != nil && letter.IsRepair() && d.canRepair(record, reading):
		return d.repair(in, record, &reading.Content, letter)
	case record != nil:
		return "", conflict(reading, record)
	}

	if reading.IsAutomatic() && reading.OccurredAt.After(d.now) {
		return "", ledger.Refuse(ledger.Invalid, "its source is the ledger's own, and it is not due yet: send another source")
	}
	d.runEarlierTimers(in, reading)
	record = &dedup.Record{
		Event: reading.Event, RulesVersion: d.snapshot.Decoder.Rules.Version, DecidedAt: d.now, PartitionID: in.PartitionID, Offset: in.Offset,
	}
	if record.OccurredAt.IsZero() {
		record.OccurredAt = d.now
	}
	if reading.Rule.Reverses() {
		return d.reverse(in, reading.Rule, record, letter)
	}
	related := d.related(reading.Rule, &record.Content)
	if record.RunningTotals != nil {
		outcome, refusal = d.bookIncrease(in, reading.Rule, record, letter)
	} else {
		outcome, refusal = d.bookNew(in, reading.Rule, record, d.judge(in, reading.Rule, record, related), letter)
	}
	if refusal == nil && len(related) > 0 {
		d.noteMisjudged(in, record)
	}
	return outcome, refusal
}

// bookIncrease decides an event that tells running totals. Those show whether it is new, so its reference need not.
func (d *decider) bookIncrease(in *Input, rule *ledger.Type, record *dedup.Record, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	content, increases, refusal := rule.Increase(&record.Event, d.History(record.Subject))
	if refusal != nil {
		return "", refusal
	}
	if p := d.subject(record.Subject); !increases {
		if refusal := rule.Mismatch(p.State, &record.Event, d); refusal != nil {
			return "", refusal
		}
		record.Content = rule.Complete(content, &p.Fields)
		return d.takeKey(record, ledger.Duplicate, p, letter), nil
	}
	record.Content = content
	return d.bookNew(in, rule, record, ledger.Judgement{}, letter)
}

// bookNew decides an event whose key is free.
func (d *decider) bookNew(in *Input, rule *ledger.Type, record *dedup.Record, judged ledger.Judgement, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	p := d.subject(record.Subject)
	if judged.Conflicts != nil {
		first := d.record(judged.Conflicts.Key)
		refusal := conflict(d.readBeside(in, first), first)
		// An undoing may yet free the reference. Only the event's own time can then show that it came after that.
		refusal.Provisional = record.Dated
		return "", refusal
	}
	if judged.Copies != nil {
		first := d.record(judged.Copies.Key)
		record.Content, record.RulesVersion = first.Content, first.RulesVersion
		return d.takeKey(record, ledger.Duplicate, p, letter), nil
	}

	booking, refusal := rule.Decide(p.State, &record.Event, d.snapshot.Flags, d)
	if judged.Refusal != nil && (refusal == nil || judged.Refusal.Reason != ledger.Exceeds) {
		refusal = judged.Refusal
	}
	switch {
	case refusal == nil:
		if refusal := d.admit(in, rule, record, booking.Lines, letter); refusal != nil {
			return "", refusal
		}
		record.Content, record.Inputs = booking.Content, booking.Inputs
		d.takeKey(record, ledger.Applied, p, letter)
		d.post(record, p, &booking)
		d.followUp(in, &record.Event, "")
		return ledger.Applied, nil
	case refusal.Reason == ledger.InsufficientFunds && record.IfShort == ledger.Reject:
		record.Content = rule.Complete(record.Content, &p.Fields)
		return d.takeKey(record, ledger.Rejected, p, letter), nil
	}
	return "", refusal
}

// takeKey gives an event its key for good.
func (d *decider) takeKey(record *dedup.Record, outcome ledger.Outcome, p *heldSubject, letter *heldLetter) ledger.Outcome {
	d.touch(p)
	record.Number, record.Outcome = d.nextNumber(), outcome
	record.PaymentNumber = cmp.Or(record.PaymentNumber, p.Number, record.Number)
	if p.added = append(p.added, record); record.Reference != "" {
		d.named[record.Movement()] = append(d.named[record.Movement()], record)
	}
	d.records[record.Key], d.Records = record, append(d.Records, record)
	d.overtake(record, letter)
	return outcome
}

// post applies a booking to its subject, and makes a journal entry for each currency in its lines.
func (d *decider) post(record *dedup.Record, p *heldSubject, booking *ledger.Booking) {
	if !p.Become(booking.State, record.OccurredAt) {
		p.outOfOrder = true
	}
	first := len(d.Entries)
	for _, line := range booking.Lines {
		at := slices.IndexFunc(d.Entries[first:], func(e *journal.Entry) bool { return e.Currency == line.Currency })
		if at < 0 {
			at = len(d.Entries) - first
			d.Entries = append(d.Entries, &journal.Entry{
				PaymentNumber: record.PaymentNumber, EventNumber: record.Number, Key: record.Key, Type: record.Type, Subject: record.Subject,
				OccurredAt: record.OccurredAt, Currency: line.Currency,
				Accounts: make([]string, 0, len(booking.Lines)), Amounts: make([]int64, 0, len(booking.Lines)),
			})
		}
		entry := d.Entries[first+at]
		entry.Accounts, entry.Amounts = append(entry.Accounts, line.Account), append(entry.Amounts, line.Amount)
		d.move(line)
	}
}

func conflict(reading *decode.Reading, first *dedup.Record) *ledger.Refusal {
	if !reading.Readable() {
		return ledger.Refuse(ledger.Conflict, "event %q has since been %s with other content, which stands", first.ID, first.Outcome)
	}
	differences := strings.Join(reading.Rule.Differences(&reading.Content, &first.Content), ", ")
	if reading.Key != first.Key {
		return ledger.Refuse(ledger.Conflict, "reference %q was booked by event %q, which differs in %s and stands",
			first.Reference, first.ID, differences)
	}
	return ledger.Refuse(ledger.Conflict, "event %q was already %s with other content, which stands; they differ in %s",
		first.ID, first.Outcome, differences)
}
