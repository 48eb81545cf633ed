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
// An increase of a running total cannot be repaired by itself, since the later increases were counted from it.
func (d *decider) canRepair(record *dedup.Record, reading *decode.Reading) bool {
	return reading.Readable() && reading.Rule == d.booked(record).Rule && reading.RunningTotals == nil && record.RunningTotals == nil &&
		reading.Rule.DiffersOnlyInAmounts(&reading.Content, &record.Content)
}

// repair reverses the entries that stand for an event, and books it in its new amounts, under its own rules.
func (d *decider) repair(in *Input, was *dedup.Record, changed *ledger.Content, letter *heldLetter) (ledger.Outcome, *ledger.Refusal) {
	if was.Reversal != nil {
		return was.Outcome, nil // nothing of it stands
	}
	if d.records[was.Key] != nil {
		d.mustSplit = true // a record is written once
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
		var history []ledger.Booked
		if booked.Rule.RepairNeedsOthers() {
			history = d.History(was.Subject)
		}
		booking, refusal := booked.Repair(p.State, changed, history)
		if refusal == nil {
			refusal = d.admit(in, booked.Rule, record, booking.Lines, letter)
		}
		if refusal != nil {
			return "", refusal
		}
		p.outOfOrder = true
		d.takeBack(was)
		d.post(record, p, &booking)
	}
	d.touch(p)
	d.records[record.Key], d.Repairs = record, append(d.Repairs, dedup.Repair{Record: record, Was: was})
	d.followCorrection(in, record)
	d.overtake(record, letter)
	return record.Outcome, nil
}

// takeBack mirrors the entries that stand for an event.
func (d *decider) takeBack(record *dedup.Record) {
	for _, entry := range d.standing(record) {
		mirror := *entry
		mirror.Mirrors, mirror.Amounts = entry, make([]int64, len(entry.Amounts))
		for i, amount := range entry.Amounts {
			mirror.Amounts[i] = -amount
			d.move(ledger.Line{Account: entry.Accounts[i], Currency: entry.Currency, Amount: -amount})
		}
		d.Entries = append(d.Entries, &mirror)
	}
}

// figures describes the numbers in some content of a type.
func figures(rule *ledger.Type, assets ledger.Assets, c ledger.Content) string {
	var parts []string
	debits := map[string]int64{}
	for _, line := range c.Lines {
		debits[line.Currency] += max(line.Amount, 0)
	}
	for _, currency := range slices.Sorted(maps.Keys(debits)) {
		parts = append(parts, "debits of "+assets.Money(debits[currency], currency))
	}
	for _, f := range rule.Fields {
		if currency, isMoney := rule.CurrencyOf(f.Name, &c.Fields); isMoney && c.Int(f.Name) != 0 {
			parts = append(parts, f.Name+" "+assets.Money(c.Int(f.Name), currency))
		} else if c.Int(f.Name) != 0 {
			parts = append(parts, fmt.Sprint(f.Name, " ", c.Int(f.Name)))
		} else if f.Type == ledger.ListField && len(c.List(f.Name)) > 0 {
			parts = append(parts, "its "+f.Name)
		}
	}
	return cmp.Or(strings.Join(parts, " and "), "no amount")
}
