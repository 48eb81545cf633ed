package consume

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/service/loop"
)

const (
	checkInterval = 2 * time.Second
	askTimeout    = 20 * time.Second
)

// resume is given the group's commits for newly assigned partitions, and says where each is to be read from.
func (s *session) resume(ctx context.Context, commits map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	var partitions []assigned
	if err := loop.Insist(ctx, "resuming", func() (err error) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		partitions, err = s.adopt(ctx, commits)
		return err
	}); err != nil {
		return nil, err
	}

	for _, p := range partitions {
		position := p.stored.Resume(commits[p.Topic][p.Partition].EpochOffset().Offset, p.Start)
		from := kgo.NoResetOffset().At(position)
		if position == p.stored.Next && p.confirmed {
			from = from.WithEpoch(p.stored.Epoch) // lets the client notice a truncation before its first record
		}
		commits[p.Topic][p.Partition] = from
		s.queue.open(*p.stored, position)
		zerolog.Ctx(ctx).Debug().Str("topic", p.Topic).Int32("partition", p.Partition).Int64("offset", position).Msg("resumed")
	}
	s.progressed.Raise()
	return commits, nil
}

type assigned struct {
	kafka.Log
	stored    *offsets.Partition
	confirmed bool // by the broker's answer about the stored epoch; the client must not act on any other answer
}

// adopt updates the stored offsets of some partitions to match what Kafka holds.
func (s *session) adopt(ctx context.Context, wanted map[string]map[int32]kgo.Offset) ([]assigned, error) {
	// Postgres before Kafka: see offsets.Log.
	stored, err := offsets.List(ctx, s.Pool, s.Topics)
	if err != nil {
		return nil, err
	}
	anchors, err := offsets.Anchors(ctx, s.Pool, s.Topics)
	if err != nil {
		return nil, err
	}
	logs, err := kafka.Logs(ctx, s.admin, s.Topics)
	if err != nil {
		return nil, err
	}
	var partitions []assigned
	for topic, numbers := range wanted {
		for number := range numbers {
			at := slices.IndexFunc(logs, func(l kafka.Log) bool { return l.Topic == topic && l.Partition == number })
			if at < 0 {
				return nil, fmt.Errorf("partition %d of %q is not in Kafka's metadata", number, topic)
			}
			partitions = append(partitions, assigned{Log: logs[at], stored: offsets.Match(stored, logs[at])})
		}
	}

	var startsAt kadm.ListedOffsets
	if !s.StartAt.IsZero() {
		if startsAt, err = s.admin.ListOffsetsAfterMilli(ctx, s.StartAt.UnixMilli(), s.Topics...); cmp.Or(err, startsAt.Error()) != nil {
			return nil, cmp.Or(err, startsAt.Error())
		}
	}
	for _, p := range partitions {
		if p.stored == nil {
			continue
		}
		if lost, err := s.lostAnchor(ctx, p.Log, p.stored, anchors); err != nil {
			return nil, err
		} else if lost {
			return nil, cmp.Or(s.restartTopic(ctx, p.stored, logs, startsAt), errRecreated) // the next try reads the new offsets
		}
	}
	for i := range partitions {
		p := &partitions[i]
		log := offsets.Log{Log: p.Log, StartAt: startsAt[p.Topic][p.Partition].Offset}
		if log.Intact, p.confirmed, err = s.intact(ctx, *p); err != nil {
			return nil, err
		}
		if err := s.storeGaps(ctx, func(tx pgx.Tx) (gaps []offsets.Gap, err error) {
			p.stored, gaps, err = offsets.Adopt(ctx, tx, log, p.stored)
			return gaps, err
		}); err != nil {
			return nil, err
		}
	}
	return partitions, nil
}

// storeGaps runs a transaction that may store gaps, and logs them once it has committed.
func (s *session) storeGaps(ctx context.Context, store func(pgx.Tx) ([]offsets.Gap, error)) error {
	var gaps []offsets.Gap
	options := pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'`}
	if err := pgx.BeginTxFunc(ctx, s.Pool, options, func(tx pgx.Tx) (err error) {
		gaps, err = store(tx)
		return err
	}); err != nil {
		return err
	}
	for _, gap := range gaps {
		zerolog.Ctx(ctx).Error().Int64("gap", gap.ID).Str("kind", string(gap.Kind)).Str("topic", gap.Topic).
			Int32("partition", gap.Partition).Int64("from_offset", gap.From).Msg("Kafka has lost records: see `ledger gaps`")
	}
	return nil
}

// checkPositions detects a database restore while the topic is idle, when no batch would detect it.
func (s *session) checkPositions(ctx context.Context) (bool, error) {
	lanes := s.queue.snapshot()
	if len(lanes) == 0 {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	stored, err := offsets.List(ctx, s.Pool, s.Topics)
	if err != nil {
		return false, err
	}
	for _, l := range lanes {
		if !slices.ContainsFunc(stored, func(p *offsets.Partition) bool { return p.Lineage == l.stored.Lineage && p.Next >= l.position }) {
			s.end(offsets.ErrResume)
		}
	}
	return false, nil
}
