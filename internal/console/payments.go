package console

import (
	"net/http"

	"ledger/api"
	"ledger/internal/client"
)

// needs gives a parameter without which there is no page.
func (v *visit) needs(name string) (string, error) {
	if v.query.Get(name) == "" {
		return "", refuse(http.StatusBadRequest, "this address lacks its %s: use the search box", name)
	}
	return v.query.Get(name), nil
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
	return func(v *visit) error {
		id, err := v.needs("id")
		if err != nil {
			return err
		}
		p, err := get[api.Payment](v, client.Path(collection, id), pick(v.query, "cursor")...)
		if err != nil {
			return err
		}
		return v.show("payment", paymentPage{p, []total{
			{"Authorized", p.Authorized}, {"Captured", p.Captured}, {"Refunded", p.Refunded}, {"Refund failed", p.RefundFailed},
			{"Disputed", p.Disputed}, {"Dispute won", p.DisputeWon}, {"Paid by processor", p.Paid}, {"Taken back", p.TakenBack},
			{"Sent", p.Sent}, {"Returned", p.Returned}, {"Fees", p.Fees}, {"Unsettled", p.Unsettled},
		}}, nil)
	}
}

func showEvent(v *visit) error {
	id, err := v.needs("id")
	if err != nil {
		return err
	}
	found, err := get[api.Event](v, client.Path("events", id), pick(v.query, "source")...)
	if err != nil {
		return err
	}
	return v.show("event", found, nil)
}
