package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// readContent reads the fields that the rulebook declares for a type. All others are passed over.
func (r *reader) readContent(e *ledger.Event, rule *ledger.Type, m *broker.Message, inheritedCurrency string) {
	if rule.Kind != nil {
		subject := field(rule.Kind.IDField())
		if !r.has(subject) && len(m.Key) > 0 && !rule.Kind.ScopeOnly {
			r.readRecordKey(subject, m, e.ID)
		}
		if id := r.id(subject); id != "" {
			e.Subject = ledger.Subject{Kind: rule.Kind.Name, ID: id}
		} else if !rule.Kind.ScopeOnly { // that one is a field too, and is refused as such
			r.invalid(subject, "send it in the body or as the record's key")
		}
	}
	currencyOf := func(in string) string {
		if in == "" {
			return cmp.Or(e.Currency, inheritedCurrency)
		}
		if rule.Field(in) == nil {
			return in // a code
		}
		if e.Text(in) == "" {
			r.invalid(field(in), r.currencyAdvice())
		}
		return e.Text(in)
	}
	r.readFields(rule.Fields, &e.Fields, currencyOf, func(list *ledger.Field) { r.readList(list, &e.Fields, currencyOf) })
	if rule.Field(string(lines)) != nil {
		r.readLines(e)
	}
	if len(rule.IfShort) > 0 {
		r.readIfShort(e, rule.IfShort)
	}
	if rule.OperatorOnly {
		e.PostedBy, e.Memo = r.id(postedBy), r.memo()
	}

	if r.refusal == nil {
		var failed *ledger.Field
		if failed, r.refusal = rule.Validate(e); failed != nil {
			r.invalid(field(failed.Name), failed.Requirement())
		}
	}
}

// memo is not content, so like metadata it makes no conflict, and any value is kept as text.
func (r *reader) memo() string {
	text := strings.ToValidUTF8(string(rawjson.Unquote(r.get(memo).value)), "\uFFFD")
	return strings.ReplaceAll(text, "\x00", "\uFFFD")
}

// readFields reads those of an event or of an item in a list. Amounts come last, since they need their currency.
// An item has no lists. Passing readList in, and not calling it, keeps the reader off the heap.
func (r *reader) readFields(declared []*ledger.Field, into *ledger.Fields, currencyOf func(in string) string, readList func(*ledger.Field)) {
	for _, d := range declared {
		if !d.Optional || d.SameAs != "" || d.Only != "" || r.has(field(d.Name)) {
			r.readPlain(d, into)
		}
	}
	for _, d := range declared {
		switch f := field(d.Name); {
		case d.Type == ledger.ListField:
			readList(d)
		case d.Type == ledger.MoneyField && r.has(f):
			into.SetInt(d.Name, r.money(f, currencyOf(d.In)))
		}
	}
	for _, d := range declared {
		if d.IfZero != "" && r.has(field(d.IfZero)) && into.Int(d.IfZero) == 0 {
			into.Set(d.Name, true)
		}
		if d.Type != ledger.MoneyField || d.Signed {
			continue
		}
		switch amount := into.Int(d.Name); {
		case d.OrZero && !r.has(field(d.Name)):
			r.invalid(field(d.Name), d.Advice("send a positive amount, or 0 if no money is involved"))
		case amount <= 0 && !d.Optional && !d.OrZero:
			r.invalid(field(d.Name), d.Advice("send a positive amount; the type says which way it moves"))
		case amount < 0:
			r.invalid(field(d.Name), d.Advice("send zero or more; the type says which way it moves"))
		}
	}
}

// readPlain reads a field that holds no money.
func (r *reader) readPlain(d *ledger.Field, into *ledger.Fields) {
	f := field(cmp.Or(d.SameAs, d.Name))
	switch d.Type {
	case ledger.IDField:
		into.SetText(d.Name, r.id(f))
	case ledger.TextField:
		into.SetText(d.Name, r.text(f, ledger.MaxTextBytes))
	case ledger.CurrencyField:
		code := cmp.Or(r.currency(f), d.Only)
		if into.SetText(d.Name, code); d.Only != "" && code != d.Only {
			r.invalid(f, "this type is always in "+d.Only)
		} else if code == "" && !d.Optional {
			r.invalid(f, d.Advice(r.currencyAdvice()))
		}
		return
	case ledger.IntegerField:
		into.SetInt(d.Name, r.integer(f))
	case ledger.BooleanField:
		into.Set(d.Name, r.boolean(f))
	case ledger.TimeField:
		if moment := r.time(f); !moment.IsZero() {
			into.SetText(d.Name, moment.Format(time.RFC3339Nano))
		}
	default:
		return
	}
	if !d.Optional && !r.has(f) {
		r.invalid(f, d.Advice("this type needs it"))
	}
}

func (r *reader) readList(d *ledger.Field, into *ledger.Fields, currencyOf func(in string) string) {
	f := field(d.Name)
	objects := r.elements(f, d.Name+" has more than %d items")
	if list := r.value(f); list != nil && list.Kind() != '[' || len(objects) == 0 && !d.Optional {
		r.invalid(f, d.Advice("send a list of one or more objects"))
	}
	if len(objects) == 0 {
		return
	}
	items, part := make([]ledger.Values, 0, len(objects)), new(reader)
	for i, object := range objects {
		*part = reader{settings: r.settings, majorUnits: r.majorUnits, decimals: r.decimals}
		if object.Kind() != '{' || part.readObject(object, r.settings.Rules) != nil {
			part.refuse(ledger.Invalid, "%s is not an object", show(object))
		}
		var item ledger.Fields
		itemCurrency := func(in string) string {
			name, own := strings.CutPrefix(in, ledger.ItemPrefix)
			if !own {
				return currencyOf(in)
			}
			if item.Text(name) == "" {
				part.invalid(field(name), r.currencyAdvice())
			}
			return item.Text(name)
		}
		if part.readFields(d.Items, &item, itemCurrency, nil); part.refusal != nil {
			r.refuse(part.refusal.Reason, "%s, item %d: %s", d.Name, i+1, part.refusal.Message)
			return
		}
		items = append(items, item.All())
	}
	into.Set(d.Name, items)
}

// elements gives those of a list. Of any other value, or of a list that is too long, it gives none.
func (r *reader) elements(f field, tooMany string) (objects []jsontext.Value) {
	if list := r.value(f); list.Kind() == '[' {
		// The list was parsed with the body, so it has no syntax error.
		_ = rawjson.EachMember(list, func(_ []byte, object jsontext.Value) {
			if len(objects) <= ledger.MaxLines {
				objects = append(objects, object)
			}
		})
	}
	if len(objects) > ledger.MaxLines {
		r.refuse(ledger.TooLarge, tooMany, ledger.MaxLines)
		return nil
	}
	return objects
}

func (r *reader) readIfShort(e *ledger.Event, choices []ledger.IfShort) {
	if e.IfShort = cmp.Or(ledger.IfShort(strings.ToLower(r.id(ifShort))), choices[0]); !slices.Contains(choices, e.IfShort) {
		r.invalid(ifShort, "send "+strings.ReplaceAll(strings.Trim(fmt.Sprint(choices), "[]"), " ", " or "))
	}
}
