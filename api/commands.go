package api

import (
	"context"
	"errors"
	"net/http"

	"ledger/internal/book"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
)

// command runs one operator command, through the same call that books the topic.
func (s *Server) command(ctx context.Context, command book.Command, dryRun bool) (*book.Receipt, error) {
	if err := checkNote(command.Note, command.Action != history.Replay); err != nil {
		return nil, err
	}
	receipt, err := s.Booker.Book(ctx, book.Work{Commands: []book.Command{command}, DryRun: dryRun})
	if err != nil {
		return nil, err
	}
	switch denied := receipt.Results[0].Denied; {
	case denied == nil:
		return receipt, nil
	case errors.Is(denied, book.ErrNoLetter):
		return nil, problem(http.StatusNotFound, "there is no dead letter %q", command.LetterID)
	case errors.Is(denied, book.ErrNoEvent):
		return nil, noEvent(command.Event.ID)
	case errors.Is(denied, book.ErrOtherID):
		return nil, problem(http.StatusUnprocessableEntity, "%v: leave id out, or send %q", denied, receipt.Results[0].Letter.Key.ID)
	case errors.Is(denied, book.ErrOwnEntry), errors.Is(denied, book.ErrAnonymous):
		return nil, problem(http.StatusForbidden, "%v", denied)
	default:
		return nil, problem(http.StatusConflict, "%v", denied)
	}
}

// ReplayLetter implements ServerInterface.
func (s *Server) ReplayLetter(w http.ResponseWriter, r *http.Request, id string) {
	var request ReplayRequest
	if !readJSON(w, r, &request) {
		return
	}
	if request.Event.Kind() == 'n' {
		request.Event = nil
	}
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		command := book.Command{LetterID: id, Action: history.Replay, Actor: actor(r), Note: request.Note, Correction: request.Event, Approves: true}
		receipt, err := s.command(ctx, command, request.DryRun)
		if err != nil {
			return nil, err
		}
		result := receipt.Results[0]
		reply := ReplayResult{
			Outcome: result.Letter.Outcome(), DryRun: request.DryRun, Replayed: result.Acted, Entries: each(result.Entries, showEntry),
			Balances: each(receipt.Changes, func(c journal.Change) BalanceChange {
				return BalanceChange{Account: c.After.Account, Currency: c.After.Currency, Before: c.Before.Net(), After: c.After.Net()}
			}),
			Followers: each(result.Followers, func(f book.Result) Follower {
				return Follower{
					LetterID: f.Letter.ID, EventID: f.Letter.Key.ID, Type: f.Letter.Type, Outcome: f.Letter.Outcome(),
					Entries: each(f.Entries, showEntry),
				}
			}),
		}
		for _, letter := range result.Waiting[:min(len(result.Waiting), defaultLimit)] {
			reply.StillUnbooked = append(reply.StillUnbooked, showLetter(letter))
		}
		if result.Letter.Pending() {
			reply.Reason, reply.Error = new(string(result.Letter.Reason)), result.Letter.Error
		}
		return reply, nil
	})
}

// DiscardLetter implements ServerInterface.
func (s *Server) DiscardLetter(w http.ResponseWriter, r *http.Request, id string) {
	var request DiscardRequest
	if readJSON(w, r, &request) {
		s.replyWithLetter(w, r, book.Command{LetterID: id, Action: history.Discard, Actor: actor(r), Note: request.Note, Redact: request.Redact})
	}
}

// NoteLetter implements ServerInterface.
func (s *Server) NoteLetter(w http.ResponseWriter, r *http.Request, id string) {
	var request NoteRequest
	if readJSON(w, r, &request) {
		s.replyWithLetter(w, r, book.Command{LetterID: id, Action: history.Note, Actor: actor(r), Note: request.Note})
	}
}

// replyWithLetter runs a command and replies with the updated letter.
func (s *Server) replyWithLetter(w http.ResponseWriter, r *http.Request, command book.Command) {
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		receipt, err := s.command(ctx, command, false)
		if err != nil {
			return nil, err
		}
		late := false
		if command.Action == history.Discard && receipt.Outcomes[ledger.Discarded] == 0 {
			if late, err = s.keepNote(ctx, command); err != nil {
				return nil, err
			}
		}
		shown, err := showLetters(ctx, s.Pool, receipt.Results[0].Letter)
		shown[0].AlreadyDiscarded = late
		return shown[0], err
	})
}

// keepNote adds the note of a command that came too late to its letter, unless the command is the same one sent again.
func (s *Server) keepNote(ctx context.Context, command book.Command) (added bool, err error) {
	if said, err := history.Said(ctx, s.Pool, command.LetterID, command.Actor, command.Note); said || err != nil {
		return false, err
	}
	command.Action = history.Note
	_, err = s.command(ctx, command, false)
	return true, err
}
