package dlq

import (
	"errors"
	"strings"
	"time"

	"ledger/internal/broker"
	"ledger/internal/ledger"
)

// State is where a letter stands. These are all the moves, and docs/runbook.md draws them:
//
//	new, Resolved  --Receive-->  Waiting
//	Waiting        --Refuse--->  Waiting, or Open if retrying cannot help or the retries are used up
//	Open           --Refuse--->  Waiting, if all that it now lacks is approval
//	Waiting, Open  --Resolve-->  Resolved
//	Waiting, Open  --Discard-->  Discarded
type State string

// The states. A letter is Open while it is dead and nobody has dealt with it.
const (
	Waiting   State = "waiting"
	Open      State = "open"
	Resolved  State = "resolved"
	Discarded State = "discarded"
)

// The reasons for which a letter's state does not allow a move.
var (
	ErrDiscarded = errors.New("the letter was discarded, and is never booked")
	ErrResolved  = errors.New("the letter is already resolved")
	ErrNotClosed = errors.New("a letter that may still be booked cannot be redacted: replay or discard it first")
)

// Schedule says how often a waiting letter is retried.
type Schedule struct {
	MaxRetries   int
	RetryBackoff time.Duration // before the first retry; it doubles each time
}

// DefaultRetries is MaxRetries unless a flag says otherwise.
const DefaultRetries = 6

// LongestDelay bounds the time between two retries.
const LongestDelay = 24 * time.Hour

func (s Schedule) delayAfter(attempts int32) time.Duration {
	delay := s.RetryBackoff
	for try := int32(1); try < attempts && delay < LongestDelay; try++ {
		delay *= 2
	}
	return min(delay, LongestDelay)
}

var never time.Time

// Receive starts a new letter's life. It also starts that of one that was resolved under other settings again. If that
// was redacted it gets its message back, since it could not be booked without.
func (l *Letter) Receive(message broker.Message, now time.Time) {
	if l.Redacted {
		l.Message, l.Redacted, l.restored = message, false, true
	}
	l.State, l.Resolution, l.Attempts = Waiting, "", 1
	l.ReceivedAt, l.DeadAt, l.ClosedAt = now, never, never
}

// IsDue reports whether to retry a letter. The last retry waits until the broker is read through the letter's receipt.
func (l *Letter) IsDue(schedule Schedule, now, readThrough time.Time) bool {
	lastMustWait := int(l.Attempts) >= schedule.MaxRetries && !l.ReceivedAt.Before(readThrough)
	return l.State == Waiting && !l.AwaitsApproval() && !l.NextTryAt.After(now) && !lastMustWait
}

// Refuse records why the letter's message was not booked, and reports whether the letter died of it. schedule is nil
// for a try out of turn. Only automatic retries count toward the limit, since only their last waits for the broker.
func (l *Letter) Refuse(refusal *ledger.Refusal, schedule *Schedule, now time.Time) (died bool) {
	l.Reason, l.Error = refusal.Reason, refusal.Message
	switch {
	case refusal.Reason == ledger.NeedsApproval: // it waits for a person, however long that takes
		l.State, l.NextTryAt, l.Follows = Waiting, never, false
		return false
	case !refusal.Reason.Retried() || schedule != nil && int(l.Attempts) > schedule.MaxRetries:
		died = l.die(now)
	case l.State == Waiting && schedule != nil:
		l.NextTryAt = now.Add(schedule.delayAfter(l.Attempts))
	case l.State == Waiting && l.NextTryAt.IsZero():
		l.NextTryAt = now
	}
	// A `storage` letter never follows: it would fail the transaction of the event in front of it.
	mayFollow := l.State == Waiting && refusal.Reason != ledger.Storage || refusal.Reason == ledger.OutOfOrder || refusal.Provisional
	l.Follows = mayFollow && l.Subject.ID != ""
	return died
}

// RefuseCorrection is Refuse for an operator's correction. The operator holds the original to be wrong, and is told
// that the correction failed, so neither is tried again automatically.
func (l *Letter) RefuseCorrection(refusal *ledger.Refusal, now time.Time) (died bool) {
	l.Reason, l.Error, l.Follows = refusal.Reason, refusal.Message, false
	return l.die(now)
}

func (l *Letter) die(now time.Time) (died bool) {
	if l.State != Waiting {
		return false
	}
	l.State, l.DeadAt, l.NextTryAt = Open, now, never
	return true
}

// Resolve closes a pending letter whose message has an outcome. That is empty if the message became another letter.
func (l *Letter) Resolve(outcome ledger.Outcome, now time.Time) {
	l.Resolution = outcome
	l.close(Resolved, now)
}

// Discard closes a letter unbooked. moved is false if it was discarded already.
func (l *Letter) Discard(now time.Time) (moved bool, err error) {
	if l.State == Resolved {
		return false, ErrResolved
	}
	if moved = l.Pending(); moved {
		l.close(Discarded, now)
	}
	return moved, nil
}

func (l *Letter) close(state State, now time.Time) {
	l.State, l.ClosedAt, l.NextTryAt, l.Follows = state, now, never, false
}

const redactedError = "redacted"

// Redact erases the message of a closed letter, and reports whether there was one to erase.
func (l *Letter) Redact() (erased bool) {
	if erased = !l.Pending() && !l.Redacted; erased {
		l.Redacted, l.Error, l.Reference, l.Message = true, redactedError, "", broker.Message{Time: l.Message.Time}
	}
	return erased
}

// Pending reports whether the letter may yet be booked.
func (l *Letter) Pending() bool { return l.State == Waiting || l.State == Open }

// AwaitsApproval reports whether the letter is a manual entry that lacks only that.
func (l *Letter) AwaitsApproval() bool { return l.State == Waiting && l.Reason == ledger.NeedsApproval }

// Final reports whether the letter's own message is never booked, whatever the settings become.
func (l *Letter) Final() bool { return l.State == Discarded || l.Replaced() }

// Replaced reports whether another message was booked in place of the letter's own.
func (l *Letter) Replaced() bool { return l.Corrected || l.Superseded }

// HoldsOutcome is false once the outcome of the letter's message lies with its key, or with another letter.
func (l *Letter) HoldsOutcome() bool { return l.Pending() || l.Final() }

// PendingReason is why the letter is not booked, or nothing once it is closed.
func (l *Letter) PendingReason() ledger.Reason {
	if l.Pending() {
		return l.Reason
	}
	return ""
}

// Outcome is the letter's state in the words used for events.
func (l *Letter) Outcome() ledger.Outcome {
	switch l.State {
	case Waiting:
		return ledger.Waiting
	case Open:
		return ledger.Dead
	case Discarded:
		return ledger.Discarded
	default:
		return l.Resolution
	}
}

const repairSuffix = "-changed"

// RepairID is the id of the letter for a booked record that now reads with other amounts. It differs from the usual id,
// since another record with the same key and content is only a conflict.
func RepairID(id string) string { return id + repairSuffix }

// IsRepair reports whether replaying the letter replaces a booked event. Its reason may have changed since it was made.
func (l *Letter) IsRepair() bool { return strings.HasSuffix(l.ID, repairSuffix) }
