package report

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"ledger/internal/ledger"
)

// Dates records how a file writes its dates. An ambiguous date such as 01/02/2026 follows the file's other dates.
type Dates struct {
	DayFirst, MonthFirst bool
	ZoneAssumed          bool // some times name no zone, and were read as UTC

	ambiguous error // the first that can be read both ways
}

// zones are the hours by which Adyen's abbreviations are ahead of UTC.
var zones = map[string]float64{
	"UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3, "TRT": 3,
	"NST": -3.5, "NDT": -2.5, "ADT": -3, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
	"AKST": -9, "AKDT": -8, "HST": -10, "BRT": -3, "BRST": -2, "ART": -3, "PKT": 5, "ICT": 7, "WIB": 7, "SGT": 8, "MYT": 8, "HKT": 8,
	"AWST": 8, "JST": 9, "KST": 9, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13,
}

var (
	dayAndClock = regexp.MustCompile(`(?i)^(.*?),?(?:[ T]+(\d?\d:\d\d.*))?$`)
	slashed     = regexp.MustCompile(`^\d\d?(/\d\d?/\d\d|[/-]\d\d?[/-]\d{4})$`)
	serial      = regexp.MustCompile(`^[2-7]\d{4}([.,]\d+)?$`) // days since 1900, as spreadsheets count them

	dayLayouts = []string{
		"2006-1-2", "2006/1/2", "20060102", "2.1.2006", "2.1.06", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006",
		"Jan 2, 2006", "January 2, 2006",
	}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05 PM", "3:04 PM"}
	zonedLayouts = []string{"15:04:05Z07:00", "15:04:05 Z0700", "15:04:05 Z07:00", "15:04:05 UTC"}
)

func parseAny(text string, layouts ...string) time.Time {
	for _, layout := range layouts {
		if moment, err := time.Parse(layout, text); err == nil {
			return moment
		}
	}
	return time.Time{}
}

// date reads the first of the date columns that the row fills.
func (c *cells) date(row *Row) {
	at := slices.IndexFunc(c.dateColumns, func(column string) bool { return c.text(column) != "" })
	if at < 0 {
		if c.options.ForBooking {
			c.note("row %d has no date: every row needs one", c.line)
		}
		return
	}
	column := c.dateColumns[at]
	text := c.text(column)
	wrong := func(why string) { c.note("row %d, column %q, is %.80q: %s", c.line, column, text, why) }

	parts := dayAndClock.FindStringSubmatch(strings.Join(strings.Fields(c.fromSerial(text)), " "))
	var clock time.Time
	var zone *time.Location
	if timeOfDay := strings.ToUpper(parts[2]); timeOfDay != "" {
		if clock = parseAny(timeOfDay, clockLayouts...); clock.IsZero() {
			clock = parseAny(timeOfDay, zonedLayouts...)
			_, offset := clock.Zone()
			zone = time.FixedZone("", offset)
		}
		if clock.IsZero() {
			wrong("this is not a time of day; write it as 2026-03-01 14:30")
			return
		}
	}
	monthFirst, dayFirst := c.readDay(parts[1])
	if monthFirst.Year() <= 1970 || monthFirst.Year() >= 9999 {
		wrong("this is not a date" + c.orderInForce(parts[1]) + "; write it as 2026-03-01")
		return
	}
	if !monthFirst.Equal(dayFirst) && c.Dates.ambiguous == nil {
		c.Dates.ambiguous = refuse("row %d, column %q, is %.80q: the file does not show whether the day or the month comes first; "+
			"give --date-order dmy or mdy", c.line, column, text)
	}

	if zone == nil {
		zone = c.zoneOf(at)
	}
	in := func(day time.Time) time.Time {
		return time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(),
			clock.Nanosecond(), zone)
	}
	books := cmp.Or(c.options.BooksZone, time.UTC)
	if zone == nil && parts[2] == "" {
		row.Date, row.DayFirst = ledger.StartOfDay(monthFirst, books), ledger.StartOfDay(dayFirst, books)
		return
	}
	if zone == nil {
		zone = time.UTC
		if c.Dates.ZoneAssumed = true; c.options.ForBooking &&
			(nearAnotherMonth(in(monthFirst).In(books)) || nearAnotherMonth(in(dayFirst).In(books))) {
			wrong("the file does not name its zone, and that decides this row's month; give --time-zone, such as UTC or Europe/Paris")
		}
	}
	row.Date, row.DayFirst = in(monthFirst), in(dayFirst)
}

// nearAnotherMonth reports whether a time, read as UTC, would be in another month if it was written in another zone.
func nearAnotherMonth(moment time.Time) bool {
	return moment.Add(-14*time.Hour).Month() != moment.Add(12*time.Hour).Month()
}

// fromSerial writes out a spreadsheet's date number. It leaves any other text as it is.
func (c *cells) fromSerial(text string) string {
	if !serial.MatchString(text) {
		return text
	}
	days, _ := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64) // it has matched
	moment := c.sheet.epoch().Add(time.Duration(math.Round(days*86400)) * time.Second)
	if days == math.Trunc(days) {
		return moment.Format(time.DateOnly)
	}
	return moment.Format(time.DateTime)
}

// readDay gives both readings of a day. They are zero if it has none.
func (c *cells) readDay(text string) (monthFirst, dayFirst time.Time) {
	if !slashed.MatchString(text) {
		day := parseAny(text, dayLayouts...)
		return day, day
	}
	text = strings.ReplaceAll(text, "-", "/")
	monthFirst, dayFirst = parseAny(text, "1/2/2006", "1/2/06"), parseAny(text, "2/1/2006", "2/1/06")
	switch order := c.options.DateOrder; {
	case monthFirst.Equal(dayFirst):
	case order == "dmy", order == "" && monthFirst.IsZero():
		monthFirst, c.Dates.DayFirst = dayFirst, true
	case order == "mdy", dayFirst.IsZero():
		dayFirst, c.Dates.MonthFirst = monthFirst, true
	}
	return monthFirst, dayFirst
}

func (c *cells) orderInForce(day string) string {
	if c.options.DateOrder == "" || !slashed.MatchString(day) {
		return ""
	}
	return " in the order " + c.options.DateOrder
}

// zoneOf gives the zone of one of the date columns, or nil if neither the file nor the options name it.
func (c *cells) zoneOf(dateColumn int) *time.Location {
	if strings.HasSuffix(fold(c.dateColumns[dateColumn]), "utc") {
		return time.UTC
	}
	column := c.zoneColumns[dateColumn]
	name := c.text(column)
	if hours, known := zones[strings.ToUpper(name)]; known {
		return time.FixedZone(name, int(hours*3600))
	}
	if name != "" && c.zone == nil {
		c.note("row %d, column %q, is %.80q: this zone is unknown or has several meanings; give --time-zone, such as Asia/Kolkata",
			c.line, column, name)
	}
	return c.zone
}

// chooseDateColumns finds the columns that date a row, each with that of its zone.
func (r *Reader) chooseDateColumns() error {
	columns := &r.layout.Columns
	wanted := columns.Date
	if named := r.options.DateColumn; named != "" {
		if wanted = (names{named}); !r.header.has(named) {
			return refuse("there is no column %q to read dates from; the report has %s", named, list(r.header.names))
		}
	}
	for _, name := range wanted {
		zone := ""
		if at := slices.IndexFunc(columns.Date, func(own string) bool { return fold(own) == fold(name) }); at >= 0 &&
			at < len(columns.Zone) {
			zone = columns.Zone[at]
		}
		if r.header.has(name) {
			r.dateColumns, r.zoneColumns = append(r.dateColumns, name), append(r.zoneColumns, zone)
		}
	}
	switch unread := slices.IndexFunc(r.header.names, looksLikeDates); {
	case len(r.dateColumns) > 0:
	case unread >= 0:
		r.emitError = refuse("no column is known to date the rows: if %q does, name it with --date-column",
			r.header.names[unread])
	case r.options.ForBooking:
		r.emitError = refuse("no column is known to date the rows: add the column date, or name one with --date-column")
	}
	if r.options.ForBooking {
		return r.emitError
	}
	return nil
}

var looksLikeDates = regexp.MustCompile(`(?i)date|datum|time|\bday\b|[ _](at|on)$`).MatchString
