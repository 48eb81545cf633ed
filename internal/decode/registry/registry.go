// Package registry fetches schemas from a Confluent-compatible Schema Registry, and turns Avro and Protobuf into
// JSON with them.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/ledger"
)

const (
	// A letter's schema is fetched inside its transaction, which counts as stalled after 5 idle seconds.
	fetchTimeout  = 4 * time.Second
	maxReferences = 100
)

// Client queries one registry. With a nil Client, messages that need a schema are refused.
type Client struct {
	api      *sr.Client
	known    sync.Map // decode.SchemaID -> decode.Schema; what an id names never changes
	lastRead atomic.Pointer[decode.SchemaID]
}

// New makes a client. The address may hold a user and a password, so no error quotes it.
func New(address string) (*Client, error) {
	parsed, err := url.Parse(address)
	// An @ after the host is the end of a password whose slash was not encoded.
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Host == "" ||
		strings.Contains(parsed.Path, "@") || strings.ContainsAny(address, "?#") {
		return nil, errors.New("give http[s]://[user:password@]host[:port][/path], with the password percent-encoded")
	}
	options := []sr.ClientOpt{sr.UserAgent("ledger")}
	if parsed.User != nil {
		password, _ := parsed.User.Password()
		options = append(options, sr.BasicAuth(parsed.User.Username(), password))
	}
	parsed.User = nil
	api, err := sr.NewClient(append(options, sr.URLs(strings.TrimRight(parsed.String(), "/")))...)
	return &Client{api: api}, err
}

// Prepare loads the schemas that a message needs into a decoder. An error means an outage, not a bad message.
//
// The decoder must be the caller's own copy. A missing or forbidden schema is cached only there, so the next decoder
// asks again.
func (c *Client) Prepare(ctx context.Context, decoder *decode.Settings, m *broker.Message) error {
	if c == nil {
		return nil
	}
	for _, id := range decode.SchemaIDs(m) {
		if id == (decode.SchemaID{}) || decoder.Schemas[id] != nil {
			continue
		}
		schema, err := c.schema(ctx, id)
		if err != nil {
			return fmt.Errorf("fetch schema %s from the schema registry: %w", id, err)
		}
		if decoder.Schemas == nil {
			decoder.Schemas = map[decode.SchemaID]decode.Schema{}
		}
		decoder.Schemas[id] = schema
	}
	return nil
}

func (c *Client) schema(ctx context.Context, id decode.SchemaID) (decode.Schema, error) {
	if schema, found := c.known.Load(id); found {
		return schema.(decode.Schema), nil
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	schema, err := c.fetch(ctx, id)
	if forbidden(err) && c.readsOthers(ctx) {
		// Asked again, since the first refusal may have been the last moment of an outage.
		if schema, err = c.fetch(ctx, id); forbidden(err) {
			return refusing("the registry does not let this login read it, or one that it refers to: grant access, and replay"), nil
		}
	}
	if err == nil {
		c.known.Store(id, schema)
		c.lastRead.Store(&id)
		return schema, nil
	}
	reply, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		return nil, err
	// 40401 to 40403 say that a subject, a version or a schema does not exist. A bare 404 is a wrong URL or a proxy.
	case reply.StatusCode == http.StatusNotFound && reply.ErrorCode >= 40401 && reply.ErrorCode <= 40403:
		return refusing("the registry has no such schema, or lacks one that it refers to: check --schema-registry-url"), nil
	}
	// The reply's text stays out, since a proxy may echo the request's credentials.
	return nil, fmt.Errorf("it answers %d %s", reply.StatusCode, http.StatusText(reply.StatusCode))
}

func forbidden(err error) bool {
	reply, answered := errors.AsType[*sr.ResponseError](err)
	return answered && reply.StatusCode == http.StatusForbidden
}

// readsOthers reports whether the login can read anything at this moment. A 403 alone does not say whether it is
// about one schema or about the login, and only the first may cause a dead letter.
func (c *Client) readsOthers(ctx context.Context) bool {
	if id := c.lastRead.Load(); id != nil {
		if other, err := c.byID(ctx, *id); err == nil && other.Schema != "" {
			return true
		}
	}
	subjects, err := c.api.Subjects(ctx)
	return err == nil && len(subjects) > 0
}

func (c *Client) byID(ctx context.Context, id decode.SchemaID) (sr.Schema, error) {
	if id.GUID == "" {
		return c.api.SchemaByID(ctx, id.Number)
	}
	found, err := c.api.SchemaByGUID(ctx, id.GUID)
	return found.Schema, err
}

func (c *Client) fetch(ctx context.Context, id decode.SchemaID) (decode.Schema, error) {
	registered, err := c.byID(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case registered.Schema == "":
		return nil, errors.New("its answer holds no schema")
	case registered.Type == sr.TypeJSON:
		return func(payload []byte) ([]byte, *ledger.Refusal) { return payload, nil }, nil
	}

	seen := map[sr.SchemaReference]bool{}
	files, err := c.withReferences(ctx, "", registered, seen)
	switch {
	case err != nil:
		return nil, err
	case len(seen) > maxReferences:
		return refusing("it refers to more than %d other schemas", maxReferences), nil
	case registered.Type == sr.TypeProtobuf:
		return compileProtobuf(files), nil
	}
	return compileAvro(files), nil
}

// file is a schema's text, with the name by which another refers to it.
type file struct{ name, text string }

// withReferences lists all referenced schemas, and then the schema itself.
func (c *Client) withReferences(ctx context.Context, name string, schema sr.Schema, seen map[sr.SchemaReference]bool) ([]file, error) {
	var files []file
	for _, reference := range schema.References {
		if seen[reference] || len(seen) > maxReferences {
			continue
		}
		seen[reference] = true
		referred, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), reference.Subject, reference.Version)
		if err != nil {
			return nil, err
		}
		more, err := c.withReferences(ctx, reference.Name, referred.Schema, seen)
		if err != nil {
			return nil, err
		}
		files = append(files, more...)
	}
	return append(files, file{name, schema.Schema}), nil
}

// refusing returns a schema that refuses every message.
func refusing(format string, args ...any) decode.Schema {
	refusal := ledger.Refuse(ledger.Malformed, format, args...)
	return func([]byte) ([]byte, *ledger.Refusal) { return nil, refusal }
}
