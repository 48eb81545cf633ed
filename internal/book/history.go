package book

import (
	"cmp"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
)

// History implements ledger.Books.
func (d *decider) History(subject ledger.Subject) []ledger.Booked {
	p := d.subject(subject)
	var stored []*dedup.Record
	if p.Version > 0 { // a subject that is not stored has no stored events
		stored = lookUp(d.snapshot, d.snapshot.histories, p.Number, &d.missing.histories)
	}
	d.spend((len(stored) + len(p.added)) / 10)
	return d.asBooked(slices.Concat(stored, p.added))
}

// redate gives each payment whose events came out of order the age that their own times give.
func (d *decider) redate() {
	for _, stored := range d.Subjects {
		if p := d.subjects[stored.Subject]; p.outOfOrder && p.Unsettled() != 0 {
			p.Redate(d.History(p.Subject))
		}
	}
}

// referenced lists a subject's events that have a reference.
func (d *decider) referenced(p *heldSubject, name string) []*dedup.Record {
	reference := dedup.Reference{PaymentNumber: p.Number, Name: name}
	if p.Version == 0 {
		return d.named[reference]
	}
	return slices.Concat(lookUp(d.snapshot, d.snapshot.references, reference, &d.missing.references), d.named[reference])
}

// related lists the events that bear on whether some content is a new movement. For most events there are none.
func (d *decider) related(rule *ledger.Type, c *ledger.Content) []ledger.Booked {
	if rule.IsUndoing() {
		return d.History(c.Subject)
	}
	if !rule.ReadsReference(c) {
		return nil
	}
	named := d.referenced(d.subject(c.Subject), c.Reference)
	switch {
	case !slices.ContainsFunc(named, func(record *dedup.Record) bool { return rule.RelatesTo(record.Type) }):
		return nil
	case rule.CanBeUndone():
		return d.History(c.Subject)
	}
	return d.asBooked(named)
}

// asBooked gives records as this decision has left them. Of the duplicates it gives the last, as the database does.
func (d *decider) asBooked(records []*dedup.Record) (booked []ledger.Booked) {
	duplicates := 0
	for _, record := range slices.Backward(records) {
		if record.Outcome == ledger.Duplicate {
			if duplicates++; duplicates > ledger.MaxDuplicates {
				continue
			}
		}
		// The rule is nil only while its version is not loaded.
		if b := d.booked(cmp.Or(d.records[record.Key], record)); b.Rule != nil && record.Outcome != ledger.Rejected {
			booked = append(booked, b)
		}
	}
	slices.Reverse(booked)
	return booked
}

func (d *decider) booked(record *dedup.Record) ledger.Booked {
	return record.Booked(d.rules(record.RulesVersion))
}
