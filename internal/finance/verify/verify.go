// Package verify recomputes the ledger from one snapshot, while booking continues, and reports the first fault. It reads
// a page at a time, and leaves sorting to Postgres.
package verify

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const pageSize = 2000

// Fault is an inconsistency in the books.
type Fault string

func (f Fault) Error() string { return string(f) }

func fault(format string, args ...any) error { return Fault(fmt.Sprintf(format, args...)) }

// Verifier says what to check, beyond the books themselves.
type Verifier struct {
	Expected map[int64][]byte // hashes that were kept elsewhere, by seq
	// Unless Cluster has no brokers, Topics are read with Settings, to show that each record has an outcome.
	Cluster  kafka.Cluster
	Topics   []string
	Settings book.Settings
	// Progress is called with each step's progress. total is -1 if it is unknown.
	Progress func(step string, done, total int64)
}

// Proof summarizes what was verified.
type Proof struct {
	Head                      journal.Head
	Events, Payments, Records int64
}

type run struct {
	*Verifier
	Proof
	tx       pgx.Tx
	versions map[int32]*version
}

// Verify returns a Fault if the books have one, and any other error if it could not tell.
func (v *Verifier) Verify(ctx context.Context, pool *pgxpool.Pool) (Proof, error) {
	r := run{Verifier: v}
	err := postgres.Snapshot(ctx, pool, func(tx pgx.Tx) (err error) {
		r.tx = tx
		// Avoid a full table scan for each page, whatever the table statistics say.
		if _, err := tx.Exec(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL plan_cache_mode = force_generic_plan`); err != nil {
			return err
		}
		if r.Head, err = journal.ReadHead(ctx, tx); err != nil {
			return err
		}
		for _, step := range []func(context.Context) error{r.journal, r.rulebooks, r.events, r.sums, r.gaps, r.topics} {
			if err := step(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return r.Proof, err
}

func (r *run) gaps(ctx context.Context) error {
	gap, err := postgres.First(offsets.Gaps(ctx, r.tx, false, 0, 1))
	if gap != nil {
		return fault("gap %d (%s) in %s, partition %d, from offset %d, is not acknowledged: see `ledger gaps`",
			gap.ID, gap.Kind, gap.Topic, gap.Partition, gap.From)
	}
	return err
}
