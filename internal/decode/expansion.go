package decode

import (
	"bytes"

	"ledger/internal/broker"
	"ledger/internal/ledger"
)

// A batch is bounded by the bytes of its messages, and holds all their events at once. An event from JSON is no larger
// than its message, but a few bytes of Avro or Protobuf can stand for a long list. So these bound what such an event may keep.
const (
	alwaysKeptBytes = 4 << 10
	maxExpansion    = 4
)

// boundExpansion refuses an event that is much larger than the message that a schema turned into it.
func (s *Settings) boundExpansion(reading *Reading, m *broker.Message) {
	if len(s.Schemas) == 0 || SchemaIDs(m)[1] == (SchemaID{}) {
		return
	}
	message := m.Value
	size, limit := keptBytes(&reading.Event), max(alwaysKeptBytes, maxExpansion*len(message))
	// What the rules of schema 1 booked must read as the same event again.
	if size <= limit || s.Rules.OfSchema1 {
		reading.Metadata = bytes.Clone(reading.Metadata) // a slice would keep the whole JSON, with its unread fields
		return
	}
	reading.Metadata, reading.Lines, reading.More = nil, nil, nil
	reading.Refusal = ledger.Refuse(ledger.TooLarge, "its %d bytes expand to %d bytes of metadata, lines and fields: "+
		"the limit for a message of that size is %d; send less metadata, or send JSON", len(message), size, limit)
}

// keptBytes counts the parts of an event that have no small limit of their own.
func keptBytes(e *ledger.Event) int {
	const lineBytes = 24 // beside its account
	size := len(e.Metadata) + len(e.More.JSON())
	for _, line := range e.Lines {
		size += lineBytes + len(line.Account)
	}
	return size
}
