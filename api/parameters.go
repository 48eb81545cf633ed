package api

import (
	"cmp"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-chi/chi/v5"
	"go.yaml.in/yaml/v4"
)

type parameter struct {
	Ref      string `yaml:"$ref"`
	Name, In string
	Schema   struct{ Type string }
}

// vocabulary is the names that the document gives to parameters and to the fields of requests.
type vocabulary struct {
	byRoute map[string][]parameter // by method and pattern
	known   map[string]bool        // folded
}

var names = sync.OnceValue(func() vocabulary {
	var document struct {
		Paths      map[string]map[string]struct{ Parameters []parameter }
		Components struct {
			Parameters map[string]parameter
			Schemas    map[string]struct{ Properties map[string]any }
		}
	}
	if err := yaml.Unmarshal(Document, &document); err != nil {
		panic(err) // it is compiled in
	}
	v := vocabulary{map[string][]parameter{}, map[string]bool{}}
	for pattern, operations := range document.Paths {
		for method, operation := range operations {
			route := strings.ToUpper(method) + " " + pattern
			for _, p := range operation.Parameters {
				p = cmp.Or(document.Components.Parameters[path.Base(p.Ref)], p)
				v.byRoute[route], v.known[fold(p.Name)] = append(v.byRoute[route], p), v.known[fold(p.Name)] || p.In == "query"
			}
		}
	}
	for name, schema := range document.Components.Schemas {
		for field := range schema.Properties {
			v.known[fold(field)] = v.known[fold(field)] || strings.HasSuffix(name, "Request")
		}
	}
	return v
})

var separators = strings.NewReplacer("_", "", "-", "", ".", "", " ", "", "[]", "")

// fold makes effective_at, effective-at and effectiveAt one name.
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

func parametersOf(router *chi.Mux, r *http.Request) (parameters []parameter, routed bool) {
	method := strings.Replace(r.Method, http.MethodHead, http.MethodGet, 1)
	pattern := router.Find(chi.NewRouteContext(), method, r.URL.EscapedPath())
	return names().byRoute[method+" "+pattern], pattern != ""
}

// checkQuery refuses a parameter that looks meant and would be passed over, since the reply would be of everything.
// It then adds the filters that the request's cursor remembers.
func checkQuery(router *chi.Mux) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery == "" || !strings.HasPrefix(r.URL.Path, "/v1/") || isWebhook(r) { // a processor may add its own
				next.ServeHTTP(w, r)
				return
			}
			query := r.URL.Query()
			parameters, routed := parametersOf(router, r)
			if err := cmp.Or(checkNames(query, parameters), recallFilters(query, parameters)); err != nil && routed {
				fail(w, r, err)
				return
			}
			r.URL.RawQuery = query.Encode()
			next.ServeHTTP(w, r)
		})
	}
}

func queryNames(parameters []parameter) (taken []string) {
	for _, p := range parameters {
		if p.In == "query" {
			taken = append(taken, p.Name)
		}
	}
	return taken
}

func checkNames(query url.Values, parameters []parameter) error {
	taken := queryNames(parameters)
	for _, name := range slices.Sorted(maps.Keys(query)) {
		switch meant := slices.IndexFunc(taken, func(own string) bool { return fold(own) == fold(name) }); {
		case slices.Contains(taken, name) || !names().known[fold(name)]:
		case meant >= 0:
			return problem(http.StatusBadRequest, "there is no parameter %q: write %s", name, taken[meant])
		case len(taken) == 0:
			return problem(http.StatusBadRequest, "this route takes nothing in its query, so %q would have no effect. "+
				"If this is a POST, put its fields in a JSON body", name)
		default:
			return problem(http.StatusBadRequest, "this route does not take %q: it takes %s", name, strings.Join(taken, ", "))
		}
	}
	return nil
}

// unreadable words the error of a parameter that the generated code cannot read.
func unreadable(router *chi.Mux, r *http.Request, err error) error {
	format, is := errors.AsType[*InvalidParamFormatError](err)
	if !is {
		return problem(http.StatusBadRequest, "%v", err)
	}
	name, wanted := format.ParamName, "one value"
	parameters, _ := parametersOf(router, r)
	if at := slices.IndexFunc(parameters, func(p parameter) bool { return p.Name == name }); at >= 0 {
		wanted = cmp.Or(map[string]string{"integer": "a whole number", "boolean": "true or false"}[parameters[at].Schema.Type], wanted)
	}
	return problem(http.StatusBadRequest, "%s is %.80q: give %s", name, cmp.Or(chi.URLParam(r, name), strings.Join(r.URL.Query()[name], ", ")), wanted)
}
