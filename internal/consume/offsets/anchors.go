package offsets

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/broker/kafka"
	"ledger/internal/store/postgres"
)

// Anchor is a record that was read from a topic without an id. While the log has the same record at that offset, it is
// the same log.
type Anchor struct {
	Offset      int64
	Fingerprint string
}

// An anchor is a row of settings. It is named by its partition's lineage, so it does not outlive a truncation.
const anchorName = `'anchor ' || lineage`

// Anchors gives the anchors of some topics, by lineage.
func Anchors(ctx context.Context, db postgres.DB, topics []string) (map[[16]byte]Anchor, error) {
	rows, err := db.Query(ctx, `SELECT lineage, split_part(value, ' ', 1)::bigint, split_part(value, ' ', 2)
		FROM partitions JOIN settings ON name = `+anchorName+` WHERE topic = ANY($1)`, topics)
	if err != nil {
		return nil, err
	}
	var lineage [16]byte
	var anchor Anchor
	anchors := map[[16]byte]Anchor{}
	_, err = pgx.ForEachRow(rows, []any{&lineage, &anchor.Offset, &anchor.Fingerprint}, func() error {
		anchors[lineage] = anchor
		return nil
	})
	return anchors, err
}

// SetAnchor stores a partition's anchor, unless the partition has a new lineage by now.
func SetAnchor(ctx context.Context, db postgres.DB, p *Partition, anchor Anchor) error {
	_, err := db.Exec(ctx, `INSERT INTO settings SELECT `+anchorName+`, $2 FROM partitions WHERE lineage = $1
		ON CONFLICT (name) DO UPDATE SET value = excluded.value`, p.Lineage, fmt.Sprint(anchor.Offset, " ", anchor.Fingerprint))
	return err
}

// Restart is for a topic without an id, one of whose partitions was found to have another log. It stores a gap for every
// partition of the topic, and moves each to where its new log is to be read from. It does nothing if another instance
// was first.
func Restart(ctx context.Context, tx pgx.Tx, replaced *Partition, starts map[int32]int64) ([]Gap, error) {
	stored, err := postgres.Collect(ctx, tx, (*Partition).targets, `SELECT `+columns+` FROM partitions
		WHERE topic = $1 AND topic_id = $2 ORDER BY id FOR UPDATE`, replaced.Topic, replaced.TopicID)
	if err != nil || !slices.ContainsFunc(stored, func(p *Partition) bool { return p.Lineage == replaced.Lineage }) {
		return nil, err
	}
	anchors, err := Anchors(ctx, tx, []string{replaced.Topic})
	if err != nil {
		return nil, err
	}
	gaps := make([]Gap, len(stored))
	for i, p := range stored {
		// What was read after the anchor may be from the new log.
		gaps[i] = Gap{Kind: Recreated, From: p.Start}
		if anchor, anchored := anchors[p.Lineage]; anchored {
			gaps[i].From = anchor.Offset + 1
		}
		if err := insertGaps(ctx, tx, Log{Log: kafka.Log{Topic: p.Topic, Partition: p.Partition}}, gaps[i:i+1]); err != nil {
			return nil, err
		}
		if _, err := tx.Exec(ctx, `UPDATE partitions SET start_offset = $2, next_offset = $2, leader_epoch = -1, lineage = DEFAULT
			WHERE id = $1`, p.ID, starts[p.Partition]); err != nil {
			return nil, err
		}
	}
	return gaps, nil
}
