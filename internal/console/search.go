package console

import (
	"net/http"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

var merchantPrefix = ledger.MerchantAccount("")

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

func (req *request) find(id, source string) (matches []match, err error) {
	if id == "" {
		return nil, nil
	}
	merchant := merchantPrefix + id
	for _, candidate := range []struct {
		match
		route string
	}{
		{match{"Payment", id, link("/payment", "id", id)}, link(client.Path("payments", id), "limit", "1")},
		{match{"Payout", id, link("/payout", "id", id)}, link(client.Path("payouts", id), "limit", "1")},
		{match{"Event", id, link("/event", "id", id, "source", source)}, link(client.Path("events", id), "source", source)},
		{match{"Merchant", merchant, link("/account", "name", merchant)}, client.Path("accounts", merchant)},
		{match{"Account", id, link("/account", "name", id)}, client.Path("accounts", id)},
	} {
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
