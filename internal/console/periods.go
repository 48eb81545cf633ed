package console

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"

	"ledger/api"
	"ledger/internal/service/client"
)

type periodsPage struct {
	api.PeriodList
	Approvals api.LetterList
}

const approvalsLink = "/letters?state=waiting&reason=needs_approval"

func showPeriods(req *request) error {
	if month := req.query.Get("period"); month != "" {
		return req.redirect(periodLink(month))
	}
	list, listErr := get[api.PeriodList](req, "/v1/periods")
	approvals, err := get[api.LetterList](req, "/v1/dlq", "state", "waiting", "reason", "needs_approval", "limit", "20")
	if err := cmp.Or(listErr, err); err != nil {
		return err
	}
	return req.show("periods", periodsPage{list, approvals}, nil)
}

func periodLink(month string) string { return "/periods/" + url.PathEscape(month) }

type periodPage struct {
	api.Period
	Month   string
	Unclear bool
	Late    api.EntryList
}

// checkLinks lead from each check to where it is cleared.
var checkLinks = map[string]string{
	"lag": "/", "waiting": "/letters?state=waiting", "dead_letters": "/letters", "approvals": approvalsLink, "gaps": "/gaps",
	"timers": "/", "imports": "/imports", "differences": "/differences",
}

func checkLink(check, month string) string {
	return cmp.Or(checkLinks[check], link("/reports/roll-forward", "period", month))
}

func showPeriod(req *request) error { return req.showPeriod(nil) }

func (req *request) showPeriod(refusal error) error {
	period, err := get[api.Period](req, client.Path("periods", req.r.PathValue("month")))
	if err != nil {
		return cmp.Or(refusal, err)
	}
	page := periodPage{Period: period, Month: period.Period}
	if page.Unclear = slices.ContainsFunc(period.Checklist, func(c api.Check) bool { return !c.Clear }); period.Closed {
		page.Late, err = get[api.EntryList](req, "/v1/journal/late", "period", page.Month, "limit", "10")
	}
	return req.show("period", page, cmp.Or(refusal, err))
}

func actOnPeriod(req *request) (err error) {
	month, note := req.r.PathValue("month"), req.form.Get("note")
	switch action := req.form.Get("do"); action {
	case "close":
		_, err = post[api.Period](req, client.Path("periods", month, action), api.CloseRequest{Force: req.form.Has("force"), Note: note})
	case "reopen":
		_, err = post[api.Period](req, client.Path("periods", month, action), api.NoteRequest{Note: note})
	default:
		err = refuse(http.StatusBadRequest, "the form names no action: use one of its buttons")
	}
	if err != nil {
		return req.showPeriod(err)
	}
	return req.redirect(periodLink(month))
}

func showLate(req *request) error {
	late, err := get[api.EntryList](req, "/v1/journal/late", pick(req.query, "period", "effective_at", "through_seq", "cursor")...)
	if err != nil {
		return err
	}
	return req.show("late", late, nil)
}
