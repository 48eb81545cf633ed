package export

import (
	"encoding/csv"
	"fmt"
	"io"
	"math/big"
	"regexp"
	"time"
)

// Sheet writes CSV that is safe to open in a spreadsheet.
type Sheet struct{ file *csv.Writer }

// NewSheet begins a file with its header.
func NewSheet(to io.Writer, columns ...string) Sheet {
	sheet := Sheet{csv.NewWriter(to)}
	_ = sheet.file.Write(columns) // it is buffered, and a later call reports the error
	return sheet
}

// Number is a cell that is written as it is.
type Number string

// Money is an amount in a currency's minor units, in major ones.
func Money(minor int64, currency string) Number { return Books{}.total(big.NewInt(minor), currency) }

func (b Books) total(minor *big.Int, currency string) Number {
	return Number(b.Assets.Major(minor, currency))
}

// formula matches the start of a spreadsheet formula. In many locales a semicolon also starts a new cell.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([\s"]*[=+\-@])`)

// Row writes a row. Text that would be run as a formula gets an apostrophe, and zero times and counts are left empty.
func (s Sheet) Row(cells ...any) error {
	row := make([]string, len(cells))
	for i, cell := range cells {
		switch cell := cell.(type) {
		case string:
			row[i] = formula.ReplaceAllString(cell, "$1'$2")
		case time.Time:
			if !cell.IsZero() {
				row[i] = cell.UTC().Format(time.RFC3339Nano)
			}
		default:
			if cell != int64(0) {
				row[i] = fmt.Sprint(cell)
			}
		}
	}
	return s.file.Write(row)
}

// Flush writes what is buffered.
func (s Sheet) Flush() error {
	s.file.Flush()
	return s.file.Error()
}
