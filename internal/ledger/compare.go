package ledger

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// commonFields are compared first, in this order.
var commonFields = []string{"merchant_id", "processor", "currency", "reference", "from", "to", "amount", "fee", "unsettled"}

// Differences names the fields in which c, of this type, departs from content that was booked. What c leaves out it
// would have inherited from its subject, so that is no difference.
func (t *Type) Differences(c, booked *Content) []string {
	var names []string
	if c.Type != booked.Type {
		names = append(names, "type")
	}
	if c.Subject != booked.Subject && !t.Reverses() { // a reversal is stored under the subject of its target
		for _, kind := range slices.Compact(slices.Sorted(slices.Values([]string{c.Subject.Kind, booked.Subject.Kind}))) {
			if kind != "" {
				names = append(names, kind+"_id")
			}
		}
	}
	inherited := func(name string) bool { return c.Text(name) == "" && t.kept(name) != nil }
	for _, name := range commonFields {
		if (c.Text(name) != booked.Text(name) || c.Int(name) != booked.Int(name)) && !inherited(name) {
			names = append(names, name)
		}
	}
	for _, name := range ownNames(c.More, booked.More) {
		if !reflect.DeepEqual(c.More[name], booked.More[name]) && !inherited(name) {
			names = append(names, name)
		}
	}
	if !slices.Equal(sorted(c.Lines), sorted(booked.Lines)) {
		names = append(names, "lines")
	}
	return names
}

// ownNames lists, in order, the names in some values that are not among the commonFields.
func ownNames(all ...Values) (names []string) {
	for _, values := range all {
		for name := range values {
			if !slices.Contains(commonFields, name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// DiffersOnlyInAmounts reports whether c is the booked content with nothing but its numbers changed.
func (t *Type) DiffersOnlyInAmounts(c, booked *Content) bool {
	bare := func(c Content) *Content {
		c.Amount, c.Fee, c.More, c.Lines = 0, 0, withoutNumbers(c.More), slices.Clone(c.Lines)
		for i := range c.Lines {
			c.Lines[i].Amount = 0
		}
		return &c
	}
	return len(t.Differences(bare(*c), bare(*booked))) == 0
}

func withoutNumbers(values Values) Values {
	bare := maps.Clone(values)
	for name, value := range values {
		switch value := value.(type) {
		case int64:
			delete(bare, name)
		case []Values:
			items := make([]Values, len(value))
			for i, item := range value {
				items[i] = withoutNumbers(item)
			}
			bare[name] = items
		}
	}
	return bare
}

// sorted gives lines in one fixed order, since the order in which they were sent means nothing.
func sorted(lines []Line) []Line {
	if len(lines) == 0 {
		return nil
	}
	return slices.SortedFunc(slices.Values(lines), func(a, b Line) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Currency, b.Currency), cmp.Compare(a.Amount, b.Amount))
	})
}
