// Package report reads a processor's settlement report, as it was downloaded or as a spreadsheet saved it.
package report

import (
	"bufio"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

const (
	maxTitleLines = 50
	maxRowBytes   = 1 << 20
)

// Row is one line of a report. Amounts are in minor units, and money that comes in is positive.
type Row struct {
	Line int64
	// Type is the type of event that the row settles, and otherwise the report's own word for it.
	Type       string
	PaymentIDs []string // one for each of the reader's IDColumns
	OfPayment  bool

	Reference string // the processor's id for the capture or refund
	Alias     string // another id that an event may have as its reference
	LineID    string // the processor's id for this line

	Currency, NetCurrency string
	Amount, Net           int64
	ConvertedFee          int64 // if the two currencies differ: what the processor kept, in NetCurrency

	Date time.Time
	// DayFirst is the other reading of a date such as 01/02/2026, and otherwise Date.
	DayFirst time.Time
}

// Error says what is wrong with a report, and where.
type Error string

func (e Error) Error() string { return string(e) }

func refuse(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Reader returns a report's rows.
type Reader struct {
	Kind      string   // such as "Adyen settlement details"
	IDColumns []string // those that may hold our payment id, the likeliest first
	Dates     Dates

	layout     *layout
	file       *csv.Reader
	allowance  *io.LimitedReader
	header     header
	headerLine int
	emitError  error // the first
}

// Open reads up to the header. idColumn names the column of our payment id, or is empty.
func Open(file io.Reader, idColumn string) (*Reader, error) {
	r := &Reader{allowance: &io.LimitedReader{R: withLineFeeds(transform.NewReader(file, encodings.BOMOverride(transform.Nop))), N: maxRowBytes}}
	lines := bufio.NewReader(r.allowance)
	for r.headerLine = 1; r.headerLine <= maxTitleLines; r.headerLine++ {
		line, err := lines.ReadString('\n')
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		if r.headerLine == 1 && strings.HasPrefix(line, "PK\x03\x04") {
			return nil, refuse("this is a workbook or a ZIP file: save the report as CSV")
		}
		for _, separator := range ",;\t" {
			names, _ := newCSV(strings.NewReader(line), separator).Read() // a title need not be CSV at all
			r.header = newHeader(names)
			if at := slices.IndexFunc(layouts, func(l *layout) bool { return l.fits(r.header, idColumn) }); at >= 0 {
				if err != nil {
					return nil, refuse("the report ends in its header, or has lost its line ends; with curl, send it by --data-binary")
				}
				r.layout, r.Kind, r.file = layouts[at], layouts[at].name, newCSV(lines, separator)
				return r, r.chooseIDColumns(idColumn)
			}
		}
	}
	var known []string
	for _, l := range layouts {
		known = append(known, fmt.Sprintf("%s has %s", l.name, strings.Join(l.columns, ", ")))
	}
	return nil, refuse("none of the first %d lines is the header of a known report: %s", maxTitleLines, strings.Join(known, "; "))
}

// withLineFeeds fixes a file that Excel saved as "CSV (Macintosh)", whose lines end in CR alone.
func withLineFeeds(file io.Reader) io.Reader {
	text := bufio.NewReaderSize(file, 64<<10)
	if start, _ := text.Peek(text.Size()); slices.Contains(start, '\n') {
		return text
	}
	return transform.NewReader(text, runes.Map(func(c rune) rune {
		if c == '\r' {
			return '\n'
		}
		return c
	}))
}

// EmitError says why some row's date or fee is unknown, or is nil. Only emitting settlements needs those values;
// comparing does not.
func (r *Reader) EmitError() error {
	if r.emitError != nil || r.Dates.DayFirst != r.Dates.MonthFirst {
		return r.emitError
	}
	return r.Dates.ambiguous
}

func newCSV(text io.Reader, separator rune) *csv.Reader {
	file := csv.NewReader(text)
	file.Comma, file.FieldsPerRecord, file.ReuseRecord, file.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return file
}

func (r *Reader) chooseIDColumns(named string) error {
	wanted := r.layout.idColumns(r.header)
	if named != "" {
		wanted = []string{named}
	}
	for _, name := range wanted {
		if r.header.has(name) {
			r.IDColumns = append(r.IDColumns, r.header.names[r.header.find(name)])
		}
	}
	switch {
	case len(r.IDColumns) > 0:
		return nil
	case named != "":
		return refuse("there is no column %q to read payment ids from; the report has %s", named, strings.Join(r.header.names, ", "))
	}
	return refuse("this %s names no payment: export it with the column %s, or name the column that holds our payment id (--id-column)",
		r.Kind, wanted[0])
}

// Next returns the next row, and io.EOF after the last. Rows that are empty, or repeat the header, are skipped.
func (r *Reader) Next() (*Row, error) {
	for {
		r.allowance.N = maxRowBytes
		values, err := r.file.Read()
		if r.allowance.N == 0 {
			return nil, refuse("a row is longer than %d bytes: a quotation mark may be left open", maxRowBytes)
		}
		if broken, is := errors.AsType[*csv.ParseError](err); is {
			return nil, refuse("row %d is not CSV: %v", r.headerLine+broken.StartLine, broken.Err)
		}
		if err != nil {
			return nil, err
		}
		for i, value := range values {
			values[i] = strings.TrimSpace(value)
		}
		filled := func(value string) bool { return value != "" }
		if !slices.ContainsFunc(values, filled) || slices.Equal(values, r.header.names) {
			continue
		}
		line, _ := r.file.FieldPos(0)
		c := cells{Reader: r, values: values, line: r.headerLine + line}
		if len(values) > len(r.header.names) && slices.ContainsFunc(values[len(r.header.names):], filled) {
			return nil, refuse("row %d has more cells than the header: a number with a comma may lack its quotation marks", c.line)
		}
		return c.row()
	}
}

// header finds columns whatever their case, spaces and punctuation.
type header struct {
	names  []string
	places map[string]int // by folded name, and as they are asked for by exact name
}

const (
	absent = -1
	twice  = -2
)

func newHeader(names []string) header {
	h := header{places: map[string]int{}}
	for i, name := range names {
		h.names = append(h.names, strings.TrimSpace(name))
		if _, taken := h.places[fold(name)]; taken {
			i = twice
		}
		h.places[fold(name)] = i
	}
	return h
}

func (h header) find(name string) int {
	place, known := h.places[name]
	if !known {
		if place, known = h.places[fold(name)]; !known {
			place = absent
		}
		h.places[name] = place
	}
	return place
}

func (h header) has(name string) bool { return h.find(name) >= 0 }

func fold(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) {
			return unicode.ToLower(c)
		}
		return -1
	}, text)
}
