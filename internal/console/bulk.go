package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// A bulk replay goes from the list's button to a dry run, and from the dry run's page to the real run. A job does not
// store its filter, so the filter is passed in the URL, with absolute times.

type bulkPage struct {
	api.Job
	Since, Until time.Time // of the filter
	Items        api.JobItemList
	Changes      api.JobChangeList
}

// Bookable reports whether this is a finished preview whose filter is known.
func (p bulkPage) Bookable() bool {
	return p.DryRun && p.State == "done" && p.Total > 0 && !p.Until.IsZero()
}

func previewBulk(req *request) error {
	filter, err := pin(req.query, req.form.Get("as_of"))
	if err == nil {
		err = req.startBulk(filter, req.form.Get("count"), true)
	}
	if err != nil {
		return req.showLetters(err)
	}
	return nil
}

// pin makes relative times such as "48h" absolute, and ends the filter at the time when the letters were counted.
func pin(query url.Values, asOf string) (url.Values, error) {
	since, sinceErr := api.ParseMoment("since", query.Get("since"))
	until, untilErr := api.ParseMoment("until", query.Get("until"))
	countedAt, countedErr := api.ParseMoment("as_of", asOf)
	if err := cmp.Or(sinceErr, untilErr, countedErr); err != nil {
		return nil, err
	}
	if until.IsZero() || countedAt.Before(until) {
		until = countedAt
	}
	pinned := url.Values{}
	for _, name := range filterFields {
		pinned.Set(name, query.Get(name))
	}
	pinned.Set("until", until.UTC().Format(time.RFC3339Nano))
	if !since.IsZero() {
		pinned.Set("since", since.UTC().Format(time.RFC3339Nano))
	}
	return pinned, nil
}

// startBulk starts a job and goes to its page, if the filter still matches as many letters as the button said.
func (req *request) startBulk(filter url.Values, stated string, dryRun bool) error {
	summary, err := get[api.Summary](req, "/v1/dlq/summary", pick(filter, filterFields...)...)
	if err != nil {
		return err
	}
	if fmt.Sprint(summary.Count) != stated {
		return refuse(http.StatusConflict, "nothing was replayed, because the filter now matches %s and not %s: preview them again",
			counted(summary.Count, "letter", "letters"), stated)
	}
	job, err := post[api.Job](req, "/v1/replays", api.JobRequest{
		Reason: ledger.Reason(filter.Get("reason")), PaymentID: filter.Get("payment_id"), Subject: filter.Get("subject"),
		MerchantID: filter.Get("merchant_id"),
		Since:      filter.Get("since"), Until: filter.Get("until"), DryRun: dryRun, Note: req.form.Get("note"),
	})
	if err != nil {
		return err
	}
	return req.redirect(link(fmt.Sprint("/replays/", job.ID), pick(filter, filterFields...)...))
}

func (req *request) loadBulk() (page bulkPage, err error) {
	path := client.Path("replays", req.r.PathValue("id"))
	if page.Job, err = get[api.Job](req, path); err != nil {
		return page, err
	}
	var sinceErr, untilErr, itemsErr, changesErr error
	page.Since, sinceErr = api.ParseMoment("since", req.query.Get("since"))
	page.Until, untilErr = api.ParseMoment("until", req.query.Get("until"))
	page.Items, itemsErr = get[api.JobItemList](req, path+"/items", pick(req.query, "cursor")...)
	page.Changes, changesErr = get[api.JobChangeList](req, path+"/changes", "cursor", req.query.Get("changes"))
	return page, cmp.Or(sinceErr, untilErr, itemsErr, changesErr)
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
	switch do := req.form.Get("do"); {
	case do == "cancel":
		cancel := call{method: http.MethodDelete, address: client.Path("replays", req.r.PathValue("id")), body: http.NoBody}
		if _, err = req.send(cancel, ""); err == nil {
			return req.redirect(req.r.URL.RequestURI())
		}
	case do == "replay" && page.Bookable():
		if err = req.startBulk(req.query, fmt.Sprint(page.Total), false); err == nil {
			return nil
		}
	default:
		err = refuse(http.StatusConflict, "nothing was replayed: a bulk replay starts from a preview that has finished")
	}
	return req.show("bulk", page, err)
}
