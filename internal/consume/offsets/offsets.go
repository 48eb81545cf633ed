// Package offsets stores how far each partition has been read, and the gaps in what Kafka kept.
package offsets

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/broker/kafka"
	"ledger/internal/store/postgres"
)

// NoEpoch stands for a leader epoch that is not known.
const NoEpoch = -1

// Partition is the stored state of one partition of one topic id. A recreated topic has a new id.
type Partition struct {
	ID        int32
	Topic     string
	TopicID   [16]byte
	Partition int32
	Start     int64 // no rewind goes below it
	Next      int64 // the furthest that has been read
	Epoch     int32 // of the record before Next
	Lineage   [16]byte
}

const columns = "id, topic, topic_id, partition, start_offset, next_offset, leader_epoch, lineage"

func (p *Partition) targets() []any {
	return []any{&p.ID, &p.Topic, &p.TopicID, &p.Partition, &p.Start, &p.Next, &p.Epoch, &p.Lineage}
}

// Resume is the offset to read next, given the group's commit in Kafka (negative if there is none) and the log's start.
func (p *Partition) Resume(committed, logStart int64) int64 {
	position := p.Next
	if committed >= 0 {
		position = min(position, committed)
	}
	return max(position, p.Start, logStart)
}

// List returns every stored partition of the topics, including those from before a topic was recreated.
func List(ctx context.Context, db postgres.DB, topics []string) ([]*Partition, error) {
	return postgres.Collect(ctx, db, (*Partition).targets, `SELECT `+columns+` FROM partitions WHERE topic = ANY($1) ORDER BY id`, topics)
}

// Match returns the stored partition that belongs to a log, or nil.
func Match(stored []*Partition, log kafka.Log) *Partition {
	for _, p := range stored {
		if p.Topic == log.Topic && p.TopicID == log.TopicID && p.Partition == log.Partition {
			return p
		}
	}
	return nil
}

// Span is a range of offsets in one partition that a transaction has read.
type Span struct {
	PartitionID int32
	Lineage     [16]byte
	From, To    int64 // To is exclusive
	Epoch       int32 // of the record before To
}

// ErrResume says that Postgres lacks records from before a span, because of a restore or a failover. Booking the span
// would skip them, so the partition must resume from the stored offset.
var ErrResume = errors.New("the database is behind the consumer")

// Advance locks the spans' partitions and moves their offsets. Once tx is flushed, read has how far each had been read before.
func Advance(tx *postgres.Pipeline, spans []Span) (read map[int32]int64) {
	read = make(map[int32]int64, len(spans))
	for _, span := range slices.SortedFunc(slices.Values(spans), func(a, b Span) int { return cmp.Compare(a.PartitionID, b.PartitionID) }) {
		tx.Queue(`
			WITH stored AS MATERIALIZED (
				SELECT next_offset FROM partitions WHERE id = $1 AND lineage = $2 AND next_offset >= $3 FOR UPDATE),
			moved AS (
				UPDATE partitions SET next_offset = $4, leader_epoch = $5 FROM stored WHERE id = $1 AND stored.next_offset < $4)
			SELECT next_offset FROM stored`, span.PartitionID, span.Lineage, span.From, span.To, span.Epoch).QueryRow(func(row pgx.Row) error {
			var next int64
			err := row.Scan(&next)
			if errors.Is(err, pgx.ErrNoRows) {
				return ErrResume
			}
			read[span.PartitionID] = next
			return err
		})
	}
	return read
}
