package ledger

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// ReservedFields are the names that a message or a stored event uses for something else than content.
var ReservedFields = []string{
	"id", "event_id", "idempotency_key", "source", "type", "event_type", "occurred_at", "timestamp", "time", "specversion",
	"data", "payload", "amount_unit", "if_short", "metadata", "posted_by", "rule_inputs", "reversed_by", "running_totals",
	"data_base64", "approved_by", "posted_memo",
}

// folded is a field's name as messages are matched with it, where paymentId and payment_id are one.
func folded(name string) string { return strings.ReplaceAll(name, "_", "") }

// claimField refuses a name that a message could not tell from another.
func (c *compiler) claimField(node *yaml.Node, name string) {
	if slices.ContainsFunc(ReservedFields, func(reserved string) bool { return folded(reserved) == folded(name) }) {
		c.fail(node, "every event has %s, so a rulebook cannot declare it: choose another name", name)
	}
	if other := c.rules.FieldNames[folded(name)]; other != "" && other != name {
		c.fail(node, "%s and %s are one name in a message, where _ does not count: spell them alike", name, other)
	}
	c.rules.FieldNames[folded(name)] = name
}

// fieldName reads the name of a field of some type. The exceptions may have another.
func (c *compiler) fieldName(node *yaml.Node, holds FieldType, exceptions ...string) string {
	name := c.variableName(node)
	c.claimField(node, name)
	if fixed := fixedTypes[name]; fixed != "" && fixed != holds && !slices.Contains(exceptions, name) {
		c.fail(node, "%s is always of type %s", name, fixed)
	}
	if holds == MoneyField || holds == ListField || holds == LinesField {
		c.rules.MoneyFields[name] = true
	}
	if holds == LinesField && name != "lines" {
		c.fail(node, "a field of type lines is called lines")
	}
	return name
}

// fields adds declared fields to those that are inherited. One of the same name takes its place.
func (c *compiler) fields(inherited []*Field, node *yaml.Node, topLevel bool) []*Field {
	var fields []*Field
	for _, f := range inherited {
		own := *f
		own.Items = c.fields(f.Items, nil, false) // each type completes its own copy
		fields = append(fields, &own)
	}
	for _, p := range c.pairs(node, maxParts, "fields") {
		f := c.field(p, topLevel)
		at := slices.IndexFunc(fields, func(other *Field) bool { return other.Name == f.Name })
		switch {
		case at < 0:
			fields = append(fields, f)
		case fields[at].Type != f.Type:
			c.fail(p.key, "%s is of type %s for its subject, and cannot be %s here", f.Name, fields[at].Type, f.Type)
		default:
			fields[at] = f
		}
	}
	return fields
}

var fieldTypes = []FieldType{IDField, TextField, CurrencyField, MoneyField, IntegerField, BooleanField, TimeField, ListField, LinesField}

func (c *compiler) field(p pair, topLevel bool) *Field {
	options := c.shorthand(p, "a field", "type", "in", "same_as", "if_zero", "fields", "must", "hint")
	spelled := strings.Join(strings.Fields(strings.ToLower(c.text(options["type"]))), " ")
	f := &Field{In: c.text(options["in"]), SameAs: c.text(options["same_as"]), Hint: c.text(options["hint"]), place: c.placeOf(p.key)}
	spelled, f.Optional = strings.CutPrefix(spelled, "optional ")
	if spelled == "signed money" {
		spelled, f.Signed, f.Optional = "money", true, true
	}
	if spelled == "money or zero" {
		spelled, f.OrZero = "money", true
	}
	if f.Type = FieldType(spelled); !slices.Contains(fieldTypes, f.Type) {
		c.fail(options["type"], "%q is not a type of field: give id, text, currency, money, money or zero, signed money, "+
			"integer, boolean, time, list or lines, with `optional` in front if an event may leave it out", options["type"].Value)
	}
	f.Name, f.mustSource, f.IfZero = c.fieldName(p.key, f.Type), options["must"], c.text(options["if_zero"])

	switch {
	case !topLevel && (f.Type == ListField || f.Type == LinesField || f.mustSource != nil || f.SameAs+f.IfZero != ""):
		c.fail(p.key, "the fields of a list cannot be lists, or have must, same_as or if_zero")
	case f.In != "" && f.Type != MoneyField:
		c.fail(options["in"], "only money is in a currency")
	case (f.Type == ListField) != (options["fields"] != nil):
		c.fail(p.key, "a list, and only a list, has fields: write {type: list, fields: {amount: money}}")
	case f.Type == ListField:
		f.Items = c.fields(nil, options["fields"], false)
	}
	return f
}

// completeFields gives a type the currency that its money needs, and checks the fields that refer to others.
func (c *compiler) completeFields(t *Type, fixedCurrency *yaml.Node, needsCurrency bool) {
	for _, f := range t.Fields {
		if t.Kind != nil && !t.Kind.ScopeOnly && f.Name == t.Kind.IDField() {
			panic(f.fault("%s is the id of the subject, and needs no declaration", f.Name))
		}
		if f.SameAs != "" && (f.Type != IDField || !t.hasID(f.SameAs)) {
			panic(f.fault("same_as copies one id to another, and %s has no other id %q", t.Name, f.SameAs))
		}
		money := t.Field(f.IfZero)
		if f.IfZero != "" && (f.Type != BooleanField || !f.Optional || money == nil || money.Type != MoneyField) {
			panic(f.fault("if_zero is for an optional boolean, and names a money field of %s", t.Name))
		}
		for _, money := range append([]*Field{f}, f.Items...) {
			_, isCode := c.rules.Assets.Exponent(money.In)
			switch in, inItem := t.Field(money.In), fieldNamed(f.Items, cmp.Or(money.In, "currency")); {
			case money.Type != MoneyField:
			case inItem != nil && inItem.Type == CurrencyField:
				money.In = ItemPrefix + inItem.Name
			case money.In == "" || money.In == "currency" || fixedCurrency != nil && money.In == c.currencyCode(fixedCurrency):
				money.In, needsCurrency = "", true
			case isCode:
			case in == nil || in.Type != CurrencyField:
				panic(money.fault("%s is in %q, which is not a currency, an asset or a field of type currency", money.Name, money.In))
			}
		}
	}

	currency := t.Field("currency")
	if currency == nil && (needsCurrency || fixedCurrency != nil) {
		currency = &Field{Name: "currency", Type: CurrencyField, place: t.place}
		t.Fields = append(t.Fields, currency)
	}
	if fixedCurrency != nil {
		currency.Only = c.currencyCode(fixedCurrency)
	}
	if needsCurrency && t.kept("currency") == nil {
		currency.Optional = false // there is no subject to take it from
	}
}

func (t *Type) hasID(name string) bool {
	f := t.Field(name)
	return f != nil && f.Type == IDField && f.SameAs == "" || t.Kind != nil && name == t.Kind.IDField()
}

func (c *compiler) currencyCode(node *yaml.Node) string {
	code := strings.ToUpper(c.text(node))
	if _, known := c.rules.Assets.Exponent(code); !known {
		c.fail(node, "%q is not a currency: declare it under assets", node.Value)
	}
	return code
}
