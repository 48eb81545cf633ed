package api

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/rs/zerolog"
)

// flowing lets a large body take as long as it needs, provided that it never stands still for requestTimeout.
// A deadline is refused only where the caller is in this process, and that needs none.
type flowing struct {
	w http.ResponseWriter
	r *http.Request
}

func (f flowing) Read(into []byte) (int, error) {
	deadline, connection := time.Now().Add(requestTimeout), http.NewResponseController(f.w)
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(time.Time{})
	return f.r.Body.Read(into)
}

func (f flowing) Write(chunk []byte) (int, error) {
	_ = http.NewResponseController(f.w).SetWriteDeadline(time.Now().Add(requestTimeout))
	return f.w.Write(chunk)
}

// stream replies with what write gives. The status has gone out before an error can be known, so then it cuts the
// connection: a short file must never look whole.
func stream(w http.ResponseWriter, r *http.Request, contentType string, write func(io.Writer) error) {
	w.Header().Set("Content-Type", contentType)
	buffer := bufio.NewWriterSize(flowing{w, r}, 64<<10)
	if err := cmp.Or(write(buffer), buffer.Flush()); err != nil {
		zerolog.Ctx(r.Context()).Warn().Err(err).Str("path", r.URL.EscapedPath()).Msg("a reply was cut short")
		panic(http.ErrAbortHandler)
	}
}
