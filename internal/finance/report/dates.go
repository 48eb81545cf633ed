package report

import (
	"regexp"
	"strings"
	"time"
)

// Dates records the date format seen in a file. An ambiguous date such as 01/02/2026 follows the file's other dates.
type Dates struct {
	DayFirst, MonthFirst bool
	ambiguous            error // the first that can be read both ways
}

// zones are the hours by which Adyen's abbreviations are ahead of UTC. Any other is read as UTC.
var zones = map[string]float64{
	"BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "WEST": 1, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6,
	"PST": -8, "PDT": -7, "BRT": -3, "SGT": 8, "HKT": 8, "JST": 9, "AEST": 10, "AEDT": 11,
}

var (
	dayAndClock = regexp.MustCompile(`(?i)^(.*?),?(?:[ T]+(\d?\d:\d\d.*))?$`)
	slashed     = regexp.MustCompile(`^\d\d?(/\d\d?/\d\d|[/-]\d\d?[/-]\d{4})$`)

	dayLayouts   = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2.1.06", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = []string{"15:04:05", "15:04", "15:04:05Z07:00", "15:04:05 Z0700", "15:04:05 UTC", "3:04:05 PM", "3:04 PM"}
)

func parseAny(text string, layouts ...string) time.Time {
	for _, layout := range layouts {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment
		}
	}
	return time.Time{}
}

func (c *cells) date(row *Row, column, zone string) {
	text := c.text(column)
	if text == "" {
		return
	}
	note := func(first *error, why string) {
		if *first == nil {
			*first = refuse("row %d, column %q, is %.80q: %s; write it as 2026-03-01", c.line, column, text, why)
		}
	}
	parts := dayAndClock.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	clock := time.Date(0, 1, 1, 0, 0, 0, 0, time.UTC)
	sinceMidnight := -time.Duration(zones[strings.ToUpper(zone)] * float64(time.Hour))
	if parts[2] != "" {
		read := parseAny(strings.ToUpper(parts[2]), clockLayouts...)
		if read.IsZero() {
			note(&c.emitError, "this is not a time of day")
			return
		}
		sinceMidnight += read.Sub(clock)
	}

	monthFirst := parseAny(parts[1], dayLayouts...)
	dayFirst := monthFirst
	if slashed.MatchString(parts[1]) {
		day := strings.ReplaceAll(parts[1], "-", "/")
		monthFirst, dayFirst = parseAny(day, "1/2/2006", "1/2/06"), parseAny(day, "2/1/2006", "2/1/06")
	}
	switch {
	case monthFirst.Equal(dayFirst):
	case monthFirst.IsZero():
		monthFirst, c.Dates.DayFirst = dayFirst, true
	case dayFirst.IsZero():
		dayFirst, c.Dates.MonthFirst = monthFirst, true
	default:
		note(&c.Dates.ambiguous, "the file does not show whether the day or the month comes first")
	}
	if monthFirst.Year() <= 1970 || monthFirst.Year() >= 9999 {
		note(&c.emitError, "this is not a date")
		return
	}
	row.Date, row.DayFirst = monthFirst.Add(sinceMidnight), dayFirst.Add(sinceMidnight)
}
