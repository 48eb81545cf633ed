package book

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/ledger"
)

// WithoutOutcome gives the first of some records that reading again would not find redelivered, or nil. It writes nothing.
func (settings *Settings) WithoutOutcome(ctx context.Context, tx pgx.Tx, records []Record) (*Record, error) {
	s := newState(settings, mode{alone: true, noFollowers: true}, len(records))
	if err := s.fetchSchemas(ctx, records); err != nil {
		return nil, err
	}
	inputs := s.decode(records)
	for _, in := range inputs {
		in.reread = true
	}
	if err := s.load(ctx, tx, inputs, nil); err != nil {
		return nil, err
	}
	for _, in := range inputs {
		if s.read(in) == Redelivered {
			continue
		}
		// Being ignored is an outcome too, though it is judged afresh at each reading.
		ignored, err := dedup.FindIgnored(ctx, tx, ledger.Key{ID: cmp.Or(in.reading.ID, in.Digest()), Source: in.reading.Source})
		if err != nil || ignored == nil {
			return in.Record, err
		}
	}
	return nil, nil
}
