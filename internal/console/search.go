package console

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// match is something that an id names.
type match struct {
	Kind, Name, Link string
}

type searchPage struct {
	Matches []match
	Partial bool // some old events were not searched by their references
}

// pasted drops what is easily copied with an id, and cannot be seen.
func pasted(id string) string {
	return strings.TrimFunc(id, func(c rune) bool { return unicode.IsSpace(c) || unicode.Is(unicode.Cf, c) })
}

// search goes straight to the only match, and otherwise lists them.
func search(req *request) error {
	typed := req.query.Get("q")
	// An id may begin or end with a space, but far more often that was pasted with it.
	var page searchPage
	for _, id := range slices.Compact([]string{typed, pasted(typed)}) {
		err := page.find(req, id)
		if len(page.Matches) == 1 && err == nil {
			return req.redirect(page.Matches[0].Link)
		}
		if len(page.Matches) > 1 || err != nil {
			return req.show("search", page, err)
		}
	}
	return req.show("search", page, nil)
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

// findBy adds the subjects of a kind that have a value, unless they are among the matches.
func (p *searchPage) findBy(req *request, kind *ledger.Kind, by, value string) error {
	list, err := get[api.FoundList](req, client.Path("subjects", kind.Name), "by", by, "value", value)
	p.Partial = p.Partial || !list.Complete
	for _, found := range list.Items {
		page := subjectLink(kind, found.ID)
		if !slices.ContainsFunc(p.Matches, func(m match) bool { return m.Link == page }) {
			p.Matches = append(p.Matches, match{label(kind.Name) + " with this " + strings.TrimPrefix(by, ledger.MetadataPrefix), found.ID, page})
		}
	}
	return err
}

// findSubjects searches by what the rules index. References without an index are slow, and come last of all.
func (p *searchPage) findSubjects(req *request, value string) (err error) {
	for _, kind := range req.rules().Kinds {
		for _, by := range kind.FindBy {
			err = cmp.Or(err, p.findBy(req, kind, by, value))
		}
	}
	for _, kind := range req.rules().Kinds {
		if len(p.Matches) == 0 && !slices.Contains(kind.FindBy, "reference") {
			err = cmp.Or(err, p.findBy(req, kind, "reference", value))
		}
	}
	return err
}

// findLetters adds the events that have a reference and are not booked yet.
func (p *searchPage) findLetters(req *request, reference string) error {
	for _, state := range []string{"open", "waiting"} {
		list, err := get[api.LetterList](req, "/v1/dlq", "state", state, "reference", reference)
		if err != nil {
			return err
		}
		for _, letter := range list.Items {
			p.Matches = append(p.Matches, match{label(state) + " letter with this reference", cmp.Or(letter.EventID, letter.ID), letterLink(letter.ID)})
		}
	}
	return nil
}

func (req *request) candidates(id string) (candidates []candidate) {
	add := func(kind, name, page, route string) {
		candidates = append(candidates, candidate{match{kind, name, page}, route})
	}
	for _, kind := range req.rules().Kinds {
		add(label(kind.Name), id, subjectLink(kind, id), link(client.Path("subjects", kind.Name, id), "limit", "1"))
	}
	if req.rules().Merchant() != nil {
		add("Merchant", id, req.rules.merchantLink(id), client.Path("merchants", id))
	}
	add("Account", id, link("/account", "name", id), client.Path("accounts", id))
	return candidates
}

func (p *searchPage) find(req *request, id string) error {
	if id == "" {
		return nil
	}
	for _, candidate := range req.candidates(id) {
		if _, err := req.send(getting(candidate.route), ""); err == nil {
			p.Matches = append(p.Matches, candidate.match)
		} else if !isNotFound(err) {
			return err
		}
	}
	events, err := get[api.EventKeyList](req, client.Path("events", id, "sources"))
	if err != nil {
		return err
	}
	for _, key := range events.Items {
		kind := strings.TrimSuffix("Event from "+key.Source, " from ")
		p.Matches = append(p.Matches, match{kind, id, link("/event", "id", id, "source", key.Source)})
	}
	if _, err := req.getLetter(id); err == nil {
		p.Matches = append(p.Matches, match{"Dead letter", id, letterLink(id)})
	} else if !isNotFound(err) {
		return err
	}
	if err := cmp.Or(p.findSubjects(req, id), p.findLetters(req, id)); err != nil || len(p.Matches) > 0 {
		return err
	}
	accounts, err := get[api.BalanceList](req, "/v1/balances", "prefix", id, "limit", "1")
	if len(accounts.Items) > 0 {
		p.Matches = append(p.Matches, match{"Accounts", id, link("/accounts", "prefix", id)})
	}
	return err
}
