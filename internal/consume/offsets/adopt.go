package offsets

import (
	"context"

	"github.com/jackc/pgx/v5"

	"ledger/internal/broker/kafka"
	"ledger/internal/store/postgres"
)

// Log is a partition's state in Kafka. Fetch it after reading the stored partition; otherwise the offsets of a running
// consumer could appear to be past the log's end.
type Log struct {
	kafka.Log
	StartAt int64 // the first offset at or after --start-at
	// Intact is the offset up to which the log still matches what was read: the end of the stored epoch, or else of the
	// log.
	Intact int64
}

// Adopt compares a log with its stored partition (nil if there is none), stores any gaps between them, and returns the
// updated partition. It fails with a race if stored is out of date.
func Adopt(ctx context.Context, tx pgx.Tx, log Log, stored *Partition) (*Partition, []Gap, error) {
	if stored == nil {
		return adoptNew(ctx, tx, log)
	}
	var gaps []Gap
	var next int64
	switch {
	case log.Intact < stored.Next:
		next = max(log.Intact, log.Start, log.StartAt)
		gaps = append(gaps, Gap{Kind: Truncated, From: log.Intact, To: new(max(stored.Next, log.Start))})
	case stored.Next < log.Start:
		next = log.Start
		gaps = append(gaps, Gap{Kind: Retention, From: stored.Next, To: &log.Start})
	default:
		return stored, nil, nil
	}
	moved, err := postgres.Collect(ctx, tx, (*Partition).targets, `
		UPDATE partitions SET next_offset = $3, start_offset = least(start_offset, $3), leader_epoch = -1, lineage = DEFAULT
		WHERE id = $1 AND next_offset = $2 RETURNING `+columns, stored.ID, stored.Next, next)
	if err != nil {
		return nil, nil, err
	}
	if len(moved) == 0 {
		return nil, nil, postgres.ErrRaced
	}
	return moved[0], gaps, insertGaps(ctx, tx, log, gaps)
}

func adoptNew(ctx context.Context, tx pgx.Tx, log Log) (*Partition, []Gap, error) {
	// The first partition of a recreated topic reports gaps for all partitions of the old topic, which may have had more.
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('ledger partitions'))`); err != nil {
		return nil, nil, err
	}
	lost, err := postgres.Collect(ctx, tx, (*Gap).targets, `
		INSERT INTO gaps (kind, topic, partition, from_offset)
		SELECT 'recreated', topic, partition, next_offset FROM partitions
		WHERE topic = $1 AND topic_id = (SELECT topic_id FROM partitions WHERE topic = $1 ORDER BY id DESC LIMIT 1)
			AND NOT EXISTS (SELECT FROM partitions WHERE topic = $1 AND topic_id = $2)
		ORDER BY partition RETURNING `+gapColumns, log.Topic, log.TopicID)
	if err != nil {
		return nil, nil, err
	}
	created, err := postgres.Collect(ctx, tx, (*Partition).targets, `
		INSERT INTO partitions (topic, topic_id, partition, start_offset, next_offset, leader_epoch)
		VALUES ($1, $2, $3, $4, $4, -1) RETURNING `+columns, log.Topic, log.TopicID, log.Partition, max(log.Start, log.StartAt))
	if err != nil {
		return nil, nil, err
	}
	return created[0], postgres.Column(lost, func(g *Gap) Gap { return *g }), nil
}

func insertGaps(ctx context.Context, tx pgx.Tx, log Log, gaps []Gap) error {
	for i := range gaps {
		gap := &gaps[i]
		gap.Topic, gap.Partition = log.Topic, log.Partition
		if err := tx.QueryRow(ctx, `INSERT INTO gaps (kind, topic, partition, from_offset, to_offset)
			VALUES ($1, $2, $3, $4, $5) RETURNING id`, gap.Kind, gap.Topic, gap.Partition, gap.From, gap.To).Scan(&gap.ID); err != nil {
			return err
		}
	}
	return nil
}
