package api

import (
	"cmp"
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"ledger/internal/book"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
)

// redact runs a redaction, and the same for each event that repeats the metadata of a key. The copies are found by
// that metadata, so they go first: a request that is cut short can then be sent again.
func (s *Server) redact(ctx context.Context, command book.Command, key ledger.Key) (*book.Receipt, error) {
	_, denied := s.command(ctx, command, true)
	copies, err := dedup.Copies(ctx, s.Pool, key)
	if err := cmp.Or(denied, err); err != nil {
		return nil, err
	}
	for _, other := range copies {
		same := book.Command{Event: *other, Action: history.Redact, Actor: command.Actor, Note: command.Note}
		if _, err := s.command(ctx, same, false); err != nil {
			return nil, err
		}
	}
	return s.command(ctx, command, false)
}

// RedactLetter implements ServerInterface.
func (s *Server) RedactLetter(w http.ResponseWriter, r *http.Request, id string) {
	var request NoteRequest
	if !readJSON(w, r, &request) {
		return
	}
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		letter, err := findLetter(ctx, s.Pool, id)
		if err != nil {
			return nil, err
		}
		var booked ledger.Key
		if letter.State == dlq.Resolved {
			booked = letter.Key
		}
		receipt, err := s.redact(ctx, book.Command{LetterID: id, Action: history.Redact, Actor: actor(r), Note: request.Note}, booked)
		if err != nil {
			return nil, err
		}
		shown, err := showLetters(ctx, s.Pool, receipt.Results[0].Letter)
		return shown[0], err
	})
}

// RedactEvent implements ServerInterface.
func (s *Server) RedactEvent(w http.ResponseWriter, r *http.Request, id string, params RedactEventParams) {
	var request NoteRequest
	if !readJSON(w, r, &request) {
		return
	}
	key := ledger.Key{ID: id, Source: params.Source}
	answer(w, r, http.StatusOK, func(ctx context.Context) (event any, err error) {
		if _, err := s.redact(ctx, book.Command{Event: key, Action: history.Redact, Actor: actor(r), Note: request.Note}, key); err != nil {
			return nil, err
		}
		err = postgres.Snapshot(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			event, err = s.findEvent(ctx, tx, key)
			return cmp.Or(err, checkRedacted(ctx, tx, key))
		})
		return event, err
	})
}

// checkRedacted tells of letters that a redaction has not reached. One transaction takes only so many of a key's.
func checkRedacted(ctx context.Context, tx pgx.Tx, key ledger.Key) error {
	left, _, err := dlq.Page(ctx, tx, dlq.Filter{Key: key, Unredacted: true}, 0, 1)
	if len(left) > 0 {
		return problem(http.StatusConflict, "the metadata is erased, but this id has too many letters for one step: "+
			"redact the letter %s, and then this event again", left[0].ID)
	}
	return err
}
