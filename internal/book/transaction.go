package book

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/consume/offsets"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/approvals"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/lookups"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/internal/store/timers"
	"ledger/internal/store/totals"
)

// numberBlock is the step of the sequence number_blocks.
const numberBlock = 1 << 20

// Every statement here looks rows up by key. The planner is held to that, because it keeps the plan that it made
// when a table was empty, and because planning anew for each array of 2,000 keys costs more than the lookups.
// The timeouts replace the database's own: a statement must be allowed to wait until evictStalled has its turn.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL application_name = 'ledger booking'; SET LOCAL ledger.reads_rules = on;
	SET LOCAL lock_timeout = '6s'; SET LOCAL statement_timeout = '30s';
	SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;`

var (
	errRulesChanged = errors.New("the books have another version of the rules")
	errUnconfirmed  = errors.New("the COMMIT is not confirmed, and may be waiting for a synchronous replica")
)

// transact is the one transaction. It decides without locks, and is then held to what it read: by the unique index
// for keys, by a version for subjects and letters, and by a second look for funds. If one of them fails, it raced.
func (b *Booker) transact(ctx context.Context, work Work, how strategy) (*Receipt, error) {
	started := time.Now()
	snapshot := newSnapshot(b.Settings, b.Rules.Last(), len(work.Records))
	inputs, err := snapshot.decode(ctx, work.Records)
	if err != nil {
		return nil, err
	}
	batch := Batch{
		Inputs: inputs, Commands: work.Commands, Topic: work.Topic, ReadThrough: work.ReadThrough, Unstorable: work.unstorable,
		DryRun: work.DryRun,
	}

	ctx, cancel := context.WithTimeout(ctx, cmp.Or(b.Timeout, postgres.SilenceLimit))
	defer cancel()
	tx, err := b.Pool.BeginTx(ctx, pgx.TxOptions{
		BeginQuery: begin + `LOCK head IN ` + string(how.lock) + ` MODE`, CommitQuery: commitUnlessEvicted,
	})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback(ctx) }()

	readBefore, err := offsets.Advance(ctx, tx, work.Spans)
	if err != nil {
		return nil, err
	}
	for i := range inputs {
		inputs[i].Reread = inputs[i].Offset < readBefore[inputs[i].PartitionID]
	}
	if batch.Alarms, err = timers.Take(ctx, tx, work.Alarms); err != nil {
		return nil, err
	}
	loader := loader{Snapshot: snapshot, strategy: how, tx: tx, rules: b.Rules, work: &work}
	decision, err := loader.decide(ctx, batch, func() (time.Time, error) { return prepare(ctx, tx, snapshot) })
	if err != nil {
		return nil, err
	}
	if allNew := b.optimism.note(decision, len(inputs)); how.optimistic && !allNew {
		return nil, postgres.ErrRaced
	}

	b.weight.note(decision, work.size())
	receipt := &decision.Receipt
	if receipt.Changes, err = write(ctx, tx, snapshot.Decoder.Rules, decision); err != nil {
		return nil, err
	}
	if work.Job != nil && !work.DryRun {
		if err := work.Job.Record(ctx, tx, receipt.Letters(), receipt.Changes); err != nil {
			return nil, err
		}
	}
	if !work.DryRun {
		if err := tx.Commit(ctx); err != nil {
			return nil, fmt.Errorf("%w: %w", errUnconfirmed, err)
		}
	}
	receipt.Read, receipt.Size, receipt.Took = len(work.Records), work.size(), time.Since(started)
	return receipt, nil
}

// prepare gives a decision its time and its numbers, and checks its rules. Numbers are drawn after the reads, so that
// a subject's later events have the higher ones. The rules cannot change while the transaction has its lock on head.
func prepare(ctx context.Context, tx pgx.Tx, snapshot *Snapshot) (now time.Time, err error) {
	var rules rulebooks.Stamp
	err = tx.QueryRow(ctx, `SELECT nextval('number_blocks'), clock_timestamp(), * FROM (`+rulebooks.LatestStamp+`) AS rules`).
		Scan(&snapshot.lastNumber, &now, &rules.Number, &rules.Digest)
	if err == nil && !rules.Of(snapshot.Decoder.Rules) {
		err = errRulesChanged
	}
	return now, err
}

// write stores a decision, and gives the balances that it changed.
func write(ctx context.Context, tx pgx.Tx, rules *ledger.Rulebook, d *Decision) ([]journal.Change, error) {
	// Most of the cost is in these indexes, so they are written while other transactions still run.
	if err := totals.Save(ctx, tx, d.Subjects); err != nil {
		return nil, err
	}
	if err := dedup.Insert(ctx, tx, d.Records); err != nil {
		return nil, err
	}
	if err := dedup.Amend(ctx, tx, d.Repairs); err != nil {
		return nil, err
	}
	if err := dedup.InsertIgnored(ctx, tx, d.Ignored); err != nil {
		return nil, err
	}
	if err := timers.Set(ctx, tx, d.Alarms); err != nil {
		return nil, err
	}
	if err := lookups.Add(ctx, tx, lookups.Of(rules, d.Records)); err != nil {
		return nil, err
	}
	if err := approvals.Sign(ctx, tx, d.Signatures...); err != nil {
		return nil, err
	}
	unsettled := totals.TallyOf(d.Subjects)
	if len(d.Entries)+len(d.Steps)+len(d.Funds)+len(unsettled)+len(d.Upcoming) == 0 {
		return nil, nil
	}

	// From here to the commit, one transaction at a time.
	head, err := journal.Lock(ctx, tx)
	if err != nil {
		return nil, err
	}
	funds, err := journal.Balances(ctx, tx, slices.Collect(maps.Keys(d.Funds)))
	if err != nil {
		return nil, err
	}
	for key, allowed := range d.Funds {
		if !allowed.holds(funds[key].Net()) {
			return nil, postgres.ErrRaced
		}
	}
	changes, err := journal.Post(ctx, tx, head, d.Entries)
	if err != nil {
		return nil, err
	}
	if err := unsettled.Save(ctx, tx); err != nil {
		return nil, err
	}
	if err := d.Upcoming.Save(ctx, tx); err != nil {
		return nil, err
	}
	if err := dlq.Save(ctx, tx, d.Letters); err != nil {
		return nil, err
	}
	if err := history.Erase(ctx, tx, d.Redacted); err != nil {
		return nil, err
	}
	if err := history.Append(ctx, tx, d.Steps...); err != nil {
		return nil, err
	}
	return changes, outbox.Add(ctx, tx, d.Outgoing)
}
