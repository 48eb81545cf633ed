package dedup

import (
	"context"
	"time"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Ignored is an event that was passed over for its type. It owns no key.
type Ignored struct {
	ledger.Key
	Type      string
	DecidedAt time.Time
}

// InsertIgnored notes events that were passed over, each once.
func InsertIgnored(ctx context.Context, db postgres.DB, events []Ignored) error {
	if len(events) == 0 {
		return nil
	}
	var ids, sources, types []string
	for _, e := range events {
		ids, sources, types = append(ids, e.ID), append(sources, e.Source), append(types, e.Type)
	}
	return postgres.Send(ctx, db, `INSERT INTO ignored (id, source, type, decided_at)
		SELECT *, now() FROM unnest($1::text[], $2::text[], $3::text[]) ORDER BY 1, 2 ON CONFLICT DO NOTHING`, ids, sources, types)
}

// FindIgnored gives the ignored event that has a key, or nil.
func FindIgnored(ctx context.Context, db postgres.DB, key ledger.Key) (*Ignored, error) {
	return postgres.First(postgres.Collect(ctx, db, func(e *Ignored) []any { return []any{&e.ID, &e.Source, &e.Type, &e.DecidedAt} },
		`SELECT id, source, type, decided_at FROM ignored WHERE id = $1 AND source = $2`, key.ID, key.Source))
}
