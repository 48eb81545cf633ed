package book

import "sync/atomic"

// streak spares a backlog of new payments the two lookups that would find nothing.
//
// After a few large batches in which every key and payment was new, the next one presumes the same. That is safe when
// every record then takes a key, because writing the keys and payments puts each presumption to a unique index.
// If one is wrong, the batch is decided again with its lookups, and the streak starts over.
type streak struct{ batches atomic.Int32 }

const (
	streakBatches = 3
	streakRecords = 1000 // smaller batches say little about the next, and have little to gain
)

func (s *streak) holdsFor(work *Work) bool {
	return len(work.Records) >= streakRecords && s.batches.Load() >= streakBatches
}

func (s *streak) note(records int, allNew bool) {
	switch {
	case !allNew:
		s.batches.Store(0)
	case records >= streakRecords && s.batches.Load() < streakBatches:
		s.batches.Add(1)
	}
}

// allNew reports whether each of some records took a key, and none met a stored payment.
func (s *state) allNew(records int) bool {
	for _, p := range s.writes.payments {
		if p.Version > 0 {
			return false
		}
	}
	return len(s.writes.letters) == 0 && len(s.writes.owners) == records
}
