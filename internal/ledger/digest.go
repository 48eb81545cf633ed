package ledger

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
)

// Digest identifies an event by its key and content. Digests are stored, so what goes into one must never change.
func (e *Event) Digest() string {
	parts := appendParts([]byte("event"), e.ID, e.Source, e.Type, e.Subject.StoredID(), e.MerchantID, e.Processor, e.Currency,
		e.Reference, e.Text("from"), e.Text("to"))
	for _, amount := range []int64{e.Amount, e.Fee, e.Int("unsettled")} {
		parts = binary.AppendVarint(parts, amount)
	}
	for _, line := range sorted(e.Lines) {
		parts = binary.AppendVarint(appendParts(parts, line.Account, line.Currency), line.Amount)
	}
	for _, name := range ownNames(e.More) {
		parts = appendParts(parts, Values{name: e.More[name]}.JSON())
	}
	return digest(parts)
}

// ContentHash is Digest without the three fields that a letter stores apart, since an event may inherit them.
func (e *Event) ContentHash() string {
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

// DigestOf identifies some parts of one kind of thing. Digests are stored, so this must never change.
func DigestOf(kind string, parts ...[]byte) string {
	return digest(appendParts([]byte(kind), parts...))
}
