package book

import (
	"slices"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// maxRefusals is how many letters of one type may be refused as before, until a search passes over the rest of that type.
// Without it, each event of a payment would pay for every letter that is stuck there.
const maxRefusals = 20

// bringFollowers tries a subject's waiting letters once one of its events is applied, in the order of their arrival.
// Each that is booked may be what an earlier one needed, so the search then starts again. left has those that are not.
//
// Its limits count from each event, and never from the start of a batch, so that batches of any size give one result.
func (d *decider) bringFollowers(key ledger.Key, outcome ledger.Outcome) (booked []Result, left []*dlq.Letter) {
	if d.decideQueued(); outcome != ledger.Applied || d.record(key).Subject.ID == "" {
		return nil, nil
	}
	p := d.subject(d.record(key).Subject)
	letters := d.followers(p)
	for len(letters) > 0 && !d.mustSplit {
		filed := len(d.filed[p.lookup()])
		result, found := d.bookFollower(p, letters)
		if !found {
			break
		}
		booked = append(booked, result)
		// Booking it may have parked an event that was misjudged.
		letters = slices.DeleteFunc(append(letters, d.held(d.filed[p.lookup()][filed:])...), p.isLeftBy)
	}
	for _, letter := range letters {
		if letter.Pending() {
			left = append(left, &letter.Letter)
		}
	}
	return booked, left
}

// bookFollower books the first of some letters that can be booked.
func (d *decider) bookFollower(p *heldSubject, letters []*heldLetter) (_ Result, found bool) {
	refusals := map[string]int{}
	for _, letter := range letters {
		if p.isLeftBy(letter) || refusals[letter.Type] >= maxRefusals {
			continue
		}
		d.spend(1)
		step, first := history.Step{Action: history.Follow}, len(d.Entries)
		switch outcome, refusal := d.attempt(d.inputOf(letter), letter); {
		case refusal == nil:
			letter.Attempts++
			d.resolve(letter, outcome, step)
			d.Outcomes[outcome]++
			d.decideQueued()
			return Result{Letter: &letter.Letter, Acted: true, Entries: d.Entries[first:]}, true
		case refusal.Reason != letter.Reason:
			d.refuse(letter, refusal, step)
		default:
			refusals[letter.Type]++
		}
	}
	return Result{}, false
}

func (p *heldSubject) lookup() dlq.Lookup {
	return dlq.Lookup{By: dlq.BySubject, Value: p.Subject.StoredID()}
}

// isLeftBy reports whether a letter that was filed under the subject does not follow it now.
func (p *heldSubject) isLeftBy(letter *heldLetter) bool {
	return !letter.Follows || letter.Subject != p.Subject
}

// followers gives the letters that one event of a subject may bring in.
func (d *decider) followers(p *heldSubject) []*heldLetter {
	lookup := p.lookup()
	if p.Version > 0 { // a stored letter that follows has its subject stored too
		lookUp(d.snapshot, d.snapshot.asked, lookup, &d.missing.letters)
	}
	if p.loadedFollowers == nil && len(d.snapshot.filed[lookup]) > 0 {
		p.loadedFollowers = d.held(d.snapshot.filed[lookup])
		p.firstFollowers, p.mayHaveMore = firstOfCrowd(slices.DeleteFunc(slices.Clone(p.loadedFollowers), func(letter *heldLetter) bool {
			return !d.snapshot.letters[letter.ID].Follows
		}))
	}
	// Once one of the first has left, its place belongs to a letter that only a new transaction would load.
	if p.mayHaveMore && slices.ContainsFunc(p.firstFollowers, p.isLeftBy) {
		d.split()
	}
	letters, _ := firstOfCrowd(slices.DeleteFunc(slices.Concat(p.loadedFollowers, d.held(d.filed[lookup])), p.isLeftBy))
	d.spend(len(letters) / 100)
	return letters
}

// firstOfCrowd cuts a list of letters as dlq.Choose does, and reports whether it has reached the limit.
func firstOfCrowd(letters []*heldLetter) (first []*heldLetter, full bool) {
	bytes := 0
	for i, letter := range letters {
		if bytes += letter.Message.Size(); i+1 == dlq.MaxCrowd || bytes >= dlq.MaxCrowdBytes {
			return letters[:i+1], true
		}
	}
	return letters, false
}
