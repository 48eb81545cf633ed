package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"ledger/api"
)

// Open makes a request whose body and reply may be large, and leaves the reply to be read and closed.
// One that is not a success is an *api.Problem.
func (c Client) Open(ctx context.Context, method, path string, query Query, contentType string, body io.Reader) (*http.Response, error) {
	base := strings.TrimSuffix(c.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, body)
	if err != nil {
		return nil, err
	}
	values := url.Values{}
	for name, value := range query {
		if value != "" {
			values.Set(name, value)
		}
	}
	request.URL.RawQuery = values.Encode()
	request.Header.Set("Content-Type", contentType)
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}

	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("no ledger answers at %s (see --url): %w", request.URL.Host, errors.Unwrap(err))
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response, nil
	}
	defer func() { _ = response.Body.Close() }()
	problem := &api.Problem{Status: response.StatusCode, Detail: request.URL.Host + " answered " + response.Status}
	_ = json.UnmarshalRead(response.Body, problem) // a proxy's error page leaves the status line as the detail
	return nil, problem
}
