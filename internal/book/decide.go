package book

import (
	"errors"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/approvals"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/timers"
	"ledger/internal/store/totals"
)

// Batch is what one decision is about.
type Batch struct {
	Inputs      []Input
	Commands    []Command
	Alarms      []*timers.Alarm
	Topic       string // whose dead letters take those of the alarms
	ReadThrough time.Time
	DryRun      bool
	// Unstorable, if set, says that Postgres has refused the batch's one event.
	Unstorable *ledger.Refusal
}

// divisible reports whether the batch has several commands, alarms or records. The events of one record stay together.
func (b Batch) divisible() bool {
	return len(b.Commands)+len(b.Alarms) > 1 || len(b.Inputs) > 0 && len(b.Inputs) > max(b.Inputs[0].Reading.Events, 1)
}

// Decision is all that a batch changes.
type Decision struct {
	Receipt
	Verdicts []Verdict // one for each input

	Subjects   []*totals.Stored
	Records    []*dedup.Record
	Repairs    []dedup.Repair // and the records of reversed events
	Ignored    []dedup.Ignored
	Entries    []*journal.Entry
	Letters    []*dlq.Letter
	Redacted   []string        // the ids of letters
	Erased     []*dedup.Record // whose metadata is redacted
	Steps      []history.Step
	Signatures []approvals.Signature
	Outgoing   []outbox.Message
	Alarms     []*timers.Alarm
	Upcoming   timers.Tally

	// Funds has the balances that were read, each with the range within which the decision would be the same.
	Funds map[ledger.BalanceKey]*Range
}

// Verdict is what became of one input.
type Verdict struct {
	Outcome  ledger.Outcome
	Key      ledger.Key // if it took one
	LetterID string     // if it became a letter
}

// Decide says what a batch does to the books, one input or command after the other. It does no I/O, and changes
// neither the snapshot nor the batch. If it reads anything that the snapshot has not loaded, the error is a *NotLoaded.
func Decide(snapshot *Snapshot, batch Batch, now time.Time) (*Decision, error) {
	d := newDecider(snapshot, batch, now)
	for i := 0; i < len(batch.Inputs) && !d.mustSplit; i++ {
		verdict := d.read(&batch.Inputs[i])
		d.Verdicts = append(d.Verdicts, verdict)
		if d.Outcomes[verdict.Outcome]++; verdict != redelivered {
			d.Unread.Add(&batch.Inputs[i].Reading)
		}
	}
	for i := 0; i < len(batch.Commands) && !d.mustSplit; i++ {
		d.Results = append(d.Results, d.apply(batch.Commands[i]))
	}
	for i := 0; i < len(batch.Alarms) && !d.mustSplit; i++ {
		d.ring(batch.Alarms[i])
	}
	d.setAlarms()
	d.redate()
	d.skipInserted()
	switch {
	case d.mustSplit:
		return nil, errOversized
	case d.number >= snapshot.lastNumber+numberBlock:
		return nil, errors.New("one transaction cannot book a million events")
	case d.missing.count() > 0:
		d.missing.ifAbsent = d.Decision
		return nil, &d.missing
	}
	return d.Decision, nil
}
