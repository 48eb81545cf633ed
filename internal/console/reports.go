package console

import (
	"io"
	"net/http"
	"slices"

	"ledger/api"
	"ledger/internal/finance/financials"
	"ledger/internal/service/client"
)

// reportFields choose a report's lines.
var reportFields = []string{"period", "from", "through", "depth", "currency"}

type reportPage struct {
	Kind    financials.Kind
	Kinds   []financials.Kind
	Report  *api.Report
	Formats []string
}

// Month is empty unless the report is of a whole one.
func (p reportPage) Month() string {
	if len(p.Report.Period) == len("2006-01") {
		return p.Report.Period
	}
	return ""
}

// Lacks says why the report cannot be downloaded in a format, or is empty.
func (p reportPage) Lacks(format string) string {
	layout, isLayout := financials.Layouts[format]
	if !isLayout {
		return ""
	}
	if err := layout.Check(p.Report); err != nil {
		return err.Error()
	}
	return ""
}

func showReport(req *request) error {
	return req.showReport(call{method: http.MethodGet, body: http.NoBody}, req.query.Get("format"))
}

// convertReport shows or downloads a report with a file of rates.
func convertReport(req *request) error {
	file, err := req.readUpToFile()
	if err != nil {
		return err
	}
	defer func() { _, _ = io.Copy(io.Discard, file) }() // a browser that is still uploading would show no reply
	return req.showReport(call{method: http.MethodPost, contentType: "application/octet-stream", body: file}, req.form.Get("format"))
}

func (req *request) showReport(c call, format string) error {
	kind, err := financials.KindOf(req.r.PathValue("report"))
	if err != nil {
		return refuse(http.StatusNotFound, "%v", err)
	}
	req.settleDays()
	if !kind.RollsUp {
		req.query.Del("depth")
	}
	page := reportPage{Kind: kind, Kinds: financials.Kinds, Formats: []string{"csv", "xlsx"}}
	if kind.Name == financials.GeneralLedger {
		page.Formats = append(page.Formats, "xero", "quickbooks", "netsuite")
	}
	path := client.Path("reports", kind.Name)
	pairs := slices.Concat(pick(req.query, reportFields...), pick(req.form, "reporting_currency"))

	var refusal error
	if req.query.Del("format"); format != "" {
		c.address = link(path, append(pairs, "format", format)...)
		if refusal = req.download(c, asNamed); refusal == nil {
			return nil
		}
	} else {
		c.address = link(path, pairs...)
		if page.Report, refusal = decoded[*api.Report](req, c); refusal == nil {
			return req.show("report", page, nil)
		}
	}
	page.Report, _ = get[*api.Report](req, path, pick(req.query, reportFields...)...) // the page shows it if it can be made
	return req.show("report", page, refusal)
}
