package console

import (
	"cmp"
	"math/big"
	"slices"

	"ledger/api"
)

// ageGroup is a column of unsettled money.
type ageGroup struct {
	Name string
	days int // the API's age_days
}

var ageGroups = []ageGroup{{"Under 1 day", 0}, {"1–3 days", 1}, {"3–7 days", 3}, {"7–30 days", 7}, {"30+ days", 30}}

// ageing is unsettled money, with a row for each currency and processor.
type ageing struct {
	Groups []ageGroup
	Rows   []*ageingRow
}

type ageingRow struct {
	Currency, Processor string
	Cells               []api.UnsettledTotal // by ageGroups
	Count               int64
	Total               *big.Int
}

func ageingOf(totals []api.UnsettledTotal) ageing {
	var rows []*ageingRow
	for _, total := range totals {
		at := slices.IndexFunc(rows, func(r *ageingRow) bool { return r.Currency == total.Currency && r.Processor == total.Processor })
		if at < 0 {
			at = len(rows)
			cells := make([]api.UnsettledTotal, len(ageGroups))
			rows = append(rows, &ageingRow{Currency: total.Currency, Processor: total.Processor, Cells: cells, Total: new(big.Int)})
		}
		row := rows[at]
		row.Cells[slices.IndexFunc(ageGroups, func(g ageGroup) bool { return g.days == total.AgeDays })] = total
		row.Count += total.Count
		row.Total.Add(row.Total, total.Unsettled)
	}
	slices.SortFunc(rows, func(a, b *ageingRow) int {
		return cmp.Or(cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Processor, b.Processor))
	})
	return ageing{ageGroups, rows}
}

type unsettledPage struct {
	api.UnsettledList
	Ageing ageing
}

func showUnsettled(req *request) error {
	list, err := get[api.UnsettledList](req, "/v1/payments", pick(req.query, "unsettled_for", "cursor")...)
	return req.show("unsettled", unsettledPage{list, ageingOf(list.Totals)}, err)
}
