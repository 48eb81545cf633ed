package book

import (
	"errors"
	"slices"

	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
)

// A mapping with rules may give several events for one record, and a new mapping may give other events than the old one
// did. This file keeps each of them booked once.

// Each part may become a letter that holds the whole record, so that is what it counts as. It takes this much anyway.
const leastPartBytes = 2 << 10

// ErrSeveralEvents denies a correction that could be meant for any of a message's events.
var ErrSeveralEvents = errors.New("this message now gives several events: replay it without a correction, and correct those that are refused")

func (s *Snapshot) partsOf(record *Record) (inputs []Input) {
	for _, part := range s.Decoder.Parts(&record.Message) {
		inputs = append(inputs, Input{Record: &Record{part.Message, record.Origin}, Reading: part.Reading})
	}
	return inputs
}

// isUndivided reports whether an input is a whole record that gives several events. Only an older letter can be.
func (in *Input) isUndivided() bool { return in.Reading.Events > 1 && !decode.IsPart(&in.Message) }

// divide closes such a letter, and reads each of its events. One that is refused gets a letter of its own.
func (d *decider) divide(letter *heldLetter, step history.Step) Result {
	first := len(d.Entries)
	d.resolve(letter, "", step)
	for _, part := range d.snapshot.partsOf(d.inputOf(letter).Record) {
		if d.readPart(&part) == ledger.Applied {
			letter.Resolution = ledger.Applied
		}
	}
	return Result{Acted: true, Entries: d.Entries[first:]}
}

// readOtherParts reads the other events of a letter's message. They have their outcomes already, unless a new mapping
// or a correction has added some.
func (d *decider) readOtherParts(letter *heldLetter, tried *Input) {
	if !tried.Reading.Translated || tried.Reading.Events < 2 && !decode.IsPart(&tried.Message) {
		return
	}
	var sent []Input // a correction changes their bytes, by which the unreadable ones are known
	if tried.corrected {
		sent = d.snapshot.partsOf(d.inputOf(letter).Record)
	}
	for _, part := range d.snapshot.partsOf(tried.Record) {
		wasSent := func(in Input) bool { return in.Reading.Key == part.Reading.Key }
		if part.Digest() != tried.Digest() && !wasSent(*tried) && !slices.ContainsFunc(sent, wasSent) {
			d.readPart(&part)
		}
	}
}

func (d *decider) readPart(part *Input) ledger.Outcome {
	part.Reread = true
	verdict := d.read(part)
	if verdict != redelivered && verdict.Outcome != ledger.Ignored {
		d.Outcomes[verdict.Outcome]++
	}
	return verdict.Outcome
}

// bookedUntranslated reports whether a message was booked before a mapping with rules gave it another key: as this very
// record, or as a copy that the simple mapping reads alike.
func (d *decider) bookedUntranslated(in *Input) bool {
	if !in.Reading.Translated || !in.Reread && !d.snapshot.Decoder.Mapping.MixesForms() {
		return false
	}
	before := d.snapshot.Decoder.WithoutRules().Decode(&in.Message)
	record := d.record(before.Key)
	isThisRecord := record != nil && in.Offset != dlq.NoOffset && record.PartitionID == in.PartitionID && record.Offset == in.Offset
	return isThisRecord || repeats(&before, record)
}
