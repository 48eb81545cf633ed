package api

import (
	"github.com/go-json-experiment/json"

	"ledger/internal/store/history"
	"ledger/internal/store/journal"
)

// EntryJSON is an entry as GET /v1/journal shows it.
func EntryJSON(entry *journal.Entry) ([]byte, error) { return json.Marshal(showEntry(entry), Lenient) }

// StepJSON is an operator's action as GET /v1/audit shows it.
func StepJSON(step *history.Step) ([]byte, error) { return json.Marshal(showStep(step), Lenient) }
