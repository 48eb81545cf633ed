package kafka

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"ledger/internal/broker/certs"
)

const (
	tokenTimeout = 10 * time.Second
	// longestReuse is how long a revoked token can keep new connections out.
	longestReuse = 5 * time.Minute
)

// ErrNoToken says that the token endpoint could not be reached, or refused.
var ErrNoToken = errors.New("no token from --kafka-token-url")

// OAuth says how to get tokens for OAUTHBEARER, by the client credentials grant.
type OAuth struct {
	TokenURL    string
	TokenCAFile string
	Scopes      []string
	Parameters  map[string]string // sent to the token endpoint
	Extensions  map[string]string // sent to the broker
}

func (o OAuth) given() bool {
	return o.TokenURL+o.TokenCAFile != "" || len(o.Scopes)+len(o.Parameters)+len(o.Extensions) > 0
}

func (o OAuth) mechanism(id, secret string) (sasl.Mechanism, error) {
	// The URL is never quoted, since it may hold a secret.
	endpoint, err := url.Parse(o.TokenURL)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || endpoint.Scheme != "https" && endpoint.Scheme != "http" {
		return nil, errors.New("oauthbearer needs --kafka-token-url, as https://host/path. " +
			"Give the client's id and secret in --kafka-username and --kafka-password")
	}
	var authorities *x509.CertPool
	if o.TokenCAFile != "" {
		if authorities, err = certs.Authorities(o.TokenCAFile); err != nil {
			return nil, fmt.Errorf("--kafka-token-ca-file: %w", err)
		}
	}
	source := &tokens{
		grant: clientcredentials.Config{ClientID: id, ClientSecret: secret, TokenURL: o.TokenURL, Scopes: o.Scopes, EndpointParams: url.Values{}},
		client: &http.Client{
			Timeout: tokenTimeout,
			Transport: &http.Transport{
				Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true,
				TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: authorities},
			},
			// A redirect would send the secret on to another address.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	for name, value := range o.Parameters {
		source.grant.EndpointParams.Set(name, value)
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := source.token(ctx)
		return oauth.Auth{Token: token, Extensions: o.Extensions}, err
	}), nil
}

// tokens shares a token among one client's connections. It is not oauth2's own source, which uses a token almost to its
// end, and for ever if it names no end.
type tokens struct {
	grant  clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current string
	renewAt time.Time
}

func (t *tokens) token(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.renewAt) {
		return t.current, nil
	}
	token, err := t.grant.Token(context.WithValue(ctx, oauth2.HTTPClient, t.client))
	if err != nil {
		return "", fmt.Errorf("%w: %s", ErrNoToken, withoutReply(err))
	}
	t.current, t.renewAt = token.AccessToken, time.Now().Add(min(time.Until(token.Expiry)/2, longestReuse))
	return t.current, nil
}

// refusals are the error codes of RFC 6749, section 5.2.
var refusals = []string{"invalid_request", "invalid_client", "invalid_grant", "unauthorized_client", "unsupported_grant_type", "invalid_scope"}

// withoutReply describes a failure without the endpoint's URL or its own words, which may repeat the secret.
func withoutReply(err error) string {
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused {
		if slices.Contains(refusals, refusal.ErrorCode) {
			return fmt.Sprintf("status %d, %s", refusal.Response.StatusCode, refusal.ErrorCode)
		}
		return fmt.Sprint("status ", refusal.Response.StatusCode)
	}
	if failure, unreached := errors.AsType[*url.Error](err); unreached {
		return failure.Err.Error()
	}
	return "the reply holds no access token"
}
