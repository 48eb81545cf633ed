package e2e

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"ledger/api"
	"ledger/test/testkit"
)

const oneCapture = `{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","amount":70,"currency":"USD"}`

func TestSlowReadersHoldUpNeitherBookingNorHealth(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	service := w.Serve()
	obstacle, err := w.DB.Begin(t.Context())
	testkit.Check(t, err)
	_, err = obstacle.Exec(t.Context(), `LOCK history`)
	testkit.Check(t, err)
	var readers sync.WaitGroup
	defer readers.Wait()
	defer func() { _ = obstacle.Rollback(t.Context()) }()
	for range 40 {
		readers.Go(func() { service.Request(http.MethodGet, "/v1/audit", "") })
	}
	testkit.Eventually(t, "the readers wait", func() bool {
		return w.DB.Count(`pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`) >= 8
	})

	status, _ := service.Request(http.MethodGet, "/readyz", "")
	testkit.Equal(t, "readiness", status, http.StatusOK)
	w.Publish(oneCapture)
	service.Until("the event is booked", func(s api.Status) bool { return s.Seq == 1 })
}

// gauge reads one series from an instance's metrics.
func gauge(t *testing.T, service *testkit.Instance, series string) float64 {
	t.Helper()
	_, text := service.Request(http.MethodGet, "/metrics", "")
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\S+)$`).FindSubmatch(text)
	if found == nil {
		return -1
	}
	value, err := strconv.ParseFloat(string(found[1]), 64)
	testkit.Check(t, err)
	return value
}

func TestWhatDoesNotWorkSaysSo(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	service := w.Serve()
	w.Publish(oneCapture)
	testkit.Eventually(t, "the position moves", func() bool {
		return gauge(t, service, `ledger_consumer_position{partition="0",topic="`+w.Topic+`"}`) == 1
	})

	// A query that does not fit its table is our bug. A table that is missing may come back.
	w.DB.Do(`ALTER TABLE history RENAME actor TO someone`)
	testkit.Call[api.Problem](service, http.StatusInternalServerError, http.MethodGet, "/v1/audit", "")
	if !strings.Contains(service.Said(), `"level":"error"`) {
		t.Error("the bug is not logged as an error")
	}
	w.DB.Do(`ALTER TABLE replays RENAME TO gone`)
	testkit.Call[api.Problem](service, http.StatusServiceUnavailable, http.MethodGet, "/v1/replays/1", "")

	const stuck, working = `ledger_loop_age_seconds{loop="replaying in bulk"}`, `ledger_loop_age_seconds{loop="retrying"}`
	testkit.Eventually(t, "one loop ages", func() bool { return gauge(t, service, stuck) > gauge(t, service, working)+1 })
	w.DB.Do(`ALTER TABLE gone RENAME TO replays`)
	testkit.Eventually(t, "it works again", func() bool { return gauge(t, service, stuck) < 1 })
}

func TestAnIdleInstanceLeavesPostgresNearlyIdle(t *testing.T) {
	t.Parallel()
	server := testkit.SharedPostgres(t)
	w, wire := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1), testkit.NewWire(t, server.Port, 0)
	service := w.Serve("--database-url", wire.Through(w.DB.URL), "--retry-backoff=1s")
	w.Publish(oneCapture)
	service.Drain()
	testkit.Eventually(t, "a second passes with five statements or fewer", func() bool {
		before := wire.Statements.Load()
		time.Sleep(time.Second)
		return wire.Statements.Load()-before <= 5
	})
}
