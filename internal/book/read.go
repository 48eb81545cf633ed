package book

import (
	"ledger/internal/dlq"
	"ledger/internal/event"
	"ledger/internal/history"
)

// read decides a record from the broker. One that has an outcome already changes nothing.
func (s *state) read(in *input) event.Outcome {
	reading := s.meaning(in)
	owner := s.owners[reading.Key]
	if repeats(reading, owner) {
		return Redelivered
	}
	changed := owner != nil && reading.Readable() && reading.DiffersOnlyInAmounts(&owner.Content) &&
		owner.PartitionID == in.PartitionID && owner.Offset == in.Offset

	if !reading.Ignored && s.hasLetter(in, changed) {
		return Redelivered
	}
	if in.reread && !changed {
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
		return s.park(in, in.letterID()+repairSuffix, event.Refuse(event.Changed, "this record was booked with %s and now reads with %s",
			figures(&owner.Content), figures(&reading.Content)))
	}
	outcome, refusal := s.attempt(in, nil)
	if refusal != nil {
		return s.park(in, in.letterID(), refusal)
	}
	s.bringFollowers(reading.Subject, outcome)
	return outcome
}

// hasLetter reports whether a letter holds the outcome of an input. One that was resolved without a correction does
// not: its outcome then lies with its key.
func (s *state) hasLetter(in *input, changed bool) bool {
	// Most keys have no letter, and then there is no need to work out a digest.
	if in.reading.ID != "" && len(s.lettersByKey[in.reading.Key]) == 0 && in.reading.Readable() {
		return false
	}
	holds := func(id string) bool {
		letter := s.letters[id]
		return letter != nil && (letter.State != dlq.Resolved || letter.Corrected)
	}
	id := in.letterID()
	return holds(id+repairSuffix) || !changed && holds(id)
}
