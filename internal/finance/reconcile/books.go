package reconcile

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// Books is all that the ledger has of one payment, or of one payout.
type Books struct {
	ledger.State
	Events []*dedup.Record // those that were applied and stand, each under the type that it counts as

	reversed map[string]bool // the ids of the others that were applied
	letters  []*dlq.Letter   // those that were not booked
}

// booksBytes is SQL for about how much memory LoadBooks takes for each of some ids.
const booksBytes = `SELECT coalesce((
		SELECT sum(` + totals.StoredBytes + ` + coalesce((SELECT sum(` + dedup.RecordBytes + `) FROM events
			WHERE payment_number = p.number), 0))
		FROM payments AS p WHERE id = wanted), 0)
	+ coalesce((SELECT sum(` + dlq.ListedBytes + `) FROM letters WHERE payment_id = wanted AND payment_id <> ''), 0)
	FROM unnest($1::text[]) AS wanted`

// LoadBooks reads the first of some subjects: as many as fit in a page, and at least one.
func LoadBooks(ctx context.Context, tx pgx.Tx, subjects []ledger.Subject, rules *ledger.Rulebook) (map[ledger.Subject]*Books, error) {
	ids := postgres.Column(subjects, ledger.Subject.StoredID)
	count, _, err := paging.Fit(ctx, tx, len(ids), booksBytes, ids)
	if err != nil {
		return nil, err
	}
	all := map[ledger.Subject]*Books{}
	for _, subject := range subjects[:count] {
		all[subject] = &Books{reversed: map[string]bool{}}
	}
	stored, err := totals.Load(ids[:count]).From(ctx, tx)
	if err != nil {
		return nil, err
	}
	stored = slices.DeleteFunc(stored, func(p *totals.Stored) bool { return all[p.Subject] == nil })
	for _, p := range stored {
		all[p.Subject].State = p.State
	}
	events, err := dedup.OfPayments(ctx, tx, postgres.Column(stored, func(p *totals.Stored) int64 { return p.Number }))
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		if b := all[e.Subject]; e.Reversal != nil {
			b.reversed[e.ID] = true
		} else if e.Outcome == ledger.Applied {
			e.Type, b.Events = CountsAs(rules, e.Type), append(b.Events, e)
		}
	}
	letters, err := dlq.OfPayments(ctx, tx, ids[:count])
	for _, l := range letters {
		if b := all[l.Subject]; b != nil {
			l.Type, b.letters = CountsAs(rules, l.Type), append(b.letters, l)
		}
	}
	return all, err
}

// CountsAs gives the type by which a report's rows know an event.
func CountsAs(rules *ledger.Rulebook, eventType string) string {
	if t := rules.Types[eventType]; t != nil && t.CountsAs != "" {
		return t.CountsAs
	}
	return eventType
}

// FindReferences fills the temporary table referenced (name, payment_id) with those of some names that are the reference
// of exactly one payment. names is a query. No index leads from a reference to its payment, so this reads all references
// once, unless there is no name.
func FindReferences(ctx context.Context, tx pgx.Tx, names string) error {
	_, err := tx.Exec(ctx, `
		CREATE TEMPORARY TABLE sought ON COMMIT DROP AS SELECT DISTINCT name FROM (`+names+`) AS names (name) WHERE name <> '';
		ANALYZE sought;
		CREATE TEMPORARY TABLE referenced ON COMMIT DROP AS SELECT name, payment_id FROM (
				SELECT name, min(payment_number) AS number FROM sought JOIN events ON reference = name AND reference <> ''
				WHERE EXISTS (SELECT FROM sought) GROUP BY name HAVING min(payment_number) = max(payment_number)) AS found,
			LATERAL (SELECT payment_id, payout FROM events WHERE payment_number = found.number LIMIT 1) AS e
			WHERE NOT payout AND strpos(payment_id, E'\t') = 0;
		CREATE INDEX ON referenced (name)`)
	return err
}
