package api

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

// longestQueue is how long a request waits for its turn.
const longestQueue = 10 * time.Second

// gate bounds the requests of one kind, and with them their connections and their memory.
type gate struct {
	kind     string
	slots    chan struct{}
	queued   atomic.Int32
	maxQueue int32
}

func newGate(kind string, slots int, maxQueue int32) *gate {
	return &gate{kind: kind, slots: make(chan struct{}, slots), maxQueue: maxQueue}
}

// pass calls do once there is a free slot. It refuses at once if the queue is full.
func (g *gate) pass(ctx context.Context, do func()) error {
	queued := g.queued.Add(1)
	defer g.queued.Add(-1)
	if queued <= g.maxQueue+int32(cap(g.slots)) {
		select {
		case g.slots <- struct{}{}:
			defer func() { <-g.slots }()
			do()
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(longestQueue):
		}
	}
	return problem(http.StatusServiceUnavailable, "this instance is busy with other %s, and nothing was done: send the request again", g.kind)
}

// gates keep each kind of request from crowding out the others. Downloads, polls and the two files being read together
// take at most seven of the eight connections for requests.
type gates struct{ requests, downloads, waits, polls, status *gate }

func newGates() gates {
	return gates{
		requests:  newGate("requests", 12, 500),
		downloads: newGate("exports", 3, 20),
		waits:     newGate("requests that wait for an event", 1000, 0),
		polls:     newGate("requests that wait for an event", 2, 1000),
		status:    newGate("requests for status or metrics", 2, 100),
	}
}

// of gives the gate of a request, or nil if it needs none.
func (g gates) of(r *http.Request) *gate {
	switch path := r.URL.Path; {
	case path == "/v1/status", path == "/metrics":
		return g.status
	case !strings.HasPrefix(path, "/v1/"), path == eventsPath, path == "/v1/reconciliations", isWebhook(r), importsFile(r):
		return nil
	case strings.HasPrefix(path, "/v1/exports/"), strings.HasPrefix(path, reportsPath),
		strings.HasPrefix(path, merchantsPath) && wantsCSV(r.URL.Query().Get("format")):
		return g.downloads
	case strings.HasPrefix(path, eventsPath+"/") && r.URL.Query().Get("wait") != "":
		return g.waits
	}
	return g.requests
}

func (g gates) admit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if gate := g.of(r); gate == nil {
			next.ServeHTTP(w, r)
		} else if err := gate.pass(r.Context(), func() { next.ServeHTTP(w, r) }); err != nil {
			fail(w, r, err)
		}
	})
}
