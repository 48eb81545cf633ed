// Package bank reads bank statements in camt.053, MT940 and BAI2.
//
// Go has no maintained library for the first two. The one for BAI2 ends the process on a read error, and does not check
// control totals. So each is read here, as far as booking needs.
package bank

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"ledger/internal/finance/report"
	"ledger/internal/ledger"
)

const (
	// MaxLines is the most entries that one statement may have. A file may have any number of statements.
	MaxLines     = 100_000
	maxTextBytes = 32 << 20 // of one statement's entries
	maxLineBytes = 64 << 10
	// StartBytes is how much of a file Detect needs.
	StartBytes = 4 << 10
)

// Statement is one account's entries in one currency, from one balance to the next.
type Statement struct {
	Line              int64 // where it begins in the file
	Account, Currency string
	Number            int64 // 0 if the bank does not count them
	// Balanced is false if the file gives no balances. Opening and Closing then have only dates.
	Balanced         bool
	Opening, Closing Balance
	Lines            []Line
	Sum              int64 // of the lines

	textBytes int
}

// Balance is in minor units, and positive if the bank owes it to us.
type Balance struct {
	Amount int64
	Date   time.Time
}

// Line is an entry that the bank has booked. Money that comes in is positive.
type Line struct {
	Line   int64
	Date   time.Time // in the zone that it was written in
	Amount int64
	Text   string
	Words  string // all in which a payout's reference may be found
}

// Format is a kind of file.
type Format struct {
	Name   string
	begins *regexp.Regexp
	read   func(text io.Reader, to *reading) error
}

var formats = []*Format{
	{"camt.053", regexp.MustCompile(`^\s*<`), readCamt},
	{"BAI2", regexp.MustCompile(`^\s*01,[^,\n]*,[^,\n]*,\d{6},`), readBAI2},
	{"MT940", regexp.MustCompile(`(?s)(^|\n|\{4:):20:.*\n:25P?:`), readMT940},
}

// Detect gives the format of a file that begins so, or nil if it is no statement.
func Detect(start []byte) *Format {
	text, _ := report.Decode(bytes.NewReader(start), "")
	start, _ = io.ReadAll(text) // it may end inside a character
	for _, format := range formats {
		if format.begins.Match(start) {
			return format
		}
	}
	return nil
}

// reading is what the readers of all formats share.
type reading struct {
	zone  *time.Location
	visit func(*Statement) error
	count int
}

// Read visits each statement of a file. A file that is wrong gives a report.Error.
func (f *Format) Read(file io.Reader, options report.Options, visit func(*Statement) error) error {
	zone, err := options.Zone()
	if err != nil {
		return err
	}
	text, err := report.Decode(file, options.Encoding)
	if err != nil {
		return err
	}
	r := &reading{zone: cmp.Or(zone, options.BooksZone, time.UTC), visit: visit}
	if err := f.read(text, r); err != nil || r.count > 0 {
		return err
	}
	return refuse("this %s file has no statement", f.Name)
}

func refuse(format string, args ...any) error {
	return report.Error(report.Printable(fmt.Sprintf(format, args...)))
}

func (s *Statement) add(line Line) error {
	if line.Amount == 0 {
		return nil
	}
	line.Text, line.Words = report.Printable(line.Text), report.Printable(line.Text)+" "+report.Printable(line.Words)
	s.Lines, s.Sum, s.textBytes = append(s.Lines, line), s.Sum+line.Amount, s.textBytes+len(line.Text)+len(line.Words)
	if len(s.Lines) > MaxLines || s.textBytes > maxTextBytes {
		return refuse("the statement at line %d is too long: at most %d entries, with %d MiB of text. Export it by day",
			s.Line, MaxLines, maxTextBytes>>20)
	}
	if s.Sum > ledger.MaxAmount || s.Sum < -ledger.MaxAmount {
		return refuse("line %d: a statement's entries may come to at most 10^15 minor units", line.Line)
	}
	return nil
}

func (r *reading) finish(s *Statement) error {
	if s.Account = strings.ReplaceAll(report.Printable(s.Account), " ", ""); s.Account == "" || len(s.Account) > 100 {
		return refuse("the statement at line %d names no account", s.Line)
	}
	if s.Closing.Date.Before(s.Opening.Date) {
		return refuse("the statement at line %d closes before it opens", s.Line)
	}
	r.count++
	return r.visit(s)
}

var decimal = regexp.MustCompile(`^\+?(\d{0,30})(?:[.,](\d{0,30}))?$`)

// money reads an amount that has no sign. It may have more decimals than its currency, if those are zero.
func money(text, currency string, line int64) (int64, error) {
	places, known := ledger.Exponent(currency)
	if !known {
		return 0, refuse("line %d: %.20q is not an ISO 4217 currency", line, currency)
	}
	parts := decimal.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil || parts[1]+parts[2] == "" || len(strings.TrimRight(parts[2], "0")) > places {
		return 0, refuse("line %d: %.40q is not an amount in %s", line, text, currency)
	}
	minor, err := strconv.ParseInt("0"+parts[1]+(parts[2] + "0000")[:places], 10, 64)
	if err != nil || minor > ledger.MaxAmount {
		return 0, refuse("line %d: an amount is at most 10^15 minor units", line)
	}
	return minor, nil
}

func (r *reading) date(text string, line int64, layouts ...string) (time.Time, error) {
	for _, layout := range layouts {
		if moment, err := time.ParseInLocation(layout, strings.TrimSpace(text), r.zone); err == nil &&
			moment.Year() > 1970 && moment.Year() < 9000 {
			return moment, nil
		}
	}
	return time.Time{}, refuse("line %d: %.40q is not a date", line, text)
}

// record is a line of a file with those that continue it.
type record struct {
	line  int64
	lines []string
}

// eachRecord visits the records of a file. begins says whether a line is the first of one.
func eachRecord(text io.Reader, begins func(line string) bool, visit func(record) error) error {
	lines := bufio.NewScanner(text)
	lines.Buffer(nil, maxLineBytes)
	var current record
	size, number := 0, int64(0)
	for lines.Scan() {
		line := lines.Text()
		if number++; strings.TrimSpace(line) == "" {
			continue
		}
		if begins(line) || current.lines == nil {
			if current.lines != nil {
				if err := visit(current); err != nil {
					return err
				}
			}
			current, size = record{line: number}, 0
		}
		if current.lines, size = append(current.lines, line), size+len(line); size > maxLineBytes {
			return refuse("the record at line %d is longer than %d bytes", current.line, maxLineBytes)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return refuse("line %d is longer than %d bytes", number+1, maxLineBytes)
	}
	if lines.Err() != nil || current.lines == nil {
		return lines.Err()
	}
	return visit(current)
}
