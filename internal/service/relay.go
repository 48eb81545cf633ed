package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"ledger/internal/broker/kafka"
	"ledger/internal/broker/rabbit"
	"ledger/internal/ops/metrics"
	"ledger/internal/ops/status"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/service/loop"
	"ledger/internal/store/postgres"
)

// RelayConfig is all that the relay of a payment service's outbox needs.
type RelayConfig struct {
	DatabaseURL string
	Table       outbox.ServiceSettings
	Cluster     kafka.Cluster
	Rabbit      *rabbit.Server // if set, it takes Kafka's place, and the table's Topic is a queue
	Poll        time.Duration
	PruneAfter  time.Duration // zero keeps published rows
}

// RunRelay publishes the table until ctx ends. It waits through outages, and fails only on what a person must fix.
func RunRelay(ctx context.Context, config RelayConfig, listener net.Listener) error {
	pool, err := postgres.Open(ctx, config.DatabaseURL, 0)
	if err != nil {
		return err
	}
	defer pool.Close()
	database, stopWatching, err := watchDatabase(ctx, config.DatabaseURL)
	if err != nil {
		return err
	}
	defer stopWatching()
	target, dependency, err := config.target()
	if err != nil {
		return err
	}
	defer target.Close()
	broker := circuit.New(ctx, dependency, brokerPause)
	relay := &outbox.Relay{Pool: pool, Sender: outbox.Sender{Target: target, Circuit: broker}}

	var opened atomic.Pointer[outbox.ServiceTable]
	backlog := func(ctx context.Context) (queue status.Queue, err error) {
		table := opened.Load()
		if table == nil {
			return queue, errors.New("the table is not open yet")
		}
		queue.Depth, queue.Oldest, err = table.Depth(ctx)
		return queue, err
	}
	var loops loop.Group
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Relay(backlog, relay.Stuck, &loops, database, broker))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	server := &http.Server{Handler: routes, ReadTimeout: 5 * time.Second, WriteTimeout: drainTimeout, IdleTimeout: 2 * time.Minute}
	defer func() { _ = server.Close() }()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	go func() { stop(fmt.Errorf("serve HTTP: %w", server.Serve(listener))) }()

	var table *outbox.ServiceTable
	if err := loop.Insist(ctx, "starting", func() (err error) {
		if table, err = outbox.OpenService(ctx, pool, config.Table); errors.Is(err, outbox.ErrUnusableTable) {
			return backoff.Permanent(err)
		}
		return err
	}); err != nil {
		stop(err)
		return ended(ctx)
	}
	opened.Store(table)
	relay.Table = table
	zerolog.Ctx(ctx).Info().Str("http", listener.Addr().String()).Str("table", table.Name()).Str("source", table.Source).
		Str("to", dependency+":"+table.Topic).Msg("relaying")

	loops.Go(ctx, "relaying", config.Poll, nil, whileClosed(database, relay.Pass))
	if config.PruneAfter > 0 {
		prune := func(ctx context.Context) (bool, error) { return table.Prune(ctx, config.PruneAfter) }
		loops.Go(ctx, "pruning", min(config.PruneAfter, time.Minute), nil, whileClosed(database, prune))
	}
	loops.Wait()
	return ended(ctx)
}

func (c RelayConfig) target() (_ target, dependency string, err error) {
	if c.Rabbit != nil {
		return c.Rabbit.ToQueue(c.Table.Topic), "rabbitmq", nil
	}
	// No topic is made on the way: rows would be marked as published to a misspelled one.
	producer, err := outbox.NewKafka(c.Cluster)
	return producer, "kafka", err
}
