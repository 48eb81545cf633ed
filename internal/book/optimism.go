package book

import (
	"slices"
	"sync/atomic"

	"ledger/internal/ledger"
)

// optimism spares a backlog the lookups that would find nothing.
//
// After a few large batches in which every key was new, the next one assumes the same; and likewise for subjects.
// That is safe for those that it inserts, because a unique index checks them. Any others are still looked up.
// If one was not new, the batch is decided again with all its lookups, and the count starts over.
type optimism struct{ keys, subjects streak }

// novelty says of a batch whether all its keys are new, and whether all its subjects are.
type novelty struct{ keys, subjects bool }

const (
	optimisticAfter   = 3
	optimisticRecords = 1000 // smaller batches say little about the next, and have little to gain
)

func (o *optimism) expect(work *Work) novelty {
	large := len(work.Records) >= optimisticRecords
	return novelty{large && o.keys.Load() >= optimisticAfter, large && o.subjects.Load() >= optimisticAfter}
}

func (o *optimism) note(found novelty, records int) {
	o.keys.note(found.keys, records)
	o.subjects.note(found.subjects, records)
}

// streak counts batches in a row.
type streak struct{ atomic.Int32 }

func (s *streak) note(allNew bool, records int) {
	switch {
	case records == 0:
	case !allNew:
		s.Store(0)
	case records >= optimisticRecords && s.Load() < optimisticAfter:
		s.Add(1)
	}
}

// skipInserted takes from what is missing all that is assumed to be new, and that the decision inserts.
func (d *decider) skipInserted() {
	if d.snapshot.assumeNew.keys {
		d.missing.keys = slices.DeleteFunc(d.missing.keys, func(key ledger.Key) bool { return d.records[key] != nil })
	}
	if d.snapshot.assumeNew.subjects {
		d.missing.subjects = slices.DeleteFunc(d.missing.subjects, func(s ledger.Subject) bool { return d.subjects[s].written })
	}
}
