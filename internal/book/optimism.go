package book

import (
	"slices"
	"sync/atomic"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

// optimism spares a backlog the lookups that would find nothing.
//
// After a few large batches in which every key was new, the next one assumes the same; and likewise for subjects,
// apart from the few that are stored because a letter waits for them.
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

// novelty says whether all that a batch has found was foreseen by optimism.
func (l *loader) novelty() novelty {
	unforeseen := func(s ledger.Subject) bool {
		return len(l.filed[dlq.Lookup{By: dlq.BySubject, Value: s.StoredID()}]) == 0
	}
	return novelty{keys: !l.foundKey, subjects: !slices.ContainsFunc(l.foundSubjects, unforeseen)}
}

// queueAwaited reads which subjects have letters that wait for them. If there are many, none is assumed to be new.
func (l *loader) queueAwaited() {
	if !l.assumeNew.subjects {
		return
	}
	l.awaited = map[string]bool{}
	dlq.Awaited(optimisticRecords).Queue(l.tx, func(storedIDs []*string) {
		for _, id := range storedIDs {
			l.awaited[*id] = true
		}
		l.assumeNew.subjects = len(storedIDs) < optimisticRecords
	})
}
