package console

import (
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"strings"

	"ledger/internal/finance/report"
)

// fileFields are those of the template "file options".
var fileFields = []string{"id_column", "date_column", "date_order", "time_zone", "encoding", "layout"}

// readUpToFile fills req.form with the fields that come before the file. A form has that last, so it can be streamed.
func (req *request) readUpToFile() (*multipart.Part, error) {
	noFile := refuse(http.StatusBadRequest, "choose a file")
	parts, err := req.r.MultipartReader()
	if err != nil {
		return nil, noFile
	}
	const mostFields = 12
	req.form = url.Values{}
	for range mostFields {
		part, err := parts.NextPart()
		if err != nil {
			return nil, noFile
		}
		if part.FileName() != "" && part.FormName() == "report" {
			return part, nil
		}
		value, err := io.ReadAll(io.LimitReader(part, report.MaxLayoutBytes+1))
		if err != nil {
			return nil, noFile
		}
		req.form.Set(part.FormName(), strings.TrimSpace(string(value)))
	}
	return nil, noFile
}

// refusedFile reads the rest of a file, since a browser that is still uploading would show a broken connection.
func refusedFile(file io.Reader, err error) error {
	_, _ = io.Copy(io.Discard, file)
	return err
}
