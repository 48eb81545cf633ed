package console

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"ledger/test/testkit"
)

func stayPut(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

func TestSigningIn(t *testing.T) {
	w, service := serve(t, capture("e1", 100))
	u := stranger(t, service)
	door := u.get("/payment?id=pay_e1").expect(200, "Sign in")
	if wrong := u.post("/sign-in", "token", "mistyped-secret").expect(401, "token is unknown"); strings.Contains(wrong.body, "mistyped") {
		t.Error("the page repeats a secret")
	}
	u.post("/sign-in", "token", readerSecret, "next", door.field("next")).expect(200, "pay_e1", "finance · reader")
	u.get("/v1/status").expect(401)

	// Cookies ignore ports, so this is the same browser behind a load balancer.
	u.base = w.Serve(tokens).URL
	u.get("/audit").expect(200, "finance · reader")
	u.post("/sign-out").expect(200, "Sign in")
	u.get("/audit").expect(200, "Sign in")

	for _, elsewhere := range []string{"//ledger.example", `/\ledger.example`, "https://ledger.example", "/\t/ledger.example", "/a/..//ledger.example"} {
		u.client.CheckRedirect = stayPut
		testkit.Equal(t, elsewhere, u.post("/sign-in", "token", readerSecret, "next", elsewhere).header.Get("Location"), "/")
	}
	if strings.Contains(service.Said(), "secret") {
		t.Error(service.Said())
	}
}

func TestTheCookie(t *testing.T) {
	_, service := serve(t)
	u := &user{t, service.URL, &http.Client{CheckRedirect: stayPut}}
	overHTTPS := "Origin: " + strings.Replace(service.URL, "http:", "https:", 1)
	for header, secure := range map[string]bool{"Origin: " + service.URL: false, overHTTPS: true, "X-Forwarded-Proto: https": true} {
		cookie, err := http.ParseSetCookie(u.send(http.MethodPost, "/sign-in", "token="+operatorSecret, header).header.Get("Set-Cookie"))
		testkit.Check(t, err)
		content, err := base64.RawURLEncoding.DecodeString(cookie.Value)
		testkit.Check(t, err)
		if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || cookie.Secure != secure || strings.Contains(string(content), operatorSecret) {
			t.Errorf("with %s: %v", header, cookie)
		}
	}
	later := time.Now().Add(time.Hour)
	for value, status := range map[string]int{
		seal(operatorSecret, later): 200, seal(operatorSecret, time.Now()): 303, seal("withdrawn", later): 303, operatorSecret: 303, "": 303,
	} {
		u.get("/audit", "Cookie: "+cookieName+"="+value).expect(status)
	}
	u.post("/letters/1", "do", "preview", "event", `{"amount":1}`).expect(401, "session has ended", `{"amount":1}`)
}

func TestOnlyAnOperatorOnThisSiteActs(t *testing.T) {
	w, service := serve(t, capture("e1", 100), capture("e2", 19.99))
	letter, before := letterLink(service.Letters()[0].ID), w.DB.Fingerprint()
	reader, operator := signedInAs(t, service, readerSecret), signedInAs(t, service, operatorSecret)
	for _, page := range reader.crawl("/") {
		for _, action := range page.all(`method="post" action="([^"]*)"`) {
			if action != "/sign-out" && action != "/reconcile/compare" && !strings.HasPrefix(action, "/reports/") {
				t.Errorf("%s offers a reader %s", page.address, action)
			}
		}
	}
	for _, address := range []string{letter, "/letters", "/replays/1", "/gaps", "/previews/1", "/differences/1"} {
		reader.post(address, "do", "discard", "note", "no").expect(403, "needs the role operator")
		for _, header := range []string{"Sec-Fetch-Site: cross-site", "Origin: http://ledger.example"} {
			operator.send(http.MethodPost, address, "do=discard&note=no", header).expect(403, "another site")
		}
	}
	testkit.Equal(t, "the database", w.DB.Fingerprint(), before)
	testkit.Equal(t, "policy", reader.get("/").header.Get("Content-Security-Policy"), securityPolicy)
}

func TestWithoutTokensOnlyLoopbackIsAnswered(t *testing.T) {
	t.Parallel()
	service := testkit.NewWorld(t, 1).Serve()
	service.Drain()
	u := stranger(t, service)
	u.get("/sign-in").expect(200, "The books are complete", "local · operator")
	for _, address := range []string{"/", "/sign-in", "/static/console.css", "/nowhere"} {
		u.get(address, "Host: ledger.example").expect(403, "only to localhost")
	}
	for _, page := range u.crawl("/") {
		page.expect(200)
	}
}

func TestAPIRoutesBypassTheConsole(t *testing.T) {
	t.Parallel()
	u := stranger(t, testkit.NewWorld(t, 1).Serve())
	const problem = "application/problem+json"
	for address, contentType := range map[string]string{
		"/v1/status": "application/json", "/v1/nowhere": problem, "/v1/payments/../..": problem, "/openapi.yaml": "application/yaml",
		"/healthz": "text/plain; charset=utf-8", "/readyz": "text/plain; charset=utf-8",
	} {
		header := u.get(address).header
		testkit.Equal(t, address, []string{header.Get("Content-Type"), header.Get("Content-Security-Policy")}, []string{contentType, ""})
	}
	testkit.Equal(t, "to a program", u.get("/nowhere", "Accept: */*").expect(404).header.Get("Content-Type"), problem)
	u.get("/nowhere").expect(404, "The console has no such page")
}
