package decode

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// reader turns raw fields into values. It keeps the first refusal and reads on, so that a dead letter can still
// be filed under its subject and merchant.
type reader struct {
	fields
	settings   *Settings
	majorUnits bool
	refusal    *ledger.Refusal
}

func (r *reader) refuse(reason ledger.Reason, format string, args ...any) {
	if r.refusal == nil {
		r.refusal = ledger.Refuse(reason, format, args...)
	}
}

// invalid refuses a field, naming its value and the fix.
func (r *reader) invalid(f field, fix string) {
	if !r.has(f) {
		r.refuse(ledger.Invalid, "%s is missing: %s", f, fix)
		return
	}
	r.refuse(ledger.Invalid, "%s is %s: %s", f, show(r.get(f).value), fix)
}

// show quotes a value briefly and printably.
func show(value []byte) string {
	const most = 60
	suffix := ""
	if len(value) > most {
		value, suffix = value[:most], "…"
	}
	if len(value) > 0 && printable(value) {
		return string(value) + suffix
	}
	return strconv.Quote(string(value)) + suffix
}

func printable(text []byte) bool {
	for _, c := range text {
		if c < ' ' || c > '~' { // few ids get this far
			return utf8.Valid(text) && !bytes.ContainsFunc(text, unicode.IsControl)
		}
	}
	return true
}

// value is a field's raw JSON, unless the message gives it twice and differently.
func (r *reader) value(f field) jsontext.Value {
	if rival := r.get(f).rival; rival != nil {
		r.refuse(ledger.Invalid, "%s is given twice, as %s and as %s: send it once", f, show(r.get(f).value), show(rival))
		return nil
	}
	return r.get(f).value
}

// id reads an identifier, which may have been sent as a whole number.
func (r *reader) id(f field) string {
	return r.text(f, ledger.MaxIDBytes)
}

func (r *reader) text(f field, maxBytes int) string {
	value := r.value(f)
	if value == nil {
		return ""
	}
	text := unquote(value)
	switch {
	case value.Kind() != '"' && !allDigits(bytes.TrimPrefix(text, []byte("-"))):
		r.invalid(f, "send a string or a whole number")
	case len(text) > maxBytes:
		r.invalid(f, "send at most "+strconv.Itoa(maxBytes)+" bytes")
	case !printable(text):
		r.invalid(f, "send UTF-8 without control characters")
	default:
		return string(text)
	}
	return ""
}

func allDigits(text []byte) bool {
	return len(text) > 0 && !bytes.ContainsFunc(text, func(c rune) bool { return c < '0' || c > '9' })
}

func (r *reader) currency(f field) string {
	code := strings.ToUpper(strings.TrimSpace(r.id(f)))
	if _, known := r.settings.Rules.Assets.Exponent(code); code != "" && !known {
		r.invalid(f, r.currencyAdvice())
		return ""
	}
	return code
}

func (r *reader) currencyAdvice() string {
	if assets := r.settings.Rules.Assets; len(assets) > 0 {
		return "send an ISO 4217 code such as USD, or " + strings.Join(slices.Sorted(maps.Keys(assets)), ", ")
	}
	return "send an ISO 4217 code such as USD"
}

// integer reads a whole number that is not money, and so has no unit.
func (r *reader) integer(f field) int64 {
	value := r.value(f)
	if value == nil {
		return 0
	}
	number, err := strconv.ParseInt(string(unquote(value)), 10, 64)
	if err != nil || number > ledger.MaxAmount || number < -ledger.MaxAmount {
		r.invalid(f, "send a whole number of at most 15 digits")
		return 0
	}
	return number
}

func (r *reader) boolean(f field) bool {
	value := unquote(r.value(f))
	is := bytes.EqualFold(value, []byte("true"))
	if value != nil && !is && !bytes.EqualFold(value, []byte("false")) {
		r.invalid(f, "send true or false")
	}
	return is
}

// inMajorUnits lets an event say its own unit, so that it reads the same whatever the settings are or become.
func (r *reader) inMajorUnits() bool {
	switch unit := r.value(amountUnit); {
	case unit == nil:
	case bytes.EqualFold(unquote(unit), []byte("minor")):
		return false
	case bytes.EqualFold(unquote(unit), []byte("major")):
		return true
	}
	return r.settings.MajorUnits // any other value is a team's own field
}

// money reads an amount in minor units, digit by digit: it never passes through a float.
func (r *reader) money(f field, currency string) int64 {
	value := r.value(f)
	if value == nil {
		return 0
	}
	digits, negative := bytes.CutPrefix(unquote(value), []byte("-"))
	whole, fraction, hasPoint := bytes.Cut(digits, []byte("."))
	if !allDigits(whole) || hasPoint && !allDigits(fraction) {
		r.invalid(f, "send plain digits, without an exponent, a symbol or separators")
		return 0
	}

	digits = whole
	switch places, known := r.settings.Rules.Assets.Exponent(currency); {
	case !r.majorUnits && hasPoint:
		r.invalid(f, "send a whole number of minor units (1050 for 10.50), or run with --amount-unit major")
		return 0
	case !r.majorUnits:
	case !known:
		r.refuse(ledger.OutOfOrder, "%s is in major units and no currency is known yet: send currency, or an earlier event that has it", f)
		return 0
	case len(bytes.TrimRight(fraction, "0")) > places:
		r.invalid(f, currency+" has "+strconv.Itoa(places)+" decimal places")
		return 0
	default:
		digits = bytes.Join([][]byte{whole, fraction, bytes.Repeat([]byte("0"), places)}, nil)[:len(whole)+places]
	}

	minor, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil || minor > ledger.MaxAmount {
		r.refuse(ledger.TooLarge, "%s is %s: the limit is 10^15 minor units", f, show(value))
		return 0
	}
	if negative {
		return -minor
	}
	return minor
}

var timeLayouts = []string{
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07", "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00",
	time.DateOnly,
}

// Unix times below this are seconds and the rest milliseconds: 10^11 is the year 5138 in one, 1973 in the other.
const firstUnixMilli = 100_000_000_000

// time reads a moment. Go's zero time is how Go producers leave one out, and reads as zero here too.
func (r *reader) time(f field) time.Time {
	value := r.value(f)
	if value == nil {
		return time.Time{}
	}
	moment, ok := parseTime(unquote(value), cmp.Or(r.settings.Zone, time.UTC))
	if !ok || !moment.IsZero() && (moment.Unix() < 0 || moment.UTC().Year() > 9999) {
		r.invalid(f, "send RFC 3339 (2026-03-01T10:00:00Z), Unix seconds or Unix milliseconds, from 1970 on")
		return time.Time{}
	}
	return moment.UTC().Truncate(time.Microsecond)
}

func parseTime(text []byte, zone *time.Location) (time.Time, bool) {
	if whole, fraction, hasPoint := bytes.Cut(text, []byte(".")); allDigits(whole) && (!hasPoint || allDigits(fraction)) {
		count, err := strconv.ParseInt(string(whole), 10, 64)
		part, fractionErr := time.ParseDuration("0." + string(fraction) + "s")
		if count >= firstUnixMilli {
			return time.UnixMilli(count).Add(part / 1000), err == nil && fractionErr == nil
		}
		return time.Unix(count, 0).Add(part), fractionErr == nil
	}
	spelled := strings.ToUpper(strings.Replace(string(text), " ", "T", 1))
	for _, layout := range timeLayouts {
		if moment, err := time.ParseInLocation(layout, spelled, zone); err == nil {
			return moment, true
		}
	}
	return time.Time{}, false
}
