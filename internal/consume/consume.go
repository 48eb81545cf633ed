// Package consume reads Kafka as a group, each partition in order, and passes on batches for booking. It has no
// accounting logic.
//
// Correct balances do not depend on this package: Postgres holds the offsets and the keys, and refuses a batch that would
// skip a record. When a position is in doubt, the consumer leaves the group and resumes from the stored offsets.
package consume

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/service/loop"
)

// These bound the memory that records take, whatever the backlog.
const (
	fetchBytes          = 2 << 20
	fetchPartitionBytes = 512 << 10
	queueBytes          = 4 << 20
	batchBytes          = 4 << 20
)

// finishTimeout is how long a rebalance or a shutdown waits for the batches in progress.
const finishTimeout = 10 * time.Second

// Consumer is one member of the group.
type Consumer struct {
	Cluster        kafka.Cluster
	Topics         []string
	Group          string
	StartAt        time.Time // zero for the topic's start
	BatchSize      int
	Workers        int
	SessionTimeout time.Duration
	Pool           *pgxpool.Pool
	Booker         *book.Booker
}

// Run consumes until ctx ends, and then finishes the batches in progress. It waits through outages, and fails only if
// the broker refuses one of its settings.
func (c *Consumer) Run(parent context.Context) (refused error) {
	ctx, stop := context.WithCancel(parent)
	defer stop()
	loop.Run(ctx, "consuming", time.Second, nil, func(ctx context.Context) (bool, error) {
		err := c.runSession(ctx)
		if refused = c.refusal(err); refused != nil {
			stop()
		} else if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("resuming from the stored offsets")
		}
		return false, nil
	})
	return refused
}

// session is one membership of the group, with its own client.
type session struct {
	*Consumer
	client *kgo.Client
	admin  *kadm.Client
	probe  *kafka.Probe
	queue  *queue
	end    context.CancelCauseFunc

	committing sync.Mutex
	progressed loop.Signal
}

func (c *Consumer) runSession(parent context.Context) error {
	ctx, end := context.WithCancelCause(parent)
	defer end(nil)
	s := &session{Consumer: c, queue: newQueue(), end: end, progressed: loop.NewSignal()}
	// Batches in progress outlive the session for a while, so that a shutdown does not discard them.
	lasting, abandon := context.WithCancel(context.WithoutCancel(parent))
	defer abandon()
	context.AfterFunc(ctx, func() {
		s.queue.close()
		time.AfterFunc(finishTimeout, abandon)
	})

	probe, err := c.Cluster.Probe()
	if err != nil {
		return err
	}
	defer probe.Close()
	s.probe, s.admin = probe, kadm.NewClient(probe.Client)
	// A client that joins before its topic exists is slow to notice the topic, and does not log why it waits.
	if err := loop.Insist(ctx, "reading Kafka", func() error {
		_, err := kafka.Logs(ctx, s.admin, c.Topics)
		if c.refusal(err) != nil {
			return backoff.Permanent(err)
		}
		return err
	}); err != nil {
		return err
	}

	budget := c.Cluster.NewBudget()
	s.client, err = c.Cluster.Client(
		kgo.WithContext(lasting),
		kgo.ConsumerGroup(c.Group), kgo.ConsumeTopics(c.Topics...),
		kgo.SessionTimeout(c.SessionTimeout), kgo.HeartbeatInterval(min(c.SessionTimeout/4, time.Second)),
		kgo.MetadataMaxAge(15*time.Second), // how soon added partitions are found
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),                    // so that offsets move past transaction markers
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), // the default silently skips lost records
		kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(fetchPartitionBytes), kgo.FetchMaxWait(time.Second),
		kgo.WithDecompressor(budget),
		kgo.ConsumePreferringLagFn(s.queue.oldestFirst), kgo.DisableFetchSessions(), // in a session, the broker sets the order
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(s.resume),
		kgo.OnPartitionsRevoked(s.revoke),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) { s.queue.remove(lost, 0) }),
	)
	if err != nil {
		return err
	}
	defer s.client.CloseAllowingRebalance() // which revokes every partition, and so commits

	var tasks sync.WaitGroup
	for range c.Workers {
		tasks.Go(func() { s.work(ctx, lasting) })
	}
	tasks.Go(func() { s.keepCommitting(ctx) })
	tasks.Go(func() { loop.Run(ctx, "checking offsets", checkInterval, nil, s.checkPositions) })
	tasks.Go(func() { loop.Run(ctx, "checking for a recreated topic", checkInterval, nil, s.checkTopics) })
	s.poll(ctx, budget)
	tasks.Wait()
	return context.Cause(ctx)
}

// poll fills the queue while it has room. A rebalance waits only while records are added, never for Postgres.
func (s *session) poll(ctx context.Context, budget *kafka.Budget) {
	for s.queue.waitForRoom() {
		fetches := s.client.PollFetches(ctx)
		kafka.SkipUnreadable(s.client, fetches)
		budget.Renew()
		var trouble error
		fetches.EachError(func(topic string, partition int32, err error) {
			_, lostData := errors.AsType[*kgo.ErrDataLoss](err)
			_, ofGroup := errors.AsType[*kgo.ErrGroupSession](err)
			switch {
			case ctx.Err() != nil || errors.Is(err, kafka.ErrOverBudget):
			case s.refusal(err) != nil:
				trouble = err
			case ofGroup || kerr.IsRetriable(err) && !lostData && !errors.Is(err, kerr.UnknownTopicID):
				zerolog.Ctx(ctx).Warn().Err(err).Msg("reading Kafka must wait")
			default:
				trouble = fmt.Errorf("partition %d of %q: %w", partition, topic, err)
			}
		})
		if trouble == nil {
			trouble = s.queue.add(fetches)
		}
		s.client.AllowRebalance()
		if trouble != nil {
			s.end(trouble)
			return
		}
	}
}

// work books one batch after another. It takes what has arrived and never waits for more.
func (s *session) work(ctx, lasting context.Context) {
	for {
		batch := s.queue.take(s.Booker.BatchSize(s.BatchSize))
		if batch == nil {
			return
		}
		err := loop.Insist(ctx, "booking", func() error {
			_, err := s.Booker.Book(lasting, batch.Work)
			if errors.Is(err, offsets.ErrResume) {
				return backoff.Permanent(err)
			}
			return err
		})
		s.queue.finish(batch, err == nil)
		s.progressed.Raise()
		// A failed batch from revoked partitions does not affect the ones that we still own.
		if err != nil && s.queue.holdsAny(batch) {
			s.end(err)
		}
	}
}

func (s *session) revoke(ctx context.Context, client *kgo.Client, revoked map[string][]int32) {
	ctx, cancel := context.WithTimeout(ctx, finishTimeout+commitTimeout)
	defer cancel()
	s.committing.Lock()
	defer s.committing.Unlock()
	lanes := s.queue.remove(revoked, finishTimeout)
	// If this fails, the next consumer of the partition reads a few records again.
	_ = s.commit(ctx, client, slices.Clone(lanes))
	// If this fails, it checks an older anchor.
	ctx, cancel = context.WithTimeout(ctx, checkInterval)
	defer cancel()
	_ = s.moveAnchors(ctx, lanes)
}
