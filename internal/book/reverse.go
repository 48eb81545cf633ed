package book

import (
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

// reverse takes back the event that a record names. The record is stored under that event's subject.
func (d *decider) reverse(in *Input, rule *ledger.Type, record *dedup.Record, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	target, refusal := d.targetOf(rule, record)
	if refusal != nil {
		return "", refusal
	}
	p, booked := d.subject(target.Subject), d.booked(target)
	record.Subject, record.PaymentNumber = target.Subject, target.PaymentNumber
	if target.Reversal != nil {
		return d.takeKey(record, ledger.Duplicate, p, letter), nil
	}
	var history []ledger.Booked
	if kind := booked.Rule.Kind; kind != nil && !kind.ScopeOnly {
		history = d.History(target.Subject)
	}
	booking, refusal := rule.Reverse(booked, history, d)
	if refusal == nil {
		refusal = d.admit(in, rule, record, booking.Lines, letter)
	}
	if refusal != nil {
		return "", refusal
	}
	p.outOfOrder = true

	standing, first := d.standing(target), len(d.Entries)
	d.takeKey(record, ledger.Applied, p, letter)
	d.post(record, p, &booking)
	for _, entry := range d.Entries[first:] {
		if at := slices.IndexFunc(standing, func(e *journal.Entry) bool { return e.Currency == entry.Currency }); at >= 0 {
			entry.Mirrors = standing[at]
		}
	}
	d.amend(target).Reversal = &ledger.Reversal{
		ID: record.ID, Source: record.Source, Number: record.Number, OccurredAt: record.OccurredAt, Dated: record.Dated,
	}
	d.followCorrection(in, record)
	d.noteMisjudged(in, target)
	return ledger.Applied, nil
}

func (d *decider) targetOf(rule *ledger.Type, record *dedup.Record) (*dedup.Record, *ledger.Refusal) {
	keys := rule.Targets(&record.Event)
	for _, key := range keys {
		target := d.record(key)
		if target != nil && target.Outcome == ledger.Duplicate {
			if again := d.record(key.Again()); again != nil && again.Outcome == ledger.Applied {
				target = again
			}
		}
		switch {
		case target == nil || d.booked(target).Rule == nil: // its rule is nil only while the version is not loaded
		case target.Outcome != ledger.Applied:
			return nil, ledger.Refuse(ledger.Mismatch, "event %q has the outcome %s and booked nothing: name the event that was applied",
				key.ID, target.Outcome)
		case d.booked(target).Rule.Reverses():
			return nil, ledger.Refuse(ledger.Mismatch, "event %q is itself a reversal: send what it reversed again, under a new id "+
				"and with no time", key.ID)
		case target.IsAutomatic():
			return nil, ledger.Refuse(ledger.Mismatch, "the ledger booked event %q itself: reverse the event that caused it",
				key.ID)
		case namesOtherSubject(d.snapshot.Decoder.Rules, record, target):
			return nil, ledger.Refuse(ledger.Mismatch, "event %q belongs to another payment or subject than this reversal names", key.ID)
		default:
			return target, nil
		}
	}
	return nil, ledger.Refuse(ledger.OutOfOrder, "no event %q is booked yet, so it cannot be reversed; if it has a CloudEvents source, "+
		"give that too", keys[0].ID)
}

func namesOtherSubject(rules *ledger.Rulebook, record, target *dedup.Record) bool {
	return slices.ContainsFunc(rules.Kinds, func(kind *ledger.Kind) bool {
		id := record.Text(kind.IDField())
		return id != "" && target.Subject != ledger.Subject{Kind: kind.Name, ID: id}
	})
}

// standing gives the entries of an event that no repair has reversed, one for each currency.
func (d *decider) standing(record *dedup.Record) (entries []*journal.Entry) {
	if d.records[record.Key] == nil {
		return lookUp(d.snapshot, d.snapshot.standing, record.Number, &d.missing.standing)
	}
	for _, entry := range d.Entries {
		if entry.EventNumber == record.Number && entry.Mirrors == nil {
			entries = append(entries, entry)
		}
	}
	return entries
}

// amend gives a record that may be changed, and has it written.
func (d *decider) amend(record *dedup.Record) *dedup.Record {
	if d.records[record.Key] == nil {
		d.records[record.Key] = new(*record)
		d.Repairs = append(d.Repairs, dedup.Repair{Record: d.records[record.Key], Was: record})
	}
	return d.records[record.Key]
}
