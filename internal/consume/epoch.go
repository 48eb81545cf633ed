package consume

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"ledger/internal/consume/offsets"
)

// intact is the offset up to which Kafka's log still matches what was read. confirmed says that the broker's answer
// about the stored leader epoch shows all of it to match.
//
// Some brokers that speak Kafka's protocol answer 0 or -1 about every epoch, or lack the request. Apache Kafka gives the
// same answers for a log that it has lost. So the last record that was read has the last word.
func (s *session) intact(ctx context.Context, p assigned) (offset int64, confirmed bool, err error) {
	if p.stored == nil || p.stored.Epoch == offsets.NoEpoch {
		return p.End, false, nil
	}
	end, err := s.endOfEpoch(ctx, p)
	if err != nil || end >= p.stored.Next {
		return end, err == nil, err
	}
	last, err := s.probe.RecordAt(ctx, p.Log, p.stored.Next-1)
	switch {
	case err != nil:
		return 0, false, err
	case last != nil && last.LeaderEpoch == p.stored.Epoch:
		return p.End, false, nil
	case last == nil && end <= 0 && p.stored.Next <= p.End:
		return p.End, false, nil // retention or compaction has removed it, and the answer alone proves nothing
	}
	// A leader that does not know the epoch has a different log, and any record in it may be new.
	return max(end, 0), false, nil
}

// endOfEpoch asks where the stored epoch ends. It is -1 if the broker does not say.
func (s *session) endOfEpoch(ctx context.Context, p assigned) (int64, error) {
	var request kadm.OffsetForLeaderEpochRequest
	request.Add(p.Topic, p.Partition, p.stored.Epoch)
	answers, err := s.admin.OffsetForLeaderEpoch(ctx, request)
	answer, answered := answers[p.Topic][p.Partition]
	if err = cmp.Or(err, answer.Err); kerr.IsRetriable(err) {
		return 0, err
	}
	if err == nil && answered {
		return answer.EndOffset, nil
	}
	return -1, nil // if the broker is only unreachable, reading the record fails too
}
