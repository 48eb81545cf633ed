// Package client calls the ledger's HTTP API.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/api"
)

// Client calls one instance.
type Client struct {
	URL       string
	Token     string
	Transport http.RoundTripper // optional
}

const callTimeout = 2 * time.Minute

// Trusting makes a transport that trusts only the given CAs.
func Trusting(authorities *x509.CertPool) http.RoundTripper {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = &tls.Config{RootCAs: authorities}
	return transport
}

// Path joins segments, escaping each so that it stays one segment.
func Path(segments ...string) string {
	path := "/v1"
	for _, segment := range segments {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

// Query is a request's parameters. Empty ones are left out.
type Query map[string]string

// Open makes a request whose body and reply may be large, and leaves the reply to be read and closed.
// One that is not a success is an *api.Problem.
func (c Client) Open(ctx context.Context, method, path string, query Query, contentType string, body io.Reader) (*http.Response, error) {
	base := strings.TrimSuffix(c.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, body)
	if err != nil { // which quotes the URL, and any password in it
		return nil, errors.New("--url cannot be read: write it as https://host:port")
	}
	values := url.Values{}
	for name, value := range query {
		if value != "" {
			values.Set(name, value)
		}
	}
	request.URL.RawQuery = values.Encode()
	request.Header.Set("Content-Type", contentType)
	if strings.Contains(c.Token, "\n") {
		return nil, errors.New("--token has several lines: give one token's secret")
	} else if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}

	response, err := (&http.Client{Transport: c.Transport}).Do(request)
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return nil, fmt.Errorf("%s is not trusted (see --ca-file): %w", request.URL.Host, untrusted)
	} else if err != nil {
		return nil, fmt.Errorf("no ledger answers at %s (see --url): %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	problem := &api.Problem{Status: response.StatusCode, Detail: request.URL.Host + " answered " + response.Status}
	// A proxy's error page leaves the status line as the detail.
	if json.UnmarshalRead(response.Body, problem) != nil && response.StatusCode == http.StatusBadRequest && response.TLS == nil {
		problem.Detail += ": if it serves HTTPS, begin --url with https://"
	}
	return nil, problem
}

// Bytes makes a request with a JSON body, if any, and returns the whole reply.
func (c Client) Bytes(ctx context.Context, method, path string, query Query, body any) (_ []byte, err error) {
	var payload []byte
	if body != nil {
		if payload, err = json.Marshal(body); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	response, err := c.Open(ctx, method, path, query, "application/json", bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}

// Call makes a request and decodes the reply.
func Call[Reply any](ctx context.Context, c Client, method, path string, query Query, body any) (reply Reply, err error) {
	text, err := c.Bytes(ctx, method, path, query, body)
	if err == nil {
		err = json.Unmarshal(text, &reply, api.Lenient)
	}
	return reply, err
}

// Get reads one document.
func Get[Reply any](ctx context.Context, c Client, path string, query Query) (Reply, error) {
	return Call[Reply](ctx, c, http.MethodGet, path, query, nil)
}

// List is the items of a list's pages.
type List[Item any] struct {
	Seq    *int64      `json:"seq,omitzero"`
	Period *api.Bounds `json:"period,omitzero"`
	Items  []Item      `json:"items"`
	Next   *string     `json:"next"`
}

// GetAll follows a list to its end, or with a limit above 0 until it has that many items.
func GetAll[Item any](ctx context.Context, c Client, path string, query Query, limit int) (List[Item], error) {
	paged := Query{"limit": "1000"}
	maps.Copy(paged, query)
	var all List[Item]
	for {
		if limit > 0 {
			paged["limit"] = fmt.Sprint(min(limit-len(all.Items), 1000))
		}
		page, err := Get[List[Item]](ctx, c, path, paged)
		all.Seq, all.Period, all.Items, all.Next = page.Seq, page.Period, append(all.Items, page.Items...), page.Next
		if err != nil || page.Next == nil || len(all.Items) == limit {
			return all, err
		}
		paged["cursor"] = *page.Next
	}
}

// Follow yields the items of a first page, and then those of the pages from its cursor on. It holds one page at a time.
func Follow[Item any](ctx context.Context, c Client, path string, query Query, first []Item, next *string) iter.Seq2[Item, error] {
	// A payment and a letter call their items history.
	type page struct {
		Items   []Item  `json:"items"`
		History []Item  `json:"history"`
		Next    *string `json:"next"`
	}
	return func(yield func(Item, error) bool) {
		paged := Query{}
		maps.Copy(paged, query)
		for current := (page{Items: first, Next: next}); ; {
			for _, item := range append(current.Items, current.History...) {
				if !yield(item, nil) {
					return
				}
			}
			if current.Next == nil {
				return
			}
			paged["cursor"] = *current.Next
			var err error
			if current, err = Get[page](ctx, c, path, paged); err != nil {
				yield(*new(Item), err)
				return
			}
		}
	}
}
