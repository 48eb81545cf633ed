package book

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
)

// WithoutOutcome gives the first of some records with an event that the books know nothing of, or nil. It writes nothing.
func WithoutOutcome(ctx context.Context, tx pgx.Tx, settings Settings, rules *rulebooks.Cache, records []Record) (*Record, error) {
	lost, err := withoutOutcome(ctx, tx, settings, rules, records)
	if middle := len(records) / 2; errors.Is(err, errOversized) && middle > 0 {
		if lost, err = WithoutOutcome(ctx, tx, settings, rules, records[:middle]); lost == nil && err == nil {
			return WithoutOutcome(ctx, tx, settings, rules, records[middle:])
		}
	}
	return lost, err
}

func withoutOutcome(ctx context.Context, tx pgx.Tx, settings Settings, rules *rulebooks.Cache, records []Record) (*Record, error) {
	current, err := rules.Current(ctx, tx)
	if err != nil {
		return nil, err
	}
	l := loader{Snapshot: newSnapshot(settings, current, len(records)), tx: postgres.Within(tx), rules: rules, work: new(Work), readOnly: true}
	l.skipFollowers = true
	inputs, err := l.decode(ctx, records)
	if err != nil {
		return nil, err
	}
	for i := range inputs {
		inputs[i].Reread = true
	}
	batch := Batch{Inputs: inputs}
	if err := l.load(ctx, l.firstGuess(batch)); err != nil {
		return nil, err
	}
	decision, err := l.decide(ctx, batch)
	if err != nil {
		return nil, err
	}
	pending := func(id string) bool { return l.letters[id].Pending() }
	for i, verdict := range decision.Verdicts {
		// A letter is an outcome, though newer rules may be able to book its message.
		if verdict.Outcome == Redelivered || slices.ContainsFunc(l.filed[dlq.Lookup{By: dlq.ByDigest, Value: inputs[i].Digest()}], pending) {
			continue
		}
		// Being ignored is an outcome too, though it is judged afresh at each reading.
		if ignored, err := dedup.FindIgnored(ctx, tx, inputs[i].ignoredKey()); err != nil || ignored == nil {
			return inputs[i].Record, err
		}
	}
	return nil, nil
}
