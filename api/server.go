// Package api serves the HTTP API. openapi.yaml is its source of truth; `make generate` derives the types and routes.
package api

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/book"
	"ledger/internal/finance/periods"
	"ledger/internal/ops/metrics"
	"ledger/internal/ops/status"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/store/replica"
	"ledger/internal/store/rulebooks"
	"ledger/migrations"
)

const (
	requestTimeout = 30 * time.Second
	longestWait    = time.Minute
	maxBodyBytes   = 512 << 10
)

// Server answers the routes of openapi.yaml.
type Server struct {
	Pool    *pgxpool.Pool // for requests; health has that of Status
	Reads   *replica.Router
	Circuit *circuit.Breaker // of Postgres
	Rules   *rulebooks.Cache
	Booker  *book.Booker
	Status  status.Reader
	Metrics *metrics.Metrics
	// MetricsApart says that the metrics have a listener of their own.
	MetricsApart bool
	Tokens       Tokens
	Webhooks     Webhooks
	// Events takes what is posted to Topic.
	Events outbox.Sender
	Topic  string
	// PayoutDays is how long a payout may take to reach the bank. Acted is called after each request that may have left work.
	PayoutDays int
	Acted      func()
	Zone       *periods.Zone
	// Started is closed once the database has passed the startup checks.
	Started <-chan struct{}
	// Stopping is closed when a shutdown begins, and cuts waits short.
	Stopping <-chan struct{}

	gates gates
}

// HTTP is the server with its timeouts. Requests inherit ctx.
func (s *Server) HTTP(ctx context.Context) *http.Server {
	s.gates = newGates()
	router := chi.NewRouter()
	router.Use(s.observe, middleware.Recoverer, middleware.GetHead, s.authorize, plainText, checkQuery(router), s.checkDatabaseCircuit, s.gates.admit)
	router.NotFound(func(w http.ResponseWriter, r *http.Request) {
		fail(w, r, problem(http.StatusNotFound, "there is no such route: /openapi.yaml lists them"))
	})
	router.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
			if router.Match(chi.NewRouteContext(), method, r.URL.EscapedPath()) {
				w.Header().Add("Allow", method)
			}
		}
		fail(w, r, problem(http.StatusMethodNotAllowed, "this route does not take %s", r.Method))
	})
	handler := HandlerWithOptions(s, ChiServerOptions{
		BaseRouter: router,
		ErrorHandlerFunc: func(w http.ResponseWriter, r *http.Request, err error) {
			fail(w, r, unreadable(router, r, err))
		},
	})
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Content-Type-Options", "nosniff")
			handler.ServeHTTP(w, r)
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      longestWait + requestTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    16 << 10,
	}
}

func (s *Server) observe(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started, recorder := time.Now(), middleware.NewWrapResponseWriter(w, r.ProtoMajor)
		next.ServeHTTP(recorder, r)
		s.Metrics.Answered(chi.RouteContext(r.Context()).RoutePattern(), recorder.Status(), time.Since(started))
		if r.Method != http.MethodGet && r.URL.Path != eventsPath && !isWebhook(r) && recorder.Status() < http.StatusBadRequest {
			s.Acted()
		}
	})
}

// checkDatabaseCircuit fails fast unless the circuit to Postgres is closed. A read never counts as a failure and is never
// the probe, so a slow client cannot stop booking.
func (s *Server) checkDatabaseCircuit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		needsDatabase := r.URL.Path == "/readyz" || strings.HasPrefix(r.URL.Path, "/v1/") && r.URL.Path != eventsPath && !isWebhook(r)
		if err := s.Circuit.Check(); err != nil && needsDatabase {
			fail(w, r, err)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// plainText refuses a path or query that Postgres cannot store as text. No valid id has such bytes.
func plainText(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil || !storable(r.URL.Path) || !storable(fmt.Sprint(query)) {
			fail(w, r, problem(http.StatusBadRequest, "the URL must be percent-encoded UTF-8, without NUL"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func storable(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// GetHealth never checks Kafka or Postgres: restarting the process would fix neither.
func (s *Server) GetHealth(w http.ResponseWriter, _ *http.Request) {
	_, _ = fmt.Fprintln(w, "ok")
}

// GetReadiness ignores Kafka, so that balances and status can still be read while it is unavailable.
func (s *Server) GetReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if err := migrations.Check(ctx, s.Status.Pool); err != nil || !closed(s.Started) || closed(s.Stopping) {
		fail(w, r, problem(http.StatusServiceUnavailable, "the service is starting or stopping, or cannot use Postgres: its log says which"))
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// GetMetrics implements ServerInterface.
func (s *Server) GetMetrics(w http.ResponseWriter, r *http.Request) {
	if s.MetricsApart {
		fail(w, r, problem(http.StatusNotFound, "the metrics are served at the address of --metrics-addr"))
		return
	}
	s.Metrics.Handler().ServeHTTP(w, r)
}

// MetricsHTTP is the server of the metrics alone. HTTP must have been called.
func (s *Server) MetricsHTTP() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", s.gates.admit(s.Metrics.Handler()))
	return &http.Server{Handler: mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: 2 * time.Minute}
}
