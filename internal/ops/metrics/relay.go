package metrics

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"ledger/internal/ops/status"
	"ledger/internal/service/circuit"
	"ledger/internal/service/loop"
)

// Relay serves the metrics of `ledger relay`. backlog is asked at each scrape.
func Relay(backlog func(context.Context) (status.Queue, error), stuck func() int64, loops *loop.Group, circuits ...*circuit.Breaker) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		table(backlog), stuckRows(stuck), loopAges{loops}, breakers(circuits))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// CountStuck adds the rows of our own outbox that the broker refuses.
func (m *Metrics) CountStuck(stuck func() int64) { m.registry.MustRegister(stuckRows(stuck)) }

func stuckRows(count func() int64) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "ledger_outbox_stuck", Help: "Rows of the outbox that the broker refuses."},
		func() float64 { return float64(count()) })
}

// table reports a payment service's outbox. Every relay of it reports the same values.
type table func(context.Context) (status.Queue, error)

func (table) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{up, outboxDepth, oldest} {
		descriptions <- description
	}
}

func (backlog table) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	queue, err := backlog(ctx)
	if err != nil {
		metrics <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, 0, "postgres")
		return
	}
	metrics <- prometheus.MustNewConstMetric(up, prometheus.GaugeValue, 1, "postgres")
	metrics <- prometheus.MustNewConstMetric(outboxDepth, prometheus.GaugeValue, float64(queue.Depth))
	metrics <- prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, queue.Age().Seconds(), "outbox")
}

type breakers []*circuit.Breaker

var circuitState = prometheus.NewDesc("ledger_circuit_state", "This instance's circuit breaker: 0 closed, 1 half-open, 2 open.",
	[]string{"dependency"}, nil)

func (breakers) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- circuitState }

func (b breakers) Collect(metrics chan<- prometheus.Metric) {
	for _, breaker := range b {
		metrics <- prometheus.MustNewConstMetric(circuitState, prometheus.GaugeValue, float64(breaker.State()), breaker.Dependency())
	}
}
