package testkit

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// TokenLife is short, so that a test sees tokens expire.
const TokenLife = 6 * time.Second

// Issuer stands in for an OAuth server with one client. It signs real JWTs, for the audience that is asked for.
type Issuer struct {
	TokenURL, KeysURL string
	ClientID, Secret  string

	key    *rsa.PrivateKey
	mu     sync.Mutex
	issued []string
}

var inBase64 = base64.RawURLEncoding.EncodeToString

// StartIssuer serves tokens over HTTPS, and its public key over HTTP, until the test ends.
func StartIssuer(t testing.TB, own *Certificate) *Issuer {
	t.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	Check(t, err)
	i := &Issuer{ClientID: "ledger", Secret: rand.Text(), key: key}
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"keys":[{"kty":"RSA","kid":"1","alg":"RS256","use":"sig","e":"AQAB","n":%q}]}`, inBase64(key.N.Bytes()))
	}))
	t.Cleanup(keys.Close)
	pair, err := tls.X509KeyPair([]byte(own.Cert), []byte(own.Key))
	Check(t, err)
	tokens := httptest.NewUnstartedServer(http.HandlerFunc(i.grant))
	tokens.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	tokens.StartTLS()
	t.Cleanup(tokens.Close)
	i.TokenURL, i.KeysURL = tokens.URL+"/token", keys.URL+"/keys"
	return i
}

func (i *Issuer) grant(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	id, secret, inHeader := r.BasicAuth()
	if !inHeader {
		id, secret = r.FormValue("client_id"), r.FormValue("client_secret")
	}
	if id != i.ClientID || secret != i.Secret || r.FormValue("grant_type") != "client_credentials" {
		w.WriteHeader(http.StatusUnauthorized)
		// A careless server repeats the secret. It must not reach our log.
		_, _ = fmt.Fprintf(w, `{"error":"invalid_client","error_description":"%s is not the secret"}`, secret)
		return
	}
	now := time.Now()
	claims := fmt.Appendf(nil, `{"iss":%q,"sub":%q,"aud":%q,"scope":%q,"iat":%d,"exp":%d}`,
		i.TokenURL, id, r.FormValue("audience"), r.FormValue("scope"), now.Unix(), now.Add(TokenLife).Unix())
	token := inBase64([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + inBase64(claims)
	hash := sha256.Sum256([]byte(token))
	signature, err := rsa.SignPKCS1v15(nil, i.key, crypto.SHA256, hash[:])
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	token += "." + inBase64(signature)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.issued = append(i.issued, token)
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"Bearer","expires_in":%.0f}`, token, TokenLife.Seconds())
}

// Issued gives every token so far.
func (i *Issuer) Issued() []string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.issued)
}
