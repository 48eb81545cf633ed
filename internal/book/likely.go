package book

import (
	"context"
	"slices"
	"time"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
)

// What this file loads is only for speed: Decide says what it left out.

// isSmall reports whether a batch is one of a few records. Round trips then cost more than lookups that find nothing.
func isSmall(batch Batch) bool {
	return len(batch.Inputs) <= postgres.FewRows && len(batch.Commands)+len(batch.Alarms) == 0
}

// firstGuess is what is read together with the offsets. For a small batch, that is nearly all that it needs.
func (l *loader) firstGuess(batch Batch) *NotLoaded {
	if !isSmall(batch) {
		return new(NotLoaded)
	}
	inputs := pointersTo(batch.Inputs)
	wanted := l.likelyFundsAndKeys(inputs)
	wanted.subjects = l.likelySubjects(inputs).subjects
	for _, in := range inputs {
		wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.ByDigest, Value: in.Digest()})
		if e := &in.Reading; in.mayBook() && e.Subject.ID != "" {
			wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.BySubject, Value: e.Subject.StoredID()})
		}
		if l.asksByKey(in, nil) {
			wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.ByEventID, Value: in.Reading.ID})
		}
	}
	return wanted
}

func pointersTo(inputs []Input) []*Input {
	pointers := make([]*Input, len(inputs))
	for i := range inputs {
		pointers[i] = &inputs[i]
	}
	return pointers
}

// loadLikely loads what else deciding a batch usually reads, in steps that each depend on the last.
func (l *loader) loadLikely(ctx context.Context, batch Batch) (err error) {
	if len(batch.Alarms) > 0 {
		return l.loadForAlarms(ctx, batch.Alarms)
	}
	inputs, steps := pointersTo(batch.Inputs), []func([]*Input) *NotLoaded{l.likelyReferencesAndLetters}
	if !isSmall(batch) {
		steps = slices.Insert(steps, 0, l.likelySubjects, l.likelyFundsAndKeys)
		inputs, err = l.unbooked(ctx, inputs, batch.Commands)
	}
	for _, likely := range steps {
		wanted := likely(inputs)
		wanted.letters = slices.DeleteFunc(wanted.letters, func(lookup dlq.Lookup) bool { return l.asked[lookup] })
		if err == nil && wanted.count() > 0 {
			err = l.load(ctx, wanted)
		}
	}
	return err
}

func (l *loader) loadForAlarms(ctx context.Context, alarms []*timers.Alarm) error {
	subjects := postgres.Column(alarms, func(alarm *timers.Alarm) ledger.Subject { return alarm.Subject })
	if err := l.load(ctx, &NotLoaded{subjects: subjects}); err != nil {
		return err
	}
	var wanted NotLoaded
	for _, alarm := range alarms {
		wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.BySubject, Value: alarm.Subject.StoredID()})
		l.wantTimers(&wanted, alarm.Subject, alarm.Due)
	}
	return l.load(ctx, &wanted)
}

// wantTimers asks for what booking a subject's timers reads, as far as they are due by some time.
func (l *loader) wantTimers(wanted *NotLoaded, subject ledger.Subject, by time.Time) {
	if l.subjects[subject] == nil {
		return
	}
	for _, timer := range l.subjects[subject].Timers {
		if !timer.Due.After(by) {
			wanted.keys = append(wanted.keys, timer.Event(subject).Key)
			wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.ByEventID, Value: timer.ID})
		}
	}
}

// unbooked gives the inputs that may need more than their key: the commands' letters, and the records that are not
// plainly booked. After a rewind nearly all are.
func (l *loader) unbooked(ctx context.Context, inputs []*Input, commands []Command) ([]*Input, error) {
	var wanted NotLoaded
	for _, in := range inputs {
		if in.Reread {
			wanted.keys = append(wanted.keys, in.Reading.Key)
		}
	}
	for _, command := range commands {
		wanted.letters = append(wanted.letters, dlq.Lookup{By: dlq.ByID, Value: command.LetterID})
	}
	if wanted.count() == 0 {
		return inputs, nil
	}
	if err := l.load(ctx, &wanted); err != nil {
		return nil, err
	}
	for _, letter := range l.letters {
		inputs = append(inputs, l.inputOf(letter))
	}
	return slices.DeleteFunc(inputs, func(in *Input) bool { return repeats(&in.Reading, l.records[in.Reading.Key]) }), nil
}

func (l *loader) likelySubjects(inputs []*Input) *NotLoaded {
	wanted := new(NotLoaded)
	for _, in := range inputs {
		if subject := in.Reading.Subject; subject.ID != "" && (!l.assumeNew.subjects || l.awaited[subject.StoredID()]) {
			wanted.subjects = append(wanted.subjects, subject)
		}
	}
	return wanted
}

func (l *loader) likelyFundsAndKeys(inputs []*Input) *NotLoaded {
	wanted := new(NotLoaded)
	for _, in := range inputs {
		e := &in.Reading
		if e.ID != "" && !l.assumeNew.keys {
			wanted.keys = append(wanted.keys, e.Key)
		}
		if in.mayBook() && e.Rule.ReadsFunds() {
			var kept ledger.Fields
			if p := l.subjects[e.Subject]; p != nil {
				kept = p.Fields
			}
			wanted.funds = append(wanted.funds, e.Rule.LikelyFunds(&e.Event, &kept)...)
		}
	}
	return wanted
}

func (l *loader) likelyReferencesAndLetters(inputs []*Input) *NotLoaded {
	wanted := &NotLoaded{letters: make([]dlq.Lookup, 0, len(inputs))}
	ask := func(by dlq.Index, value string) {
		wanted.letters = append(wanted.letters, dlq.Lookup{By: by, Value: value})
	}
	for _, in := range inputs {
		e, record := &in.Reading, l.records[in.Reading.Key]
		if repeats(e, record) {
			continue
		}
		if l.asksByKey(in, record) {
			ask(dlq.ByEventID, e.ID)
		}
		if e.Readable() && e.Rule.Manual {
			wanted.signatures, wanted.approvalRequired = append(wanted.signatures, e.Digest()), true
		}
		if p := l.subjects[e.Subject]; p != nil && in.mayBook() && record == nil {
			ask(dlq.BySubject, e.Subject.StoredID())
			l.wantTimers(wanted, e.Subject, e.OccurredAt)
			if e.Rule.IsUndoing() || e.RunningTotals != nil || e.Rule.DepartsFrom(&e.Content, &p.Fields) ||
				e.Dated && e.Rule.ListsParts(&e.Content) || e.OccurredAt.Before(p.MovedAt) {
				wanted.histories = append(wanted.histories, p.Number)
			}
			if !e.Rule.IsUndoing() && e.Rule.ReadsReference(&e.Content) {
				wanted.references = append(wanted.references, dedup.Reference{PaymentNumber: p.Number, Name: e.Reference})
			}
		}
		if !e.Ignored && (record != nil || !e.Readable()) {
			ask(dlq.ByID, in.letterID())
			if ask(dlq.ByID, dlq.RepairID(in.letterID())); e.Readable() {
				ask(dlq.ByContentHash, e.ContentHash())
			}
		}
		if in.Reread || l.anyCorrected {
			ask(dlq.ByDigest, in.Digest())
		}
	}
	return wanted
}
