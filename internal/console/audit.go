package console

import (
	"ledger/api"
	"ledger/internal/store/history"
)

type auditPage struct {
	api.StepList
	Actions []history.Action
}

func showAudit(req *request) error {
	steps, err := get[api.StepList](req, "/v1/audit", append(pick(req.query, "actor", "action", "since", "until", "cursor"), "grouped", "true")...)
	return req.show("audit", auditPage{steps, history.OperatorActions}, err)
}
