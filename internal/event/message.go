package event

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"time"
)

// Message is what a broker delivers. A nil Value is a tombstone.
type Message struct {
	Key     []byte
	Value   []byte
	Headers []Header
	Time    time.Time
}

// Header is one header of a message. Neither part need be text.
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

// Digest identifies a message by its bytes. Headers count, as they may hold all that tells two events apart.
// Digests are stored, so what goes into one must never change.
func (m *Message) Digest() string {
	parts := appendParts([]byte("message"), m.Key, m.Value)
	for _, header := range m.Headers {
		parts = appendParts(parts, []byte(header.Name), header.Value)
	}
	return digest(parts)
}

// Digest identifies an event by its key and content. Digests are stored, so what goes into one must never change.
func (e *Event) Digest() string {
	parts := appendParts([]byte("event"), e.ID, e.Source, e.Type, e.Subject.ID, e.MerchantID, e.Processor, e.Currency,
		e.Reference, e.From, e.To)
	for _, amount := range []int64{e.Amount, e.Fee, e.Unsettled} {
		parts = binary.AppendVarint(parts, amount)
	}
	for _, line := range sorted(e.Lines) {
		parts = binary.AppendVarint(appendParts(parts, line.Account, line.Currency), line.Amount)
	}
	return digest(parts)
}

// Gist is Digest without the fields that an event may leave to its payment.
func (e *Event) Gist() string {
	bare := *e
	bare.MerchantID, bare.Processor, bare.Currency = "", "", ""
	return bare.Digest()
}

func appendParts[Text string | []byte](to []byte, parts ...Text) []byte {
	for _, part := range parts {
		to = append(binary.AppendUvarint(to, uint64(len(part))), part...)
	}
	return to
}

func digest(parts []byte) string {
	sum := sha256.Sum256(parts)
	return hex.EncodeToString(sum[:16])
}

// SplitHeaders gives headers as two lists, which is how Postgres stores them.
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
