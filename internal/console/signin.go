package console

import (
	"crypto/sha256"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// maxFormBytes holds the largest correction that the API takes, percent-encoded.
const maxFormBytes = 2 << 20

func withForm(handle handler) handler {
	return func(req *request) error {
		req.r.Body = http.MaxBytesReader(req.w, req.r.Body, maxFormBytes)
		err := req.r.ParseForm()
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return refuse(http.StatusRequestEntityTooLarge, "the form is too large: go back, and shorten it (an event has at most 256 KiB)")
		}
		if err != nil {
			return refuse(http.StatusBadRequest, "the form could not be read: %v", err)
		}
		req.form = req.r.PostForm
		return handle(req)
	}
}

func signedIn(handle handler) handler {
	return func(req *request) error {
		switch here := req.r.URL.RequestURI(); {
		case req.Name != "":
			return handle(req)
		case req.r.Method == http.MethodPost:
			// A redirect would lose what was typed, and this page shows it.
			return req.show("signin", here, refuse(http.StatusUnauthorized, "your session has ended, so nothing was done"))
		default:
			return req.redirect(link("/sign-in", "next", here))
		}
	}
}

// asOperator refuses a reader early, to avoid a half-drawn page. The API would refuse them in any case.
func asOperator(handle handler) handler {
	return withForm(signedIn(func(req *request) error {
		if !req.isOperator() {
			return refuse(http.StatusForbidden, "this needs the role operator, and %q is a %s", req.Name, req.Role)
		}
		return handle(req)
	}))
}

// ownPage matches local paths only. A browser would read //host or /\host as another site.
var ownPage = regexp.MustCompile(`^/([a-z][\w/%-]*)?(\?[!-~]*)?$`)

func nextPage(wanted string) string {
	if ownPage.MatchString(wanted) {
		return wanted
	}
	return "/"
}

func showSignIn(req *request) error {
	next := nextPage(req.query.Get("next"))
	if req.Name != "" {
		return req.redirect(next)
	}
	return req.show("signin", next, nil)
}

func signIn(req *request) error {
	secret, next := strings.TrimSpace(req.form.Get("token")), nextPage(req.form.Get("next"))
	if _, known := req.tokens[sha256.Sum256([]byte(secret))]; !known {
		return req.show("signin", next, refuse(http.StatusUnauthorized, "that token is unknown: give only the secret, without its name and role"))
	}
	req.setCookie(seal(secret, time.Now().Add(sessionLength)), int(sessionLength.Seconds()))
	return req.redirect(next)
}

func signOut(req *request) error {
	req.setCookie("", -1)
	return req.redirect("/sign-in")
}

// setCookie is Lax and not Strict, so that a link in an alert opens its page.
func (req *request) setCookie(value string, maxAge int) {
	// TLS may end at a proxy, but a browser's POST names the scheme that it used.
	https := strings.HasPrefix(req.r.Header.Get("Origin"), "https://") || req.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(req.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: https, SameSite: http.SameSiteLaxMode,
	})
}
