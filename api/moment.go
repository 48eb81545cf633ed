package api

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// ParseMoment reads a time, a date, or a duration that means that long ago. Empty text is the zero time.
func ParseMoment(name, text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, ok := parseAge(text); ok && ago > 0 {
		return time.Now().Add(-ago), nil
	}
	// The first space stands for T. A second is the + of an offset that was not percent-encoded.
	spelled := strings.ToUpper(text)
	if len(spelled) > len(time.DateOnly) {
		spelled = spelled[:len(time.DateOnly)] + "T" + strings.ReplaceAll(spelled[len(time.DateOnly)+1:], " ", "+")
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if moment, err := time.Parse(layout, spelled); err == nil && moment.Year() > 1 {
			return moment, nil
		}
	}
	return time.Time{}, problem(http.StatusBadRequest,
		"%s is %q: give a time (2026-03-01T10:00:00Z), a date (2026-03-01) or how long ago (48h, 7d)", name, text)
}

// parseAge reads a duration that is not negative, such as 48h or 7d.
func parseAge(text string) (time.Duration, bool) {
	if count, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(count, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil && age >= 0
}

// endOfTime is later than any event can be dated.
var endOfTime = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

// days is a period of whole days in UTC.
type days struct {
	from, until time.Time // until is not in it
	first, last string    // as dates; empty where it is open
}

// startOfTime is earlier than any event can be dated, and not the zero time.
var startOfTime = time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC)

// parseDays reads a month, or a first and a last day.
func parseDays(period, from, through string) (days, error) {
	if period != "" {
		month, err := time.Parse("2006-1", dashed(period))
		if err != nil || from+through != "" {
			return days{}, problem(http.StatusBadRequest,
				"period is %q: give a month such as 2026-03, or else from and through", period)
		}
		from, through = month.Format(time.DateOnly), month.AddDate(0, 1, -1).Format(time.DateOnly)
	}
	d := days{from: startOfTime, until: endOfTime}
	for name, text := range map[string]string{"from": from, "through": through} {
		day, err := time.Parse("2006-1-2", dashed(text))
		switch {
		case text == "":
		case err != nil || day.Year() < 2:
			return d, problem(http.StatusBadRequest, "%s is %q: give a day with its year first, such as 2026-03-01", name, text)
		case name == "from":
			d.from, d.first = day, day.Format(time.DateOnly)
		default:
			d.until, d.last = day.AddDate(0, 0, 1), day.Format(time.DateOnly)
		}
	}
	if !d.from.Before(d.until) {
		return d, problem(http.StatusBadRequest, "from is %s, which is after through", d.first)
	}
	return d, nil
}

func dashed(date string) string {
	return strings.NewReplacer("/", "-", ".", "-").Replace(strings.TrimSpace(date))
}
