package offsets

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
)

// GapKind is how Kafka came to lose records.
type GapKind string

// The kinds of gap.
const (
	Retention GapKind = "retention" // deleted before they were read
	Recreated GapKind = "recreated" // the topic was deleted, with whatever followed the stored offset
	Truncated GapKind = "truncated" // read, and then lost from the log; unread ones may have gone with them
)

// Gap is a range of offsets that Kafka no longer has.
type Gap struct {
	ID                   int64
	FoundAt              time.Time
	Kind                 GapKind
	Topic                string
	Partition            int32
	From                 int64
	To                   *int64 // exclusive; nil if not known
	AcknowledgedAt       time.Time
	AcknowledgedBy, Note string
}

const gapColumns = "id, found_at, kind, topic, partition, from_offset, to_offset, acknowledged_at"

func (g *Gap) targets() []any {
	return []any{&g.ID, &g.FoundAt, &g.Kind, &g.Topic, &g.Partition, &g.From, &g.To, (*zeronull.Timestamptz)(&g.AcknowledgedAt)}
}

// queryGaps reads gaps with their first acknowledgement.
func queryGaps(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Gap, error) {
	return postgres.Collect(ctx, db, func(g *Gap) []any { return append(g.targets(), &g.AcknowledgedBy, &g.Note) }, `
		SELECT `+gapColumns+`, coalesce(actor, ''), coalesce(note, '')
		FROM gaps LEFT JOIN LATERAL (
			SELECT actor, note FROM history WHERE target = 'gaps/' || gaps.id ORDER BY history.id LIMIT 1) AS first ON true `+clauses, args...)
}

// Gaps lists either the acknowledged or the unacknowledged gaps with an id above after.
func Gaps(ctx context.Context, db postgres.DB, acknowledged bool, after int64, limit int) ([]*Gap, error) {
	return queryGaps(ctx, db, `WHERE (acknowledged_at IS NOT NULL) = $1 AND id > $2 ORDER BY id LIMIT $3`, acknowledged, after, limit)
}

// CountGaps counts the gaps that nobody has acknowledged.
func CountGaps(ctx context.Context, db postgres.DB) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM gaps WHERE acknowledged_at IS NULL`).Scan(&count)
	return count, err
}

// Acknowledge records that an operator has dealt with a gap. It returns nil if there is no such gap.
func Acknowledge(ctx context.Context, tx pgx.Tx, id int64, actor, note string) (*Gap, error) {
	step := history.Step{Action: history.Acknowledge, Target: "gaps/" + strconv.FormatInt(id, 10), Actor: actor, Note: note}
	err := tx.QueryRow(ctx, `UPDATE gaps SET acknowledged_at = coalesce(acknowledged_at, now()) WHERE id = $1 RETURNING now()`, id).Scan(&step.At)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	if err := cmp.Or(err, history.Append(ctx, tx, step)); err != nil {
		return nil, err
	}
	return postgres.First(queryGaps(ctx, tx, `WHERE id = $1`, id))
}
