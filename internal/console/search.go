package console

import (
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

func subjectLink(kind *ledger.Kind, id string) string {
	if (ledger.Subject{Kind: kind.Name, ID: id}).IsOwn() {
		return link("/subject", "kind", kind.Name, "id", id)
	}
	return link("/"+kind.Name, "id", id)
}

// findIndexed lists the subjects that have a value under a name of their find_by, and are not among some matches yet.
func (req *request) findIndexed(value string, matches []match) ([]match, error) {
	for _, kind := range req.rules().Kinds {
		for _, by := range kind.FindBy {
			list, err := get[api.FoundList](req, client.Path("subjects", kind.Name), "by", by, "value", value)
			if err != nil {
				return nil, err
			}
			for _, found := range list.Items {
				page := subjectLink(kind, found.ID)
				if !slices.ContainsFunc(matches, func(m match) bool { return m.Link == page }) {
					what := label(kind.Name) + " with this " + strings.TrimPrefix(by, ledger.MetadataPrefix)
					matches = append(matches, match{what, found.ID, page})
				}
			}
		}
	}
	return matches, nil
}

func (req *request) candidates(id, source string) (candidates []candidate) {
	add := func(kind, name, page, route string) {
		candidates = append(candidates, candidate{match{kind, name, page}, route})
	}
	for _, kind := range req.rules().Kinds {
		add(label(kind.Name), id, subjectLink(kind, id), link(client.Path("subjects", kind.Name, id), "limit", "1"))
	}
	add("Event", id, link("/event", "id", id, "source", source), link(client.Path("events", id), "source", source))
	if req.rules().Merchant() != nil {
		add("Merchant", id, req.rules.merchantLink(id), client.Path("merchants", id))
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
		} else if !isNotFound(err) {
			return nil, err
		}
	}

	if _, err := req.getLetter(id); err == nil {
		matches = append(matches, match{"Dead letter", id, letterLink(id)})
	} else if !isNotFound(err) {
		return nil, err
	}
	if matches, err = req.findIndexed(id, matches); err != nil || len(matches) > 0 {
		return matches, err
	}
	accounts, err := get[api.BalanceList](req, "/v1/balances", "prefix", id, "limit", "1")
	if len(accounts.Items) > 0 {
		matches = append(matches, match{"Accounts", id, link("/accounts", "prefix", id)})
	}
	return matches, err
}
