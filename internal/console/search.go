package console

import (
	"net/http"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// match is something that an id names.
type match struct {
	Kind, Name, Link string
}

// search goes straight to the only match, and otherwise lists them.
func search(req *request) error {
	typed := req.query.Get("q")
	// An id may begin or end with a space, but far more often that was pasted with it.
	for _, id := range slices.Compact([]string{typed, strings.TrimSpace(typed)}) {
		matches, err := req.find(id, req.query.Get("source"))
		if len(matches) == 1 && err == nil {
			return req.redirect(matches[0].Link)
		}
		if len(matches) > 1 || err != nil {
			return req.show("search", matches, err)
		}
	}
	return req.show("search", nil, nil)
}

// candidate is a match if its route of the API answers.
type candidate struct {
	match
	route string
}

func (req *request) candidates(id, source string) (candidates []candidate) {
	add := func(kind, name, page, route string) {
		candidates = append(candidates, candidate{match{kind, name, page}, route})
	}
	for _, kind := range req.rules().Kinds {
		page := link("/"+kind.Name, "id", id)
		if (ledger.Subject{Kind: kind.Name, ID: id}).IsOwn() {
			page = link("/subject", "kind", kind.Name, "id", id)
		}
		add(label(kind.Name), id, page, link(client.Path("subjects", kind.Name, id), "limit", "1"))
	}
	add("Event", id, link("/event", "id", id, "source", source), link(client.Path("events", id), "source", source))
	if merchant := req.rules().Merchant().Name(id); merchant != "" {
		add("Merchant", merchant, link("/account", "name", merchant), client.Path("accounts", merchant))
	}
	add("Account", id, link("/account", "name", id), client.Path("accounts", id))
	return candidates
}

func (req *request) find(id, source string) (matches []match, err error) {
	if id == "" {
		return nil, nil
	}
	for _, candidate := range req.candidates(id, source) {
		if _, err := req.send(getting(candidate.route), ""); err == nil {
			matches = append(matches, candidate.match)
		} else if !hasStatus(err, http.StatusNotFound) {
			return nil, err
		}
	}

	if _, err := req.getLetter(id); err == nil {
		matches = append(matches, match{"Dead letter", id, letterLink(id)})
	} else if !hasStatus(err, http.StatusNotFound) {
		return nil, err
	}
	if len(matches) > 0 {
		return matches, nil
	}
	accounts, err := get[api.BalanceList](req, "/v1/balances", "prefix", id, "limit", "1")
	if len(accounts.Items) > 0 {
		matches = append(matches, match{"Accounts", id, link("/accounts", "prefix", id)})
	}
	return matches, err
}
