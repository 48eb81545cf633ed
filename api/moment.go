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
