// Package verify recomputes the ledger from one snapshot, while booking continues, and reports the first fault. It reads
// a page at a time, and leaves sorting to Postgres.
package verify

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/finance/financials"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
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
	// Since, if set, is an entry up to which the books are taken to be sound. SinceClose takes that of the last close.
	Since      *Mark
	SinceClose bool
	// Unless Cluster has no brokers, Topics are read with Settings, to show that each record has an outcome.
	Cluster  kafka.Cluster
	Topics   []string
	Settings book.Settings
	// Progress is called with each step's progress. total is -1 if it is unknown.
	Progress func(step string, done, total int64)
}

// Mark is an entry, with the chain's hash there.
type Mark struct {
	Seq  int64
	Hash []byte
}

// Proof summarizes what was verified.
type Proof struct {
	Head                      journal.Head
	Events, Payments, Records int64
	After                     int64 // the entry that it began after
	Receivable                Tie
	Assets                    ledger.Assets // of the rules in force
}

type run struct {
	*Verifier
	Proof
	tx         pgx.Tx
	versions   map[int32]*version
	calendar   *periods.Calendar
	start      journal.Head // at After
	receivable financials.Receivable
}

// Verify returns a Fault if the books have one, and any other error if it could not tell.
func (v *Verifier) Verify(ctx context.Context, snapshot postgres.Snapshots) (Proof, error) {
	var r run
	err := snapshot(ctx, func(tx pgx.Tx) (err error) {
		r = run{Verifier: v, tx: tx}
		// Avoid a full table scan for each page, whatever the table statistics say.
		if _, err := tx.Exec(ctx, `SET LOCAL enable_seqscan = off; SET LOCAL plan_cache_mode = force_generic_plan`); err != nil {
			return err
		}
		if r.calendar, err = periods.Read(ctx, tx); err != nil {
			return err
		}
		r.Head = r.calendar.Head
		for _, step := range []func(context.Context) error{
			r.rulebooks, r.begin, r.journal, r.events, r.sums, r.closedReports, r.tieReceivable, r.gaps, r.topics,
		} {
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
