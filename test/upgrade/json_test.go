package upgrade

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ledger/test/testkit"
)

// parse reads JSON without a schema. Numbers keep their digits, since totals do not fit a float.
func parse(t *testing.T, body string) (document any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		t.Fatalf("%v in %.500q", err, body)
	}
	return document
}

func field(document any, name string) any {
	object, _ := document.(map[string]any)
	return object[name]
}

// text is a field as a string, and is empty if the field is absent or null.
func text(document any, name string) string {
	if value := field(document, name); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

func list(document any, name string) []any {
	items, _ := field(document, name).([]any)
	return items
}

func number(t *testing.T, value any) int {
	t.Helper()
	n, err := strconv.Atoi(fmt.Sprint(value))
	testkit.Check(t, err)
	return n
}

// broken lists where today's document does not hold what the released one did. Objects may have new fields.
// A field that is named in loose must still be there with its JSON type, but may have another value.
func broken(path string, released, today any, loose []string) (found []string) {
	if reflect.TypeOf(released) != reflect.TypeOf(today) {
		return []string{fmt.Sprintf("%s was %#v, and is %#v", path, released, today)}
	}
	switch was := released.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(was)) {
			is, there := today.(map[string]any)[name]
			switch {
			case !there:
				found = append(found, path+"."+name+" is gone")
			case !slices.Contains(loose, name) || reflect.TypeOf(was[name]) != reflect.TypeOf(is):
				found = append(found, broken(path+"."+name, was[name], is, loose)...)
			}
		}
	case []any:
		is := today.([]any)
		if len(is) != len(was) {
			return []string{fmt.Sprintf("%s had %d items, and has %d", path, len(was), len(is))}
		}
		for i := range was {
			found = append(found, broken(fmt.Sprintf("%s[%d]", path, i), was[i], is[i], loose)...)
		}
	default:
		if released != today {
			return []string{fmt.Sprintf("%s was %#v, and is %#v", path, released, today)}
		}
	}
	return found
}

// report fails the test with the first few differences, since one mistake can show in thousands of places.
func report(t *testing.T, what string, differences []string) {
	t.Helper()
	if count := len(differences); count > 0 {
		t.Errorf("%s: %d differences from the release:\n%.6000s", what, count, strings.Join(differences[:min(count, 20)], "\n"))
	}
}
