package financials

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/xuri/excelize/v2"

	"ledger/internal/finance/export"
	"ledger/internal/ledger"
)

// CSV writes all tables under one header. Each row says which period it is of, so that files can be joined.
func (r *Report) CSV(to io.Writer, assets ledger.Assets) error {
	empty := r.table(Figures{}, "")
	sheet := export.NewSheet(to, slices.Concat(empty.Labels, []string{"currency"}, empty.Figures,
		[]string{"row", "period", "time_zone", "seq", "closed"})...)
	var err error
	for _, t := range r.Tables() {
		for _, row := range t.Rows {
			var cells []any
			for _, text := range append(row.Labels, t.Currency) {
				cells = append(cells, text)
			}
			for _, amount := range t.Major(assets, row) {
				cells = append(cells, export.Number(amount))
			}
			err = cmp.Or(err, sheet.Row(append(cells, t.kindOf(row), r.Period, r.TimeZone, export.Number(fmt.Sprint(r.Seq)), r.Closed)...))
		}
	}
	return cmp.Or(err, sheet.Flush())
}

// kindOf lets a spreadsheet's filter keep a sum from counting anything twice.
func (t Table) kindOf(row Row) string {
	kind := "line"
	if row.Strong {
		kind = "total"
	}
	if t.Converted {
		return "converted " + kind
	}
	return kind
}

// workbook writes rows to one sheet, and keeps its first error.
type workbook struct {
	*excelize.File
	sheet string
	rows  int
	err   error
}

// Workbook writes the tables one under the other. Text is stored as text, so none of it can run as a formula.
func (r *Report) Workbook(to io.Writer, assets ledger.Assets) error {
	w := workbook{File: excelize.NewFile(), sheet: r.Report}
	defer func() { _ = w.Close() }()
	w.err = cmp.Or(w.SetSheetName("Sheet1", w.sheet), w.SetColWidth(w.sheet, "A", "A", 40), w.SetColWidth(w.sheet, "B", "J", 22))
	w.add([]string{r.Title()}, nil, 0, true)
	for _, note := range append([]string{r.Basis()}, r.Notes()...) {
		w.add([]string{note}, nil, 0, false)
	}
	for _, t := range r.Tables() {
		w.rows++
		w.add([]string{t.Title()}, nil, 0, true)
		w.add(t.Labels, t.Figures, 0, true)
		places, _ := assets.Exponent(t.Currency)
		for _, row := range t.Rows {
			w.add(row.Labels, t.Major(assets, row), places, row.Strong)
		}
	}
	if w.err != nil {
		return w.err
	}
	return w.Write(to)
}

func (w *workbook) add(labels, amounts []string, places int, bold bool) {
	w.rows++
	format := strings.TrimSuffix("#,##0."+strings.Repeat("0", places), ".")
	for i, text := range slices.Concat(labels, amounts) {
		style := excelize.Style{Font: &excelize.Font{Bold: bold}}
		var value any = text
		if i >= len(labels) {
			style.CustomNumFmt, style.Alignment = &format, &excelize.Alignment{Horizontal: "right"}
			// A spreadsheet would round a longer number, so that stays text.
			const exactDigits = 15
			if number, err := strconv.ParseFloat(text, 64); err == nil && len(strings.TrimPrefix(text, "-")) <= exactDigits {
				value = number
			}
		}
		if text != "" {
			cell, cellErr := excelize.CoordinatesToCellName(i+1, w.rows)
			id, styleErr := w.NewStyle(&style)
			w.err = cmp.Or(w.err, cellErr, styleErr, w.SetCellValue(w.sheet, cell, value), w.SetCellStyle(w.sheet, cell, cell, id))
		}
	}
}
