package console

import "ledger/api"

func showAudit(v *visit) error {
	steps, err := get[api.StepList](v, "/v1/audit", pick(v.query, "cursor")...)
	if err != nil {
		return err
	}
	return v.show("audit", steps, nil)
}
