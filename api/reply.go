package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"

	"ledger/internal/book"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/store/postgres"
)

// Error makes a Problem an error, in the server and in its clients.
func (p *Problem) Error() string { return p.Detail }

func problem(status int, format string, args ...any) *Problem {
	return &Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

// fail replies with a problem document. The text of an error that is not a Problem is only logged.
func fail(w http.ResponseWriter, r *http.Request, err error) {
	failure, ours := errors.AsType[*Problem](err)
	open, refused := errors.AsType[*circuit.OpenError](err)
	retryAfter, log := 2*time.Second, zerolog.Ctx(r.Context()).With().Err(err).Str("path", r.URL.EscapedPath()).Logger()
	switch {
	case refused:
		failure = problem(http.StatusServiceUnavailable, "the circuit to %s is open, and nothing was done: send the request again", open.Dependency)
		retryAfter = open.RetryAfter
	case ours:
	case postgres.Unavailable(err) || errors.Is(err, outbox.ErrUnreachable) || errors.Is(err, book.ErrRegistry):
		if r.Context().Err() == nil {
			log.Warn().Msg("a request failed")
		}
		failure = problem(http.StatusServiceUnavailable, "a dependency is unavailable (the service's log says which): send the request again")
	default:
		log.Error().Msg("a request met a bug")
		failure = problem(http.StatusInternalServerError, "this is a bug in the ledger, and sending the request again will not help: "+
			"the service's log has the error")
	}
	switch failure.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
	}
	write(w, failure.Status, "application/problem+json", failure)
}

// Lenient lets metadata through as producers sent it. Bad UTF-8 in it is shown as U+FFFD.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))

func write(w http.ResponseWriter, status int, contentType string, body any) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	// An error here means that the client has disconnected.
	_ = json.MarshalEncode(jsontext.NewEncoder(w, Lenient), body, Lenient)
}

// answer replies with the result of do.
func answer(w http.ResponseWriter, r *http.Request, status int, do func(context.Context) (any, error)) {
	ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
	defer cancel()
	body, err := do(ctx)
	if err != nil {
		fail(w, r, err)
		return
	}
	rememberFilters(r, body)
	write(w, status, "application/json", body)
}

// read replies from one snapshot of the database.
func (s *Server) read(w http.ResponseWriter, r *http.Request, do func(context.Context, pgx.Tx) (any, error)) {
	answer(w, r, http.StatusOK, func(ctx context.Context) (body any, err error) {
		err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			body, err = do(ctx, tx)
			return err
		})
		return body, err
	})
}

// change replies once a transaction has committed.
func (s *Server) change(w http.ResponseWriter, r *http.Request, status int, do func(context.Context, pgx.Tx) (any, error)) {
	answer(w, r, status, func(ctx context.Context) (body any, err error) {
		err = pgx.BeginTxFunc(ctx, s.Pool, postgres.Brief, func(tx pgx.Tx) (err error) {
			body, err = do(ctx, tx)
			return err
		})
		return body, err
	})
}

// readBody reads a request's body. If that fails, it sends the error reply.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, read bool) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		fail(w, r, problem(http.StatusRequestEntityTooLarge, "a body may have at most %d bytes", maxBodyBytes))
	} else if err != nil {
		fail(w, r, problem(http.StatusBadRequest, "the body cannot be read: %v", err))
	}
	return body, err == nil
}

// readJSON is readBody for JSON. An unknown field is refused: a misspelled dry_run must not book money.
func readJSON(w http.ResponseWriter, r *http.Request, into any) bool {
	text, read := readBody(w, r)
	return read && (len(bytes.TrimSpace(text)) == 0 || parseJSON(w, r, text, into))
}

func parseJSON(w http.ResponseWriter, r *http.Request, text []byte, into any) bool {
	err := json.Unmarshal(text, into, json.RejectUnknownMembers(true))
	if wrong, is := errors.AsType[*json.SemanticError](err); is && errors.Is(err, json.ErrUnknownName) {
		fail(w, r, problem(http.StatusBadRequest, "the body is not valid for this route: it takes no %.80q", wrong.JSONPointer.LastToken()))
	} else if err != nil {
		fail(w, r, problem(http.StatusBadRequest, "the body is not valid for this route: %v", err))
	}
	return err == nil
}

const maxNoteLength = 2000

func checkNote(note string, required bool) error {
	switch {
	case required && strings.TrimSpace(note) == "":
		return problem(http.StatusBadRequest, "say why in the note: it goes into the audit trail")
	case utf8.RuneCountInString(note) > maxNoteLength || !storable(note):
		return problem(http.StatusBadRequest, "a note may have at most %d characters, and no NUL", maxNoteLength)
	}
	return nil
}
