package book

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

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
	"ledger/internal/store/timers"
	"ledger/internal/store/totals"
)

// numberBlock is the step of the sequence number_blocks.
const numberBlock = 1 << 20

// Every statement here looks rows up by key. The planner is held to that, because it keeps the plan that it made
// when a table was empty, and because planning anew for each array of 2,000 keys costs more than the lookups.
// The timeouts replace the database's own: a statement must be allowed to wait until evictStalled has its turn.
const configure = `SELECT set_config('application_name', 'ledger booking', true), set_config('ledger.reads_rules', 'on', true),
	set_config('lock_timeout', '6s', true), set_config('statement_timeout', '30s', true),
	set_config('plan_cache_mode', 'force_generic_plan', true), set_config('jit', 'off', true),
	set_config('enable_seqscan', 'off', true), set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true)`

// transact is the one transaction. It decides without locks, and is then held to what it read: by the unique index
// for keys, by a version for subjects and letters, and by a second look for funds. If one of them fails, it raced.
//
// A small batch takes three round trips: the reads; keys and subjects, and then the lock; the entries and the COMMIT.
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
	tx, err := postgres.Begin(ctx, b.Pool)
	if err != nil {
		return nil, err
	}
	defer tx.End(ctx)

	tx.Queue(configure)
	tx.Queue(`LOCK head IN ` + string(how.lock) + ` MODE`)
	readBefore := offsets.Advance(tx, work.Spans)
	if batch.Alarms, err = timers.Take(ctx, tx, work.Alarms); err != nil {
		return nil, err
	}
	snapshot.assumeNew = how.optimistic
	loader := loader{Snapshot: snapshot, strategy: how, tx: tx, rules: b.Rules, work: &work}
	loader.queueAwaited()
	if err := loader.load(ctx, loader.firstGuess(batch)); err != nil {
		return nil, err
	}
	for i := range inputs {
		inputs[i].Reread = inputs[i].Offset < readBefore[inputs[i].PartitionID]
	}
	decision, err := loader.decide(ctx, batch)
	if err != nil {
		return nil, err
	}
	b.optimism.note(loader.novelty(), len(inputs))
	b.weight.note(decision, work.size())
	receipt := &decision.Receipt
	if receipt.Changes, err = write(ctx, tx, snapshot.Decoder.Rules, decision); err != nil {
		return nil, err
	}
	if work.Job != nil && !work.DryRun {
		if err := work.Job.Record(ctx, tx, receipt.Letters(), receipt.Followers(), receipt.Changes); err != nil {
			return nil, err
		}
	}
	if work.DryRun {
		err = tx.Flush(ctx)
	} else {
		err = tx.Commit(ctx, forbidEviction)
	}
	if err != nil {
		return nil, err
	}
	receipt.Read, receipt.Size, receipt.Took = len(work.Records), work.size(), time.Since(started)
	return receipt, nil
}

// write stores a decision, and gives the balances that it changed. Its last statements may still be queued.
func write(ctx context.Context, tx *postgres.Pipeline, rules *ledger.Rulebook, d *Decision) ([]journal.Change, error) {
	unsettled := totals.TallyOf(d.Subjects)
	// Most of the cost is in these indexes, so they are written while other transactions still run.
	// Once a pipeline has failed it sends nothing more, so each error here is the first one.
	err := cmp.Or(totals.Save(ctx, tx, d.Subjects), dedup.Insert(ctx, tx, d.Records))
	dedup.Amend(tx, d.Repairs)
	err = cmp.Or(err, dedup.InsertIgnored(ctx, tx, d.Ignored), timers.Set(ctx, tx, d.Alarms),
		lookups.Add(ctx, tx, lookups.Of(rules, d.Records)), approvals.Sign(ctx, tx, d.Signatures...), erase(ctx, tx, d))
	if err != nil || len(d.Entries)+len(d.Steps)+len(d.Funds)+len(unsettled)+len(d.Upcoming) == 0 {
		return nil, err
	}

	// From here to the commit, one transaction at a time.
	posting := journal.Lock(tx, d.Entries, slices.Collect(maps.Keys(d.Funds)))
	posting.WholePages = rules.OfSchema1
	unsettled.Save(tx)
	d.Upcoming.Save(tx)
	if err := cmp.Or(dlq.Save(ctx, tx, d.Letters), history.Append(ctx, tx, d.Steps...), outbox.Add(ctx, tx, d.Outgoing),
		tx.Flush(ctx)); err != nil {
		return nil, err
	}
	for key, allowed := range d.Funds {
		if !allowed.holds(posting.Net(key)) {
			return nil, postgres.ErrRaced
		}
	}
	return posting.Post(ctx, tx)
}
