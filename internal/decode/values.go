package decode

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"ledger/internal/decode/rawjson"
	"ledger/internal/decode/translate"
	"ledger/internal/ledger"

	"github.com/go-json-experiment/json/jsontext"
)

// reader turns raw fields into values. It keeps the first refusal and reads on, so that a dead letter can still
// be filed under its subject and merchant.
type reader struct {
	fields
	settings   *Settings
	majorUnits bool
	decimals   map[string]int // the places of the source's minor units, where those are not ours
	refusal    *ledger.Refusal

	events    []translate.Event // if a mapping with rules has recognised the message
	unmatched []Unread          // the places of the simple mapping at which it has nothing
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
	given := r.get(f)
	if given.rival != nil {
		r.refuse(ledger.Invalid, "%s is given twice, as %s and as %s: send it once", f, show(given.value), show(given.rival))
		return nil
	}
	return given.value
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
	text := rawjson.Unquote(value)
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
	number, err := strconv.ParseInt(string(rawjson.Unquote(value)), 10, 64)
	if err != nil || number > ledger.MaxAmount || number < -ledger.MaxAmount {
		r.invalid(f, "send a whole number of at most 15 digits")
		return 0
	}
	return number
}

func (r *reader) boolean(f field) bool {
	value := rawjson.Unquote(r.value(f))
	is := bytes.EqualFold(value, []byte("true"))
	if value != nil && !is && !bytes.EqualFold(value, []byte("false")) {
		r.invalid(f, "send true or false")
	}
	return is
}
