package console

import (
	"cmp"
	"net/http"
	"time"

	"ledger/api"
	"ledger/internal/service/client"
)

type merchantPage struct {
	api.Merchant
	Period    string
	Statement api.MerchantStatement
}

func showMerchant(req *request) error {
	id, err := req.needs("id")
	if err != nil {
		return err
	}
	page := merchantPage{Period: cmp.Or(req.query.Get("period"), time.Now().UTC().Format("2006-01"))}
	if page.Merchant, err = get[api.Merchant](req, client.Path("merchants", id)); isNotFound(err) && req.Merchant == "" {
		return req.show("unbooked", id, nil)
	} else if err != nil {
		return err
	}
	page.Statement, err = get[api.MerchantStatement](req, client.Path("merchants", id, "statement"),
		"period", page.Period, "cursor", req.query.Get("cursor"))
	return req.show("merchant", page, err)
}

func downloadStatement(req *request) error {
	id, err := req.needs("id")
	if err != nil {
		return err
	}
	period := req.query.Get("period")
	return req.download(getting(link(client.Path("merchants", id, "statement"), "period", period, "format", "csv")),
		filename("statement", id, period)+".csv")
}

func showPayoutLines(req *request) error {
	id, payoutID := req.query.Get("id"), req.query.Get("payout_id")
	if id == "" || payoutID == "" {
		return refuse(http.StatusBadRequest, "this address lacks its merchant or its payout")
	}
	lines, err := get[api.PayoutLines](req, client.Path("merchants", id, "payouts", payoutID), pick(req.query, "cursor")...)
	if err != nil {
		return err
	}
	return req.show("covered", lines, nil)
}
