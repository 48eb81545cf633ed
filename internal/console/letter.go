package console

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type letterPage struct {
	api.Letter
	Draft    string
	Sides    []side
	Booked   *api.Event        // once it is resolved
	Result   *api.ReplayResult // of a preview
	Edited   bool              // Result is a correction's
	Previews string            // the fingerprint of a preview that can be booked
}

func (p letterPage) Pending() bool { return p.State == dlq.Open || p.State == dlq.Waiting }

func (p letterPage) NeedsApproval() bool {
	return p.State == dlq.Waiting && p.Reason == ledger.NeedsApproval
}

// closedBy reports whether an operator closed the letter with a note, as the first half of a double click does.
func (p letterPage) closedBy(operator, note string) bool {
	return !p.Pending() && slices.ContainsFunc(p.History, func(step api.Step) bool {
		return step.Actor == operator && step.Note == note && step.Outcome == p.Outcome && step.Action != "note"
	})
}

func (req *request) letterPath(route string) string {
	return client.Path("dlq", req.r.PathValue("id"), route)
}

func (req *request) getLetter(id string) (api.Letter, error) {
	letter, err := get[api.Letter](req, client.Path("dlq", id), pick(req.query, "cursor")...)
	if err == nil && letter.ID != id { // /v1/dlq/summary is another route
		err = refuse(http.StatusNotFound, "there is no dead letter %q", id)
	}
	return letter, err
}

func (req *request) loadLetter() (*letterPage, error) {
	letter, err := req.getLetter(req.r.PathValue("id"))
	page := &letterPage{Letter: letter, Draft: draft(letter.Value), Sides: req.rules.sidesOf(letter.Conflict)}
	if err == nil && letter.State == dlq.Resolved && letter.EventID != "" {
		if page.Booked, err = get[*api.Event](req, client.Path("events", letter.EventID), "source", letter.Source); isNotFound(err) {
			err = nil // its message has become other events
		}
	}
	return page, err
}

func showLetter(req *request) error {
	page, err := req.loadLetter()
	if err != nil {
		return err
	}
	return req.show("letter", page, nil)
}

func downloadLetter(req *request) error {
	return req.download(getting(req.letterPath("raw")), filename("letter", req.r.PathValue("id"))+".bin")
}

func actOnLetter(req *request) error {
	page, err := req.loadLetter()
	if err != nil {
		return err
	}
	typed := req.form.Get("event")
	if req.form.Has("event") {
		page.Draft = typed
	}
	switch note := req.form.Get("note"); req.form.Get("do") {
	case "preview":
		_, err = req.preview(page)
		return req.show("letter", page, err)
	case "replay":
		err = req.replay(page)
	case "discard":
		err = req.discard(page)
	case "redact":
		_, err = post[api.Letter](req, req.letterPath("redact"), api.NoteRequest{Note: note})
	case "note":
		if _, err = post[api.Letter](req, req.letterPath("notes"), api.NoteRequest{Note: note}); err == nil && isEdited(typed, page.Value) {
			req.form.Del("note")
			return req.show("letter", page, req.refresh(page)) // a redirect would lose the correction
		}
	default:
		err = refuse(http.StatusBadRequest, "the form names no action: use one of its buttons")
	}
	if err != nil {
		return req.show("letter", page, err)
	}
	return req.redirect(frame{Query: req.query}.Filtered(letterLink(page.ID)))
}

// refresh brings a page up to date, and keeps what was typed.
func (req *request) refresh(page *letterPage) error {
	now, err := req.loadLetter()
	if err == nil {
		page.Letter, page.Sides, page.Booked = now.Letter, now.Sides, now.Booked
	}
	return err
}

func (req *request) discard(page *letterPage) error {
	request := api.DiscardRequest{Note: req.form.Get("note"), Redact: req.form.Has("redact")}
	letter, err := post[api.Letter](req, req.letterPath("discard"), request)
	if err != nil || !letter.AlreadyDiscarded {
		return err
	}
	req.form.Del("note")
	return cmp.Or(req.refresh(page), refuse(http.StatusConflict, "this letter had been discarded already. Your note is added to its history"))
}

// preview puts a dry run on the page, and returns the request for the real replay.
func (req *request) preview(page *letterPage) (api.ReplayRequest, error) {
	correction, err := correctionOf(req.form.Get("event"), page.Value)
	if err != nil {
		return api.ReplayRequest{}, err
	}
	request := api.ReplayRequest{DryRun: true, Event: correction, Note: req.form.Get("note")}
	result, err := post[api.ReplayResult](req, req.letterPath("replay"), request)
	if err != nil {
		return api.ReplayRequest{}, err
	}
	if !result.Replayed {
		return api.ReplayRequest{}, errResolved
	}
	page.Result, page.Edited = &result, correction != nil
	if result.Reason == nil {
		page.Previews = fingerprint(page.ID, correction, result)
	}
	request.DryRun = false
	return request, nil
}

// replay books a letter only if a fresh preview is the one that the operator saw. If their own earlier click has booked
// it, that is no error.
func (req *request) replay(page *letterPage) error {
	err := req.replayAsPreviewed(page)
	if refreshErr := req.refresh(page); refreshErr != nil || errors.Is(err, errResolved) && page.closedBy(req.Name, req.form.Get("note")) {
		return refreshErr
	}
	return err
}

func (req *request) replayAsPreviewed(page *letterPage) error {
	request, err := req.preview(page)
	if err != nil {
		return err
	}
	if page.Previews == "" || page.Previews != req.form.Get("previewed") {
		return refuse(http.StatusConflict, "nothing was booked, because the event or its entries are not those that you previewed: read the new preview")
	}
	page.Result, page.Previews = nil, ""
	switch result, err := post[api.ReplayResult](req, req.letterPath("replay"), request); {
	case err != nil:
		return err
	case !result.Replayed:
		return errResolved
	case result.Reason != nil:
		return refuse(http.StatusConflict, "nothing was booked: %s", result.Error)
	}
	return nil
}

var errResolved = refuse(http.StatusConflict, "this letter is already resolved, so nothing more was booked")

// fingerprint covers what a replay would book. Balances stay out of it, because other events move them all the time.
func fingerprint(letterID string, correction []byte, result api.ReplayResult) string {
	hash, entries := sha256.New(), slices.Clone(result.Entries)
	_, _ = fmt.Fprintf(hash, "%q %q %q", letterID, correction, result.Outcome)
	for _, follower := range result.Followers {
		_, _ = fmt.Fprintf(hash, "%q %q", follower.LetterID, follower.Outcome)
		entries = append(entries, follower.Entries...)
	}
	for _, entry := range entries {
		_, _ = fmt.Fprintf(hash, "%#v", entry.Lines)
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
