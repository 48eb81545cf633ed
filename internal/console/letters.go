package console

import (
	"net/url"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
)

// fixes says what to do about each reason. docs/runbook.md has the longer form.
var fixes = map[ledger.Reason]string{
	ledger.Malformed:         "Correct it if it is a real money movement. Otherwise discard it.",
	ledger.TooLarge:          "Download it, take out what is too large, and replay the rest as a correction.",
	ledger.Invalid:           "Correct it, or have the producer send it again under the same id, which closes this letter. If many are alike, fix the settings and replay in bulk.",
	ledger.UnknownType:       "Have the type added to your rulebook, to your mapping, or to the types that the service ignores. Then replay in bulk.",
	ledger.Conflict:          "The booked event stays. If it is wrong, have it reversed. If this one should be booked, have it sent under a new id. Then discard this letter.",
	ledger.Mismatch:          "Its payment shows the right currency, merchant and processor. Correct it.",
	ledger.Changed:           "The booked record now reads with other amounts. A replay reverses the first booking and books these.",
	ledger.OutOfOrder:        "It needs an earlier event of its payment, such as the capture of a refund. Fix that one or have it sent, and this one is booked automatically. If it only lacks a field, correct it.",
	ledger.Exceeds:           "Its payment shows the totals. Send what is missing and replay it, or discard it if it repeats another.",
	ledger.InsufficientFunds: `Replay it once the account is funded. If its type allows that, you can also correct it with "if_short": "overdraw".`,
	ledger.Storage:           "The error quotes Postgres. Remove the constraint or trigger at fault, and replay it.",
	ledger.RuleFailed:        "The error names the line of the rulebook. Apply a corrected rulebook and replay it, or correct the event.",
	ledger.NeedsApproval:     "An operator who did not write it previews it and approves it. To refuse it, discard it.",
}

// filterFields are the letter filters. The console's URLs and the API use the same names.
var filterFields = []string{"reason", "payment_id", "subject", "merchant_id", "since", "until"}

type lettersPage struct {
	api.LetterList
	States  []string
	Summary api.Summary // of every reason, so that the others stay in view while one is chosen
	Count   int64       // of the chosen reason
	Loaded  bool
}

func showLetters(req *request) error { return req.showLetters(nil) }

func (req *request) showLetters(refusal error) error {
	req.trimFilter()
	page := lettersPage{States: []string{"open", "waiting", "resolved", "discarded"}}
	filter := append(pick(req.query, filterFields...), "state", req.query.Get("state"))
	var err error
	if page.Summary, err = get[api.Summary](req, "/v1/dlq/summary", append(filter, "reason", "")...); err != nil {
		return req.show("letters", page, err)
	}
	if page.LetterList, err = get[api.LetterList](req, "/v1/dlq", append(filter, "cursor", req.query.Get("cursor"))...); err != nil {
		return req.show("letters", page, err)
	}
	for _, item := range page.Summary.Items {
		if reason := req.query.Get("reason"); reason == "" || strings.EqualFold(reason, string(item.Reason)) {
			page.Count += item.Count
		}
	}
	page.Loaded = true
	return req.show("letters", page, refusal)
}

func letterLink(id string) string { return "/letters/" + url.PathEscape(id) }

// trimFilter drops the spaces that were pasted with an id.
func (req *request) trimFilter() {
	for _, name := range filterFields {
		req.query.Set(name, pasted(req.query.Get(name)))
	}
}

// Filtered is an address that keeps the filter of the list of letters that the user came from.
func (f frame) Filtered(path string) string {
	return link(path, append(pick(f.Query, filterFields...), "state", f.Query.Get("state"))...)
}

// listedLetters is what the template "letters" takes.
type listedLetters struct {
	frame
	Items []api.Letter
}

func (f frame) Listing(letters []api.Letter) listedLetters { return listedLetters{f, letters} }
