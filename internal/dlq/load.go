package dlq

import (
	"context"

	"ledger/internal/store/postgres"
)

// A producer that sends everything under one id or one payment leaves any number of letters there.
// A booking reads only the first of them.
const (
	MaxCrowd      = 5000
	MaxCrowdBytes = 4 << 20
)

// Lookup is a question that a booking asks about letters.
type Lookup struct {
	By    Index
	Value string
}

// Index is what letters are looked up by.
type Index int

// The indexes.
const (
	ByID Index = iota
	ByDigest
	ByContentHash
	ByEventID
	BySubject // its stored id; the database answers with the letters that follow
	indexes
)

// Lookups are the questions that a letter answers. Those with an empty Value are never asked.
func (l *Letter) Lookups() [indexes]Lookup {
	return [...]Lookup{
		{ByID, l.ID}, {ByDigest, l.Digest}, {ByContentHash, l.ContentHash}, {ByEventID, l.Key.ID}, {BySubject, l.Subject.StoredID()},
	}
}

// Chosen is some letters' ids, and how many bytes their messages hold.
type Chosen struct {
	IDs   []string
	Bytes int64
}

// Choose finds the letters that answer some lookups. It gives one row.
func Choose(lookups []Lookup) (none postgres.Read[[]*Chosen]) {
	if len(lookups) == 0 {
		return none
	}
	var by [indexes][]string
	for _, lookup := range lookups {
		by[lookup.By] = append(by[lookup.By], lookup.Value)
	}
	return postgres.Rows(func(c *Chosen) []any { return []any{&c.IDs, &c.Bytes} }, `
		WITH named AS (
			SELECT id, size FROM letters WHERE id = ANY($1) OR digest = ANY($2) OR gist = ANY($3) AND gist <> ''),
		crowds AS (
			SELECT id, size, row_number() OVER crowd AS place, sum(size) OVER crowd - size AS bytes_before FROM letters
			WHERE event_id = ANY($4) AND event_id <> ''
			WINDOW crowd AS (PARTITION BY event_id ORDER BY gist = '', arrival)
			UNION ALL
			SELECT id, size, row_number() OVER crowd, sum(size) OVER crowd - size FROM letters
			WHERE payment_id = ANY($5) AND payment_id <> '' AND follows
			WINDOW crowd AS (PARTITION BY payment_id ORDER BY arrival))
		SELECT array_agg(id), coalesce(sum(size), 0)
		FROM (TABLE named UNION SELECT id, size FROM crowds WHERE place <= $6 AND bytes_before < $7) AS chosen`,
		by[ByID], by[ByDigest], by[ByContentHash], by[ByEventID], by[BySubject], MaxCrowd, MaxCrowdBytes)
}

// Load reads letters with their messages, in the order of their arrival.
func Load(ctx context.Context, db postgres.DB, ids []string) ([]*Letter, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	// Sorting by an expression keeps the planner from walking every letter in order.
	return query(ctx, db, selectMessages+` FROM letters WHERE id = ANY($1) ORDER BY arrival + 0`, ids)
}

// AnyCorrected is SQL for whether a correction was ever booked.
const AnyCorrected = `EXISTS (SELECT FROM letters WHERE corrected)`

// Awaited reads the stored ids of the subjects of some letters that came before the event that they need.
func Awaited(limit int) postgres.Read[[]*string] {
	return postgres.Rows(func(id *string) []any { return []any{id} },
		`SELECT payment_id FROM letters WHERE state IN ('waiting', 'open') AND reason = 'out_of_order' LIMIT $1`, limit)
}
