package book

import (
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// apply carries out one command.
func (d *decider) apply(command Command) Result {
	step := history.Step{Action: command.Action, Actor: command.Actor, Note: command.Note, Correction: command.Correction, JobID: command.JobID}
	if command.Event.ID != "" {
		return d.redactEvent(command.Event, step)
	}
	letter := d.letter(command.LetterID)
	if letter == nil {
		return Result{Command: command, Denied: ErrNoLetter}
	}

	var result Result
	switch command.Action {
	case history.Retry:
		// Another instance may have made this try since the command was given.
		if letter.IsDue(d.snapshot.Schedule, d.now, d.batch.ReadThrough) {
			result = d.try(letter, d.inputOf(letter), step)
		}
	case history.Replay:
		if command.Approves && letter.AwaitsApproval() && step.Correction == nil {
			result = d.approve(letter, step)
		} else {
			result = d.replay(letter, step)
		}
	case history.Discard:
		result = d.discard(letter, command.Redact, step)
	case history.Redact:
		result = d.redactCopies(letter, step)
	default:
		d.note(letter, step)
		result.Acted = true
	}
	result.Command, result.Letter = command, &letter.Letter
	return result
}

func (d *decider) approve(letter *heldLetter, step history.Step) Result {
	if err := d.mayApprove(letter, step.Actor); err != nil {
		return Result{Denied: err}
	}
	step.Action, letter.approver = history.Approve, step.Actor
	defer func() { letter.approver = "" }()
	return d.try(letter, d.inputOf(letter), step)
}

func (d *decider) replay(letter *heldLetter, step history.Step) Result {
	if letter.State == dlq.Discarded {
		return Result{Denied: dlq.ErrDiscarded}
	}
	in := d.inputOf(letter)
	if step.Correction != nil {
		if in.isUndivided() && letter.Pending() {
			return Result{Denied: ErrSeveralEvents}
		}
		original := in.Reading.Key
		in = d.correct(letter, step.Correction)
		if original.ID != "" && in.Reading.Key != original {
			return Result{Denied: ErrOtherID}
		}
		if reading, _ := d.meaning(in); letter.Pending() && reading.Rule != nil && reading.Rule.Manual && d.approvalRequired() {
			return Result{Denied: ErrCorrectsManual}
		}
		// Saying "applied" to a correction that is not the one booked would mislead.
		if letter.State == dlq.Resolved && !repeats(d.meaning(in)) {
			return Result{Denied: dlq.ErrResolved}
		}
		if !letter.IsRepair() {
			in.Offset = dlq.NoOffset // what gets booked is not that record, so reading the record again never calls it `changed`
		}
	}
	if letter.State == dlq.Resolved {
		return Result{}
	}
	return d.try(letter, in, step)
}

// try attempts a pending letter, as it was sent or as step corrects it.
func (d *decider) try(letter *heldLetter, in *Input, step history.Step) Result {
	if letter.State != dlq.Waiting || step.Action == history.Retry { // an operator's try uses up no retry
		letter.Attempts++
	}
	first, corrected := len(d.Entries), step.Correction != nil
	if in.isUndivided() && !corrected {
		return d.divide(letter, step)
	}
	outcome, refusal := d.attempt(in, letter)

	result := Result{Acted: true}
	switch {
	case refusal == nil:
		if letter.Corrected = corrected; corrected && letter.Key.ID == "" {
			letter.Key = in.Reading.Key
		}
		d.resolve(letter, outcome, step)
		d.decideQueued()
		d.readOtherParts(letter, in)
		result.Entries = d.Entries[first:]
		result.Followers, result.Waiting = d.bringFollowers(in.Reading.Key, outcome)
	case corrected:
		if letter.RefuseCorrection(refusal, d.now) {
			d.announce(letter)
		}
		d.note(letter, step)
	case letter.Reason == ledger.Conflict && d.record(in.Reading.Key) != nil:
		d.refuse(letter, conflict(d.meaning(in)), step)
	default:
		if d.refuse(letter, refusal, step); step.Action == history.Replay {
			d.readOtherParts(letter, in)
			result.Entries = d.Entries[first:]
		}
	}
	d.Outcomes[letter.Outcome()]++
	return result
}

func (d *decider) discard(letter *heldLetter, redact bool, step history.Step) (result Result) {
	if result.Acted, result.Denied = letter.Discard(d.now); result.Acted {
		d.note(letter, step)
		d.Outcomes[ledger.Discarded]++
	}
	if redact && result.Denied == nil && d.redact(letter, step) {
		result.Acted = true
	}
	return result
}
