package console

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/rs/zerolog"

	"ledger/api"
)

// request is one request to the console.
type request struct {
	*console
	session
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	form  url.Values // what was posted
}

func refuse(status int, format string, args ...any) error {
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: fmt.Sprintf(format, args...)}
}

func isNotFound(err error) bool {
	problem, ok := errors.AsType[*api.Problem](err)
	return ok && problem.Status == http.StatusNotFound
}

// parseTemplates joins each page with the layout and the parts that pages share.
func parseTemplates(rules rulebook) map[string]*template.Template {
	shared := template.Must(template.New("layout.html").Funcs(functions).Funcs(rules.functions()).ParseFS(files, "pages/shared/*.html"))
	names, _ := fs.Glob(files, "pages/*.html") // fails only for a bad pattern
	pages := map[string]*template.Template{}
	for _, name := range names {
		pages[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(files, name))
	}
	return pages
}

// frame is what a template is given.
type frame struct {
	Page       any
	Problem    *api.Problem
	User       api.Caller
	Operator   bool
	CanSignOut bool
	Path       string
	Query      url.Values
	Form       url.Values
}

// With is this page's address with some parameters changed, from the start of its list.
func (f frame) With(pairs ...string) string { return f.At(f.Path, pairs...) }

// At is like With for another path.
func (f frame) At(path string, pairs ...string) string {
	query := maps.Clone(f.Query)
	query.Del("cursor")
	return address(path, query, pairs...)
}

// Paged joins a list's next cursor with the frame, for the template "pager".
func (f frame) Paged(next *string) (links struct{ First, Next string }) {
	if f.Query.Get("cursor") != "" {
		links.First = f.With()
	}
	if next != nil {
		links.Next = f.With("cursor", *next)
	}
	return links
}

// show answers with a page. A refusal goes above it, so that its form comes back as it was filled in.
func (req *request) show(name string, page any, refusal error) error {
	req.render(name, page, refusal)
	return nil
}

func (req *request) render(name string, page any, refusal error) {
	f := frame{
		Page: page, User: req.Caller, Operator: req.isOperator(), CanSignOut: req.secret != "", Path: req.r.URL.EscapedPath(), Query: req.query, Form: req.form,
	}
	status := http.StatusOK
	if refusal != nil {
		f.Problem = req.problemOf(refusal)
		status = f.Problem.Status
	}
	var html bytes.Buffer
	if err := req.templates[name].Execute(&html, f); err != nil {
		http.Error(req.w, req.problemOf(err).Detail, http.StatusInternalServerError)
		return
	}
	req.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	req.w.WriteHeader(status)
	_, _ = req.w.Write(bytes.ToValidUTF8(html.Bytes(), []byte("\uFFFD")))
}

// inOurWords turns the flags and parameters that the API names into the fields of our forms.
var inOurWords = strings.NewReplacer(
	"--date-order dmy or mdy", "the date order, under Options", "--time-zone", "the time zone under Options",
	"--encoding windows-1252", "the encoding windows-1252, under Options", "--date-column", "the date column, under Options",
	"--id-column", "under Options", "--layout", "a layout, under Options", "--processor", "the processor, under Options",
	"; with curl, send it by --data-binary", "", ": /v1/balances lists the accounts", "", ": /v1/rules lists them", "",
	"; if it has a CloudEvents source, give that too", "", "pass the value of next unchanged", "go back to its first page",
	`since is "`, `the start is "`, `until is "`, `the end is "`, `effective_at is "`, `the time is "`, `through_seq is `, `the entry is `,
)

// problemOf keeps the text of an error that is not the API's in the log.
func (req *request) problemOf(err error) *api.Problem {
	if problem, ok := errors.AsType[*api.Problem](err); ok {
		return &api.Problem{Status: problem.Status, Title: problem.Title, Detail: inOurWords.Replace(problem.Detail)}
	}
	zerolog.Ctx(req.r.Context()).Error().Err(err).Str("path", req.r.URL.EscapedPath()).Msg("a page of the console failed")
	const status = http.StatusInternalServerError
	return &api.Problem{Status: status, Title: http.StatusText(status), Detail: "the page could not be made, and the service's log says why"}
}

func (req *request) redirect(address string) error {
	http.Redirect(req.w, req.r, address, http.StatusSeeOther)
	return nil
}

// link is an address whose parameters are given as name, value, name, value. Empty ones are left out.
func link(path string, pairs ...string) string { return address(path, url.Values{}, pairs...) }

func address(path string, query url.Values, pairs ...string) string {
	for i := 0; i+1 < len(pairs); i += 2 {
		query.Set(pairs[i], pairs[i+1])
	}
	maps.DeleteFunc(query, func(name string, _ []string) bool { return query.Get(name) == "" })
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}
