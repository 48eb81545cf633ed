// Package service puts the parts together: the consumer, the retry loop, bulk replays, the outbox relay and the API.
package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"ledger/api"
	"ledger/internal/book"
	"ledger/internal/broker/rabbit"
	"ledger/internal/console"
	"ledger/internal/consume"
	"ledger/internal/dlq"
	"ledger/internal/dlq/jobs"
	"ledger/internal/dlq/replay"
	"ledger/internal/finance/imports"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
	"ledger/internal/ops/metrics"
	"ledger/internal/ops/status"
	"ledger/internal/publish/downstream"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/service/loop"
	"ledger/internal/store/journal"
	"ledger/internal/store/lookups"
	"ledger/internal/store/postgres"
	"ledger/internal/store/replica"
	"ledger/internal/store/rulebooks"
)

const drainTimeout = 10 * time.Second

// Config is all that one instance needs.
type Config struct {
	DatabaseURL     string
	ReplicaURL      string           // empty for none
	Consumer        consume.Consumer // without its Pool and Booker
	Booking         book.Settings
	Rules           *ledger.Rulebook // nil unless the start names some
	AcceptKeyChange bool
	Tokens          api.Tokens
	Webhooks        api.Webhooks
	PayoutDays      int
	MetricsListener net.Listener // nil if the API serves them
	// These two are nil unless the start names them. What the books have then holds.
	BooksZone       *time.Location
	RequireApproval *bool

	Rabbit    *rabbit.Server // nil if there is none
	Queue     string         // if set, events come from this queue of Rabbit's, and not from Kafka
	PostTo    string         // the topic or queue that takes posted events
	PublishTo downstream.Destination
}

// Run serves on listener until ctx ends. It waits through outages, and fails only on what a person must fix.
func Run(ctx context.Context, config Config, listener net.Listener) error {
	pools, err := postgres.OpenPools(ctx, config.DatabaseURL, config.Consumer.Workers)
	if err != nil {
		return err
	}
	defer pools.Close()
	reads := &replica.Router{Primary: pools.Requests}
	if reads.Replica, err = replica.Open(ctx, config.ReplicaURL); err != nil {
		return FlagError{err}
	}
	defer reads.Close()
	database, stopWatching, err := watchDatabase(ctx, config.DatabaseURL)
	if err != nil {
		return err
	}
	defer stopWatching()
	brokers, err := openBrokers(ctx, config)
	if err != nil {
		return err
	}
	defer brokers.close()

	consumer, pool := config.Consumer, pools.Booking
	reader := status.Reader{
		Pool: pools.Health, Admin: brokers.admin, Topics: consumer.Topics, Group: consumer.Group, Queue: brokers.queue,
		PublishTo: config.PublishTo, Circuits: append(brokers.circuits, database),
	}
	var loops loop.Group
	counters, look := metrics.New(reader, pools, &loops), loop.NewSignal()
	counters.CountReads(reads)
	relay := &outbox.Relay{Pool: pool, Table: outbox.OwnTable{Pool: pool}, Sender: brokers.deadLetters, Shrink: dlq.Truncate}
	counters.CountStuck(relay.Stuck)
	rules := &rulebooks.Cache{Assumed: config.Rules}
	publishing := &chore{doing: "publishing downstream", needed: downstream.Behind(config.PublishTo), pause: 100 * time.Millisecond}
	committed := func(receipt *book.Receipt) {
		counters.Booked(receipt)
		publishing.nudged.Store(true)
		if len(receipt.Died)+receipt.Outcomes[ledger.Waiting] > 0 {
			look.Raise()
			logDeaths(ctx, receipt.Died)
		}
	}
	zone := new(periods.Zone)
	zone.Store(config.BooksZone)
	config.Booking.Decoder.BooksZone = zone.Load
	bookerOn := func(pool *pgxpool.Pool) *book.Booker {
		return &book.Booker{Settings: config.Booking, Pool: pool, Rules: rules, Circuit: database, Reconnect: pools.Reset, Committed: committed}
	}

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	started := make(chan struct{})
	routes := api.Server{
		Pool: pools.Requests, Reads: reads, Circuit: database, Rules: rules, Booker: bookerOn(pools.Requests), Status: reader, Metrics: counters,
		MetricsApart: config.MetricsListener != nil, Tokens: config.Tokens, Webhooks: config.Webhooks, Events: brokers.events, Topic: config.PostTo,
		PayoutDays: config.PayoutDays, Acted: look.Raise, Zone: zone, Started: started, Stopping: ctx.Done(),
	}
	requests, dropRequests := context.WithCancel(context.WithoutCancel(ctx))
	defer dropRequests()
	server := routes.HTTP(requests)
	server.Handler = console.Around(server.Handler, config.Tokens, rules.Last)
	go func() { stop(fmt.Errorf("serve HTTP: %w", server.Serve(listener))) }()
	if routes.MetricsApart {
		metricsServer := routes.MetricsHTTP()
		defer func() { _ = metricsServer.Close() }()
		go func() { stop(fmt.Errorf("serve metrics: %w", metricsServer.Serve(config.MetricsListener))) }()
	}
	if log := zerolog.Ctx(ctx).Info().Str("http", listener.Addr().String()); config.Queue != "" {
		log.Str("queue", config.Queue).Msg("starting")
	} else {
		log.Strs("topics", consumer.Topics).Str("group", consumer.Group).Msg("starting")
	}

	var tasks sync.WaitGroup
	if err := loop.Insist(ctx, "starting", func() (err error) {
		if consumer.StartAt, err = checkDatabase(ctx, pool, rules, config); err != nil {
			return err
		}
		return configureBooks(ctx, pool, config, zone)
	}); err != nil {
		stop(err)
	} else {
		close(started)
		booker := bookerOn(pool)
		consumer.Pool, consumer.Booker = pool, booker
		run, retrier := consumer.Run, replay.Retrier{Pool: pool, Booker: booker}
		retrier.Progress = &replay.TopicProgress{Pool: pool, Admin: brokers.admin, Topics: consumer.Topics}
		source := config.Queue
		if brokers.queue == nil {
			source = consumer.Topics[0]
		} else {
			progress := &replay.QueueProgress{Pool: pool, Queue: brokers.queue, MaxRetries: booker.MaxRetries}
			queue := consume.Rabbit{Queue: brokers.queue, BatchSize: consumer.BatchSize, Booker: booker, Reached: progress.Reached}
			run, retrier.Progress = queue.Run, progress
		}
		tasks.Go(func() { stop(consumeWhileWritable(ctx, pools, run)) })

		timers := replay.Timers{Pool: pool, Booker: booker, Progress: retrier.Progress, Topic: source}
		importer := &imports.Worker{Pool: pool, Cache: rules, Sender: brokers.events, Topic: config.PostTo}
		importer.Flags, importer.PayoutDays, importer.Zone = booker.Flags, config.PayoutDays, zone.Load
		hasStuck := func() bool { return relay.Stuck() > 0 } // only a pass finds that another instance has sent them
		chores := []*chore{
			{doing: "watching how far the broker is read", needed: dlq.SoonDue, pause: retrier.Pause(), pass: retrier.Watch},
			{doing: "retrying", needed: dlq.SoonDue, pause: retrier.Pause(), pass: retrier.Pass},
			{doing: "running timers", needed: dlq.SoonDue, pause: retrier.Pause(), pass: timers.Pass},
			{doing: "indexing earlier events", needed: "true", pause: time.Second, pass: (&lookups.Filler{Pool: pool, Rules: rules}).Pass},
			{doing: "replaying in bulk", needed: jobs.AnyRunning, pause: 100 * time.Millisecond, pass: replay.Bulk{Pool: pool, Booker: booker}.Pass},
			{doing: "setting wrong dates apart", needed: journal.AnyUntrimmed, pause: 5 * time.Second, pass: journal.Trimmer{Pool: pool}.Pass},
			{doing: "booking imports", needed: imports.AnyWork, pause: time.Second, pass: importer.Pass},
			{doing: "publishing dead letters", needed: outbox.AnyUnsent, pause: 100 * time.Millisecond, pass: relay.Pass, also: hasStuck},
		}
		if config.PublishTo.Name != "" {
			publishing.pass = (&downstream.Publisher{
				Pool: pool, To: config.PublishTo, Sender: brokers.downstream, ShowEntry: api.EntryJSON, ShowAction: api.StepJSON,
			}).Pass
			chores = append(chores, publishing)
		}
		for _, c := range chores {
			c.wake = loop.NewSignal()
			loops.Go(ctx, c.doing, c.pause, c.wake, whileClosed(database, c.passIfNeeded))
		}
		watching := &lookout{pool: pool, rules: rules, chores: chores}
		loops.Go(ctx, "looking for work", min(2*retrier.Pause(), postgres.IdlePause), look, whileClosed(database, watching.pass))
	}

	<-ctx.Done()
	draining, cancel := context.WithTimeout(requests, drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		dropRequests()
	}
	tasks.Wait()
	loops.Wait()
	return ended(ctx)
}

// ended is nil after a shutdown that was asked for.
func ended(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	zerolog.Ctx(ctx).Info().Msg("stopped")
	return nil
}

// watchDatabase makes the circuit breaker of Postgres, and keeps it informed over a connection of its own.
func watchDatabase(ctx context.Context, url string) (breaker *circuit.Breaker, stop func(), err error) {
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		return nil, nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	breaker = circuit.ForDatabase(ctx)
	var watching sync.WaitGroup
	watching.Go(func() { breaker.Watch(ctx, pool) })
	return breaker, func() {
		cancel()
		watching.Wait()
		pool.Close()
	}, nil
}

// whileClosed makes a loop's pass fail at once while a circuit is not closed.
func whileClosed(breaker *circuit.Breaker, pass loop.Pass) loop.Pass {
	return func(ctx context.Context) (bool, error) {
		if err := breaker.Check(); err != nil {
			return false, err
		}
		return pass(ctx)
	}
}

// logDeaths names the first few, so that a flood of poison is not a flood of log. Errors quote messages, and stay out.
func logDeaths(ctx context.Context, letters []*dlq.Letter) {
	const most = 5
	for _, letter := range letters[:min(most, len(letters))] {
		zerolog.Ctx(ctx).Warn().Str("letter", letter.ID).Str("reason", string(letter.Reason)).Str("topic", letter.Topic).
			Int32("partition", letter.Partition).Int64("offset", letter.Offset).Msg("dead letter")
	}
	if len(letters) > most {
		zerolog.Ctx(ctx).Warn().Int("count", len(letters)-most).Msg("more dead letters")
	}
}
