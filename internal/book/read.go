package book

import (
	"cmp"
	"slices"

	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// read decides a record from the broker. One that has an outcome already changes nothing.
func (s *state) read(in *input) ledger.Outcome {
	reading := s.meaning(in)
	owner := s.owners[reading.Key]
	if repeats(reading, owner) {
		return Redelivered
	}
	changed := owner != nil && reading.Readable() && reading.DiffersOnlyInAmounts(&owner.Content) &&
		owner.PartitionID == in.PartitionID && owner.Offset == in.Offset && in.Offset != dlq.NoOffset

	if !reading.Ignored && s.hasLetter(in, reading, changed) {
		return Redelivered
	}
	if s.mayKnowBytes(in) && !changed {
		// Other settings may have read these bytes as another event, or as none.
		for _, earlier := range s.lettersByDigest[in.Digest()] {
			if earlier.Corrected || earlier.State == dlq.Discarded {
				return Redelivered
			}
		}
		for _, earlier := range s.lettersByDigest[in.Digest()] {
			if earlier.Pending() {
				s.resolve(earlier, "", history.Step{Action: history.Overtake, Note: "the message now reads differently"})
			}
		}
	}

	if changed {
		return s.park(in, in.letterID()+repairSuffix, ledger.Refuse(ledger.Changed, "this record was booked with %s and now reads with %s",
			figures(&owner.Content), figures(&reading.Content)))
	}
	outcome, refusal := s.attempt(in, nil)
	if refusal != nil {
		return s.park(in, in.letterID(), refusal)
	}
	s.bringFollowers(reading.Subject, outcome)
	return outcome
}

// mayKnowBytes reports whether to look for letters by an input's bytes, which costs a digest. A correction may have
// booked those bytes under a key that they did not show at the time.
func (s *state) mayKnowBytes(in *input) bool { return in.reread || s.anyCorrected }

// hasLetter reports whether a letter holds the outcome of an input. One that was resolved without a correction does
// not: its outcome then lies with its key.
func (s *state) hasLetter(in *input, reading *decode.Reading, changed bool) bool {
	// Most keys have no letter, and then there is no need to work out a digest.
	if in.reading.Readable() && len(s.lettersByKey[reading.Key]) == 0 && !s.alone {
		return false
	}
	holds := func(letter *heldLetter) bool {
		return letter != nil && (letter.State != dlq.Resolved || letter.Corrected) && (letter.repairs() || !changed)
	}
	if id := in.letterID(); holds(s.letters[id]) || holds(s.letters[id+repairSuffix]) {
		return true
	}
	if !reading.Readable() {
		return false
	}

	// The same content can be spelled with or without what its payment supplies.
	summary, p := s.summarize(in), s.payment(reading.Subject)
	same := func(other dlq.Summary) bool {
		return other.ContentHash == summary.ContentHash && cmp.Or(other.MerchantID, p.MerchantID) == summary.MerchantID &&
			cmp.Or(other.Currency, p.Currency) == summary.Currency && cmp.Or(other.Processor, p.Processor) == summary.Processor
	}
	return slices.ContainsFunc(s.lettersByKey[reading.Key], func(letter *heldLetter) bool {
		// A discard also stands for its message as today's settings read it.
		return holds(letter) && (same(letter.Summary) || letter.State == dlq.Discarded && same(s.summarize(s.inputOf(letter))))
	})
}
