package api

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
)

const (
	defaultLimit = 100
	maxLimit     = 1000
)

// cursor is where a page ends. Each list uses the fields that it needs.
type cursor struct {
	After    int64     `json:"a,omitzero"`
	Nth      int       `json:"n,omitzero"`
	Seal     int64     `json:"h,omitzero"`
	Account  string    `json:"k,omitzero"`
	Currency string    `json:"c,omitzero"`
	Seq      *int64    `json:"s,omitzero"`
	ByThen   time.Time `json:"e,omitzero"`
	Start    *int64    `json:"b,omitzero"`

	Running journal.Running `json:"r,omitzero"`
	Filters string          `json:"q,omitzero"` // the query of the list
}

var errCursor = problem(http.StatusBadRequest, "the cursor is not from this list: pass the value of next unchanged")

func parseCursor(text string) (c cursor, _ error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if text != "" && (err != nil || json.Unmarshal(raw, &c) != nil || !storable(c.Account+c.Currency)) {
		return c, errCursor
	}
	return c, nil
}

// rememberFilters puts a request's filters into the cursor of its reply, if that is a page with more to follow.
func rememberFilters(r *http.Request, reply any) {
	page := reflect.Indirect(reflect.ValueOf(reply))
	if page.Kind() != reflect.Struct || !page.FieldByName("Next").IsValid() {
		return
	}
	filters := r.URL.Query()
	maps.DeleteFunc(filters, func(name string, _ []string) bool {
		return name == "cursor" || name == "limit" || !names().known[fold(name)]
	})
	if next, _ := page.FieldByName("Next").Interface().(*string); next != nil {
		c, _ := parseCursor(*next) // it was just written
		c.Filters = filters.Encode()
		*next = c.String()
	}
}

// recallFilters adds to a query those filters of its cursor that it leaves out.
func recallFilters(query url.Values, parameters []parameter) error {
	c, _ := parseCursor(query.Get("cursor")) // the route refuses a wrong one
	filters, err := url.ParseQuery(c.Filters)
	if err != nil || !storable(fmt.Sprint(filters)) || checkNames(filters, parameters) != nil {
		return errCursor
	}
	for name, values := range filters {
		if query.Get(name) == "" {
			query[name] = values
		}
	}
	return nil
}

func (c cursor) String() string {
	text, _ := json.Marshal(c) // numbers, a time and text that came from Postgres cannot fail
	return base64.RawURLEncoding.EncodeToString(text)
}

func (c cursor) balanceKey() ledger.BalanceKey {
	return ledger.BalanceKey{Account: c.Account, Currency: c.Currency}
}

// page is the part of a list that a request asks for.
type page struct {
	cursor
	limit int
}

func readPage(limit *int, text string) (p page, err error) {
	if p.limit = *cmp.Or(limit, new(defaultLimit)); p.limit < 1 || p.limit > maxLimit {
		return p, problem(http.StatusBadRequest, "limit is %d: give 1 to %d", p.limit, maxLimit)
	}
	p.cursor, err = parseCursor(text)
	return p, err
}

// fetchLimit is the page size plus one. The extra item shows whether there is a next page.
func (p page) fetchLimit() int { return p.limit + 1 }

// cut trims the fetched items to the page size, and returns the cursor of the next page. It is for lists whose items
// are all small. The others are cut by size too, as they are read: see package paging.
func cut[T any](p page, items []T, after func(last T) cursor) ([]T, *string) {
	shown := items[:min(p.limit, len(items))]
	return shown, nextCursor(shown, len(items) > p.limit, after)
}

// nextCursor leads on from a page's last item, if more follow.
func nextCursor[T any](items []T, more bool, after func(last T) cursor) *string {
	if !more || len(items) == 0 {
		return nil
	}
	return new(after(items[len(items)-1]).String())
}

func each[T, V any](items []T, show func(T) V) []V {
	shown := make([]V, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return shown
}
