package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"ledger/internal/service/loop"
)

// loopAges reports whether this instance's background loops get anywhere.
type loopAges struct{ loops *loop.Group }

var loopAge = prometheus.NewDesc("ledger_loop_age_seconds",
	"Time since a background loop of this instance last finished a pass without an error.", []string{"loop"}, nil)

func (loopAges) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- loopAge }

func (l loopAges) Collect(metrics chan<- prometheus.Metric) {
	for doing, age := range l.loops.Ages() {
		metrics <- prometheus.MustNewConstMetric(loopAge, prometheus.GaugeValue, age.Seconds(), doing)
	}
}
