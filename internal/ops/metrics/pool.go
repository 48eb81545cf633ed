package metrics

import (
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/prometheus/client_golang/prometheus"
)

// poolFigures reports this instance's connections to Postgres.
type poolFigures struct{ pool *pgxpool.Pool }

var (
	connections    = prometheus.NewDesc("ledger_pool_connections", "Connections to Postgres.", []string{"state"}, nil)
	maxConnections = prometheus.NewDesc("ledger_pool_max_connections", "The most connections that the pool opens.", nil, nil)
	poolWait       = prometheus.NewDesc("ledger_pool_wait_seconds_total", "Time spent waiting for a free connection.", nil, nil)
)

func (p poolFigures) Describe(descriptions chan<- *prometheus.Desc) {
	prometheus.DescribeByCollect(p, descriptions)
}

func (p poolFigures) Collect(metrics chan<- prometheus.Metric) {
	now := p.pool.Stat()
	metrics <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, float64(now.AcquiredConns()), "busy")
	metrics <- prometheus.MustNewConstMetric(connections, prometheus.GaugeValue, float64(now.IdleConns()), "idle")
	metrics <- prometheus.MustNewConstMetric(maxConnections, prometheus.GaugeValue, float64(now.MaxConns()))
	metrics <- prometheus.MustNewConstMetric(poolWait, prometheus.CounterValue, now.EmptyAcquireWaitTime().Seconds())
}
