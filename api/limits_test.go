package api

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEachKindOfRequestHasItsOwnLimit(t *testing.T) {
	for _, c := range []struct {
		path             string
		running, waiting int
	}{
		{"/v1/balances", 12, 500}, {"/v1/exports/journal", 3, 20}, {"/v1/events/e1?wait=60s", 1000, 0}, {"/metrics", 2, 100},
	} {
		synctest.Test(t, func(t *testing.T) {
			gates, slow := newGates(), make(chan struct{})
			status := func(path string, handle func()) int {
				reply := httptest.NewRecorder()
				gates.admit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { handle() })).
					ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
				return reply.Code
			}
			var clients sync.WaitGroup
			statuses := make(chan int, c.running+c.waiting)
			for range cap(statuses) {
				clients.Go(func() { statuses <- status(c.path, func() { <-slow }) })
			}
			synctest.Wait()

			before := time.Now()
			if got := status(c.path, func() {}); got != http.StatusServiceUnavailable || time.Since(before) > 0 {
				t.Errorf("%s past the limit: %d after %v", c.path, got, time.Since(before))
			}
			for _, other := range []string{"/readyz", "/v1/balances", "/v1/exports/journal", "/v1/events/e1?wait=60s", "/metrics"} {
				if got := status(other, func() {}); other != c.path && got != http.StatusOK {
					t.Errorf("%s while %s is full: %d", other, c.path, got)
				}
			}
			for range c.waiting {
				if got := <-statuses; got != http.StatusServiceUnavailable || time.Since(before) != longestQueue {
					t.Fatalf("%s in the queue: %d after %v", c.path, got, time.Since(before))
				}
			}
			close(slow)
			clients.Wait()
			if got := status(c.path, func() {}); got != http.StatusOK {
				t.Errorf("%s afterwards: %d", c.path, got)
			}
		})
	}
}

func TestAClientThatHangsUpLeavesTheQueue(t *testing.T) {
	g := newGate("requests", 1, 1)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	_ = g.pass(t.Context(), func() {
		if err := g.pass(gone, func() { t.Error("it was let in") }); !errors.Is(err, context.Canceled) || g.queued.Load() != 1 {
			t.Errorf("%v, with %d counted", err, g.queued.Load())
		}
	})
}
