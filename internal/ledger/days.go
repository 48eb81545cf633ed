package ledger

import "time"

// Instant is the smallest step between two stored times.
const Instant = time.Microsecond

// EndOfTime is later than any event can be dated.
var EndOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// StartOfDay gives the first instant in a zone of the date that day shows.
func StartOfDay(day time.Time, zone *time.Location) time.Time {
	start := time.Date(day.Year(), day.Month(), day.Day(), 0, 0, 0, 0, zone)
	if start.Day() != day.Day() { // the clocks skipped that midnight
		_, start = start.ZoneBounds()
	}
	return start
}
