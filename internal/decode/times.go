package decode

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00",
	time.DateOnly, "20060102T150405Z0700", "20060102T150405Z07:00", "20060102T150405",
}

// The size of a Unix time gives its unit. Each of these is the first number that is read in that unit.
const (
	firstUnixMilli = 100_000_000_000     // the year 5138 in seconds, and 1973 in milliseconds
	firstUnixMicro = 253_402_300_800_000 // the year 10000 in milliseconds, and 1978 in microseconds
	firstUnixNano  = 1000 * firstUnixMicro
)

var (
	// misspeltDate has the digits of a compact date that is not one, or has a short year. As Unix times, they would be
	// before 1980 or after 2285.
	misspeltDate = regexp.MustCompile(`^(\d{8}|\d{14}|\d{17}|2\d{11}|\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01]))$`)
	onlyDay      = regexp.MustCompile(`^\d{4}-?\d\d-?\d\d$`)
	// noTime has MySQL's zero date, and Go's zero time in each Unix unit.
	noTime = regexp.MustCompile(`^(0000-00-00.*|-62135596800(000){0,2}|-6795364578871345152)$`)
)

// time reads a moment. It is zero for what producers send in place of none: 0, or the zero time of their language.
func (r *reader) time(f field) time.Time {
	value := r.value(f)
	text := rawjson.Unquote(value)
	if value == nil {
		return time.Time{}
	}
	moment, ok := r.parseTime(text)
	if ok && (moment.Year() <= 1 || moment.Equal(time.Unix(0, 0))) || !ok && noTime.Match(text) {
		return time.Time{}
	}
	if !ok || moment.Unix() < 0 || moment.UTC().Year() > 9999 {
		r.invalid(f, "send RFC 3339 (2026-03-01T10:00:00Z), a date (2026-03-01 or 20260301) or a Unix time, from 1970 on")
		return time.Time{}
	}
	return moment.UTC().Truncate(time.Microsecond)
}

// eventTime is time, where a day alone is one of the books. Content is never read so, since it must not change with a flag.
func (r *reader) eventTime(f field) time.Time {
	moment := r.time(f)
	if moment.IsZero() || r.settings.Zone != nil || r.settings.BooksZone == nil || !onlyDay.Match(rawjson.Unquote(r.get(f).value)) {
		return moment
	}
	return ledger.StartOfDay(moment, r.settings.BooksZone()).UTC()
}

func (r *reader) parseTime(text []byte) (time.Time, bool) {
	zone := cmp.Or(r.settings.Zone, time.UTC)
	if number, is := parseDecimal(text); is && !number.negative {
		if moment, isDate := compactDate(string(text), zone); isDate {
			return moment, true
		}
		moment, ok := unixTime(number)
		return moment, ok && (!misspeltDate.Match(text) || moment.Unix() == 0 || r.settings.Rules.OfSchema1)
	}
	spelled := strings.ToUpper(strings.Replace(string(text), " ", "T", 1))
	for _, layout := range timeLayouts {
		if moment, err := time.ParseInLocation(layout, spelled, zone); err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}

// compactDate reads 20260301, which may go on with minutes, seconds or milliseconds. Ten digits are Unix seconds.
func compactDate(text string, zone *time.Location) (time.Time, bool) {
	const layout = "20060102150405"
	if len(text) == len(layout)+3 && !strings.Contains(text, ".") {
		text = text[:len(layout)] + "." + text[len(layout):]
	}
	whole, _, _ := strings.Cut(text, ".")
	if size := len(whole); size != 8 && size != 12 && size != len(layout) {
		return time.Time{}, false
	}
	moment, err := time.ParseInLocation(layout[:len(whole)], text, zone)
	return moment, err == nil && moment.Year() >= 1970 && moment.Year() < 2200
}

func unixTime(number decimal) (time.Time, bool) {
	count, err := strconv.ParseInt(string(number.whole), 10, 64)
	part, fractionErr := time.ParseDuration("0." + string(number.fraction) + "s")
	ok := err == nil && fractionErr == nil
	switch {
	case count >= firstUnixNano:
		return time.Unix(0, count), ok
	case count >= firstUnixMicro:
		return time.UnixMicro(count), ok
	case count >= firstUnixMilli:
		return time.UnixMilli(count).Add(part / 1000), ok
	}
	return time.Unix(count, 0).Add(part), ok
}
