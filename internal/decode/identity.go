package decode

import "ledger/internal/ledger"

// PostedByHeader names the token that posted a journal through the API.
const PostedByHeader = "ledger_posted_by"

// DownstreamSource is the CloudEvents source of what the ledger itself publishes, none of which may be booked.
const DownstreamSource = "urn:ledger:downstream"

// Identity is what a body says of itself, which whoever publishes it must not contradict.
type Identity struct {
	ledger.Key
	Keyed   bool   // it has an id, though perhaps not one that can be read
	Subject string // its payment, else its payout, else the sender of its transfer
	Timed   bool   // its envelope has a time
}

// Identify reads a body of any size or type, whether or not it can be booked.
func (s *Settings) Identify(body []byte) Identity {
	r := reader{settings: s}
	objects, _ := r.readBody(body, nil) // what cannot be read says nothing
	s.Mapping.apply(&r.fields, objects, nil)
	if s.Mapping.idIsSubject() {
		r.values[bodyID] = nil
	}
	return Identity{
		Key: r.key(ledger.Key{}), Keyed: r.keyField() != noField, Subject: r.id(r.first(paymentID, payoutID, from)),
		Timed: r.values[cloudEventTime] != nil,
	}
}
