package ledger

import (
	"fmt"
	"strings"
)

// Outcome is what became of an event.
type Outcome string

// The outcomes. Only Applied, Duplicate and Rejected own their key.
const (
	Applied   Outcome = "applied"
	Duplicate Outcome = "duplicate"
	Rejected  Outcome = "rejected"
	Ignored   Outcome = "ignored"
	Waiting   Outcome = "waiting"
	Dead      Outcome = "dead"
	Discarded Outcome = "discarded"
)

// Reason is why an event was not booked.
type Reason string

// The reasons. docs/runbook.md says how to fix each.
const (
	Malformed         Reason = "malformed"
	TooLarge          Reason = "too_large"
	Invalid           Reason = "invalid"
	UnknownType       Reason = "unknown_type"
	Conflict          Reason = "conflict"
	Mismatch          Reason = "mismatch"
	Changed           Reason = "changed"
	OutOfOrder        Reason = "out_of_order"
	Exceeds           Reason = "exceeds"
	InsufficientFunds Reason = "insufficient_funds"
	Storage           Reason = "storage"
	RuleFailed        Reason = "rule_failed"
	NeedsApproval     Reason = "needs_approval"
)

// Reasons lists them all.
var Reasons = []Reason{
	Malformed, TooLarge, Invalid, UnknownType, Conflict, Mismatch, Changed, OutOfOrder, Exceeds, InsufficientFunds,
	Storage, RuleFailed, NeedsApproval,
}

// Retried reports whether the cause may go away by itself.
func (r Reason) Retried() bool {
	return r == OutOfOrder || r == Exceeds || r == InsufficientFunds || r == Storage
}

// Refusal is a verdict on one event. It is a value and not an error, because nothing went wrong in the service.
type Refusal struct {
	Reason  Reason
	Message string
	// Provisional says that an event of its subject which is still to arrive may lift it, though retrying cannot.
	Provisional bool
}

// Refuse makes a refusal whose message is text that Postgres will store, whatever bytes it quotes.
func Refuse(reason Reason, format string, args ...any) *Refusal {
	message := strings.ToValidUTF8(fmt.Sprintf(format, args...), "\uFFFD")
	return &Refusal{Reason: reason, Message: strings.ReplaceAll(message, "\x00", "\uFFFD")}
}
