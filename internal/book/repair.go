package book

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
)

// canRepair reports whether a reading is a record's event, under that record's rules, with only its numbers changed.
func (d *decider) canRepair(record *dedup.Record, reading *decode.Reading) bool {
	return reading.Readable() && reading.Rule == d.booked(record).Rule &&
		reading.Rule.DiffersOnlyInAmounts(&reading.Content, &record.Content)
}

func (d *decider) booked(record *dedup.Record) ledger.Booked {
	return ledger.Booked{Rule: d.rules(record.RulesVersion).Types[record.Type], Event: &record.Event, Inputs: record.Inputs}
}

// repair reverses the entries that stand for an event, and books it in its new amounts, under its own rules.
func (d *decider) repair(in *Input, was *dedup.Record, changed *ledger.Content, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	if d.records[was.Key] != nil {
		d.mustSplit = true // the entries to reverse have no seq yet
	}
	p, booked, record := d.subject(was.Subject), d.booked(was), new(*was)
	record.Content = booked.Rule.Complete(*changed, &was.Fields)

	// A duplicate or a rejected event moved no money, and a repair does not make it.
	if was.Outcome == ledger.Applied {
		// What made these amounts wrong may have made those figures wrong too, and nothing here can tell.
		if figures := booked.FiguresRead(); len(figures) > 0 && !in.corrected {
			return "", ledger.Refuse(ledger.Changed, "this record now reads with other amounts, and its lines were computed from %s. "+
				"If that was right at the time, replay it with its message as a correction. If not, adjust the books with a journal "+
				"and discard it", strings.Join(figures, ", "))
		}
		var others []ledger.Booked
		if booked.Rule.RepairNeedsOthers() {
			others = d.othersOf(was)
		}
		booking, refusal := booked.Repair(p.State, changed, others)
		if refusal != nil {
			return "", refusal
		}
		d.reverse(was)
		d.post(record, p, &booking)
	}
	d.touch(p)
	d.records[record.Key], d.Repairs = record, append(d.Repairs, dedup.Repair{Record: record, Was: was})
	d.overtake(record, letter)
	return record.Outcome, nil
}

// othersOf lists the other applied events of a record's subject.
func (d *decider) othersOf(record *dedup.Record) (others []ledger.Booked) {
	stored := lookUp(d.snapshot, d.snapshot.applied, record.PaymentNumber, &d.missing.applied)
	for _, other := range slices.Concat(stored, d.Records) {
		other = cmp.Or(d.records[other.Key], other)
		if other.PaymentNumber != record.PaymentNumber || other.Outcome != ledger.Applied || other.Key == record.Key {
			continue
		}
		if booked := d.booked(other); booked.Rule != nil { // it is nil only while the version is not loaded
			others = append(others, booked)
		}
	}
	return others
}

func (d *decider) reverse(record *dedup.Record) {
	for _, entry := range lookUp(d.snapshot, d.snapshot.standing, record.Number, &d.missing.standing) {
		reversal := *entry
		reversal.Reverses, reversal.Amounts = entry.Seq, make([]int64, len(entry.Amounts))
		for i, amount := range entry.Amounts {
			reversal.Amounts[i] = -amount
			d.move(ledger.Line{Account: entry.Accounts[i], Currency: entry.Currency, Amount: -amount})
		}
		d.Entries = append(d.Entries, &reversal)
	}
}

// figures describes the numbers in some content.
func figures(c *ledger.Content) string {
	if len(c.Lines) > 0 {
		var debits int64
		for _, line := range c.Lines {
			debits += max(line.Amount, 0)
		}
		return fmt.Sprintf("debits of %d", debits)
	}
	text := fmt.Sprintf("amount %d and fee %d", c.Amount, c.Fee)
	for _, name := range slices.Sorted(maps.Keys(c.More)) {
		if c.Int(name) != 0 {
			text += fmt.Sprintf(" and %s %d", name, c.Int(name))
		}
	}
	return text
}
