package decode

import (
	"time"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// Again writes a stored event as a message under its second key, so that it is decided, or kept as a letter, like any
// other. No mapping or unit applies to such a message.
func Again(e *ledger.Event, rule *ledger.Type) broker.Message {
	body := e.All()
	body["id"], body["type"], body["amount_unit"] = e.ID, e.Type, "minor"
	body[rule.Kind.IDField()] = e.Subject.ID
	for _, declared := range rule.Fields {
		if _, has := body[declared.Name]; !has && !declared.Optional && zeroOf[declared.Type] != nil {
			body[declared.Name] = zeroOf[declared.Type]
		}
	}
	if e.Dated {
		body["occurred_at"] = e.OccurredAt.UTC().Format(time.RFC3339Nano)
	}
	source := broker.Header{Name: "ce_source", Value: []byte(e.Key.Again().Source)}
	return broker.Message{Key: []byte(e.Subject.ID), Value: body.JSON(), Headers: []broker.Header{source}, Time: e.OccurredAt}
}

// Automatic writes an event that the ledger books itself as a message, for the same reason.
func Automatic(e *ledger.Event, kind *ledger.Kind) broker.Message {
	body := ledger.Values{"id": e.ID, "type": e.Type, kind.IDField(): e.Subject.ID}
	body["occurred_at"] = e.OccurredAt.UTC().Format(time.RFC3339Nano)
	source := broker.Header{Name: "ce_source", Value: []byte(e.Source)}
	return broker.Message{Key: []byte(e.Subject.ID), Value: body.JSON(), Headers: []broker.Header{source}, Time: e.OccurredAt}
}

// zeroOf has the values that an event can state, though they are stored as none.
var zeroOf = map[ledger.FieldType]any{ledger.MoneyField: 0, ledger.IntegerField: 0, ledger.BooleanField: false, ledger.TimeField: 0}

// isOurs reports whether the headers are those of a message that Again or Automatic wrote.
func (r *reader) isOurs() bool {
	key := ledger.Key{Source: string(rawjson.Unquote(r.get(cloudEventSource).value))}
	return key.IsAgain() || key.IsAutomatic()
}
