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
	if repeats(reading, record) || record == nil && d.bookedUntranslated(in) {
		return redelivered
	}
	changed := record != nil && record.PartitionID == in.PartitionID && record.Offset == in.Offset && in.Offset != dlq.NoOffset &&
		d.canRepair(record, reading)
	if changed && record.Reversal != nil {
		return redelivered
	}
	if !reading.Ignored && d.hasLetter(in, reading, record, changed) {
		return d.readAsNewChoice(in, reading)
	}
	if changed {
		rule, assets := reading.Rule, d.snapshot.Decoder.Rules.Assets
		return d.park(in, dlq.RepairID(in.letterID()), ledger.Refuse(ledger.Changed, "this record was booked with %s and now reads with %s",
			figures(rule, assets, record.Content), figures(rule, assets, rule.Complete(reading.Content, &record.Fields))))
	}

	// Other settings or rules may have read these bytes as another event, or as none. A correction may then have booked
	// them under a key that they did not show. Looking costs a digest, so it is done only where that can be so.
	if in.Reread || d.snapshot.anyCorrected {
		earlier := d.lettersBy(dlq.ByDigest, in.Digest())
		if decode.IsPart(&in.Message) {
			earlier = append(earlier, d.lettersBy(dlq.ByDigest, new(decode.Whole(&in.Message)).Digest())...)
		}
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
	if !reading.IsAutomatic() { // that may be booked in the middle of a letter's try, so its caller brings them
		d.bringFollowers(reading.Key, outcome)
	}
	return Verdict{Outcome: outcome, Key: reading.Key}
}

// readAsNewChoice decides a message that has a letter. It is a redelivery, unless the letter lacks funds and the
// message has been sent again to say what to do about that. if_short is not content, so the two are one event.
func (d *decider) readAsNewChoice(in *Input, reading *decode.Reading) Verdict {
	if in.Reread || !reading.Readable() || reading.IfShort == "" || reading.IfShort == ledger.Wait {
		return redelivered
	}
	choseOtherwise := func(letter *heldLetter) bool {
		return letter.Pending() && letter.Reason == ledger.InsufficientFunds && letter.ContentHash == reading.ContentHash() &&
			d.readingOf(letter).IfShort != reading.IfShort
	}
	if !slices.ContainsFunc(d.lettersOfKey(reading.Key), choseOtherwise) {
		return redelivered
	}
	outcome, refusal := d.attempt(in, nil)
	if refusal != nil {
		return redelivered
	}
	d.bringFollowers(reading.Key, outcome)
	return Verdict{Outcome: outcome, Key: reading.Key}
}

// hasLetter reports whether a letter holds the outcome of an input.
func (d *decider) hasLetter(in *Input, reading *decode.Reading, record *dedup.Record, changed bool) bool {
	holds := func(letter *heldLetter) bool {
		return letter != nil && letter.HoldsOutcome() && (letter.IsRepair() || !changed)
	}
	var candidates []*heldLetter
	if d.snapshot.asksByKey(in, record) {
		// Most keys are free and have no letter, and then there is no need to work out a digest.
		if candidates = d.lettersOfKey(reading.Key); len(candidates) == 0 && record == nil && in.Reading.Readable() {
			return false
		}
	}
	if id := in.letterID(); holds(d.letter(id)) || holds(d.letter(dlq.RepairID(id))) {
		return true
	}
	summary := d.summarize(reading)
	if reading.Readable() {
		candidates = append(candidates, d.lettersBy(dlq.ByContentHash, summary.ContentHash)...)
	}

	return slices.ContainsFunc(candidates, func(letter *heldLetter) bool {
		otherRules := letter.RulesVersion != summary.RulesVersion
		switch {
		case !holds(letter):
			return false
		case d.sameEvent(letter.Summary, summary):
			return true
		case otherRules && letter.Final() && d.sameEvent(letter.Summary, d.summarize(d.readUnder(in, letter.RulesVersion, ""))):
			return true // what an operator decided stands for the event as it was read then
		}
		// Other settings or rules may read the letter's own message differently by now.
		return (letter.State == dlq.Discarded || otherRules && record == nil) && d.sameEvent(d.summarize(d.readingOf(letter)), summary)
	})
}

// asksByKey reports whether to look at all the letters under an input's key. A key that is taken may have a million
// conflicts, so there it is done only if an earlier version of the rules may have given the same event another hash.
func (s *Snapshot) asksByKey(in *Input, record *dedup.Record) bool {
	return record == nil && in.mayBook() || s.Decoder.Rules.Version > 1 && in.Reading.ID != ""
}

// sameEvent allows for content being spelled with or without what its subject supplies.
func (d *decider) sameEvent(letter, input dlq.Summary) bool {
	if letter.ContentHash != input.ContentHash || input.ContentHash == "" {
		return false
	}
	p := d.subject(input.Subject)
	return cmp.Or(letter.MerchantID, p.MerchantID) == input.MerchantID && cmp.Or(letter.Currency, p.Currency) == input.Currency &&
		cmp.Or(letter.Processor, p.Processor) == input.Processor
}
