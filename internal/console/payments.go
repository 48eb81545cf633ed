package console

import (
	"cmp"
	"net/http"
	"slices"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// needs gives a parameter without which there is no page.
func (req *request) needs(name string) (string, error) {
	if req.query.Get(name) == "" {
		return "", refuse(http.StatusBadRequest, "this address lacks its %s: use the search box", name)
	}
	return req.query.Get(name), nil
}

type subjectPage struct {
	api.Payment
	Kind, ID string
	Tiles    []tile

	PartsAreMerchants bool
}

// tile is one total. A count has no unit.
type tile struct{ Name, Figure, Unit string }

// totalNames are for the totals whose names in the rulebook do not say enough.
var totalNames = map[string]string{"paid": "paid by processor"}

// showSubject serves one kind of subject. Without a kind, the address names it.
func showSubject(fixedKind string) handler {
	return func(req *request) error {
		kind := cmp.Or(fixedKind, req.query.Get("kind"), ledger.PaymentKind)
		id, err := req.needs("id")
		if err != nil {
			return err
		}
		p, err := get[api.Payment](req, client.Path("subjects", kind, id), pick(req.query, "cursor")...)
		if err != nil {
			return err
		}
		p.History = slices.DeleteFunc(p.History, func(e api.Event) bool {
			return slices.ContainsFunc(p.Pending, func(shown api.Event) bool { return shown.LetterID == e.LetterID })
		})
		rule := req.rules().Kind(kind)
		ofMerchants := rule != nil && rule.Division != nil && rule.Division.By == "merchant_id"
		return req.show("payment", subjectPage{p, kind, id, req.tilesOf(rule, p), ofMerchants}, nil)
	}
}

func (req *request) tilesOf(kind *ledger.Kind, p api.Payment) (tiles []tile) {
	if kind == nil {
		return nil
	}
	for _, total := range kind.Totals {
		name := total.Name
		if kind.Name == ledger.PaymentKind {
			name = cmp.Or(totalNames[name], name)
		}
		if amount := p.Totals[total.Name]; amount != 0 {
			tiles = append(tiles, tile{name, req.rules.figure(amount, p.Currency), p.Currency})
		} else if times := p.Counts[total.Name]; times != 0 {
			tiles = append(tiles, tile{name, count(times), ""})
		}
	}
	return tiles
}

func showEvent(req *request) error { return req.showEvent(nil) }

func (req *request) showEvent(refusal error) error {
	id, err := req.needs("id")
	if err != nil {
		return err
	}
	found, err := get[api.Event](req, client.Path("events", id), pick(req.query, "source")...)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	return req.show("event", found, refusal)
}

func redactEvent(req *request) error {
	address := link(client.Path("events", req.query.Get("id"), "redact"), pick(req.query, "source")...)
	if _, err := post[api.Event](req, address, api.NoteRequest{Note: req.form.Get("note")}); err != nil {
		return req.showEvent(err)
	}
	return req.redirect(req.r.URL.RequestURI())
}
