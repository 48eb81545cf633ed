package periods

import (
	"cmp"
	"strings"
	"time"

	"ledger/internal/store/journal"
)

const monthLayout = "2006-01"

// Days are a first and a last date, as midnights in UTC. A zero one leaves that end open.
type Days struct{ First, Last time.Time }

// MonthOf gives the days of the month that has a date.
func MonthOf(day time.Time) Days {
	first := time.Date(day.Year(), day.Month(), 1, 0, 0, 0, 0, time.UTC)
	return Days{first, first.AddDate(0, 1, -1)}
}

var monthLayouts = []string{"2006-1", "1-2006", "200601", "January-2006", "Jan-2006"}

var dashed = strings.NewReplacer("/", "-", ".", "-", " ", "-").Replace

// ParseDays reads a month, or a first and a last day. All may be empty.
func ParseDays(month, from, through string) (days Days, err error) {
	if month == "" {
		first, firstErr := parseDay("from", from)
		last, lastErr := parseDay("through", through)
		if err = cmp.Or(firstErr, lastErr); err == nil && !last.IsZero() && first.After(last) {
			err = refuse("from is %s, which is after through", from)
		}
		return Days{first, last}, err
	}
	if from+through != "" {
		return days, refuse("give a period, or else from and through")
	}
	for _, layout := range monthLayouts {
		if day, err := time.Parse(layout, dashed(strings.TrimSpace(month))); err == nil && isDated(day) {
			return MonthOf(day), nil
		}
	}
	return days, refuse("period is %q: give a month such as 2026-03", month)
}

func parseDay(name, text string) (time.Time, error) {
	day, err := time.Parse("2006-1-2", dashed(strings.TrimSpace(text)))
	if text != "" && (err != nil || !isDated(day)) {
		return day, refuse("%s is %q: give a day with its year first, such as 2026-03-01", name, text)
	}
	return day, nil
}

func isDated(day time.Time) bool { return day.Year() > 1 && day.Year() < 9999 }

// IsZero reports whether both ends are open.
func (d Days) IsZero() bool { return d == Days{} }

// Month is empty unless the days are one whole month.
func (d Days) Month() string {
	if d != MonthOf(d.First) {
		return ""
	}
	return d.First.Format(monthLayout)
}

// Dates gives the two ends as text, which is empty where one is open.
func (d Days) Dates() (from, through string) {
	if !d.First.IsZero() {
		from = d.First.Format(time.DateOnly)
	}
	if !d.Last.IsZero() {
		through = d.Last.Format(time.DateOnly)
	}
	return from, through
}

// Name is the days in a form that is safe in a file's name.
func (d Days) Name() string {
	switch from, through := d.Dates(); {
	case d.Month() != "":
		return d.Month()
	case from != "" && through != "":
		return from + "-to-" + through
	case from != "":
		return "from-" + from
	case through != "":
		return "through-" + through
	}
	return ""
}

// Period is some days of the books, with the entries that count in them.
type Period struct {
	Days
	journal.Span
	Calendar *Calendar
	Until    time.Time // the instant after its last day; zero if it has none
	Close    *Close    // that has fixed all of it, or nil
}

// Period gives the books of some days.
func (c *Calendar) Period(days Days) Period {
	p := Period{Days: days, Calendar: c, Span: journal.Span{Closing: journal.View{Seq: c.Head.Seq, IsHead: true}}}
	if !days.First.IsZero() {
		p.Opening = c.before(c.startOf(days.First))
	}
	if !days.Last.IsZero() {
		p.Until = c.startOf(days.Last.AddDate(0, 0, 1))
		p.Closing = c.before(p.Until)
		p.Close = c.closeOf(p.Closing.EffectiveAt)
	}
	return p
}

// maxEarlierMonths keeps an entry of 1970 from filling the list of months.
const maxEarlierMonths = 24

// Months lists those from the first close, or from the journal's first entry, through this month.
func (c *Calendar) Months(firstEntry time.Time) (months []Period) {
	first := MonthOf(c.Today()).First.AddDate(0, -1, 0)
	if len(c.Closes) > 0 {
		first, _ = time.Parse(monthLayout, c.Closes[0].Month) // it was stored so
	}
	for range maxEarlierMonths {
		if !firstEntry.IsZero() && firstEntry.Before(c.startOf(first)) {
			first = first.AddDate(0, -1, 0)
		}
	}
	for ; !first.After(c.Today()); first = first.AddDate(0, 1, 0) {
		months = append(months, c.Period(MonthOf(first)))
	}
	return months
}

// Before gives all the days before a period that has a first one.
func (p Period) Before() Period { return p.Calendar.Period(Days{Last: p.First.AddDate(0, 0, -1)}) }

// Through leaves out the entries after one.
func (p Period) Through(seq int64) Period {
	if seq < p.Closing.Seq {
		p.Opening.Seq, p.Closing.Seq, p.Closing.IsHead, p.Close = min(p.Opening.Seq, seq), seq, false, nil
	}
	return p
}
