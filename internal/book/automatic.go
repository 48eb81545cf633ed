package book

import (
	"slices"
	"strconv"
	"time"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/timers"
)

// The ledger books some events itself: when a timer is due, and when an event leaves an automatic type with something
// to post. Each is written as a message and read like any other, so it is booked once, or becomes a letter.

// automatic gives the input of such an event. Its letter, if it gets one, is announced beside those of origin's topic.
func (s *Snapshot) automatic(e *ledger.Event, origin dlq.Origin) *Input {
	message := decode.Automatic(e, s.Decoder.Rules.Kind(e.Subject.Kind))
	origin.Offset = dlq.NoOffset
	return &Input{Record: &Record{message, origin}, Reading: s.Decoder.Decode(&message)}
}

// runTimers books the events of a subject that are due by some time.
func (d *decider) runTimers(subject ledger.Subject, by time.Time, origin dlq.Origin) {
	for _, timer := range d.subject(subject).Timers {
		if timer.Due.After(by) || timer.Due.After(d.now) {
			return
		}
		// An earlier one may have canceled it.
		if slices.ContainsFunc(d.subject(subject).Timers, func(open ledger.Timer) bool { return open.ID == timer.ID }) {
			d.readOwn(d.snapshot.automatic(timer.Event(subject), origin))
		}
	}
}

// ring books what an alarm was set for, and then the waiting events that this has unblocked.
func (d *decider) ring(alarm *timers.Alarm) {
	booked := len(d.Records)
	if d.runTimers(alarm.Subject, alarm.Due, dlq.Origin{Topic: d.batch.Topic}); len(d.Records) > booked {
		d.bringFollowers(d.Records[booked].Key, d.Records[booked].Outcome)
	}
}

// runEarlierTimers books what was due before an event of the same subject occurred. In a backlog the alarm for that has
// not run yet, and the event must still find the books as it would have at the time.
func (d *decider) runEarlierTimers(in *Input, reading *decode.Reading) {
	if !reading.IsAutomatic() && !reading.OccurredAt.IsZero() && d.snapshot.Decoder.Rules.HasTimers {
		d.runTimers(reading.Subject, reading.OccurredAt, in.Origin)
	}
}

// followUp queues the automatic events that a booking has made necessary.
func (d *decider) followUp(in *Input, cause *ledger.Event, correction string) {
	p := d.subject(cause.Subject)
	for _, e := range d.snapshot.Decoder.Rules.Kind(cause.Subject.Kind).FollowUps(p.State, cause, correction, d.snapshot.Flags, d) {
		d.queued = append(d.queued, d.snapshot.automatic(e, in.Origin))
	}
}

// followCorrection is followUp for a repair or a reversal. What follows is dated no earlier than what it corrects.
func (d *decider) followCorrection(in *Input, record *dedup.Record) {
	if !d.snapshot.Decoder.Rules.Kind(record.Subject.Kind).HasAutomaticTypes() {
		return
	}
	cause, history := record.Event, d.History(record.Subject)
	for _, b := range history {
		if b.IsAutomatic() && b.OccurredAt.After(cause.OccurredAt) {
			cause.OccurredAt = b.OccurredAt
		}
	}
	d.followUp(in, &cause, strconv.Itoa(len(history)))
}

// setAlarms gives each new timer its alarm, and counts what has changed in the money that timers will release.
func (d *decider) setAlarms() {
	for _, p := range d.Subjects {
		kind, stored := d.snapshot.Decoder.Rules.Kind(p.Subject.Kind), &ledger.State{}
		if p.Version > 0 {
			stored = &d.snapshot.subjects[p.Subject].State
		}
		for _, timer := range p.Timers {
			if !slices.ContainsFunc(stored.Timers, func(t ledger.Timer) bool { return t.ID == timer.ID }) {
				alarm := &timers.Alarm{RunAt: timer.Due, Number: d.nextNumber(), Due: timer.Due, Subject: p.Subject}
				if d.now.After(timer.Due) {
					alarm.RunAt = d.now
				}
				d.Alarms = append(d.Alarms, alarm)
			}
		}
		d.Upcoming.Add(kind.Forecast(stored), -1)
		d.Upcoming.Add(kind.Forecast(&p.State), 1)
	}
}
