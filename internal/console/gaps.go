package console

import (
	"cmp"

	"ledger/api"
	"ledger/internal/client"
)

func showGaps(v *visit) error { return v.showGaps(nil) }

func (v *visit) showGaps(refusal error) error {
	gaps, err := get[api.GapList](v, "/v1/gaps", pick(v.query, "acknowledged", "cursor")...)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	return v.show("gaps", gaps, refusal)
}

func acknowledgeGap(v *visit) error {
	if _, err := post[api.Gap](v, client.Path("gaps", v.form.Get("id"), "acknowledge"), api.NoteRequest{Note: v.form.Get("note")}); err != nil {
		return v.showGaps(err)
	}
	return v.redirect("/gaps")
}
