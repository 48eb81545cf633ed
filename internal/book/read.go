package book

import (
	"cmp"
	"slices"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

var redelivered = Verdict{Outcome: Redelivered}

// read decides a record from the broker. One that has an outcome already changes nothing.
func (d *decider) read(in *Input) Verdict {
	reading, record := d.meaning(in)
	if repeats(reading, record) {
		return redelivered
	}
	changed := record != nil && record.PartitionID == in.PartitionID && record.Offset == in.Offset && in.Offset != dlq.NoOffset &&
		d.canRepair(record, reading)
	if !reading.Ignored && d.hasLetter(in, reading, record, changed) {
		return redelivered
	}
	if changed {
		return d.park(in, dlq.RepairID(in.letterID()), ledger.Refuse(ledger.Changed, "this record was booked with %s and now reads with %s",
			figures(&record.Content), figures(&reading.Content)))
	}

	// Other settings or rules may have read these bytes as another event, or as none. A correction may then have booked
	// them under a key that they did not show. Looking costs a digest, so it is done only where that can be so.
	if in.Reread || d.anyCorrected() {
		earlier := d.lettersBy(dlq.ByDigest, in.Digest())
		if slices.ContainsFunc(earlier, (*heldLetter).Final) {
			return redelivered
		}
		for _, letter := range earlier {
			if letter.Pending() {
				d.resolve(letter, "", history.Step{Action: history.Overtake, Note: "the message now reads differently"})
			}
		}
	}

	outcome, refusal := d.attempt(in, nil)
	if refusal != nil {
		return d.park(in, in.letterID(), refusal)
	}
	d.bringFollowers(reading.Subject, outcome)
	return Verdict{Outcome: outcome}
}

// hasLetter reports whether a letter holds the outcome of an input.
func (d *decider) hasLetter(in *Input, reading *decode.Reading, record *dedup.Record, changed bool) bool {
	// Most keys are free and have no letter, and then there is no need to work out a digest.
	// A key that is taken is not asked about, since it may have a million conflicts.
	var candidates []*heldLetter
	if record == nil && in.mayBook() {
		if candidates = d.lettersOfKey(reading.Key); len(candidates) == 0 && in.Reading.Readable() {
			return false
		}
	}
	holds := func(letter *heldLetter) bool {
		return letter != nil && letter.HoldsOutcome() && (letter.IsRepair() || !changed)
	}
	if id := in.letterID(); holds(d.letter(id)) || holds(d.letter(dlq.RepairID(id))) {
		return true
	}
	if !reading.Readable() {
		return false
	}

	// The same content can be spelled with or without what its subject supplies.
	summary, p := d.summarize(in), d.subject(reading.Subject)
	same := func(other dlq.Summary) bool {
		return other.ContentHash == summary.ContentHash && cmp.Or(other.MerchantID, p.MerchantID) == summary.MerchantID &&
			cmp.Or(other.Currency, p.Currency) == summary.Currency && cmp.Or(other.Processor, p.Processor) == summary.Processor
	}
	return slices.ContainsFunc(append(candidates, d.lettersBy(dlq.ByContentHash, summary.ContentHash)...), func(letter *heldLetter) bool {
		// A discard also stands for its message as today's settings read it.
		return holds(letter) && (same(letter.Summary) || letter.State == dlq.Discarded && same(d.summarize(d.inputOf(letter))))
	})
}
