package api

import (
	"bufio"
	"cmp"
	"io"
	"net/http"
	"time"

	"github.com/rs/zerolog"
)

// idleTimeoutBody lets a large body take any time, provided that it is never idle for requestTimeout. Setting a deadline
// fails only for an in-process caller, which needs none.
type idleTimeoutBody struct {
	w http.ResponseWriter
	r *http.Request
}

func (f idleTimeoutBody) Read(into []byte) (int, error) {
	deadline, connection := time.Now().Add(requestTimeout), http.NewResponseController(f.w)
	_, _ = connection.SetReadDeadline(deadline), connection.SetWriteDeadline(time.Time{})
	count, err := f.r.Body.Read(into)
	if err != nil { // the server now reads only to notice a disconnect, and must not time out during the work
		_ = connection.SetReadDeadline(time.Time{})
	}
	return count, err
}

func (f idleTimeoutBody) Write(chunk []byte) (int, error) {
	_ = http.NewResponseController(f.w).SetWriteDeadline(time.Now().Add(requestTimeout))
	return f.w.Write(chunk)
}

// stream replies with the output of write. The status is sent first, so on an error it cuts the connection: a truncated
// file must never look complete.
func stream(w http.ResponseWriter, r *http.Request, contentType string, write func(io.Writer) error) {
	w.Header().Set("Content-Type", contentType)
	buffer := bufio.NewWriterSize(idleTimeoutBody{w, r}, 64<<10)
	if err := cmp.Or(write(buffer), buffer.Flush()); err != nil {
		zerolog.Ctx(r.Context()).Warn().Err(err).Str("path", r.URL.EscapedPath()).Msg("a reply was cut short")
		panic(http.ErrAbortHandler)
	}
}

// attach names a download. The name must hold nothing that a user typed.
func attach(w http.ResponseWriter, filename string) {
	w.Header().Set("Content-Disposition", `attachment; filename="`+filename+`"`)
}
