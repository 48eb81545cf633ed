package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"ledger/internal/store/postgres"
)

// poolFigures reports this instance's connections to Postgres.
type poolFigures struct{ pools postgres.Pools }

var (
	connections    = prometheus.NewDesc("ledger_pool_connections", "Connections to Postgres.", []string{"state"}, nil)
	maxConnections = prometheus.NewDesc("ledger_pool_max_connections", "The most connections that the pools open.", nil, nil)
	poolWait       = prometheus.NewDesc("ledger_pool_wait_seconds_total", "Time spent waiting for a free connection.", nil, nil)
)

func (p poolFigures) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(p, descriptions)
}

func (p poolFigures) Collect(metrics chan<- prometheus.Metric) {
	var busy, idle, most int32
	var waited float64
	for _, pool := range p.pools.All() {
		now := pool.Stat()
		busy, idle, most = busy+now.AcquiredConns(), idle+now.IdleConns(), most+now.MaxConns()
		waited += now.EmptyAcquireWaitTime().Seconds()
	}
	metrics <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, float64(busy), "busy")
	metrics <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, float64(idle), "idle")
	metrics <- prometheus.MustNewConstMetric(maxConnections, prometheus.GaugeValue, float64(most))
	metrics <- prometheus.MustNewConstMetric(poolWait, prometheus.CounterValue, waited)
}
