// Package metrics exposes the service to Prometheus. Every label has a bounded set of values.
package metrics

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"ledger/internal/book"
	"ledger/internal/ledger"
	"ledger/internal/ops/status"
	"ledger/internal/service/loop"
	"ledger/internal/store/postgres"
	"ledger/internal/store/replica"
)

// Metrics are those of one instance.
type Metrics struct {
	registry *prometheus.Registry
	read     *atomic.Int64 // records
	events   *prometheus.CounterVec
	deaths   *prometheus.CounterVec
	unread   *unreadFields
	booking  prometheus.Histogram
	batch    prometheus.Histogram
	requests *prometheus.HistogramVec
}

// New registers the metrics. Those of the whole group are read through reader at each scrape.
func New(reader status.Reader, pools postgres.Pools, loops *loop.Group) *Metrics {
	registry, read := prometheus.NewRegistry(), new(atomic.Int64)
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		group{reader, read}, unsettled{reader.Pool}, poolFigures{pools}, loopAges{loops}, breakers(reader.Circuits))
	register := promauto.With(registry)
	m := &Metrics{
		registry: registry,
		read:     read,
		unread:   newUnreadFields(register),
		events: register.NewCounterVec(prometheus.CounterOpts{
			Name: "ledger_events_total", Help: "Messages read and letters tried by this instance, by outcome.",
		}, []string{"outcome"}),
		deaths: register.NewCounterVec(prometheus.CounterOpts{
			Name: "ledger_dead_letters_total", Help: "Dead letters made by this instance.",
		}, []string{"reason"}),
		booking: register.NewHistogram(prometheus.HistogramOpts{
			Name: "ledger_booking_duration_seconds", Help: "Time taken by one booking transaction.",
			Buckets: prometheus.ExponentialBuckets(0.001, 2, 14),
		}),
		batch: register.NewHistogram(prometheus.HistogramOpts{
			Name: "ledger_batch_size", Help: "Events in one booking transaction.", Buckets: prometheus.ExponentialBuckets(1, 4, 8),
		}),
		requests: register.NewHistogramVec(prometheus.HistogramOpts{
			Name: "ledger_http_request_duration_seconds", Help: "Time taken to answer a request.",
		}, []string{"route", "status"}),
	}
	// A series that starts at zero lets rate() see its first event.
	for _, outcome := range []ledger.Outcome{
		ledger.Applied, ledger.Duplicate, ledger.Rejected, ledger.Ignored, ledger.Waiting, ledger.Dead, ledger.Discarded, book.Redelivered,
	} {
		m.events.WithLabelValues(string(outcome))
	}
	for _, reason := range ledger.Reasons {
		m.deaths.WithLabelValues(string(reason))
	}
	return m
}

// CountReads reports where the reads went that the replica may take.
func (m *Metrics) CountReads(router *replica.Router) {
	for server, count := range map[string]*atomic.Int64{"replica": &router.Served, "primary": &router.FellBack} {
		promauto.With(m.registry).NewCounterFunc(prometheus.CounterOpts{
			Name: "ledger_replica_reads_total", Help: "Reads that the replica may take, by the server that they went to.",
			ConstLabels: prometheus.Labels{"server": server},
		}, func() float64 { return float64(count.Load()) })
	}
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Booked counts a transaction.
func (m *Metrics) Booked(receipt *book.Receipt) {
	for outcome, count := range receipt.Outcomes {
		m.events.WithLabelValues(string(outcome)).Add(float64(count))
	}
	for _, letter := range receipt.Died {
		m.deaths.WithLabelValues(string(letter.Reason)).Inc()
	}
	m.read.Add(int64(receipt.Read))
	m.unread.count(&receipt.Unread)
	m.booking.Observe(receipt.Took.Seconds())
	m.batch.Observe(float64(receipt.Size))
}

// Answered counts a request. route is its pattern, not its path.
func (m *Metrics) Answered(route string, code int, took time.Duration) {
	m.requests.WithLabelValues(route, strconv.Itoa(code)).Observe(took.Seconds())
}

// group reports the whole group's state, so it is right even while this instance's consumer is stuck.
// Every instance reports the same values: take their max, never their sum.
type group struct {
	reader status.Reader
	read   *atomic.Int64
}

var (
	up       = prometheus.NewDesc("ledger_dependency_up", "Whether this instance can reach it.", []string{"dependency"}, nil)
	lag      = prometheus.NewDesc("ledger_consumer_lag", "Offsets not yet read by the group.", []string{"topic", "partition"}, nil)
	position = prometheus.NewDesc("ledger_consumer_position",
		"The offset that the group has read to. For a queue, the messages that this instance has read.", []string{"topic", "partition"}, nil)
	waiting     = prometheus.NewDesc("ledger_waiting_events", "Events that wait for a retry.", nil, nil)
	approvals   = prometheus.NewDesc("ledger_awaiting_approval", "Manual entries that wait for a second operator.", nil, nil)
	dlqDepth    = prometheus.NewDesc("ledger_dlq_depth", "Open dead letters.", nil, nil)
	outboxDepth = prometheus.NewDesc("ledger_outbox_depth", "Messages not yet acknowledged by the broker.", nil, nil)
	timersDue   = prometheus.NewDesc("ledger_timers_due", "Releases and other timers that are due and have not run.", nil, nil)
	unpublished = prometheus.NewDesc("ledger_unpublished", "Entries and actions not yet acknowledged by --publish-to.", nil, nil)
	gaps        = prometheus.NewDesc("ledger_gaps", "Gaps that nobody has acknowledged.", nil, nil)
	oldest      = prometheus.NewDesc("ledger_oldest_age_seconds", "Age of the oldest item in a queue.", []string{"queue"}, nil)

	importing         = prometheus.NewDesc("ledger_import_backlog", "Rows and events of imports that are not booked yet.", nil, nil)
	differences       = prometheus.NewDesc("ledger_differences", "Open differences between imported files and the books.", nil, nil)
	differencesAmount = prometheus.NewDesc("ledger_differences_amount", "Their amounts without signs, in minor units.", []string{"currency"}, nil)
)

func (g group) Describe(descriptions chan<- *prometheus.Desc) {
	for _, description := range []*prometheus.Desc{
		up, lag, position, waiting, dlqDepth, outboxDepth, timersDue, unpublished, gaps, oldest,
		importing, differences, differencesAmount, approvals,
	} {
		descriptions <- description
	}
}

func (g group) Collect(metrics chan<- prometheus.Metric) {
	gauge := func(description *prometheus.Desc, value int64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, float64(value), labels...)
	}
	reachable := func(dependency string, err error) {
		if err == nil {
			gauge(up, 1, dependency)
		} else {
			gauge(up, 0, dependency)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	now, err := g.reader.Read(ctx)
	if queue := g.reader.Queue; queue == nil {
		reachable("kafka", now.KafkaError)
	} else if reachable("rabbitmq", now.AMQPError); now.AMQPError == nil {
		gauge(lag, now.Queued, queue.Name, "0")
		gauge(position, g.read.Load(), queue.Name, "0")
	}
	if reachable("postgres", err); err != nil {
		return
	}

	for _, partition := range now.Partitions {
		gauge(lag, partition.Lag(), partition.Topic, strconv.Itoa(int(partition.Partition)))
		gauge(position, partition.Position, partition.Topic, strconv.Itoa(int(partition.Partition)))
	}
	gauge(waiting, now.Waiting.Depth)
	gauge(approvals, now.Approvals.Depth)
	gauge(dlqDepth, now.Dead.Depth)
	gauge(outboxDepth, now.Outbox.Depth)
	gauge(timersDue, now.Timers.Depth)
	gauge(gaps, now.Gaps)
	gauge(importing, now.Importing)
	var open status.Queue
	for _, total := range now.Differences {
		amount, _ := total.Amount.Float64()
		metrics <- prometheus.MustNewConstMetric(differencesAmount, prometheus.GaugeValue, amount, total.Currency)
		if open.Depth += total.Count; open.Oldest.IsZero() || total.Oldest.Before(open.Oldest) {
			open.Oldest = total.Oldest
		}
	}
	gauge(differences, open.Depth)
	queues := map[string]status.Queue{
		"waiting": now.Waiting, "dlq": now.Dead, "outbox": now.Outbox, "timers": now.Timers, "differences": open,
		"approvals": now.Approvals,
	}
	for name, queue := range queues {
		gauge(oldest, int64(queue.Age().Seconds()), name)
	}
	if queue := now.Unpublished; queue != nil {
		gauge(unpublished, queue.Depth)
		gauge(oldest, int64(queue.Age().Seconds()), "unpublished")
	}
}
