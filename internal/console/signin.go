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
	return func(v *visit) error {
		v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
		err := v.r.ParseForm()
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return refuse(http.StatusRequestEntityTooLarge, "the form is too large: go back, and shorten it (an event has at most 256 KiB)")
		}
		if err != nil {
			return refuse(http.StatusBadRequest, "the form could not be read: %v", err)
		}
		v.form = v.r.PostForm
		return handle(v)
	}
}

func signedIn(handle handler) handler {
	return func(v *visit) error {
		switch here := v.r.URL.RequestURI(); {
		case v.Name != "":
			return handle(v)
		case v.r.Method == http.MethodPost:
			// A redirect would lose what was typed, and this page shows it.
			return v.show("signin", here, refuse(http.StatusUnauthorized, "your session has ended, so nothing was done"))
		default:
			return v.redirect(link("/sign-in", "next", here))
		}
	}
}

// asOperator spares a reader a half-drawn page. The API would refuse them in any case.
func asOperator(handle handler) handler {
	return withForm(signedIn(func(v *visit) error {
		if !v.isOperator() {
			return refuse(http.StatusForbidden, "this needs the role operator, and %q is a %s", v.Name, v.Role)
		}
		return handle(v)
	}))
}

// ownPage matches addresses that no browser can take for another site's, as it would //host or /\host.
var ownPage = regexp.MustCompile(`^/([a-z][\w/%-]*)?(\?[!-~]*)?$`)

func nextPage(wanted string) string {
	if ownPage.MatchString(wanted) {
		return wanted
	}
	return "/"
}

func showSignIn(v *visit) error {
	next := nextPage(v.query.Get("next"))
	if v.Name != "" {
		return v.redirect(next)
	}
	return v.show("signin", next, nil)
}

func signIn(v *visit) error {
	secret, next := strings.TrimSpace(v.form.Get("token")), nextPage(v.form.Get("next"))
	if _, known := v.tokens[sha256.Sum256([]byte(secret))]; !known {
		return v.show("signin", next, refuse(http.StatusUnauthorized, "that is no token of this service: give only the secret, without its name and role"))
	}
	v.setCookie(seal(secret, time.Now().Add(sessionLength)), int(sessionLength.Seconds()))
	return v.redirect(next)
}

func signOut(v *visit) error {
	v.setCookie("", -1)
	return v.redirect("/sign-in")
}

// setCookie is Lax and not Strict, so that a link in an alert opens its page.
func (v *visit) setCookie(value string, maxAge int) {
	// TLS ends at a proxy, but a browser's post names the scheme that it used.
	https := strings.HasPrefix(v.r.Header.Get("Origin"), "https://") || v.r.Header.Get("X-Forwarded-Proto") == "https"
	http.SetCookie(v.w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, Secure: https, SameSite: http.SameSiteLaxMode,
	})
}
