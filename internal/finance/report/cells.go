package report

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"ledger/internal/ledger"
)

// cells reads the values of one row. It keeps the first error, so that a layout reads as a list of fields.
type cells struct {
	*Reader
	values []string
	line   int
	err    error
}

// text is empty for a column that the report or the row lacks.
func (c *cells) text(column string) string {
	place := c.header.find(column)
	if place == twice && c.err == nil {
		c.err = refuse("the header has the column %q twice: delete one", column)
	}
	if place < 0 || place >= len(c.values) {
		return ""
	}
	if !utf8.ValidString(c.values[place]) && c.err == nil && column != c.layout.Columns.Description {
		c.err = refuse("row %d, column %q, is not UTF-8: if Excel on Windows saved the file, give --encoding windows-1252", c.line, column)
	}
	// A copy, because the cells of a row share one string, and a slice of it would keep the unread ones in memory.
	return strings.Clone(c.values[place])
}

func (c *cells) refuse(column, why string) {
	switch text := c.text(column); {
	case c.err != nil:
	case !c.header.has(column):
		c.err = refuse("row %d needs the column %q, which the report lacks", c.line, column)
	default:
		c.err = refuse("row %d, column %q, is %.80q: %s", c.line, c.header.names[c.header.find(column)], text, why)
	}
}

// note refuses something that only booking needs.
func (c *cells) note(format string, args ...any) {
	if c.emitError == nil {
		c.emitError = refuse(format, args...)
	}
	if c.options.ForBooking && c.err == nil {
		c.err = c.emitError
	}
}

// prose reads text that is only shown to people.
func (c *cells) prose(column string) string { return Printable(c.text(column)) }

// Printable gives the start of any bytes as one line of text.
func Printable(text string) string {
	words := strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) })
	return strings.Clone(fmt.Sprintf("%.500s", strings.ToValidUTF8(strings.Join(words, " "), "\uFFFD")))
}

// Rounded reports whether an id looks like a long number that a spreadsheet has rounded.
var Rounded = regexp.MustCompile(`^\d[.,]\d+E\+\d+$`).MatchString

func isID(text string) bool {
	return len(text) <= ledger.MaxIDBytes && utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

func (c *cells) id(column string) string {
	text := c.text(column)
	if !isID(text) {
		c.refuse(column, "it must be at most 255 bytes of UTF-8, without control characters")
	} else if Rounded(text) {
		c.refuse(column, "a spreadsheet has rounded this id; use the file as it was downloaded, or import the column as text")
	}
	return text
}

// candidateID is lenient, because the column may turn out not to hold ids.
func (c *cells) candidateID(column string) string {
	if len(c.IDColumns) == 1 {
		return c.id(column)
	}
	if text := c.text(column); isID(text) {
		return text
	}
	return ""
}

func (c *cells) currency(column string) string {
	code := strings.ToUpper(c.text(column))
	if column == "" {
		code = strings.ToUpper(c.layout.Currency)
	}
	if !isCurrency(code) {
		c.refuse(column, "write an ISO 4217 code, such as USD")
	}
	return code
}

func isCurrency(code string) bool {
	_, known := ledger.Exponent(strings.ToUpper(code))
	return known
}

func (c *cells) require(column string) {
	if column = strings.TrimPrefix(column, "-"); c.text(column) == "" {
		c.refuse(column, "every row needs one")
	}
}

func (c *cells) filled(columns []string) bool {
	return slices.ContainsFunc(columns, func(column string) bool { return c.text(strings.TrimPrefix(column, "-")) != "" })
}

// sum adds up some columns, and reports whether the row fills any of them.
func (c *cells) sum(columns []string, currency string) (total int64, stated bool) {
	for _, column := range columns {
		if column, subtracted := strings.CutPrefix(column, "-"); subtracted {
			total -= c.money(column, currency)
		} else {
			total += c.money(column, currency)
		}
	}
	if total > ledger.MaxAmount || total < -ledger.MaxAmount {
		c.refuse(strings.TrimPrefix(columns[0], "-"), "an amount is at most 10^15 minor units")
	}
	return total, c.filled(columns)
}

// money gives minor units. An empty cell is zero.
func (c *cells) money(column, currency string) int64 {
	text := c.text(column)
	// People who write a report by hand leave off the empty cells.
	if c.layout.Signs != signsByType && len(c.values) < len(c.header.names) && c.header.find(column) >= len(c.values)-1 {
		c.refuse(column, "the row ends early, so the file may have been cut off")
	}
	if text == "" {
		return 0
	}
	places, _ := ledger.Exponent(currency)
	if c.layout.Unit == "minor" {
		places = 0
	}
	text, usualMark := c.sheet.number(text)
	amount, why := ParseMoney(text, places, usualMark)
	if why != "" {
		c.refuse(column, why)
	}
	return amount
}

var (
	// Whole units, perhaps in groups, and a fraction.
	decimalPoint = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:,\d{2,3})*,\d{3})(?:\.(\d*))?$`)
	decimalComma = regexp.MustCompile(`^(\d*|[1-9]\d{0,2}(?:\.\d{3})+)(?:,(\d*))?$`)
	// Accountants write a minus as brackets, and some of their programs put it last.
	signed = regexp.MustCompile(`^(?:\+?([\d.,]*\d)|[-−]([\d.,]*\d)|\(([\d.,]*\d)\)|([\d.,]*\d)[-−])$`)
)

// ParseMoney reads an amount as people write it, into minor units, or says why it cannot.
func ParseMoney(text string, places int, usualMark string) (amount int64, why string) {
	const notANumber = "write a number, such as 1234.50"
	parts := signed.FindStringSubmatch(strings.Map(func(c rune) rune {
		if unicode.IsSpace(c) || unicode.Is(unicode.Sc, c) || c == '\'' || c == '’' {
			return -1
		}
		return c
	}, text))
	if parts == nil || len(text) > 64 {
		return 0, notANumber
	}
	digits := parts[1] + parts[2] + parts[3] + parts[4]
	byPoint, byComma := decimalPoint.FindStringSubmatch(digits), decimalComma.FindStringSubmatch(digits)
	reading := byPoint
	switch {
	case byPoint == nil && byComma == nil:
		return 0, notANumber
	case byPoint == nil:
		reading = byComma
	case byComma == nil || !strings.ContainsAny(digits, ".,"):
	// The remaining case is one separator before three digits. Accept it only if the currency and the file's format
	// agree.
	case strings.Contains(digits, usualMark) && places == 3, !strings.Contains(digits, usualMark) && places == 0:
		if usualMark == "," {
			reading = byComma
		}
	default:
		return 0, "this is ambiguous, as the separator may mark thousands or decimals; write it without a thousands separator, or with its cents"
	}

	fraction := strings.TrimRight(reading[2], "0")
	if len(fraction) > places {
		return 0, "it has more decimals than its currency"
	}
	whole := strings.ReplaceAll(strings.ReplaceAll(reading[1], ",", ""), ".", "")
	minor, _ := new(big.Int).SetString("0"+whole+fraction+strings.Repeat("0", places-len(fraction)), 10)
	if !minor.IsInt64() || minor.Int64() > ledger.MaxAmount {
		return 0, "an amount is at most 10^15 minor units"
	}
	if parts[1] == "" {
		return -minor.Int64(), ""
	}
	return minor.Int64(), ""
}
