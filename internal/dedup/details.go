package dedup

import (
	"github.com/go-json-experiment/json"

	"ledger/internal/ledger"
)

// envelope is the part of the column details that is not a field of the event's type. The fields that have no column
// stand beside it, in one object. A rulebook cannot give a field one of these names.
type envelope struct {
	IfShort    ledger.IfShort   `json:"if_short,omitempty"`
	Lines      []ledger.Line    `json:"lines,omitempty"`
	PostedBy   string           `json:"posted_by,omitempty"`
	ApprovedBy string           `json:"approved_by,omitempty"`
	Memo       string           `json:"posted_memo,omitempty"`
	Inputs     ledger.Values    `json:"rule_inputs,omitempty"`
	Reversal   *ledger.Reversal `json:"reversed_by,omitempty"`
	Running    ledger.Values    `json:"running_totals,omitempty"`
	More       map[string]any   `json:",embed"`
}

func (r *Record) details() []byte {
	var text []byte
	if len(r.Lines)+len(r.Inputs)+len(r.IfShort)+len(r.PostedBy)+len(r.ApprovedBy)+len(r.Memo)+len(r.RunningTotals) > 0 || r.Reversal != nil {
		// Checked text and numbers cannot fail.
		text, _ = json.Marshal(envelope{r.IfShort, r.Lines, r.PostedBy, r.ApprovedBy, r.Memo, r.Inputs, r.Reversal, r.RunningTotals, nil})
	}
	switch {
	case len(r.More) == 0:
		return text
	case text == nil:
		text = append(make([]byte, 0, 256), "{}"...)
	}
	return append(r.More.AppendMembers(text[:len(text)-1]), '}')
}

func (r *Record) readDetails(text []byte) error {
	var e envelope
	if err := json.Unmarshal(text, &e); err != nil {
		return err
	}
	r.IfShort, r.Lines, r.PostedBy, r.Inputs, r.Reversal = e.IfShort, e.Lines, e.PostedBy, e.Inputs, e.Reversal
	r.ApprovedBy, r.Memo = e.ApprovedBy, e.Memo
	if r.RunningTotals = e.Running; len(e.More) == 0 {
		return nil
	}
	// Read again, since e.More holds numbers as floats.
	err := json.Unmarshal(text, &r.More)
	for name := range r.More {
		if _, isField := e.More[name]; !isField {
			delete(r.More, name)
		}
	}
	return err
}
