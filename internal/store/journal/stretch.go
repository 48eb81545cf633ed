package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/store/postgres"
)

// StretchEntries is the length of every stretch. It is part of what is stored, and cannot change.
const StretchEntries = 256

// Stretch summarizes the event times of a block of entries, so that a query by event time can skip the block.
type Stretch struct {
	LastSeq          int64
	Earliest, Latest time.Time
	// Watermark is the latest event time so far. Each time is capped at its booking time: otherwise one event dated 2099
	// would make all later entries look out of order.
	Watermark time.Time
}

// Add counts the next entry of the journal, and reports whether that fills the stretch.
func (s *Stretch) Add(e *Entry) (full bool) {
	if s.LastSeq%StretchEntries == 0 {
		s.Earliest, s.Latest = e.OccurredAt, e.OccurredAt
	}
	s.LastSeq = e.Seq
	s.include(e)
	return s.LastSeq%StretchEntries == 0
}

func (s *Stretch) include(e *Entry) {
	s.Earliest, s.Latest = earlier(s.Earliest, e.OccurredAt), later(s.Latest, e.OccurredAt)
	s.Watermark = later(s.Watermark, earlier(e.OccurredAt, e.BookedAt))
}

// Disorder is the range of times for which a query must read this stretch's entries. For a time outside it, either all
// entries occurred by then, or all occurred later and the watermark is later too.
func (s *Stretch) Disorder() (from, to time.Time) {
	return earlier(s.Earliest, s.Watermark), later(s.Latest, s.Watermark)
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func queueStretches(tx *postgres.Pipeline, stretches []Stretch) {
	for _, s := range stretches {
		from, to := s.Disorder()
		tx.Queue(`INSERT INTO stretches VALUES ($1, $2, tstzrange($3, $4, '[]'))`, s.LastSeq, s.Watermark, from, to)
	}
}

// Stretches reads the stored stretches that end within a range of entries. Their times are the bounds from Disorder.
func Stretches(ctx context.Context, db postgres.DB, after, through int64) ([]*Stretch, error) {
	return postgres.Collect(ctx, db, func(s *Stretch) []any { return []any{&s.LastSeq, &s.Watermark, &s.Earliest, &s.Latest} },
		`SELECT last_seq, watermark, lower(disorder), upper(disorder) FROM stretches WHERE last_seq > $1 AND last_seq <= $2
		ORDER BY last_seq`, after, through)
}

// FirstTime gives the earliest time among the journal's first entries, or the zero time if it has none.
func FirstTime(ctx context.Context, db postgres.DB) (first time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT min(occurred_at) FROM journal WHERE seq <= 256`).Scan((*zeronull.Timestamptz)(&first))
	return first, err
}

// inOrderThrough is SQL for the entry at which the watermark of a table of stretches passes @moment. Entries up to here
// occurred by @moment and later ones did not, except in stretches whose disorder range contains it.
func inOrderThrough(table string) string {
	return `coalesce((SELECT last_seq FROM ` + table + ` WHERE watermark <= @moment ORDER BY watermark DESC, last_seq DESC LIMIT 1), 0)`
}

// entriesOf is SQL for the entries j of the stretches s that meet a condition, and of the one that is not full yet.
// OFFSET 0 has each stretch read by its range of seq, which keeps the planner from reading the whole journal.
func entriesOf(condition string) string {
	return `(SELECT last_seq FROM stretches WHERE ` + condition + ` UNION ALL SELECT (seq / 256 + 1) * 256 FROM head ORDER BY 1) AS s,
		LATERAL (SELECT * FROM journal WHERE seq > s.last_seq - 256 AND seq <= s.last_seq OFFSET 0) AS j`
}

// Late gives a page of the entries after seq that occurred by a moment. It may be short, though more follow.
func Late(ctx context.Context, db postgres.DB, moment time.Time, seq int64, limit int) (entries []*Entry, more bool, err error) {
	var seqs []int64
	if err := db.QueryRow(ctx, `SELECT ARRAY(
		SELECT seq FROM `+entriesOf(`last_seq > @seq AND (last_seq <= `+inOrderThrough("stretches")+` OR disorder @> @moment::timestamptz)`)+`
		WHERE seq > @seq AND occurred_at <= @moment ORDER BY s.last_seq, seq LIMIT @limit)`,
		pgx.NamedArgs{"moment": moment, "seq": seq, "limit": limit + 1}).Scan(&seqs); err != nil {
		return nil, false, err
	}
	return firstOf(ctx, db, seqs, limit)
}
