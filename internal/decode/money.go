package decode

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// decimal is a number as its digits. It never passes through a float.
type decimal struct {
	whole, fraction []byte
	negative        bool
	hasExponent     bool
}

// maxExponent is far more than any amount needs, and keeps 1e999999999 from being written out.
const maxExponent = 400

// parseDecimal reads digits with a sign, a point and an exponent, each of which may be left out.
func parseDecimal(text []byte) (number decimal, ok bool) {
	text, number.negative = bytes.CutPrefix(text, []byte("-"))
	if allDigits(text) {
		number.whole = text
		return number, true
	}
	var shift int
	var hasPoint bool
	if at := bytes.IndexAny(text, "eE"); at >= 0 {
		var err error
		if shift, err = strconv.Atoi(string(text[at+1:])); err != nil {
			return number, false
		}
		text, shift, number.hasExponent = text[:at], min(max(shift, -maxExponent), maxExponent), true
	}
	number.whole, number.fraction, hasPoint = bytes.Cut(text, []byte("."))
	if !allDigits(number.whole) || hasPoint && !allDigits(number.fraction) {
		return number, false
	}
	if shift != 0 {
		zeros := bytes.Repeat([]byte("0"), max(shift, -shift))
		digits, point := slices.Concat(zeros, number.whole, number.fraction, zeros), len(zeros)+len(number.whole)+shift
		number.whole, number.fraction = digits[:point], bytes.TrimRight(digits[point:], "0")
	}
	return number, true
}

// inMajorUnits lets an event say its own unit, so that it reads the same whatever the settings are or become.
func (r *reader) inMajorUnits(otherwise bool) bool {
	if !r.has(amountUnit) {
		return otherwise
	}
	switch unit := strings.ToLower(string(rawjson.Unquote(r.value(amountUnit)))); {
	case unit == "major":
		return true
	case unit == "minor":
		return false
	case r.settings.Rules.OfSchema1:
		return otherwise
	case unit != "cents":
		r.invalid(amountUnit, "send minor, cents or major. If the field means something else, move it into metadata")
	}
	return false
}

// money reads an amount, and gives it in minor units.
func (r *reader) money(f field, currency string) int64 {
	value := r.value(f)
	if value == nil {
		return 0
	}
	number, ok := parseDecimal(rawjson.Unquote(value))
	if !ok {
		r.invalid(f, "send a number, without a symbol or separators")
		return 0
	}

	digits, decimals := number.whole, len(bytes.TrimRight(number.fraction, "0"))
	switch places, known := r.settings.Rules.Assets.Exponent(currency); {
	case !r.majorUnits && (decimals > 0 || len(number.fraction) > 0 && !number.hasExponent):
		r.invalid(f, "send a whole number of minor units (1050 for 10.50), or "+r.unitAdvice(f))
		return 0
	case !r.majorUnits && len(r.decimals) == 0:
	case !known:
		r.refuse(ledger.OutOfOrder, "%s is in %s and no currency is known yet: send currency, or an earlier event that has it", f, r.unit())
		return 0
	case !r.majorUnits:
		if digits, ok = r.inOurUnits(digits, currency, places); !ok {
			r.invalid(f, currency+" has "+strconv.Itoa(places)+" decimal places")
			return 0
		}
	case decimals > places:
		r.invalid(f, currency+" has "+strconv.Itoa(places)+" decimal places")
		return 0
	default:
		digits = slices.Concat(number.whole, number.fraction, bytes.Repeat([]byte("0"), places))[:len(number.whole)+places]
	}

	minor, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil || minor > ledger.MaxAmount {
		r.refuse(ledger.TooLarge, "%s is %s: the limit is 10^15 minor units", f, show(value))
		return 0
	}
	if number.negative {
		return -minor
	}
	return minor
}

func (r *reader) unit() string {
	if r.majorUnits {
		return "major units"
	}
	return "its source's minor units"
}

// inOurUnits converts from a source's own minor unit. It fails where that would round.
func (r *reader) inOurUnits(digits []byte, currency string, places int) (_ []byte, exact bool) {
	theirs, differs := r.decimals[currency]
	if !differs {
		return digits, true
	}
	digits = slices.Concat(bytes.Repeat([]byte("0"), theirs), digits, bytes.Repeat([]byte("0"), places))
	whole := len(digits) - theirs
	return digits[:whole], len(bytes.Trim(digits[whole:], "0")) == 0
}

// unitAdvice says how to have major units read. It names the flag, unless that would not help: the flag applies
// neither to a journal's lines nor to an event that states its unit.
func (r *reader) unitAdvice(f field) string {
	if f == debit || f == credit || r.has(amountUnit) {
		return `send "amount_unit":"major"`
	}
	return "run with --amount-unit major"
}
