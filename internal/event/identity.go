package event

// PostedByHeader names the token that posted a journal through the API.
const PostedByHeader = "ledger_posted_by"

// Identity is what a body says of itself, which whoever publishes it must not contradict.
type Identity struct {
	Key
	Keyed   bool   // it has an id, though perhaps not one that can be read
	Subject string // its payment, else its payout, else the sender of its transfer
	Timed   bool   // its envelope has a time
}

// Identify reads a body of any size or type, whether or not it can be booked.
func (s *Settings) Identify(body []byte) Identity {
	r := reader{settings: s}
	objects, _ := r.readBody(body, nil) // what cannot be read says nothing
	s.Mapping.apply(&r.fields, objects, nil)
	if s.Mapping.places["payment_id"] == "/id" || s.Mapping.places["payout_id"] == "/id" {
		r.values[bodyID] = nil // it names the payment, and not the event
	}
	return Identity{
		Key: r.key(Key{}), Keyed: r.keyField() != noField, Subject: r.id(r.first(paymentID, payoutID, from)),
		Timed: r.values[cloudEventTime] != nil,
	}
}
