package book

import (
	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
)

// judge says what its reference makes of an input that is about to become a record.
func (d *decider) judge(in *Input, rule *ledger.Type, record *dedup.Record, related []ledger.Booked) ledger.Judgement {
	if len(related) == 0 || !rule.ReadsReference(&record.Content) {
		return ledger.Judgement{}
	}
	event := record.Event
	event.Content = rule.Complete(event.Content, &d.subject(event.Subject).Fields)
	// A repeat is known under the rules of the event that it repeats.
	for _, b := range related {
		if b.Type == event.Type && b.Reference == event.Reference && !b.Duplicate {
			if first := d.record(b.Key); repeats(d.readBeside(in, first), first) {
				event.Content = first.Content
				break
			}
		}
	}
	return rule.Judge(&event, related)
}

// noteMisjudged queues the events whose outcome is wrong, now that a record has taken its key or has been reversed.
func (d *decider) noteMisjudged(in *Input, record *dedup.Record) {
	rule := d.snapshot.Decoder.Rules.Types[record.Type]
	if rule == nil {
		return
	}
	for _, e := range rule.Misjudged(record.Reference, d.related(rule, &record.Content)) {
		message := decode.Again(e, d.snapshot.Decoder.Rules.Types[e.Type])
		d.queued = append(d.queued, &Input{Record: &Record{message, in.Origin}, Reading: d.snapshot.Decoder.Decode(&message)})
	}
}

// decideQueued reads the events that the last one has caused. Each is booked once, or becomes a letter.
func (d *decider) decideQueued() {
	for len(d.queued) > 0 {
		in := d.queued[0]
		d.queued = d.queued[1:]
		d.readOwn(in)
	}
}

// readOwn reads a message that the ledger wrote.
func (d *decider) readOwn(in *Input) {
	if verdict := d.read(in); verdict != redelivered {
		d.Outcomes[verdict.Outcome]++
	}
}
