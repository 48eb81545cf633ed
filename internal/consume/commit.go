package consume

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"ledger/internal/consume/offsets"
	"ledger/internal/service/loop"
)

const (
	commitTimeout = 5 * time.Second
	commitSpacing = 100 * time.Millisecond
)

// keepCommitting commits the booked offsets to Kafka. Lag tools read them, and Kafka's own tools can rewind them.
func (s *session) keepCommitting(ctx context.Context) {
	loop.Run(ctx, "committing offsets", time.Second, s.progressed, func(ctx context.Context) (bool, error) {
		defer time.Sleep(commitSpacing)
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		s.committing.Lock()
		defer s.committing.Unlock()
		return false, s.commit(ctx, s.client, s.queue.snapshot())
	})
}

// commit must hold s.committing, so that no commit arrives after a partition has moved to another member.
func (s *session) commit(ctx context.Context, client *kgo.Client, lanes []lane) (err error) {
	lanes = slices.DeleteFunc(lanes, func(l lane) bool { return l.position == l.committed })
	if len(lanes) == 0 {
		return nil
	}
	positions := map[string]map[int32]kgo.EpochOffset{}
	for _, l := range lanes {
		if positions[l.stored.Topic] == nil {
			positions[l.stored.Topic] = map[int32]kgo.EpochOffset{}
		}
		positions[l.stored.Topic][l.stored.Partition] = kgo.EpochOffset{Offset: l.position, Epoch: offsets.NoEpoch}
	}
	client.CommitOffsetsSync(ctx, positions, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, failure error) {
		if err = failure; err != nil {
			return
		}
		for _, topic := range response.Topics {
			for _, partition := range topic.Partitions {
				err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
			}
		}
	})
	if err == nil {
		s.queue.markCommitted(lanes)
	}
	return err
}
