package console

import (
	"cmp"
	"net/http"

	"ledger/api"
	"ledger/internal/service/client"
)

func showGaps(req *request) error { return req.showGaps(nil) }

func (req *request) showGaps(refusal error) error {
	gaps, err := get[api.GapList](req, "/v1/gaps", pick(req.query, "acknowledged", "cursor")...)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	return req.show("gaps", gaps, refusal)
}

func acknowledgeGap(req *request) error {
	gap, err := post[api.Gap](req, client.Path("gaps", req.form.Get("id"), "acknowledge"), api.NoteRequest{Note: req.form.Get("note")})
	if err == nil && (gap.AcknowledgedBy != req.Name || gap.Note != req.form.Get("note")) {
		err = refuse(http.StatusConflict, "gap %d was acknowledged by %s already. Your note is in the audit trail", gap.ID, gap.AcknowledgedBy)
	}
	if err != nil {
		return req.showGaps(err)
	}
	return req.redirect("/gaps")
}
