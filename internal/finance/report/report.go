// Package report reads a processor's settlement report, as it was downloaded or as a spreadsheet saved it.
//
// A sheet gives the cells of a CSV file or a workbook, and a Layout says what they mean. The shipped ones are in layouts/.
package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

const maxTitleLines = 50

// Error says what is wrong with a file, and where.
type Error string

func (e Error) Error() string { return string(e) }

// ErrNoRows is for a report that has only its header. That is no proof that all is well.
const ErrNoRows = Error("the report has a header and no rows: it may have been cut off, or exported for the wrong period")

func refuse(format string, args ...any) error { return Error(fmt.Sprintf(format, args...)) }

// Options say what a file does not. Each may be empty.
type Options struct {
	Layout               *Layout // in place of the shipped ones
	IDColumn, DateColumn string
	Encoding             string
	DateOrder            string // dmy or mdy
	TimeZone             string
	BooksZone            *time.Location // of days that name no zone and no time; nil is UTC
	// ForBooking reads all that booking a row needs. A comparison needs less, and so refuses less.
	ForBooking bool
}

// Zone is nil if the options name none.
func (o Options) Zone() (*time.Location, error) {
	if o.TimeZone == "" {
		return nil, nil
	}
	zone, err := time.LoadLocation(o.TimeZone)
	if err != nil || o.TimeZone == "Local" {
		return nil, refuse("the time zone %q is unknown: give a name such as Europe/Paris", o.TimeZone)
	}
	return zone, nil
}

// Reader returns a report's rows.
type Reader struct {
	IDColumns []string // those that may hold our payment id, the likeliest first
	Dates     Dates

	layout                   *Layout
	options                  Options
	zone                     *time.Location
	sheet                    sheet
	header                   header
	dateColumns, zoneColumns []string
	scopeColumn              string // the first that may hold our payment id, whatever the options say
	emitError                error  // the first
}

// Layout is the one that the header showed.
func (r *Reader) Layout() *Layout { return r.layout }

// HasLineIDs reports whether the file has its layout's column for them.
func (r *Reader) HasLineIDs() bool { return r.header.has(r.layout.Columns.ID) }

// Open reads up to the header. The reader must be closed.
func Open(file io.Reader, options Options) (r *Reader, err error) {
	r = &Reader{options: options}
	if l := options.Layout; l != nil {
		r.options.DateOrder, r.options.TimeZone = cmp.Or(options.DateOrder, l.DateOrder), cmp.Or(options.TimeZone, l.TimeZone)
	}
	if r.options.DateOrder = strings.ToLower(r.options.DateOrder); !slices.Contains([]string{"", "dmy", "mdy"},
		r.options.DateOrder) {
		return nil, refuse("the date order is %q: give dmy or mdy", r.options.DateOrder)
	}
	if r.zone, err = r.options.Zone(); err != nil {
		return nil, err
	}
	if r.sheet, err = openSheet(bufio.NewReader(file), options.Encoding); err != nil {
		return nil, err
	}
	if err = r.findHeader(); err == nil {
		err = cmp.Or(r.chooseIDColumns(), r.chooseDateColumns())
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

func openSheet(file *bufio.Reader, encoding string) (sheet, error) {
	switch start, _ := file.Peek(4); string(start) {
	case "PK\x03\x04":
		return openWorkbook(file)
	case "\xd0\xcf\x11\xe0":
		return nil, refuse("this is an old or an encrypted workbook: save the report as xlsx without a password, or as CSV")
	}
	text, err := Decode(file, encoding)
	return newCSVSheet(text), err
}

// Close frees what reading has taken.
func (r *Reader) Close() { _ = r.sheet.Close() }

func (r *Reader) findHeader() error {
	candidates := layouts
	if r.options.Layout != nil {
		candidates = []*Layout{r.options.Layout}
	}
	lacking := candidates[0].Requires
	book, isWorkbook := r.sheet.(*workbook)
	for more := !isWorkbook || book.nextSheet(); more; more = isWorkbook && book.nextSheet() {
		for range maxTitleLines {
			ways, err := r.sheet.headers()
			if err != nil {
				return err
			}
			for way, cells := range ways {
				r.header = newHeader(cells)
				for _, r.layout = range candidates {
					if lacks := r.layout.lacks(r.header, r.options.IDColumn); len(lacks) == 0 {
						return r.sheet.begin(way, len(cells))
					} else if len(lacks) < len(lacking) {
						lacking = lacks
					}
				}
			}
		}
	}
	if r.options.Layout != nil {
		return refuse("none of the first %d lines is a header with all the layout's columns: the nearest lacks %s",
			maxTitleLines, list(lacking))
	}
	var known []string
	for _, l := range layouts {
		known = append(known, fmt.Sprintf("%s has %s", l.Name, list(l.Requires)))
	}
	return refuse("none of the first %d lines is the header of a known report: %s. Describe any other with --layout",
		maxTitleLines, strings.Join(known, "; "))
}

// EmitError says why some row's date or fee is unknown, or is nil. Booking needs those values; comparing does not.
func (r *Reader) EmitError() error {
	if r.emitError != nil || r.Dates.DayFirst != r.Dates.MonthFirst {
		return r.emitError
	}
	if r.Dates.ambiguous == nil && r.Dates.DayFirst && r.options.ForBooking {
		return refuse("some dates have the day first and some the month: a spreadsheet has changed them, so use the file as it was downloaded")
	}
	return r.Dates.ambiguous
}

func (r *Reader) chooseIDColumns() error {
	own := r.layout.idColumns(r.header)
	wanted, named := own, r.options.IDColumn
	if named != "" {
		wanted = []string{named}
	}
	for _, name := range wanted {
		if r.header.has(name) {
			r.IDColumns = append(r.IDColumns, r.header.names[r.header.find(name)])
		}
	}
	if r.scopeColumn = named; slices.ContainsFunc(own, r.header.has) {
		r.scopeColumn = own[slices.IndexFunc(own, r.header.has)]
	}
	switch {
	case len(r.IDColumns) > 0:
		return nil
	case named != "":
		return refuse("there is no column %q to read payment ids from; the report has %s", named, list(r.header.names))
	}
	return refuse("this %s names no payment: export it with the column %s, or name the column that holds our payment id (--id-column)",
		r.layout.Name, cmp.Or(cmp.Or(wanted...), "of payment ids"))
}

// Next returns the next row, and io.EOF after the last. It skips rows that are empty, repeat the header or are totals.
func (r *Reader) Next() (*Row, error) {
	for {
		values, line, err := r.sheet.next()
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
		c := cells{Reader: r, values: values, line: line}
		if len(values) > len(r.header.names) && slices.ContainsFunc(values[len(r.header.names):], filled) {
			return nil, refuse("row %d has more cells than the header: a number with a comma may lack its quotation marks", line)
		}
		if !c.isTotal() {
			return c.row()
		}
	}
}
