package console

import (
	"cmp"
	"maps"
	"math/big"
	"slices"
	"time"

	"ledger/api"
)

type overviewPage struct {
	api.Status
	Concerns  []concern
	Stuck     []stuck
	Unsettled ageing
	Chart     *chart
	Now       time.Time
}

// stuck is the letters of one reason that are dead, or that wait.
type stuck struct {
	api.ReasonSummary
	State string
}

// concern is one reason why the books may be incomplete.
type concern struct {
	Text, Link string
	// NeedsPerson is false if every concern will clear without an operator.
	NeedsPerson bool
}

func (p overviewPage) NeedsPerson() bool {
	return slices.ContainsFunc(p.Concerns, func(c concern) bool { return c.NeedsPerson })
}

func showOverview(req *request) error {
	if req.Merchant != "" {
		return req.redirect(link("/merchant", "id", req.Merchant))
	}
	status, err := get[api.Status](req, "/v1/status")
	if err != nil {
		return err
	}
	letters, lettersErr := req.stuck()
	unsettled, unsettledErr := get[api.UnsettledList](req, "/v1/payments", "limit", "1")
	page := overviewPage{Status: status, Concerns: concernsOf(status), Stuck: letters, Unsettled: ageingOf(unsettled.Totals), Now: time.Now()}

	span := chooseSpan(req.query.Get("span"), page.Now)
	seqs, chartErr := span.read(func(moment string) (*big.Int, error) {
		// No account has this prefix, so the reply is only its seq.
		balances, err := get[api.BalanceList](req, "/v1/balances", "at", moment, "prefix", "-")
		return big.NewInt(balances.Seq), err
	})
	if chartErr == nil {
		page.Chart = bookingChart(span, seqs)
	}
	return req.show("overview", page, cmp.Or(lettersErr, unsettledErr, chartErr))
}

func (req *request) stuck() (rows []stuck, _ error) {
	for _, state := range []string{"open", "waiting"} {
		summary, err := get[api.Summary](req, "/v1/dlq/summary", "state", state)
		if err != nil {
			return nil, err
		}
		for _, item := range summary.Items {
			rows = append(rows, stuck{item, state})
		}
	}
	return rows, nil
}

func concernsOf(status api.Status) (concerns []concern) {
	add := func(applies bool, c concern) {
		if applies {
			concerns = append(concerns, c)
		}
	}
	add(status.KafkaError != "", concern{"Kafka is unavailable, so the lag is unknown: " + status.KafkaError, "", true})
	add(status.AMQPError != "", concern{"RabbitMQ is unavailable: " + status.AMQPError, "", true})
	for _, name := range slices.Sorted(maps.Keys(status.Circuits)) {
		add(status.Circuits[name] != "closed", concern{"The circuit to " + name + " is " + status.Circuits[name] + ". The log says why.", "", true})
	}
	add(status.Gaps > 0, concern{counted(status.Gaps, "gap", "gaps") + " where Kafka lost records", "/gaps", true})
	add(status.DlqDepth > 0, concern{counted(status.DlqDepth, "dead letter", "dead letters") + " to correct, replay or discard", "/letters", true})
	add(status.AwaitingApproval > 0, concern{counted(status.AwaitingApproval, "manual entry", "manual entries") + " to approve", approvalsLink, true})
	var differences int64
	for _, total := range status.Differences {
		differences += total.Count
	}
	add(differences > 0, concern{counted(differences, "difference", "differences") + " from imported files", "/differences", true})
	add(status.Importing > 0, concern{counted(status.Importing, "imported row", "imported rows") + " not booked yet", "/imports", false})
	add(status.Waiting > 0, concern{counted(status.Waiting, "event", "events") + " waiting for a retry", "/letters?state=waiting", false})
	if status.TimersDue != nil {
		due := counted(status.TimersDue, "release or expiry", "releases or expiries")
		add(*status.TimersDue > 0, concern{due + " due, and not run yet", "", false})
	}
	if status.Lag != nil {
		add(*status.Lag > 0, concern{counted(status.Lag, "record", "records") + " not read yet", "", false})
	}
	return concerns
}
