package kafka

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// logIn gives the first message of each of two logins, with a token endpoint that answers as reply does.
func logIn(t *testing.T, reply http.HandlerFunc) (messages []string, err error) {
	endpoint := httptest.NewServer(reply)
	defer endpoint.Close()
	settings := OAuth{TokenURL: endpoint.URL + "/?key=s3cret", Scopes: []string{"a", "b"}, Extensions: map[string]string{"pool": "p1"}}
	mechanism, err := settings.mechanism("ledger", "s3cret")
	for i := 0; i < 2 && err == nil; i++ {
		var message []byte
		_, message, err = mechanism.Authenticate(t.Context(), "")
		messages = append(messages, string(message))
	}
	return messages, err
}

func TestATokenIsReusedOnlyIfItNamesItsEnd(t *testing.T) {
	for life, second := range map[string]string{`,"expires_in":3600`: "a+b1", "": "a+b2"} {
		var issued atomic.Int32
		messages, err := logIn(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_, _ = fmt.Fprintf(w, `{"access_token":"%s%d"%s}`, strings.ReplaceAll(r.FormValue("scope"), " ", "+"), issued.Add(1), life)
		})
		if want := "n,,\x01auth=Bearer " + second + "\x01pool=p1\x01\x01"; err != nil || messages[1] != want {
			t.Errorf("with %q: %q, %v", life, messages, err)
		}
	}
}

func TestNoFailureOfTheTokenEndpointShowsASecret(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			_, _ = fmt.Fprint(w, body)
		}
	}
	for want, reply := range map[string]http.HandlerFunc{
		"status 401, invalid_client": answer(401, `{"error":"invalid_client","error_description":"s3cret"}`),
		"status 400":                 answer(400, `{"error":"s3cret"}`),
		"status 500":                 answer(500, "s3cret"),
		"status 307":                 answer(307, ""),
		"no access token":            answer(200, `{"expires_in":"s3cret"}`),
		"EOF":                        func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		if _, err := logIn(t, reply); !errors.Is(err, ErrNoToken) || !strings.HasSuffix(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("wanted %q, got %v", want, err)
		}
	}
}
