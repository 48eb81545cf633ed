package book

import (
	"time"

	"ledger/internal/broker"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// obey carries out one command.
func (s *state) obey(command Command, readThrough time.Time) Result {
	letter := s.letters[command.LetterID]
	if letter == nil {
		return Result{Command: command, Denied: ErrNoLetter}
	}
	step := history.Step{Action: command.Action, Actor: command.Actor, Note: command.Note, Correction: command.Correction}

	var result Result
	switch command.Action {
	case history.Retry:
		// Another instance may have made this try since the order was given.
		lastTryMustWait := int(letter.Attempts) >= s.MaxRetries && !letter.ReceivedAt.Before(readThrough)
		if letter.State == dlq.Waiting && !letter.NextTryAt.After(s.now) && !lastTryMustWait {
			result = s.try(letter, s.inputOf(letter), step)
		}
	case history.Replay:
		result = s.replay(letter, step)
	case history.Discard:
		result = s.discard(letter, command.Redact, step)
	case history.Redact:
		result = s.redact(letter, step)
	default:
		s.record(letter, step)
		result.Acted = true
	}
	result.Command, result.Letter = command, letter.Letter
	return result
}

func (s *state) replay(letter *heldLetter, step history.Step) Result {
	if letter.State == dlq.Discarded {
		return Result{Denied: ErrDiscarded}
	}
	in := s.inputOf(letter)
	if step.Correction != nil {
		original := in.reading.Key
		in = s.correct(letter, step.Correction)
		if original.ID != "" && in.reading.Key != original {
			return Result{Denied: ErrOtherID}
		}
		// Saying "applied" to a correction that is not the one booked would mislead.
		if letter.State == dlq.Resolved && !repeats(s.meaning(in), s.owners[in.reading.Key]) {
			return Result{Denied: ErrResolved}
		}
	}
	if letter.State == dlq.Resolved {
		return Result{}
	}
	return s.try(letter, in, step)
}

// try attempts a pending letter, as it was sent or as step corrects it.
func (s *state) try(letter *heldLetter, in *input, step history.Step) Result {
	if letter.State != dlq.Waiting || step.Action == history.Retry { // an operator's try uses up no retry
		letter.Attempts++
	}
	first, corrected := len(s.writes.entries), step.Correction != nil
	if corrected && !letter.repairs() {
		in.Offset = dlq.NoOffset // what gets booked is not that record, so reading the record again can never call it `changed`
	}
	outcome, refusal := s.attempt(in, letter)

	result := Result{Acted: true, Entries: s.writes.entries[first:]}
	switch owner := s.owners[in.reading.Key]; {
	case refusal == nil:
		if letter.Corrected = corrected; corrected && letter.Key.ID == "" {
			letter.Key = in.reading.Key
		}
		s.resolve(letter, outcome, step)
		result.Followers = s.bringFollowers(in.reading.Subject, outcome)
	case corrected:
		// The operator holds the original to be wrong, and is told that the correction failed: neither runs by itself.
		letter.Reason, letter.Error, letter.Follows = refusal.Reason, refusal.Message, false
		if letter.State == dlq.Waiting {
			s.kill(letter)
		}
		s.record(letter, step)
	case owner != nil && letter.Reason == ledger.Conflict:
		s.refuse(letter, conflict(s.meaning(in), owner), step)
	default:
		s.refuse(letter, refusal, step)
	}
	s.receipt.Outcomes[letter.Outcome()]++
	return result
}

// discard closes a letter unbooked.
func (s *state) discard(letter *heldLetter, redact bool, step history.Step) (result Result) {
	if letter.State == dlq.Resolved {
		return Result{Denied: ErrResolved}
	}
	if letter.Pending() {
		s.close(letter, dlq.Discarded, step)
		s.receipt.Outcomes[ledger.Discarded]++
		result.Acted = true
	}
	if redact && s.redact(letter, step).Acted {
		result.Acted = true
	}
	return result
}

// redact erases the message of a letter that will never be tried again.
func (s *state) redact(letter *heldLetter, step history.Step) Result {
	if letter.State != dlq.Discarded && !letter.Corrected {
		return Result{Denied: ErrNotClosed}
	}
	if letter.Redacted {
		return Result{}
	}
	letter.Redacted, letter.Error, letter.Message = true, "redacted", broker.Message{Time: letter.Message.Time}
	step.Action = history.Redact
	s.record(letter, step)
	s.writes.redacted = append(s.writes.redacted, letter.ID)
	return Result{Acted: true}
}
