package replay

import (
	"context"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kadm"
)

// TopicProgress is the Progress of a consumer group through its topics.
type TopicProgress struct {
	moment
	Pool   *pgxpool.Pool
	Admin  *kadm.Client
	Topics []string

	mark *mark
}

// mark is where the topic ended at some moment.
type mark struct {
	at   time.Time
	logs []kafka.Log
}

// Advance marks where the topic ends now, and at later calls looks whether the group has got there.
func (t *TopicProgress) Advance(ctx context.Context) error {
	anyWaiting, now, err := dlq.AnyWaiting(ctx, t.Pool)
	if err != nil || !anyWaiting {
		return err
	}
	logs, err := kafka.Logs(ctx, t.Admin, t.Topics)
	if err != nil {
		return err
	}
	if t.mark == nil {
		t.mark = &mark{now, logs}
	}
	stored, err := offsets.List(ctx, t.Pool, t.Topics)
	if err != nil {
		return err
	}

	for _, marked := range t.mark.logs {
		// What has vanished since the mark, by truncation or with its topic, will never be read.
		at := slices.IndexFunc(logs, func(l kafka.Log) bool {
			return l.Topic == marked.Topic && l.TopicID == marked.TopicID && l.Partition == marked.Partition
		})
		if at < 0 {
			continue
		}
		read := logs[at].Start
		if p := offsets.Match(stored, marked); p != nil {
			read = p.Next
		}
		if read < min(marked.End, logs[at].End) {
			return nil
		}
	}
	t.Reached(t.mark.at)
	t.mark = nil
	return nil
}
