// Package status answers whether the books are complete, for the whole group and not just this instance.
package status

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/internal/broker/kafka"
	"ledger/internal/broker/rabbit"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"ledger/internal/finance/imports"
	"ledger/internal/ledger"
	"ledger/internal/publish/downstream"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
)

const brokerTimeout = 2 * time.Second

// Status is what has not yet reached the books, and why.
type Status struct {
	Partitions  []Partition
	KafkaError  error  // while set, nothing is known of lag
	Queued      int64  // the lag, where events come from RabbitMQ
	AMQPError   error  // as KafkaError
	Unpublished *Queue // nil without a destination
	Waiting     Queue  // for a retry
	Approvals   Queue  // manual entries that wait for an operator
	Dead        Queue
	Outbox      Queue
	Timers      Queue // that are due, and have not run
	Gaps        int64
	Importing   int64 // the rows and events of imports that are not booked yet
	Differences []*imports.OpenTotal
	Head        journal.Head
}

// Queue is the depth of a queue and the time of its oldest item.
type Queue struct {
	Depth  int64
	Oldest time.Time
}

// Age is that of the oldest item, in whole seconds.
func (q Queue) Age() time.Duration {
	if q.Depth == 0 || q.Oldest.IsZero() {
		return 0
	}
	return max(time.Since(q.Oldest), 0).Truncate(time.Second)
}

// Partition is how far one partition has been read.
type Partition struct {
	kafka.Log
	Position int64 // where it would resume
}

// Lag is the number of offsets that are still to be read.
func (p Partition) Lag() int64 { return max(p.End-p.Position, 0) }

// Reader reads the status of one group.
type Reader struct {
	Pool   *pgxpool.Pool
	Admin  *kadm.Client
	Topics []string
	Group  string
	Queue  *rabbit.Queue // if set, it takes the place of the three above

	PublishTo downstream.Destination
	Circuits  []*circuit.Breaker // this instance's own
}

// Read asks Kafka first and Postgres second. So when it reports no lag, every record that was on the topic before
// the call is in its counts or in the books.
func (r Reader) Read(ctx context.Context) (*Status, error) {
	var status Status
	var logs []kafka.Log
	var commits kafka.Commits
	asking, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	if r.Queue != nil {
		status.Queued, status.AMQPError = r.Queue.Backlog(asking)
	} else {
		logs, commits, status.KafkaError = r.askKafka(asking)
	}

	err := postgres.Snapshot(ctx, r.Pool, func(tx pgx.Tx) error {
		stored, err := offsets.List(ctx, tx, r.Topics)
		if err != nil {
			return err
		}
		for _, log := range logs {
			partition := Partition{Log: log, Position: log.Start}
			if p := offsets.Match(stored, log); p != nil {
				partition.Position = p.Resume(commits.At(log.Topic, log.Partition), log.Start)
			}
			status.Partitions = append(status.Partitions, partition)
		}

		totals, err := dlq.Totals(ctx, tx)
		if err != nil {
			return err
		}
		for _, total := range totals {
			queue := &status.Dead
			if total.State == dlq.Waiting && total.Reason == ledger.NeedsApproval {
				queue = &status.Approvals
			} else if total.State == dlq.Waiting {
				queue = &status.Waiting
			}
			queue.Depth += total.Count
			if queue.Oldest.IsZero() || total.Oldest.Before(queue.Oldest) {
				queue.Oldest = total.Oldest
			}
		}
		if status.Outbox.Depth, status.Outbox.Oldest, err = outbox.Depth(ctx, tx); err != nil {
			return err
		}
		if status.Timers.Depth, status.Timers.Oldest, err = timers.Backlog(ctx, tx); err != nil {
			return err
		}
		if r.PublishTo.Name != "" {
			status.Unpublished = new(Queue)
			if status.Unpublished.Depth, status.Unpublished.Oldest, err = downstream.Backlog(ctx, tx, r.PublishTo); err != nil {
				return err
			}
		}
		if status.Gaps, err = offsets.CountGaps(ctx, tx); err != nil {
			return err
		}
		if status.Importing, err = imports.Backlog(ctx, tx); err != nil {
			return err
		}
		if status.Differences, err = imports.OpenTotals(ctx, tx); err != nil {
			return err
		}
		status.Head, err = journal.ReadHead(ctx, tx)
		return err
	})
	return &status, err
}

func (r Reader) askKafka(ctx context.Context) ([]kafka.Log, kafka.Commits, error) {
	logs, err := kafka.Logs(ctx, r.Admin, r.Topics)
	if err != nil {
		return nil, kafka.Commits{}, err
	}
	commits, err := kafka.FetchCommits(ctx, r.Admin, r.Group)
	if err != nil {
		return nil, commits, err
	}
	return logs, commits, nil
}
