package console

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type letterPage struct {
	api.Letter
	Draft    string
	Sides    []side
	Result   *api.ReplayResult // of a preview, or of the replay itself
	Edited   bool              // Result is a correction's
	Previews string            // the fingerprint of a preview that can be booked
}

func (p letterPage) Pending() bool { return p.State == dlq.Open || p.State == dlq.Waiting }

func (p letterPage) NeedsApproval() bool {
	return p.State == dlq.Waiting && p.Reason == ledger.NeedsApproval
}

func (p letterPage) Redactable() bool {
	return !p.Redacted && (p.State == dlq.Discarded || p.Corrected)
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
	return &letterPage{Letter: letter, Draft: draft(letter.Value), Sides: req.rules.sidesOf(letter.Conflict)}, err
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
	if req.form.Has("event") {
		page.Draft = req.form.Get("event")
	}
	switch note := req.form.Get("note"); req.form.Get("do") {
	case "preview":
		_, err = req.preview(page)
		return req.show("letter", page, err)
	case "replay":
		return req.show("letter", page, req.replay(page))
	case "discard":
		_, err = post[api.Letter](req, req.letterPath("discard"), api.DiscardRequest{Note: note, Redact: req.form.Has("redact")})
	case "redact":
		_, err = post[api.Letter](req, req.letterPath("redact"), api.NoteRequest{Note: note})
	case "note":
		_, err = post[api.Letter](req, req.letterPath("notes"), api.NoteRequest{Note: note})
	default:
		err = refuse(http.StatusBadRequest, "the form names no action: use one of its buttons")
	}
	if err != nil {
		return req.show("letter", page, err)
	}
	return req.redirect(letterLink(page.ID))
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
		return api.ReplayRequest{}, refuse(http.StatusConflict, "this letter is already resolved, so nothing more was booked")
	}
	page.Result, page.Edited = &result, correction != nil
	if result.Reason == nil {
		page.Previews = fingerprint(page.ID, correction, result)
	}
	request.DryRun = false
	return request, nil
}

// replay books a letter only if a fresh preview is the one that the operator saw.
func (req *request) replay(page *letterPage) error {
	request, err := req.preview(page)
	if err != nil {
		return err
	}
	if page.Previews == "" || page.Previews != req.form.Get("previewed") {
		return refuse(http.StatusConflict, "nothing was booked, because the event or its entries are not those that you previewed: read the new preview")
	}
	result, err := post[api.ReplayResult](req, req.letterPath("replay"), request)
	if err != nil {
		return err
	}
	page.Result, page.Previews = &result, ""
	after, err := req.loadLetter()
	if err == nil {
		page.Letter, page.Sides = after.Letter, after.Sides
	}
	return err
}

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

// side is one field of a conflict.
type side struct {
	Field, Booked, Sent string
}

func (r rulebook) sidesOf(conflict *api.Conflict) (sides []side) {
	if conflict == nil {
		return nil
	}
	place := map[string]int{}
	for i, e := range []api.Event{conflict.Booked, conflict.Sent} {
		for _, f := range r.contentOf(e) {
			if _, listed := place[f.Name]; !listed {
				place[f.Name], sides = len(sides), append(sides, side{Field: f.Name})
			}
			if i == 0 {
				sides[place[f.Name]].Booked = f.Text
			} else {
				sides[place[f.Name]].Sent = f.Text
			}
		}
	}
	return slices.DeleteFunc(sides, func(s side) bool { return s.Booked == "" && s.Sent == "" })
}

// contentOf returns the fields that every event has, in one order, and then its own.
func (r rulebook) contentOf(e api.Event) []field {
	amount := func(minor int64) string {
		if minor == 0 {
			return ""
		}
		return r.money(minor, e.Currency)
	}
	var lines []string
	for _, line := range e.Lines {
		lines = append(lines, line.Account+" "+r.money(line.Debit-line.Credit, line.Currency))
	}
	return append([]field{
		{"id", e.ID}, {"type", e.Type}, {"payment_id", e.PaymentID}, {"payout_id", e.PayoutID}, {e.Subject.Kind + "_id", e.Subject.ID},
		{"merchant_id", e.MerchantID},
		{"processor", e.Processor}, {"reference", e.Reference}, {"from", e.From}, {"to", e.To}, {"if_short", e.IfShort},
		{"currency", e.Currency}, {"amount", amount(e.Amount)}, {"fee", amount(e.Fee + e.UnbookedFee)},
		{"unsettled", amount(e.Unsettled)},
		{"lines", strings.Join(lines, "\n")},
	}, r.ownFields(e)...)
}
