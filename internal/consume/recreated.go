package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
)

// Without a topic id, a recreated topic looks like the old one, and reading on from the stored offset would skip its
// first records. So each such partition has an anchor, which is checked when it resumes and while it is read.

var errRecreated = errors.New("a topic was deleted and made again")

// lostAnchor reports whether a log lacks its partition's anchor. Read the anchors before the log: see offsets.Log.
func (s *session) lostAnchor(ctx context.Context, log kafka.Log, stored *offsets.Partition, anchors map[[16]byte]offsets.Anchor) (bool, error) {
	anchor, anchored := anchors[stored.Lineage]
	if !anchored {
		return false, nil
	}
	found, err := s.fingerprint(ctx, log, anchor.Offset)
	// A log that ends before its anchor may only be truncated. It is safe to read that from its start too.
	return err == nil && (anchor.Offset >= log.End || found != "" && found != anchor.Fingerprint), err
}

// restartTopic makes a recreated topic without an id be read from its start, or from --start-at.
func (s *session) restartTopic(ctx context.Context, replaced *offsets.Partition, logs []kafka.Log, startsAt kadm.ListedOffsets) error {
	starts := map[int32]int64{}
	for _, log := range logs {
		if log.Topic == replaced.Topic {
			starts[log.Partition] = max(log.Start, startsAt[log.Topic][log.Partition].Offset)
		}
	}
	return s.storeGaps(ctx, func(tx pgx.Tx) ([]offsets.Gap, error) { return offsets.Restart(ctx, tx, replaced, starts) })
}

// fingerprint identifies the record at an offset. It is empty if there is none that can be read.
func (s *session) fingerprint(ctx context.Context, log kafka.Log, offset int64) (string, error) {
	record, err := s.probe.RecordAt(ctx, log, offset)
	if record == nil {
		return "", err
	}
	message := kafka.Message(record)
	if message.Unread() != "" {
		return "", nil
	}
	return fmt.Sprint(record.Timestamp.UnixMilli(), "/", message.Digest()), nil
}

// checkTopics is a loop's pass that ends the session if an assigned topic has been recreated.
func (s *session) checkTopics(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	lanes := s.queue.snapshot()
	err := s.compareIDs(ctx, lanes)
	if err == nil {
		err = s.moveAnchors(ctx, lanes)
	}
	if errors.Is(err, errRecreated) {
		s.end(err)
		return false, nil
	}
	return false, err
}

// compareIDs is for Kafka 2.8 and 3.0. They have topic ids but fetch by name, so a fetch runs on into the new topic.
func (s *session) compareIDs(ctx context.Context, lanes []lane) error {
	if len(lanes) == 0 {
		return nil
	}
	topics, err := s.admin.ListTopics(ctx, s.Topics...)
	for _, l := range lanes {
		if id := topics[l.stored.Topic].ID; id != kafka.NoTopicID && id != l.stored.TopicID {
			return errRecreated
		}
	}
	return err
}

// moveAnchors moves each lane's anchor to the last record that it has booked, so that retention does not remove it.
func (s *session) moveAnchors(ctx context.Context, lanes []lane) error {
	lanes = slices.DeleteFunc(slices.Clone(lanes), func(l lane) bool { return l.stored.TopicID != kafka.NoTopicID })
	if len(lanes) == 0 {
		return nil
	}
	anchors, err := offsets.Anchors(ctx, s.Pool, s.Topics)
	if err != nil {
		return err
	}
	logs, err := kafka.Logs(ctx, s.admin, s.Topics)
	if err != nil {
		return err
	}
	for _, l := range lanes {
		at := slices.IndexFunc(logs, func(log kafka.Log) bool { return log.Topic == l.stored.Topic && log.Partition == l.stored.Partition })
		if at < 0 {
			continue // the group will rebalance
		}
		// The new anchor is read before the old one is checked. So if the old one holds, both are from one log.
		next := offsets.Anchor{Offset: l.position - 1}
		if old, anchored := anchors[l.stored.Lineage]; !anchored || old.Offset < next.Offset {
			if next.Fingerprint, err = s.fingerprint(ctx, logs[at], next.Offset); err != nil {
				return err
			}
		}
		if lost, err := s.lostAnchor(ctx, logs[at], &l.stored, anchors); err != nil || lost {
			return cmp.Or(err, errRecreated)
		}
		if next.Fingerprint != "" {
			if err := offsets.SetAnchor(ctx, s.Pool, &l.stored, next); err != nil {
				return err
			}
		}
	}
	return nil
}
