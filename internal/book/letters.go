package book

import (
	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// park keeps a refused record as a letter.
func (d *decider) park(in *Input, id string, refusal *ledger.Refusal) Verdict {
	letter := d.letter(id)
	if letter == nil {
		letter = &heldLetter{Letter: dlq.Letter{ID: id, Origin: in.Origin, Message: in.Message, Digest: in.Digest()}, input: in}
		d.letters[id] = letter
		d.file(letter, new(dlq.Letter))
	} else if letter.HoldsOutcome() { // other settings had filed it under another key
		return redelivered
	}
	letter.Receive(d.now)
	d.refuse(letter, refusal, history.Step{Action: history.Read})
	return Verdict{Outcome: letter.Outcome(), LetterID: id}
}

// summarize says what is known of an event, so that its letter can be found and its money counted.
func (d *decider) summarize(reading *decode.Reading) dlq.Summary {
	c := reading.Rule.Complete(reading.Content, &d.subject(reading.Subject).Fields)
	summary := dlq.Summary{
		Key: reading.Key, Type: c.Type, Subject: c.Subject, MerchantID: c.MerchantID, Currency: c.Currency, Processor: c.Processor,
		Amount: c.Amount, Accounts: reading.Rule.Touches(c), RulesVersion: d.snapshot.Decoder.Rules.Version,
	}
	if reading.Readable() {
		summary.ContentHash, summary.RulesVersion = reading.ContentHash(), reading.Rule.Version()
	}
	return summary
}

// readingOf is what a letter's own message means today.
func (d *decider) readingOf(letter *heldLetter) *decode.Reading {
	reading, _ := d.meaning(d.inputOf(letter))
	return reading
}

// refuse records why a letter's own message was not booked.
func (d *decider) refuse(letter *heldLetter, refusal *ledger.Refusal, step history.Step) {
	before := letter.Letter
	letter.Summary = d.summarize(d.readingOf(letter))
	d.file(letter, &before)

	var schedule *dlq.Schedule
	if step.Action == history.Read || step.Action == history.Retry {
		schedule = &d.snapshot.Schedule
	}
	if letter.Refuse(refusal, schedule, d.now) {
		d.announce(letter)
	}
	if letter.Follows || refusal.Reason == ledger.Exceeds || refusal.Reason == ledger.Mismatch {
		d.touch(d.subject(letter.Subject))
	}
	d.note(letter, step)
}

// announce tells of a letter that has died. That happens once.
func (d *decider) announce(letter *heldLetter) {
	d.Outgoing, d.Died = append(d.Outgoing, letter.Outgoing()), append(d.Died, &letter.Letter)
}

func (d *decider) resolve(letter *heldLetter, outcome ledger.Outcome, step history.Step) {
	letter.Resolve(outcome, d.now)
	d.note(letter, step)
}

// note has a letter written, with a step in its history that says how it now stands.
func (d *decider) note(letter *heldLetter, step history.Step) {
	if !letter.written {
		letter.written, d.Letters = true, append(d.Letters, &letter.Letter)
	}
	step.At, step.Target, step.Outcome = d.now, letter.ID, letter.Outcome()
	if letter.Pending() && step.Action != history.Note {
		step.Reason, step.Error = letter.Reason, letter.Error
	}
	d.Steps = append(d.Steps, step)
}

// overtake decides the other letters under a key that is now taken: the same content is booked, and any other conflicts.
func (d *decider) overtake(record *dedup.Record, except *heldLetter) {
	for _, letter := range d.lettersOfKey(record.Key) {
		if letter == except || !letter.Pending() {
			continue
		}
		step := history.Step{Action: history.Overtake}
		if reading := d.readBeside(d.inputOf(letter), record); repeats(reading, record) {
			d.resolve(letter, record.Outcome, step)
		} else if letter.Reason != ledger.Conflict && !letter.IsRepair() {
			d.refuse(letter, conflict(reading, record), step)
		}
	}
}

// bringFollowers tries a subject's waiting letters once one of its events is applied, in the order of their arrival.
// Each that is booked may be what an earlier one needed, so the search then starts again.
func (d *decider) bringFollowers(key ledger.Key, outcome ledger.Outcome) (booked []Result) {
	if d.decideMisjudged(); outcome != ledger.Applied || d.record(key).Subject.ID == "" {
		return nil
	}
	subject := d.record(key).Subject
	letters := d.lettersOfSubject(d.subject(subject))
	for i := 0; i < len(letters); i++ {
		letter := letters[i]
		if !letter.Follows || letter.Subject != subject {
			continue
		}
		step, first := history.Step{Action: history.Follow}, len(d.Entries)
		outcome, refusal := d.attempt(d.inputOf(letter), letter)
		if refusal == nil {
			letter.Attempts++
			d.resolve(letter, outcome, step)
			d.Outcomes[outcome]++
			d.decideMisjudged()
			booked = append(booked, Result{Letter: &letter.Letter, Acted: true, Entries: d.Entries[first:]})
			i, letters = -1, d.lettersOfSubject(d.subject(subject))
		} else if refusal.Reason != letter.Reason {
			d.refuse(letter, refusal, step)
		}
	}
	return booked
}
