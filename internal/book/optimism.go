package book

import (
	"slices"
	"sync/atomic"

	"ledger/internal/store/totals"
)

// optimism spares a backlog of new payments the two lookups that would find nothing.
//
// After a few large batches in which every key and subject was new, the next one assumes the same. That is safe when
// every record then takes a key, because a unique index checks each key and subject that is inserted.
// If one was not new, the batch is decided again with its lookups, and the count starts over.
type optimism struct{ batches atomic.Int32 }

const (
	optimisticAfter   = 3
	optimisticRecords = 1000 // smaller batches say little about the next, and have little to gain
)

func (o *optimism) holdsFor(work *Work) bool {
	return len(work.Records) >= optimisticRecords && o.batches.Load() >= optimisticAfter
}

// note counts a batch. It reports whether each of its records took a key, and none met a stored subject.
func (o *optimism) note(d *Decision, records int) (allNew bool) {
	allNew = len(d.Letters) == 0 && len(d.Records) == records &&
		!slices.ContainsFunc(d.Subjects, func(p *totals.Stored) bool { return p.Version > 0 })
	switch {
	case records == 0:
	case !allNew:
		o.batches.Store(0)
	case records >= optimisticRecords && o.batches.Load() < optimisticAfter:
		o.batches.Add(1)
	}
	return allNew
}
