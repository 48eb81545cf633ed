package book

import (
	"context"
	"strings"

	"ledger/internal/decode"
	"ledger/internal/dedup"
)

// input is a message on its way through the transaction.
type input struct {
	*Record
	reading  decode.Reading
	defaults decode.Defaults
	reread   bool // its offset had been passed before
}

// fetchSchemas comes before decode, which does no I/O.
func (s *state) fetchSchemas(ctx context.Context, records []Record) error {
	for i := range records {
		if err := s.Registry.Prepare(ctx, &s.Decoder, &records[i].Message); err != nil {
			return err
		}
	}
	return nil
}

func (s *state) decode(records []Record) []*input {
	inputs, pointers := make([]input, len(records)), make([]*input, len(records))
	for i := range records {
		inputs[i] = input{Record: &records[i], reading: s.Decoder.Decode(&records[i].Message)}
		pointers[i] = &inputs[i]
	}
	return pointers
}

// inputOf reads a letter's message under today's settings.
func (s *state) inputOf(letter *heldLetter) *input {
	if letter.input == nil {
		letter.input = s.decode([]Record{{letter.Message, letter.Origin}})[0]
	}
	return letter.input
}

// correct reads a correction in place of a letter's value. The original's record key and headers still speak, except
// that the correction may name another type.
func (s *state) correct(letter *heldLetter, correction []byte) *input {
	original := s.inputOf(letter).reading
	in := &input{Record: &Record{letter.Message, letter.Origin}, defaults: decode.Defaults{Key: original.Key, Type: original.Type}}
	in.Value, in.Headers = correction, s.Decoder.WithoutType(in.Headers)
	in.reading = s.Decoder.DecodeWith(&in.Message, in.defaults)
	return in
}

// meaning is the input's reading, completed with its payment's currency if its amounts need that.
func (s *state) meaning(in *input) *decode.Reading {
	if p := s.payments[in.reading.Subject]; in.reading.NeedsCurrency() && p != nil && p.Currency != "" {
		defaults := in.defaults
		defaults.Currency = p.Currency
		return new(s.Decoder.DecodeWith(&in.Message, defaults))
	}
	return &in.reading
}

// mayBook reports whether the input can be booked without being read differently.
func (in *input) mayBook() bool { return in.reading.Readable() || in.reading.NeedsCurrency() }

// letterID is the id that the input's letter has or would have: by key and content, or else by its bytes.
func (in *input) letterID() string {
	if in.reading.Readable() {
		return in.reading.Digest()
	}
	return in.Digest()
}

// A `changed` letter has an id of its own, since another record with the same key and content is only a conflict.
const repairSuffix = "-changed"

func (l *heldLetter) repairs() bool { return strings.HasSuffix(l.ID, repairSuffix) }

// repeats reports whether a reading is the event that already owns its key.
func repeats(reading *decode.Reading, owner *dedup.Record) bool {
	return owner != nil && reading.Readable() && len(reading.Differences(&owner.Content)) == 0
}
