package book

import (
	"slices"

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
	if letter.Redacted {
		letter.input = in
	}
	letter.Receive(in.Message, d.now)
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
	if len(c.Reference) <= ledger.MaxIDBytes { // it is indexed
		summary.Reference = c.Reference
	}
	if c.Amount == 0 && !slices.ContainsFunc(c.Lines, func(line ledger.Line) bool { return line.Currency != c.Currency }) {
		for _, line := range c.Lines { // a journal moves the sum of its debits
			summary.Amount += max(line.Amount, 0)
		}
	}
	if reading.Readable() || reading.Dated {
		summary.OccurredAt = reading.OccurredAt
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

// overtake decides the other letters under a key that is now taken: the same content is booked, an invalid one
// is superseded, and any other conflicts.
func (d *decider) overtake(record *dedup.Record, except *heldLetter) {
	letters := d.lettersBy(dlq.ByEventID, record.ID)
	readable := func(letter *heldLetter) int { return min(len(letter.ContentHash), 1) }
	slices.SortStableFunc(letters, func(a, b *heldLetter) int { return readable(b) - readable(a) })
	letters, _ = firstOfCrowd(letters)
	for _, letter := range letters {
		if letter.Key != record.Key || letter == except || !letter.Pending() {
			continue
		}
		step := history.Step{Action: history.Overtake}
		if reading := d.readBeside(d.inputOf(letter), record); repeats(reading, record) {
			d.resolve(letter, record.Outcome, step)
		} else if d.supersedes(record, letter, reading) {
			letter.Superseded = true
			d.resolve(letter, record.Outcome, history.Step{Action: history.Supersede})
		} else if letter.Reason != ledger.Conflict && !letter.IsRepair() {
			d.refuse(letter, conflict(reading, record), step)
		}
	}
}

// supersedes reports whether a record is the fixed form of an invalid letter under its key.
func (d *decider) supersedes(record *dedup.Record, letter *heldLetter, reading *decode.Reading) bool {
	// After a failed correction, the letter's reason is the correction's.
	invalid := letter.Reason == ledger.Invalid || reading.Refusal != nil && reading.Refusal.Reason == ledger.Invalid
	sameSubject := letter.Subject == record.Subject || letter.Subject.ID == "" // its id may be what was missing
	return invalid && letter.Type == record.Type && sameSubject && !letter.IsRepair() && !d.snapshot.Decoder.Rules.OfSchema1
}
