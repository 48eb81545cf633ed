package api

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"ledger/internal/store/approvals"
)

// Caller is the name and role behind a token.
type Caller struct {
	Name string
	Role string
	// Merchant is the only one that the token may read, if its role is merchant.
	Merchant string
}

const (
	merchant = "merchant"
	reader   = "reader"
	producer = "producer"
	operator = "operator"
)

// Each role includes the rights of the roles before it.
var roles = []string{reader, producer, operator}

func (c Caller) needs(what, role string) error {
	if slices.Index(roles, c.Role) < slices.Index(roles, role) {
		return problem(http.StatusForbidden, "%s needs the role %s, and %q is a %s", what, role, c.Name, c.Role)
	}
	return nil
}

// roleToPost gives the role that a POST route needs. A reconciliation and a report change nothing.
func roleToPost(path string) string {
	switch {
	case path == eventsPath:
		return producer
	case path == "/v1/reconciliations", strings.HasPrefix(path, reportsPath):
		return reader
	}
	return operator
}

const eventsPath = "/v1/events"

// Tokens finds callers by the hash of their secret, so the time that a lookup takes says nothing about the secret.
type Tokens map[[sha256.Size]byte]Caller

// ParseTokens reads "name:role:secret,…". Its errors never quote a token.
func ParseTokens(list string) (Tokens, error) {
	tokens := Tokens{}
	for i, token := range strings.FieldsFunc(list, func(c rune) bool { return c == ',' || c == '\n' }) {
		parts := strings.SplitN(strings.TrimSpace(token), ":", 3)
		if len(parts) == 1 && parts[0] == "" {
			continue
		}
		caller, valid := parseCaller(parts)
		if !valid {
			return nil, fmt.Errorf("token %d is not name:role:secret, with a role of %s or merchant=ID", i+1,
				strings.Join(roles, ", "))
		}
		hash := sha256.Sum256([]byte(parts[2]))
		if _, taken := tokens[hash]; taken {
			return nil, fmt.Errorf("token %d has the same secret as an earlier one", i+1)
		}
		tokens[hash] = caller
	}
	return tokens, nil
}

// Operators counts the names that can approve an entry.
func (t Tokens) Operators() int {
	names := map[string]bool{}
	for _, caller := range t {
		if caller.Role == operator && caller.Name != approvals.Anonymous {
			names[strings.ToLower(caller.Name)] = true
		}
	}
	return len(names)
}

// parseCaller reads the parts of a token. A merchant's id is percent-encoded, since it may hold a colon or a comma.
func parseCaller(parts []string) (_ Caller, valid bool) {
	if len(parts) != 3 || slices.Contains(parts, "") {
		return Caller{}, false
	}
	role, encoded, limited := strings.Cut(parts[1], "=")
	id, err := url.PathUnescape(encoded)
	caller := Caller{Name: parts[0], Role: strings.ToLower(role), Merchant: id}
	return caller, !limited && slices.Contains(roles, caller.Role) || caller.Role == merchant && id != "" && err == nil
}

// merchantsPath begins the only routes that a merchant's token reaches. Each of them checks the id.
const merchantsPath = "/v1/merchants/"

func (c Caller) onlyItsOwn() error {
	return problem(http.StatusForbidden, "this token may only read %s%s and the routes under it", merchantsPath,
		url.PathEscape(c.Merchant))
}

// IsLoopback reports whether a host, with or without a port, is a loopback address or name.
func IsLoopback(address string) bool {
	host := (&url.URL{Host: address}).Hostname()
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

var (
	publicPaths = []string{"/healthz", "/readyz", "/metrics", "/openapi.yaml"}
	crossOrigin = http.NewCrossOriginProtection()
)

type callerKey struct{}

func callerOf(r *http.Request) Caller { return r.Context().Value(callerKey{}).(Caller) }

func actor(r *http.Request) string { return callerOf(r).Name }

// authorize decides by method, so that a new route that changes something is closed by default.
func (s *Server) authorize(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reads := r.Method == http.MethodGet || r.Method == http.MethodHead
		if reads && slices.Contains(publicPaths, r.URL.Path) || isWebhook(r) { // a webhook has its signature
			next.ServeHTTP(w, r)
			return
		}
		caller, err := s.identify(r)
		if err == nil && caller.Role == merchant && (!reads || !strings.HasPrefix(r.URL.EscapedPath(), merchantsPath)) {
			err = caller.onlyItsOwn()
		}
		if err == nil && !reads {
			err = caller.needs("this", roleToPost(r.URL.EscapedPath()))
		}
		if err != nil {
			fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
	})
}

func (s *Server) identify(r *http.Request) (Caller, error) {
	if len(s.Tokens) == 0 {
		// Loopback keeps other machines out, but not a web page that the user's browser has open.
		if !IsLoopback(r.Host) || crossOrigin.Check(r) != nil {
			return Caller{}, problem(http.StatusForbidden, "without LEDGER_TOKENS the API answers only to localhost, and not to other sites")
		}
		return Caller{Name: approvals.Anonymous, Role: operator}, nil
	}
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	caller, known := s.Tokens[sha256.Sum256([]byte(strings.TrimSpace(secret)))]
	switch {
	case !strings.EqualFold(scheme, "Bearer"):
		return Caller{}, problem(http.StatusUnauthorized, "this needs a token: send Authorization: Bearer SECRET, or give the command --token")
	case !known:
		return Caller{}, problem(http.StatusUnauthorized, "the token is unknown: send only the secret part of name:role:secret")
	}
	return caller, nil
}
