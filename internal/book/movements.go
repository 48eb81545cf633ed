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
		d.misjudged = append(d.misjudged, &Input{Record: &Record{message, in.Origin}, Reading: d.snapshot.Decoder.Decode(&message)})
	}
}

// decideMisjudged reads the queued events under their second keys. Each is booked once, or becomes a letter.
func (d *decider) decideMisjudged() {
	for len(d.misjudged) > 0 {
		in := d.misjudged[0]
		d.misjudged = d.misjudged[1:]
		if verdict := d.read(in); verdict != redelivered {
			d.Outcomes[verdict.Outcome]++
		}
	}
}
