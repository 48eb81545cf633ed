package book

import (
	"cmp"
	"math/big"
	"slices"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/timers"
	"ledger/internal/store/totals"
)

// decider is the books as they stand after each event so far: the snapshot, with the decision laid over it.
// Whatever it may change, it copies when it first reads it.
type decider struct {
	*Decision
	snapshot  *Snapshot
	batch     Batch
	now       time.Time
	number    int64 // the last that was given to an event or a subject
	missing   NotLoaded
	effort    int      // see spend
	mustSplit bool     // the batch cannot be decided as a whole
	queued    []*Input // misjudged and automatic events, to decide once the one at hand is done

	subjects map[ledger.Subject]*heldSubject
	records  map[ledger.Key]*dedup.Record        // the new, the repaired and the reversed
	named    map[dedup.Reference][]*dedup.Record // the new ones that have a reference
	moved    map[ledger.BalanceKey]*big.Int      // what the entries so far add to each loaded balance
	letters  map[string]*heldLetter
	filed    map[dlq.Lookup][]string // letters that are new, or that new settings have given another key or subject
}

type heldSubject struct {
	totals.Stored
	added   []*dedup.Record // its events of this batch
	written bool
	// outOfOrder says that an event has changed what came before its latest one, so its age must be worked out again.
	outOfOrder bool

	loadedFollowers []*heldLetter // the stored letters that are filed under it
	firstFollowers  []*heldLetter // those of them that followed it, up to the limit of a crowd
	mayHaveMore     bool          // they reached that limit
}

type heldLetter struct {
	dlq.Letter
	input    *Input // its message as it reads today, once that is needed
	approver string // the operator who is approving it now
	written  bool
}

func newDecider(snapshot *Snapshot, batch Batch, now time.Time) *decider {
	size := len(batch.Inputs)
	d := &decider{
		Decision: &Decision{
			Receipt: Receipt{Outcomes: map[ledger.Outcome]int{}}, Verdicts: make([]Verdict, 0, size),
			Subjects: make([]*totals.Stored, 0, size), Records: make([]*dedup.Record, 0, size),
			Entries: make([]*journal.Entry, 0, size), Funds: map[ledger.BalanceKey]*Range{}, Upcoming: timers.Tally{},
		},
		snapshot: snapshot, batch: batch, now: now, number: snapshot.lastNumber,
		subjects: make(map[ledger.Subject]*heldSubject, size),
		records:  make(map[ledger.Key]*dedup.Record, size),
		named:    map[dedup.Reference][]*dedup.Record{},
		moved:    map[ledger.BalanceKey]*big.Int{},
		letters:  map[string]*heldLetter{},
		filed:    map[dlq.Lookup][]string{},
	}
	if snapshot.assumeNew.keys {
		d.missing.keys, d.missing.subjects = make([]ledger.Key, 0, size), make([]ledger.Subject, 0, size)
	}
	return d
}

func (d *decider) nextNumber() int64 {
	d.number++
	return d.number
}

// maxEffort is a few seconds of deciding, during which a transaction holds its partitions.
const maxEffort = 1_000_000

// spend counts work that grows with what one subject or key has gathered, in steps of about one try at an event.
func (d *decider) spend(steps int) {
	if d.effort += steps; d.effort > maxEffort {
		d.split()
	}
}

// split asks for a smaller batch, if there can be one.
func (d *decider) split() {
	if !d.snapshot.whole && d.batch.divisible() {
		d.mustSplit = true
	}
}

// rules gives a version of the rules.
func (d *decider) rules(version int32) *ledger.Rulebook {
	return cmp.Or(lookUp(d.snapshot, d.snapshot.versions, version, &d.missing.versions), d.snapshot.Decoder.Rules)
}

// subject is a subject's state, which is empty before its first event and for events that have no subject.
func (d *decider) subject(subject ledger.Subject) *heldSubject {
	p := d.subjects[subject]
	if p != nil {
		return p
	}
	p = &heldSubject{Stored: totals.Stored{Subject: subject}}
	if subject.ID != "" {
		if stored := lookUp(d.snapshot, d.snapshot.subjects, subject, &d.missing.subjects); stored != nil {
			p.Stored = *stored
		}
		d.subjects[subject] = p
	}
	return p
}

// touch has a subject written, so that this transaction races with any other that relies on it.
func (d *decider) touch(p *heldSubject) {
	if p.written || p.Subject.ID == "" {
		return
	}
	if p.Number == 0 {
		p.Number = d.nextNumber()
	}
	p.written, d.Subjects = true, append(d.Subjects, &p.Stored)
}

// record gives the idempotency record of a key, or nil.
func (d *decider) record(key ledger.Key) *dedup.Record {
	if record := d.records[key]; record != nil || key.ID == "" {
		return record
	}
	return lookUp(d.snapshot, d.snapshot.records, key, &d.missing.keys)
}

// lettersBy gives the letters that answer a lookup, in the order of their arrival.
func (d *decider) lettersBy(index dlq.Index, value string) []*heldLetter {
	lookup := dlq.Lookup{By: index, Value: value}
	lookUp(d.snapshot, d.snapshot.asked, lookup, &d.missing.letters)
	letters := d.held(slices.Concat(d.snapshot.filed[lookup], d.filed[lookup]))
	d.spend(len(letters) / 10)
	return slices.DeleteFunc(letters, func(letter *heldLetter) bool { return letter.Lookups()[index] != lookup })
}

// held gives this decision's copies of some letters.
func (d *decider) held(ids []string) (letters []*heldLetter) {
	for _, id := range ids {
		if d.letters[id] == nil {
			d.letters[id] = &heldLetter{Letter: *d.snapshot.letters[id]}
		}
		letters = append(letters, d.letters[id])
	}
	return letters
}

// letter gives the letter that has an id, or nil.
func (d *decider) letter(id string) *heldLetter {
	if letters := d.lettersBy(dlq.ByID, id); len(letters) > 0 {
		return letters[0]
	}
	return nil
}

func (d *decider) lettersOfKey(key ledger.Key) []*heldLetter {
	return slices.DeleteFunc(d.lettersBy(dlq.ByEventID, key.ID), func(letter *heldLetter) bool { return letter.Key != key })
}

// file lists a letter under each lookup that it did not answer before.
func (d *decider) file(letter *heldLetter, before *dlq.Letter) {
	for i, lookup := range letter.Lookups() {
		if lookup != before.Lookups()[i] {
			d.filed[lookup] = append(d.filed[lookup], letter.ID)
		}
	}
}
