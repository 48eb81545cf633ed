package offsets

import (
	"context"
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
	ID             int64
	FoundAt        time.Time
	Kind           GapKind
	Topic          string
	Partition      int32
	From           int64
	To             *int64 // exclusive; nil if not known
	AcknowledgedAt time.Time
}

const gapColumns = "id, found_at, kind, topic, partition, from_offset, to_offset, acknowledged_at"

func (g *Gap) targets() []any {
	return []any{&g.ID, &g.FoundAt, &g.Kind, &g.Topic, &g.Partition, &g.From, &g.To, (*zeronull.Timestamptz)(&g.AcknowledgedAt)}
}

// Gaps lists either the acknowledged or the unacknowledged gaps with an id above after.
func Gaps(ctx context.Context, db postgres.DB, acknowledged bool, after int64, limit int) ([]*Gap, error) {
	return postgres.Collect(ctx, db, (*Gap).targets, `SELECT `+gapColumns+` FROM gaps
		WHERE (acknowledged_at IS NOT NULL) = $1 AND id > $2 ORDER BY id LIMIT $3`, acknowledged, after, limit)
}

// CountGaps counts the gaps that nobody has acknowledged.
func CountGaps(ctx context.Context, db postgres.DB) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM gaps WHERE acknowledged_at IS NULL`).Scan(&count)
	return count, err
}

// Acknowledge records that an operator has dealt with a gap. It returns nil if there is no such gap.
func Acknowledge(ctx context.Context, tx pgx.Tx, id int64, actor, note string) (*Gap, error) {
	var now time.Time
	gaps, err := postgres.Collect(ctx, tx, func(g *Gap) []any { return append(g.targets(), &now) },
		`UPDATE gaps SET acknowledged_at = coalesce(acknowledged_at, now()) WHERE id = $1 RETURNING `+gapColumns+`, now()`, id)
	if err != nil || len(gaps) == 0 {
		return nil, err
	}
	step := history.Step{At: now, Action: history.Acknowledge, Target: "gaps/" + strconv.FormatInt(id, 10), Actor: actor, Note: note}
	return gaps[0], history.Append(ctx, tx, step)
}
