package book

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

// Input is a message, with what it says under the rules in force.
type Input struct {
	*Record
	Reading   decode.Reading
	Reread    bool // its offset had been passed before
	corrected bool // an operator wrote it
	defaults  decode.Defaults
}

// decode reads records. It first fetches their schemas, so that they can be read again later without I/O.
// A record that has several events gives an input for each.
func (s *Snapshot) decode(ctx context.Context, records []Record) ([]Input, error) {
	inputs, copied := make([]Input, 0, len(records)), 0
	for i := range records {
		if err := s.fetchSchemas(ctx, &records[i].Message); err != nil {
			return nil, err
		}
		if in := (Input{Record: &records[i], Reading: s.Decoder.Decode(&records[i].Message)}); in.Reading.Events < 2 {
			inputs = append(inputs, in)
			continue
		}
		parts := s.partsOf(&records[i])
		inputs = append(inputs, parts...)
		if copied += len(parts) * max(records[i].Size(), leastPartBytes); copied > maxLetterBytes && len(records) > 1 {
			return nil, errOversized
		}
	}
	return inputs, nil
}

// ErrRegistry marks a failure of the Schema Registry.
var ErrRegistry = errors.New("a schema is unavailable")

func (s *Snapshot) fetchSchemas(ctx context.Context, message *broker.Message) error {
	if err := s.Registry.Prepare(ctx, &s.Decoder, message); err != nil {
		return fmt.Errorf("%w: %w", ErrRegistry, err)
	}
	return nil
}

// inputOf reads a letter's message under today's settings and rules.
func (s *Snapshot) inputOf(letter *dlq.Letter) *Input {
	return &Input{Record: &Record{letter.Message, letter.Origin}, Reading: s.Decoder.Decode(&letter.Message)}
}

func (d *decider) inputOf(letter *heldLetter) *Input {
	if letter.input == nil {
		letter.input = d.snapshot.inputOf(&letter.Letter)
	}
	return letter.input
}

// correct reads a correction in place of a letter's value. The original's record key and headers still count, except
// that the correction may name another type.
func (d *decider) correct(letter *heldLetter, correction []byte) *Input {
	original, decoder := d.inputOf(letter).Reading, &d.snapshot.Decoder
	in := &Input{Record: &Record{letter.Message, letter.Origin}, corrected: true}
	in.defaults = decode.Defaults{Key: original.Key, Type: original.Type}
	in.Value, in.Headers = correction, decoder.WithoutType(in.Headers)
	in.Reading = decoder.DecodeWith(&in.Message, in.defaults)
	return in
}

// meaning gives the record that holds an input's key, if any, and the reading of the input that counts.
func (d *decider) meaning(in *Input) (*decode.Reading, *dedup.Record) {
	record := d.record(in.Reading.Key)
	return d.readBeside(in, record), record
}

// readBeside reads an input to compare it with a record, which may be nil. That is done under the record's own version
// of the rules, so that a field that was added or dropped since then makes no difference.
func (d *decider) readBeside(in *Input, record *dedup.Record) *decode.Reading {
	if record == nil {
		return d.withCurrency(in, &d.snapshot.Decoder, &in.Reading, "")
	}
	today := inPlaceOf(record, d.withCurrency(in, &d.snapshot.Decoder, &in.Reading, record.Currency))
	if record.RulesVersion == d.snapshot.Decoder.Rules.Version || repeats(today, record) {
		return today
	}
	// What only today's rules can read is a conflict, and not unreadable.
	then := inPlaceOf(record, d.readUnder(in, record.RulesVersion, record.Currency))
	if then.Readable() || !today.Readable() && then.Type == record.Type {
		return then
	}
	return today
}

// inPlaceOf takes from a reading's running totals what was taken from the record's.
func inPlaceOf(record *dedup.Record, reading *decode.Reading) *decode.Reading {
	if reading.RunningTotals == nil {
		return reading
	}
	booked := *reading
	booked.Content = reading.Beside(&record.Event)
	return &booked
}

func (d *decider) readUnder(in *Input, version int32, currency string) *decode.Reading {
	decoder := d.snapshot.Decoder
	decoder.Rules = d.rules(version)
	return d.withCurrency(in, &decoder, new(decoder.DecodeWith(&in.Message, in.defaults)), currency)
}

// withCurrency reads an input again if its amounts need a currency: the one that it was booked in, or else its subject's.
func (d *decider) withCurrency(in *Input, decoder *decode.Settings, reading *decode.Reading, bookedIn string) *decode.Reading {
	if !reading.NeedsCurrency() {
		return reading
	}
	defaults := in.defaults
	if defaults.Currency = cmp.Or(bookedIn, d.subject(reading.Subject).Currency); defaults.Currency == "" {
		return reading
	}
	return new(decoder.DecodeWith(&in.Message, defaults))
}

// mayBook reports whether the input can be booked without being read differently.
func (in *Input) mayBook() bool { return in.Reading.Readable() || in.Reading.NeedsCurrency() }

// letterID is the id that the input's letter has or would have: by key and content, or else by its bytes.
func (in *Input) letterID() string {
	if in.Reading.Readable() {
		return in.Reading.Digest()
	}
	return in.Digest()
}

// ignoredKey is what an ignored input is noted under.
func (in *Input) ignoredKey() ledger.Key {
	if in.Reading.ID == "" {
		return ledger.Key{ID: in.Digest(), Source: in.Reading.Source}
	}
	return in.Reading.Key
}

// repeats reports whether a reading is the event of a record, which may be nil.
func repeats(reading *decode.Reading, record *dedup.Record) bool {
	return record != nil && reading.Repeats(&record.Content)
}
