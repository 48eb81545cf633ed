package ledger

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Fields holds values by name. An empty or zero value is the same as none.
// Those that most events have get a place of their own, here and in the tables, because that is faster.
type Fields struct {
	MerchantID string
	Processor  string
	Currency   string
	Reference  string
	Amount     int64
	Fee        int64
	More       Values
}

// Values are strings, int64s, true, and lists of Values. A time is a string in RFC 3339.
type Values map[string]any

// fixedTypes are the fields that the tables and the API know, so that a rulebook cannot give them another type.
var fixedTypes = map[string]FieldType{
	"merchant_id": IDField, "processor": IDField, "reference": IDField, "from": IDField, "to": IDField,
	"currency": CurrencyField, "amount": MoneyField, "fee": MoneyField, "unsettled": MoneyField, "lines": LinesField,
}

func (f *Fields) textPlace(name string) *string {
	switch name {
	case "merchant_id":
		return &f.MerchantID
	case "processor":
		return &f.Processor
	case "currency":
		return &f.Currency
	case "reference":
		return &f.Reference
	}
	return nil
}

func (f *Fields) intPlace(name string) *int64 {
	switch name {
	case "amount":
		return &f.Amount
	case "fee":
		return &f.Fee
	}
	return nil
}

// Text gives a field that holds a string.
func (f *Fields) Text(name string) string {
	if place := f.textPlace(name); place != nil {
		return *place
	}
	text, _ := f.More[name].(string)
	return text
}

// Int gives a field that holds a number.
func (f *Fields) Int(name string) int64 {
	if place := f.intPlace(name); place != nil {
		return *place
	}
	return f.More.number(name)
}

// List gives the items of a list.
func (f *Fields) List(name string) []Values {
	items, _ := f.More[name].([]Values)
	return items
}

// SetText sets a field that holds a string.
func (f *Fields) SetText(name, text string) {
	if place := f.textPlace(name); place != nil {
		*place = text
	} else if text != f.Text(name) {
		f.Set(name, text)
	}
}

// SetInt sets a field that holds a number.
func (f *Fields) SetInt(name string, number int64) {
	if place := f.intPlace(name); place != nil {
		*place = number
	} else if number != f.Int(name) {
		f.Set(name, number)
	}
}

// Set sets a field in More. Fields are copied by value, so it never writes to the map that they may share.
func (f *Fields) Set(name string, value any) {
	if isNone(value) && f.More[name] == nil {
		return
	}
	more := make(Values, len(f.More)+1)
	maps.Copy(more, f.More)
	more.put(name, value)
	f.More = more
}

func (v Values) put(name string, value any) {
	if isNone(value) {
		delete(v, name)
	} else {
		v[name] = value
	}
}

func isNone(value any) bool {
	return value == "" || value == int64(0) || value == false || value == nil
}

func (v Values) number(name string) int64 {
	number, _ := v[name].(int64)
	return number
}

// All gives every field that has a value.
func (f *Fields) All() Values {
	all := Values{}
	maps.Copy(all, f.More)
	for _, name := range [...]string{"merchant_id", "processor", "currency", "reference"} {
		if text := f.Text(name); text != "" {
			all[name] = text
		}
	}
	for _, name := range [...]string{"amount", "fee"} {
		if number := f.Int(name); number != 0 {
			all[name] = number
		}
	}
	return all
}

// Text writes one value for people. A list is JSON.
func (v Values) Text(name string) string {
	switch value := v[name].(type) {
	case nil:
		return ""
	case string:
		return value
	case []Values:
		text, _ := json.Marshal(value, json.Deterministic(true)) // checked text and numbers cannot fail
		return string(text)
	default:
		return fmt.Sprint(value)
	}
}

// JSON is the values as they are stored, or nil if there are none. Equal values give equal bytes.
func (v Values) JSON() []byte {
	if len(v) == 0 {
		return nil
	}
	text, _ := json.Marshal(map[string]any(v), json.Deterministic(true)) // checked text and numbers cannot fail
	return text
}

// AppendMembers adds the values to a JSON object that is still open, in any order. It is for the tables that get a row for
// every event, where the library's reflection takes a tenth of the service's time.
func (v Values) AppendMembers(to []byte) []byte {
	for name, value := range v {
		if to[len(to)-1] != '{' {
			to = append(to, ',')
		}
		to = append(append(append(to, '"'), name...), `":`...) // the name of a field needs no escaping
		switch value := value.(type) {
		case string:
			to, _ = jsontext.AppendQuote(to, value) // checked text cannot fail
		case int64:
			to = strconv.AppendInt(to, value, 10)
		case []Values:
			to = append(to, '[')
			for i, item := range value {
				if i > 0 {
					to = append(to, ',')
				}
				to = append(item.AppendMembers(append(to, '{')), '}')
			}
			to = append(to, ']')
		default:
			to = fmt.Append(to, value)
		}
	}
	return to
}

// UnmarshalJSON reads numbers as int64, where the library would make floats of them.
func (v *Values) UnmarshalJSON(text []byte) error {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(text, &members); err != nil {
		return err
	}
	*v = make(Values, len(members))
	for name, member := range members {
		var err error
		switch member.Kind() {
		case '0':
			(*v)[name], err = unmarshal[int64](member)
		case '[':
			(*v)[name], err = unmarshal[[]Values](member)
		case '{':
			(*v)[name], err = unmarshal[Values](member)
		default:
			(*v)[name], err = unmarshal[any](member)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func unmarshal[T any](text []byte) (value T, err error) {
	err = json.Unmarshal(text, &value)
	return value, err
}
