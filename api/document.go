package api

import (
	_ "embed"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"ledger/internal/ledger"
)

// Document is the OpenAPI document, without the event types of any rules.
//
//go:embed openapi.yaml
var Document []byte

// GetDocument implements ServerInterface.
func (s *Server) GetDocument(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	_, _ = w.Write(DocumentFor(s.Rules.Last()))
}

var (
	untypedEvent = regexp.MustCompile(`(?m)^    PostedEvent: .*\n`)
	wordStart    = regexp.MustCompile(`(^|[^a-z0-9]+)[a-z0-9]`)
)

type schema map[string]any

// DocumentFor gives the document with a schema for each type that can be posted under some rules.
func DocumentFor(rules *ledger.Rulebook) []byte {
	schemas, references := map[string]schema{}, map[string]string{}
	var choices []schema
	for _, name := range slices.Sorted(maps.Keys(rules.Types)) {
		if rule := rules.Types[name]; rule.Manual || !rule.OperatorOnly { // the others are booked by the ledger itself
			title := wordStart.ReplaceAllStringFunc(name, func(start string) string { return strings.ToUpper(start[len(start)-1:]) }) + "Event"
			for title == "PostedEvent" || title == "PlannedEvent" || schemas[title] != nil {
				title += "_"
			}
			schemas[title], references[name] = eventSchema(rule), "#/components/schemas/"+title
			choices = append(choices, schema{"$ref": references[name]})
		}
	}
	schemas["PostedEvent"] = schema{
		"description": "One event in the ledger's own form. The forms of a mapping or preset can be posted too.",
		"oneOf":       choices, "discriminator": schema{"propertyName": "type", "mapping": references},
	}
	var lines []byte
	for _, title := range slices.Sorted(maps.Keys(schemas)) {
		text, _ := json.Marshal(schemas[title], json.Deterministic(true)) // checked names cannot fail, and JSON is YAML
		lines = fmt.Appendf(lines, "    %s: %s\n", title, text)
	}
	return untypedEvent.ReplaceAllLiteral(Document, lines)
}

func eventSchema(rule *ledger.Type) schema {
	properties, required := fieldSchemas(rule.Fields)
	properties["id"] = schema{"type": "string", "description": "The idempotency key: the same every time that the event is sent."}
	properties["type"] = schema{"type": "string", "enum": []string{rule.Name}}
	properties["occurred_at"] = fieldTypes[ledger.TimeField]
	properties["metadata"] = schema{"type": "object", "additionalProperties": true}
	properties["amount_unit"] = schema{"type": "string", "enum": []string{"minor"}, "description": "Needed only where the service reads major units."}
	if required = append(required, "id", "type"); rule.Kind != nil && !rule.Kind.ScopeOnly {
		properties[rule.Kind.IDField()], required = fieldTypes[ledger.IDField], append(required, rule.Kind.IDField())
	}
	if len(rule.IfShort) > 0 {
		properties["if_short"] = schema{"type": "string", "enum": rule.IfShort}
	}
	if rule.Manual {
		properties["memo"] = fieldTypes[ledger.TextField]
	}
	return schema{"type": "object", "properties": properties, "required": slices.Compact(slices.Sorted(slices.Values(required)))}
}

var (
	moneySchema = schema{"type": "integer", "format": "int64", "description": "In minor units."}
	textSchema  = schema{"type": "string"}
	fieldTypes  = map[ledger.FieldType]schema{
		ledger.IDField: textSchema, ledger.TextField: textSchema, ledger.CurrencyField: textSchema, ledger.MoneyField: moneySchema,
		ledger.IntegerField: {"type": "integer", "format": "int64"},
		ledger.BooleanField: {"type": "boolean"},
		ledger.TimeField:    {"type": "string", "format": "date-time"},
		ledger.LinesField: {"type": "array", "items": schema{"type": "object", "required": []string{"account"}, "properties": schema{
			"account": textSchema, "currency": textSchema, "debit": moneySchema, "credit": moneySchema,
		}}},
	}
)

func fieldSchemas(fields []*ledger.Field) (properties schema, required []string) {
	properties = schema{}
	for _, f := range fields {
		if f.SameAs != "" {
			continue
		}
		if properties[f.Name] = fieldTypes[f.Type]; f.Type == ledger.ListField {
			item := schema{"type": "object"}
			inner, needed := fieldSchemas(f.Items)
			if item["properties"] = inner; len(needed) > 0 {
				item["required"] = needed
			}
			properties[f.Name] = schema{"type": "array", "items": item}
		}
		if !f.Optional && f.Only == "" {
			required = append(required, f.Name)
		}
	}
	return properties, required
}
