package console

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// A bulk replay or discard goes from the list's button to a dry run, and from the dry run's page to the real run. The
// pages carry the list's filter in their addresses, to lead back to it.

type bulkPage struct {
	api.Job
	Items, Waited api.JobItemList
	Changes       api.JobChangeList
	Money         api.Summary // of a discard's letters
}

// Startable reports whether this is a finished preview that has no job yet.
func (p bulkPage) Startable() bool {
	return p.DryRun && p.State == "done" && p.Total > 0 && p.RunID == 0
}

// Moment gives a time of the job's filter as other times are shown.
func (p bulkPage) Moment(name string) string {
	at, err := time.Parse(time.RFC3339Nano, p.Filter[name])
	if err != nil { // the filter has none
		return ""
	}
	return moment(at)
}

// again is the request for a new preview with the same filter.
func (p bulkPage) again() api.JobRequest {
	return api.JobRequest{
		Reason: ledger.Reason(p.Filter["reason"]), PaymentID: p.Filter["payment_id"], Subject: p.Filter["subject"],
		MerchantID: p.Filter["merchant_id"], Since: p.Filter["since"], Until: p.Filter["until"], DryRun: true,
	}
}

// previewBulk starts a dry run, if the filter still matches as many letters as the button said.
func previewBulk(req *request) error {
	req.trimFilter()
	until, untilErr := api.ParseMoment("until", req.query.Get("until"))
	countedAt, err := api.ParseMoment("as_of", req.form.Get("as_of"))
	if err := cmp.Or(untilErr, err); err != nil {
		return req.showLetters(err)
	}
	if until.IsZero() || countedAt.Before(until) {
		until = countedAt
	}
	filter := api.JobRequest{
		Reason: ledger.Reason(req.query.Get("reason")), PaymentID: req.query.Get("payment_id"), Subject: req.query.Get("subject"),
		MerchantID: req.query.Get("merchant_id"), Since: req.query.Get("since"), Until: until.UTC().Format(time.RFC3339Nano), DryRun: true,
	}
	summary, err := get[api.Summary](req, "/v1/dlq/summary", append(pick(req.query, filterFields...), "until", filter.Until)...)
	if stated := req.form.Get("count"); err == nil && fmt.Sprint(summary.Count) != stated {
		err = refuse(http.StatusConflict, "nothing was done, because the filter now matches %s and not %s: preview them again",
			counted(summary.Count, "letter", "letters"), stated)
	}
	if err == nil {
		err = req.startJob(req.form.Get("do"), filter)
	}
	if err != nil {
		return req.showLetters(err)
	}
	return nil
}

// startJob leads to the job's page.
func (req *request) startJob(action string, request api.JobRequest) error {
	route := "/v1/replays"
	if action == "discard" {
		route = "/v1/discards"
	}
	job, err := post[api.Job](req, route, request)
	if err != nil {
		return err
	}
	return req.redirect(link(fmt.Sprint("/replays/", job.ID), pick(req.query, filterFields...)...))
}

func (req *request) loadBulk() (page bulkPage, err error) {
	path := client.Path("replays", req.r.PathValue("id"))
	if page.Job, err = get[api.Job](req, path); err != nil {
		return page, err
	}
	var itemsErr, waitedErr, changesErr error
	page.Items, itemsErr = get[api.JobItemList](req, path+"/items", pick(req.query, "cursor")...)
	page.Waited, waitedErr = get[api.JobItemList](req, path+"/followers", "cursor", req.query.Get("followers"))
	page.Changes, changesErr = get[api.JobChangeList](req, path+"/changes", "cursor", req.query.Get("changes"))
	if page.Action == "discard" && page.State != "running" {
		page.Money, err = get[api.Summary](req, path+"/summary")
	}
	return page, cmp.Or(itemsErr, waitedErr, changesErr, err)
}

func showBulk(req *request) error {
	page, err := req.loadBulk()
	if err != nil {
		return err
	}
	if page.State == "running" {
		req.w.Header().Set("Refresh", "2")
	}
	return req.show("bulk", page, nil)
}

func actOnBulk(req *request) error {
	page, err := req.loadBulk()
	if err != nil {
		return err
	}
	if req.form.Get("do") == "cancel" {
		cancel := call{method: http.MethodDelete, address: client.Path("replays", req.r.PathValue("id")), body: http.NoBody}
		if _, err = req.send(cancel, ""); err == nil {
			return req.redirect(req.r.URL.RequestURI())
		}
		return req.show("bulk", page, err)
	}
	job := api.JobRequest{PreviewID: page.ID, Note: req.form.Get("note"), Redact: req.form.Has("redact")}
	if req.form.Get("do") == "again" {
		job = page.again()
	}
	if err := req.startJob(page.Action, job); err != nil {
		return req.show("bulk", page, err)
	}
	return nil
}
