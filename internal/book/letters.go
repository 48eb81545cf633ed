package book

import (
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

var never time.Time

const longestDelay = 24 * time.Hour

// park keeps a refused record as a letter.
func (s *state) park(in *input, id string, refusal *ledger.Refusal) ledger.Outcome {
	letter := s.letters[id] // one that was resolved under other settings is opened again
	if letter == nil {
		letter = s.hold(&dlq.Letter{ID: id, Origin: in.Origin, Message: in.Message, Digest: in.Digest(), Summary: s.summarize(in)})
		letter.input = in
	}
	letter.State, letter.Resolution, letter.Attempts = dlq.Waiting, "", 1
	letter.ReceivedAt, letter.DeadAt, letter.ClosedAt = s.now, never, never
	s.refuse(letter, refusal, history.Step{Action: history.Read})
	return letter.Outcome()
}

// summarize says what is known of an input's event, so that its letter can be found and its money counted.
func (s *state) summarize(in *input) dlq.Summary {
	reading := s.meaning(in)
	c := reading.Content
	if p := s.payments[c.Subject]; p != nil {
		c = p.Complete(c)
	}
	summary := dlq.Summary{
		Key: reading.Key, Type: c.Type, Subject: c.Subject, MerchantID: c.MerchantID, Currency: c.Currency, Processor: c.Processor,
		Amount: c.Amount, Accounts: ledger.Touches(c),
	}
	if reading.Readable() {
		summary.ContentHash = reading.ContentHash()
	}
	return summary
}

// refuse records why a letter's own message was not booked.
func (s *state) refuse(letter *heldLetter, refusal *ledger.Refusal, step history.Step) {
	was := letter.Summary
	letter.Summary = s.summarize(s.inputOf(letter))
	s.file(letter, was)
	letter.Reason, letter.Error = refusal.Reason, refusal.Message

	// Only the schedule counts toward death, since only its last try waits for the topic to be read.
	scheduled := step.Action == history.Read || step.Action == history.Retry
	switch {
	case letter.State != dlq.Waiting:
	case !refusal.Reason.Retried() || scheduled && int(letter.Attempts) > s.MaxRetries:
		s.kill(letter)
	case scheduled:
		delay := s.RetryBackoff
		for try := int32(1); try < letter.Attempts && delay < longestDelay; try++ {
			delay *= 2
		}
		letter.NextTryAt = s.now.Add(min(delay, longestDelay))
	}

	// A `storage` letter never follows: it would fail the transaction of the event in front of it.
	mayFollow := letter.State == dlq.Waiting && refusal.Reason != ledger.Storage || refusal.Reason == ledger.OutOfOrder
	letter.Follows = mayFollow && letter.Subject.ID != ""
	if letter.Follows || refusal.Reason == ledger.Exceeds || refusal.Reason == ledger.Mismatch {
		s.touch(s.payment(letter.Subject))
	}
	s.record(letter, step)
}

// kill turns a waiting letter into a dead one. That happens once, so it is announced once.
func (s *state) kill(letter *heldLetter) {
	letter.State, letter.DeadAt, letter.NextTryAt = dlq.Open, s.now, never
	s.writes.outgoing = append(s.writes.outgoing, letter.Outgoing())
	s.receipt.Died = append(s.receipt.Died, letter.Letter)
}

func (s *state) resolve(letter *heldLetter, outcome ledger.Outcome, step history.Step) {
	letter.Resolution = outcome
	s.close(letter, dlq.Resolved, step)
}

func (s *state) close(letter *heldLetter, state dlq.State, step history.Step) {
	letter.State, letter.ClosedAt, letter.NextTryAt, letter.Follows = state, s.now, never, false
	s.record(letter, step)
}

// record has a letter written, with a step in its history that says how it now stands.
func (s *state) record(letter *heldLetter, step history.Step) {
	if !letter.dirty {
		letter.dirty, s.writes.letters = true, append(s.writes.letters, letter.Letter)
	}
	step.At, step.Target, step.Outcome = s.now, letter.ID, letter.Outcome()
	if letter.Pending() && step.Action != history.Note {
		step.Reason, step.Error = letter.Reason, letter.Error
	}
	s.writes.steps = append(s.writes.steps, step)
}

// overtake settles the other letters under a key that is now owned: the same content is booked, and any other conflicts.
func (s *state) overtake(owner *dedup.Record, except *heldLetter) {
	for _, letter := range s.lettersByKey[owner.Key] {
		if letter == except || !letter.Pending() || letter.Key != owner.Key {
			continue
		}
		step := history.Step{Action: history.Overtake}
		if reading := s.meaning(s.inputOf(letter)); repeats(reading, owner) {
			s.resolve(letter, owner.Outcome, step)
		} else if letter.Reason != ledger.Conflict && !letter.repairs() {
			s.refuse(letter, conflict(reading, owner), step)
		}
	}
}

// bringFollowers tries a payment's letters once one of its events is applied, in the order of their arrival.
// Each that is booked may be what an earlier one needed, so the search then starts again.
func (s *state) bringFollowers(subject ledger.Subject, outcome ledger.Outcome) (booked []Result) {
	if outcome != ledger.Applied || s.noFollowers {
		return nil
	}
	for i := 0; i < len(s.followers[subject]); i++ {
		letter := s.followers[subject][i]
		if !letter.Follows {
			continue
		}
		step, first := history.Step{Action: history.Follow}, len(s.writes.entries)
		outcome, refusal := s.attempt(s.inputOf(letter), letter)
		if refusal == nil {
			letter.Attempts++
			s.resolve(letter, outcome, step)
			s.receipt.Outcomes[outcome]++
			booked = append(booked, Result{Letter: letter.Letter, Acted: true, Entries: s.writes.entries[first:]})
			i = -1
		} else if refusal.Reason != letter.Reason {
			s.refuse(letter, refusal, step)
		}
	}
	return booked
}
