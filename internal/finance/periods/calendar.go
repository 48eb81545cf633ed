// Package periods divides the books into months, and closes them.
//
// A close changes no entry and holds up no booking. It stores the month's end and the journal's last seq, and those two
// make a view that no later entry can join. What arrives for that month afterwards is late: it counts on the first day
// of the first month that was open when it was booked.
package periods

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/settings"
)

// Refusal says why a period cannot be read, closed or reopened.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// Calendar is the books' months at one moment.
type Calendar struct {
	Zone   *time.Location
	Closes []*Close // those in force, in order
	Head   journal.Head
}

const zoneSetting = "books_time_zone"

// Read gives the calendar. db should be a snapshot, so that the head and the closes agree.
func Read(ctx context.Context, db postgres.DB) (c *Calendar, err error) {
	c = new(Calendar)
	if c.Closes, err = closesInForce(ctx, db); err != nil {
		return nil, err
	}
	zone, err := settings.Get(ctx, db, zoneSetting)
	if err != nil {
		return nil, err
	}
	if last := c.Last(); last != nil {
		zone = last.TimeZone
	}
	if c.Zone, err = time.LoadLocation(cmp.Or(zone, "UTC")); err != nil {
		return nil, err
	}
	c.Head, err = journal.ReadHead(ctx, db)
	return c, err
}

// Last is the latest close, or nil.
func (c *Calendar) Last() *Close {
	if len(c.Closes) == 0 {
		return nil
	}
	return c.Closes[len(c.Closes)-1]
}

// IsClosed reports whether a moment lies in a closed month.
func (c *Calendar) IsClosed(moment time.Time) bool { return c.closeOf(moment) != nil }

// closeOf gives the close that has fixed a moment, or nil.
func (c *Calendar) closeOf(moment time.Time) *Close {
	if at := slices.IndexFunc(c.Closes, func(closed *Close) bool { return moment.Before(closed.EndsAt) }); at >= 0 {
		return c.Closes[at]
	}
	return nil
}

// startOf gives the first instant of a date. A closed month keeps its end, even if the zone's rules are corrected.
func (c *Calendar) startOf(day time.Time) time.Time {
	if day.Day() == 1 {
		before := day.AddDate(0, -1, 0).Format(monthLayout)
		if at := slices.IndexFunc(c.Closes, func(closed *Close) bool { return closed.Month == before }); at >= 0 {
			return c.Closes[at].EndsAt.In(c.Zone)
		}
	}
	return ledger.StartOfDay(day, c.Zone)
}

// before is the books as they stand just before a moment.
func (c *Calendar) before(moment time.Time) journal.View {
	view := journal.View{Seq: c.Head.Seq, EffectiveAt: moment.Add(-ledger.Instant)}
	if closed := c.closeOf(view.EffectiveAt); closed != nil {
		view.Seq = closed.Seq
	}
	return view
}

// Closed gives the books as each close has fixed them.
func (c *Calendar) Closed() []journal.View {
	return postgres.Column(c.Closes, func(closed *Close) journal.View { return c.before(closed.EndsAt) })
}

// DateOf gives the day on which an entry counts, and whether it is late.
func (c *Calendar) DateOf(e *journal.Entry) (day string, late bool) {
	moment := e.OccurredAt
	for _, closed := range c.Closes {
		if closed.Seq < e.Seq && moment.Before(closed.EndsAt) {
			moment, late = closed.EndsAt, true
		}
	}
	return moment.In(c.Zone).Format(time.DateOnly), late
}

// Today is the date in the books' zone.
func (c *Calendar) Today() time.Time {
	year, month, day := time.Now().In(c.Zone).Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
}
