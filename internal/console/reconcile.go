package console

import (
	"io"
	"mime/multipart"
	"net/http"
	"net/url"

	"ledger/api"
)

const (
	mostRowsShown = 500
	longestField  = 4 << 10
)

type reconcilePage struct {
	api.Reconciliation
	Filename string
	Cut      bool // there may be more rows that need attention
}

func showReconcile(req *request) error { return req.show("reconcile", nil, nil) }

// reconcile streams the report through to the API, which is why the form has its file last.
func reconcile(req *request) error {
	report, err := req.readUpToFile()
	if err != nil {
		return req.show("reconcile", nil, err)
	}
	options := pick(req.form, "id_column", "from", "to", "processor")
	upload := func(more ...string) call {
		return call{http.MethodPost, link("/v1/reconciliations", append(options, more...)...), "text/csv", report}
	}

	page := reconcilePage{Filename: report.FileName()}
	if req.query.Get("format") == "csv" {
		if err = req.download(upload("format", "csv"), "reconciliation.csv"); err == nil {
			return nil
		}
	} else {
		page.Reconciliation, err = decoded[api.Reconciliation](req, upload("rows", "attention", "limit", plain(mostRowsShown)))
	}
	if err != nil {
		// A browser that is still uploading would show a broken connection instead of the error.
		_, _ = io.Copy(io.Discard, report)
		return req.show("reconcile", nil, err)
	}
	page.Cut = len(page.Items) == mostRowsShown
	return req.show("reconcile", page, nil)
}

// readUpToFile fills req.form with the fields that come before the file.
func (req *request) readUpToFile() (*multipart.Part, error) {
	noFile := refuse(http.StatusBadRequest, "choose the processor's report, as a CSV file")
	parts, err := req.r.MultipartReader()
	if err != nil {
		return nil, noFile
	}
	const mostFields = 10
	req.form = url.Values{}
	for range mostFields {
		part, err := parts.NextPart()
		if err != nil {
			return nil, noFile
		}
		if part.FileName() != "" {
			return part, nil
		}
		value, err := io.ReadAll(io.LimitReader(part, longestField))
		if err != nil {
			return nil, noFile
		}
		req.form.Set(part.FormName(), string(value))
	}
	return nil, noFile
}
