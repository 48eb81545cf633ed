package report

import (
	"bufio"
	"errors"
	"io"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Rate is what one unit of a currency is worth in a reporting currency.
type Rate struct {
	Currency string
	Day      string // from which it holds, such as 2026-03-31; empty if the file has no dates
	Text     string // as a decimal
	Value    *big.Rat
}

var rateSyntax = regexp.MustCompile(`^\d{0,15}(\.\d{1,20})?([eE][-+]?\d\d?)?$`)

var holdsDate = regexp.MustCompile(`^(\d{4}[-/]\d\d?\b|\d\d?[-/. ]\w+[-/. ]\d\d)`).MatchString

// ReadRates reads a file with the columns currency and rate, and perhaps date.
func ReadRates(file io.Reader) (rates []Rate, err error) {
	r := &Reader{options: Options{Layout: &Layout{Requires: names{"currency", "rate"}}, TimeZone: "UTC"}, zone: time.UTC}
	if r.sheet, err = openSheet(bufio.NewReader(file), ""); err != nil {
		return nil, err
	}
	defer r.Close()
	if err := r.findHeader(); errors.As(err, new(Error)) {
		return nil, refuse("a file of rates needs a header with the columns currency and rate, and a row under it; it may have date too")
	} else if err != nil {
		return nil, err
	}
	if at := slices.IndexFunc(r.header.names, looksLikeDates); at >= 0 {
		r.dateColumns, r.zoneColumns, r.options.ForBooking = r.header.names[at:at+1], []string{""}, true
	}
	var days []Row
	for {
		values, line, err := r.sheet.next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for i, value := range values {
			values[i] = strings.TrimSpace(value)
		}
		if strings.Join(values, "") == "" {
			continue
		}
		if len(values) > len(r.header.names) && strings.Join(values[len(r.header.names):], "") != "" {
			return nil, refuse("row %d has more cells than the header: write a rate with a decimal point", line)
		}
		if at := slices.IndexFunc(values, holdsDate); at >= 0 && r.dateColumns == nil {
			return nil, refuse("row %d has the date %.40q, in a column that is not read: name that column date", line, values[at])
		}
		c := cells{Reader: r, values: values, line: line}
		rates, days = append(rates, c.rate()), append(days, Row{})
		if c.date(&days[len(days)-1]); c.err != nil {
			return nil, c.err
		}
	}
	return rates, r.dateRates(rates, days)
}

func (c *cells) rate() Rate {
	c.require("currency")
	text, usualMark := c.sheet.number(c.text("rate"))
	if _, decimals, hasComma := strings.Cut(text, ","); hasComma && usualMark != "," && len(decimals) == 3 {
		c.refuse("rate", "this is ambiguous, as the comma may mark thousands or decimals; write it with a decimal point")
	}
	rate := Rate{Currency: strings.ToUpper(c.text("currency")), Text: strings.Replace(text, ",", ".", 1)}
	if rateSyntax.MatchString(rate.Text) {
		rate.Value, _ = new(big.Rat).SetString(rate.Text)
	}
	if rate.Value == nil || rate.Value.Sign() == 0 {
		c.refuse("rate", "write what one unit of the currency is worth, such as 1.0825")
	}
	return rate
}

// dateRates gives each rate its day, once the whole file has shown how it writes those.
func (r *Reader) dateRates(rates []Rate, days []Row) error {
	if r.Dates.ambiguous != nil && r.Dates.DayFirst == r.Dates.MonthFirst {
		return refuse("the file of rates does not show whether the day or the month comes first: write dates as 2026-03-01")
	}
	stated := map[[2]string]*big.Rat{}
	for i, row := range days {
		if r.Dates.DayFirst {
			row.Date = row.DayFirst
		}
		rate := &rates[i]
		if !row.Date.IsZero() {
			rate.Day = row.Date.Format(time.DateOnly)
		}
		key := [2]string{rate.Currency, rate.Day}
		if stated[key] != nil && stated[key].Cmp(rate.Value) != 0 {
			return refuse("the file has two rates for %.20s: keep one", strings.TrimSpace(rate.Currency+" "+rate.Day))
		}
		stated[key] = rate.Value
	}
	return nil
}
