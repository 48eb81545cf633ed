package console

import "ledger/api"

func showAudit(req *request) error {
	steps, err := get[api.StepList](req, "/v1/audit", pick(req.query, "cursor")...)
	if err != nil {
		return err
	}
	return req.show("audit", steps, nil)
}
