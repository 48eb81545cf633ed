package ledger

import (
	"strings"
	"time"
)

// Limits on one event.
const (
	MaxBytes        = 256 << 10
	MaxDepth        = 32
	MaxLines        = 1000 // of a journal, and the items of any list
	MaxAmount       = 1_000_000_000_000_000
	MaxIDBytes      = 255
	MaxTextBytes    = 2000
	MaxAccountBytes = 512
)

// Event is something that happened to money, as its producer told it.
type Event struct {
	Key
	Content
	IfShort    IfShort
	OccurredAt time.Time // zero if neither the event nor its message has a time
	Dated      bool      // the event states that time itself
	Metadata   []byte    // a JSON object, exactly as it was sent
	PostedBy   string    // the operator who posted it through the API, for a type that needs one
	ApprovedBy string    // of a manual entry, in books that require it
	Memo       string    // of a manual entry
	// RunningTotals has the amounts that were told as totals so far. Once it is booked, Content has their increases.
	RunningTotals Values
}

// Key is the idempotency key: an id, scoped by a CloudEvents source where there is one.
type Key struct {
	ID     string
	Source string
}

const againSource = "urn:ledger:again"

// Again is the key under which the ledger decides an event a second time, when a later one shows that the first outcome
// was wrong. An outcome never changes, so that takes a key of its own. It is stored, so this must never change.
func (k Key) Again() Key {
	if k.Source == "" {
		return Key{k.ID, againSource}
	}
	return Key{k.ID, againSource + ":" + DigestOf("source", []byte(k.Source))}
}

// IsAgain reports whether Again made the key.
func (k Key) IsAgain() bool { return strings.HasPrefix(k.Source, againSource) }

// Content is what an event means, without its bytes, time or metadata.
type Content struct {
	Type    string
	Subject Subject
	Fields
	Lines []Line
}

// Line is one side of a movement of money: a debit if Amount is positive, a credit if it is negative.
type Line struct {
	Account  string `json:"account"`
	Currency string `json:"currency"`
	Amount   int64  `json:"amount"`
}

// IfShort says what becomes of an event when a guarded account lacks the funds.
type IfShort string

// The choices of IfShort.
const (
	Wait     IfShort = "wait"
	Reject   IfShort = "reject"
	Overdraw IfShort = "overdraw"
)

// Subject is what an event belongs to. It is zero for an event that stands alone.
type Subject struct {
	Kind string
	ID   string
}

// The tables and the API have names of their own for these two kinds. The engine treats them like any other.
const (
	PaymentKind = "payment"
	PayoutKind  = "payout"
)

// PaymentID is the subject's id if it is a payment.
func (s Subject) PaymentID() string { return s.idAs(PaymentKind) }

// PayoutID is the subject's id if it is a payout.
func (s Subject) PayoutID() string { return s.idAs(PayoutKind) }

func (s Subject) idAs(kind string) string {
	if s.Kind != kind {
		return ""
	}
	return s.ID
}

// IsPayout is the tables' column payout.
func (s Subject) IsPayout() bool { return s.Kind == PayoutKind }

// IsOwn reports whether the subject is of a kind that only a team's rulebook has.
func (s Subject) IsOwn() bool { return s.ID != "" && s.Kind != PaymentKind && s.Kind != PayoutKind }

// StoredID is the subject as the tables' payment_id holds it. Their column payout tells the first two kinds apart.
// Any other kind stands before the id with a tab, which no id can hold, so no index has to change for a new kind.
func (s Subject) StoredID() string {
	if s.IsOwn() {
		return s.Kind + "\t" + s.ID
	}
	return s.ID
}

// StoredSubject undoes StoredID.
func StoredSubject(storedID string, payout bool) Subject {
	switch kind, id, own := strings.Cut(storedID, "\t"); {
	case storedID == "":
		return Subject{}
	case own:
		return Subject{kind, id}
	case payout:
		return Subject{PayoutKind, storedID}
	}
	return Subject{PaymentKind, storedID}
}
