package console

import (
	"net/http"

	"ledger/api"
	"ledger/internal/service/client"
)

// needs gives a parameter without which there is no page.
func (req *request) needs(name string) (string, error) {
	if req.query.Get(name) == "" {
		return "", refuse(http.StatusBadRequest, "this address lacks its %s: use the search box", name)
	}
	return req.query.Get(name), nil
}

type paymentPage struct {
	api.Payment
	Totals []total
}

type total struct {
	Name   string
	Amount int64
}

// showPayment serves "payments" or "payouts", which the API gives in one shape.
func showPayment(collection string) handler {
	return func(req *request) error {
		id, err := req.needs("id")
		if err != nil {
			return err
		}
		p, err := get[api.Payment](req, client.Path(collection, id), pick(req.query, "cursor")...)
		if err != nil {
			return err
		}
		return req.show("payment", paymentPage{p, []total{
			{"Authorized", p.Authorized}, {"Captured", p.Captured}, {"Refunded", p.Refunded}, {"Refund failed", p.RefundFailed},
			{"Disputed", p.Disputed}, {"Dispute won", p.DisputeWon}, {"Paid by processor", p.Paid}, {"Taken back", p.TakenBack},
			{"Sent", p.Sent}, {"Returned", p.Returned}, {"Fees", p.Fees}, {"Unsettled", p.Unsettled},
		}}, nil)
	}
}

func showEvent(req *request) error {
	id, err := req.needs("id")
	if err != nil {
		return err
	}
	found, err := get[api.Event](req, client.Path("events", id), pick(req.query, "source")...)
	if err != nil {
		return err
	}
	return req.show("event", found, nil)
}
