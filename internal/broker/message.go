// Package broker holds what Kafka and RabbitMQ have in common. Each has its own package inside.
package broker

import (
	"time"

	"ledger/internal/ledger"
)

// Message is what a broker delivers. A nil Value is a tombstone.
type Message struct {
	Key     []byte
	Value   []byte
	Headers []Header
	Time    time.Time
}

// Header is one header of a message. Its name and value may be binary.
type Header struct {
	Name  string
	Value []byte
}

// Size is the number of bytes that the message holds.
func (m *Message) Size() int {
	size := len(m.Key) + len(m.Value)
	for _, header := range m.Headers {
		size += len(header.Name) + len(header.Value)
	}
	return size
}

// Digest identifies a message by its bytes. It includes headers, since two events may differ only there. Digests are
// stored, so their input must never change.
func (m *Message) Digest() string {
	parts := [][]byte{m.Key, m.Value}
	for _, header := range m.Headers {
		parts = append(parts, []byte(header.Name), header.Value)
	}
	return ledger.DigestOf("message", parts...)
}

// SplitHeaders returns headers as two lists, which is how Postgres stores them.
func SplitHeaders(headers []Header) (names, values [][]byte) {
	for _, header := range headers {
		names, values = append(names, []byte(header.Name)), append(values, header.Value)
	}
	return names, values
}

// JoinHeaders undoes SplitHeaders.
func JoinHeaders(names, values [][]byte) []Header {
	var headers []Header
	for i, name := range names {
		headers = append(headers, Header{Name: string(name), Value: values[i]})
	}
	return headers
}
