// Package console serves the operators' web pages. It is an in-process client of the API: every page is built from calls
// with the signed-in user's token, so the console has no SQL and no permissions of its own.
package console

import (
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/ledger"
)

//go:embed pages static
var files embed.FS

const securityPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

var crossOrigin = http.NewCrossOriginProtection()

type console struct {
	routes    http.Handler
	tokens    api.Tokens
	rules     rulebook
	templates map[string]*template.Template
}

// handler answers one request. If it returns an error it has written nothing, and an error page is shown.
type handler func(*request) error

// Around serves the console, and passes all other requests to the API.
func Around(routes http.Handler, tokens api.Tokens, rules func() *ledger.Rulebook) http.Handler {
	c := &console{routes, tokens, rules, parseTemplates(rules)}
	pages := c.pages()
	notFound := c.guard(signedIn(func(*request) error { return refuse(http.StatusNotFound, "the console has no such page") }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, pattern := pages.Handler(r); {
		case belongsToAPI(r.URL.Path):
			routes.ServeHTTP(w, r)
		case pattern != "":
			pages.ServeHTTP(w, r)
		case strings.Contains(r.Header.Get("Accept"), "text/html"):
			notFound.ServeHTTP(w, r)
		default:
			routes.ServeHTTP(w, r)
		}
	})
}

func belongsToAPI(path string) bool {
	return strings.HasPrefix(path, "/v1/") || slices.Contains([]string{"/healthz", "/readyz", "/metrics", "/openapi.yaml"}, path)
}

// pages keeps producers' ids in the query, because a browser would resolve a path segment such as "..", even encoded.
func (c *console) pages() *http.ServeMux {
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /static/{file}":      serveStatic,
		"GET /sign-in":            showSignIn,
		"POST /sign-in":           withForm(signIn),
		"POST /sign-out":          signOut,
		"GET /{$}":                signedIn(showOverview),
		"GET /search":             signedIn(search),
		"GET /letters":            signedIn(showLetters),
		"POST /letters":           asOperator(previewBulk),
		"GET /letters/{id}":       signedIn(showLetter),
		"POST /letters/{id}":      asOperator(actOnLetter),
		"GET /letters/{id}/raw":   signedIn(downloadLetter),
		"GET /replays/{id}":       signedIn(showBulk),
		"POST /replays/{id}":      asOperator(actOnBulk),
		"GET /accounts":           signedIn(showAccounts),
		"GET /account":            signedIn(showAccount),
		"GET /exports/{report}":   signedIn(downloadExport),
		"GET /merchant":           signedIn(showMerchant),
		"GET /merchant/statement": signedIn(downloadStatement),
		"GET /merchant/payout":    signedIn(showPayoutLines),
		"GET /payment":            signedIn(showSubject(ledger.PaymentKind)),
		"GET /payout":             signedIn(showSubject(ledger.PayoutKind)),
		"GET /subject":            signedIn(showSubject("")),
		"GET /event":              signedIn(showEvent),
		"POST /event":             asOperator(redactEvent),
		"GET /unsettled":          signedIn(showUnsettled),
		"GET /reconcile":          signedIn(showReconcile),
		"POST /reconcile":         signedIn(uploadFile),
		"GET /reconcile/compare":  signedIn(showCompare),
		"POST /reconcile/compare": signedIn(compare),
		"GET /previews/{id}":      signedIn(showPreview),
		"POST /previews/{id}":     asOperator(importPreview),
		"GET /imports":            signedIn(showImports),
		"GET /imports/{id}":       signedIn(showImport),
		"GET /differences":        signedIn(showDifferences),
		"GET /differences/{id}":   signedIn(showDifference),
		"POST /differences/{id}":  asOperator(actOnDifference),
		"GET /periods":            signedIn(showPeriods),
		"GET /periods/{month}":    signedIn(showPeriod),
		"POST /periods/{month}":   asOperator(actOnPeriod),
		"GET /late":               signedIn(showLate),
		"GET /reports/{report}":   signedIn(showReport),
		"POST /reports/{report}":  signedIn(convertReport),
		"GET /journal":            signedIn(showJournalForm),
		"POST /journal":           asOperator(postJournal),
		"GET /gaps":               signedIn(showGaps),
		"POST /gaps":              asOperator(acknowledgeGap),
		"GET /audit":              signedIn(showAudit),
	} {
		mux.Handle(pattern, c.guard(handle))
	}
	return mux
}

// guard is the middleware for every console request.
func (c *console) guard(handle handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", securityPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		if len(c.tokens) == 0 && !api.IsLoopback(r.Host) {
			http.Error(w, "Without LEDGER_TOKENS the console answers only to localhost.", http.StatusForbidden)
			return
		}
		if crossOrigin.Check(r) != nil {
			http.Error(w, "This form was sent from another site, so nothing was done.", http.StatusForbidden)
			return
		}
		req := &request{console: c, w: w, r: r, query: r.URL.Query(), session: c.sessionOf(r)}
		if err := handle(req); err != nil {
			req.render("failure", nil, err)
		}
	})
}

func serveStatic(req *request) error {
	http.ServeFileFS(req.w, req.r, files, "static/"+req.r.PathValue("file"))
	return nil
}
