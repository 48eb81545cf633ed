package book

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/consume/offsets"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

const (
	transactionTimeout = time.Minute
	// numberBlock is the step of the sequence number_blocks.
	numberBlock = 1 << 20
)

// Every statement here looks rows up by key. The planner is held to that, because it keeps the plan that it made
// when a table was empty, and because planning anew for each array of 2,000 keys costs more than the lookups.
const begin = `BEGIN ISOLATION LEVEL READ COMMITTED;
	SET LOCAL application_name = 'ledger booking'; SET LOCAL lock_timeout = '6s';
	SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL jit = off;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;`

// transact is the one transaction. It decides without locks, and is then held to what it read: by the unique index
// for keys, by a version for payments and letters, and by a second look for funds. If one of them fails, it raced.
func (b *Booker) transact(ctx context.Context, work Work, mode mode) (*Receipt, error) {
	started := time.Now()
	s := newState(&b.Settings, mode, len(work.Records))
	s.divisible = work.divisible()
	if err := s.fetchSchemas(ctx, work.Records); err != nil {
		return nil, err
	}
	inputs := s.decode(work.Records)
	ctx, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()

	company := `LOCK head IN ROW SHARE MODE`
	if mode.alone {
		company = `LOCK head IN EXCLUSIVE MODE`
	}
	tx, err := b.Pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin + company})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback(ctx) }()

	readBefore, err := offsets.Advance(ctx, tx, work.Spans)
	if err != nil {
		return nil, err
	}
	for _, in := range inputs {
		in.reread = in.Offset < readBefore[in.PartitionID]
	}
	if err := s.load(ctx, tx, inputs, work.Commands); err != nil {
		return nil, err
	}
	if work.Assume != nil && len(s.funds) > 0 {
		assumed, err := work.Assume(ctx, tx, slices.Collect(maps.Keys(s.funds)))
		if err != nil {
			return nil, err
		}
		for _, more := range assumed {
			s.funds[more.BalanceKey].Merge(more)
		}
	}
	// Drawn after the reads, so that a payment's later events have the higher numbers.
	if err := tx.QueryRow(ctx, `SELECT nextval('number_blocks'), clock_timestamp()`).Scan(&s.number, &s.now); err != nil {
		return nil, err
	}
	lastNumber := s.number + numberBlock

	for _, in := range inputs {
		s.receipt.Outcomes[s.read(in)]++
	}
	for _, command := range work.Commands {
		s.receipt.Results = append(s.receipt.Results, s.obey(command, work.ReadThrough))
	}
	if len(inputs) > 0 {
		allNew := s.allNew(len(inputs))
		if b.streak.note(len(inputs), allNew); s.presumeNew && !allNew {
			return nil, postgres.ErrRaced
		}
	}
	if s.number >= lastNumber {
		return nil, errors.New("one transaction cannot book a million events")
	}

	if err := s.write(ctx, tx); err != nil {
		return nil, err
	}
	if work.Also != nil {
		if err := work.Also(ctx, tx, s.receipt); err != nil {
			return nil, err
		}
	}
	if !work.DryRun {
		err = tx.Commit(ctx)
	}
	s.receipt.Size, s.receipt.Took = len(work.Records)+len(work.Commands), time.Since(started)
	return s.receipt, err
}

func (s *state) write(ctx context.Context, tx pgx.Tx) error {
	// Most of the cost is in these indexes, so they are written while other transactions still run.
	if err := totals.Save(ctx, tx, s.writes.payments); err != nil {
		return err
	}
	if err := dedup.Insert(ctx, tx, s.writes.owners); err != nil {
		return err
	}
	if err := dedup.Amend(ctx, tx, s.writes.repaired); err != nil {
		return err
	}
	if err := dedup.InsertIgnored(ctx, tx, s.writes.ignored); err != nil {
		return err
	}
	unsettled := totals.TallyOf(s.writes.payments)
	if len(s.writes.entries)+len(s.writes.letters)+len(s.fundsChecks)+len(unsettled) == 0 {
		return nil
	}

	// From here to the commit, one transaction at a time.
	head, err := journal.Lock(ctx, tx)
	if err != nil {
		return err
	}
	funds, err := journal.Balances(ctx, tx, postgres.Column(s.fundsChecks, func(c fundsCheck) journal.BalanceKey { return c.key }))
	if err != nil {
		return err
	}
	if !s.fundsChecksHold(funds) {
		return postgres.ErrRaced
	}
	if s.receipt.Changes, err = journal.Post(ctx, tx, head, s.writes.entries); err != nil {
		return err
	}
	if err := unsettled.Save(ctx, tx); err != nil {
		return err
	}
	if err := dlq.Save(ctx, tx, s.writes.letters); err != nil {
		return err
	}
	if err := history.Erase(ctx, tx, s.writes.redacted); err != nil {
		return err
	}
	if err := history.Append(ctx, tx, s.writes.steps...); err != nil {
		return err
	}
	return outbox.Add(ctx, tx, s.writes.outgoing)
}

// evictStalled ends bookings whose process has gone quiet while it holds locks: frozen, or cut off.
// Postgres's own timeouts miss one that stalls in the middle of a COPY.
func (b *Booker) evictStalled(ctx context.Context) (evicted bool, err error) {
	err = b.Pool.QueryRow(ctx, `SELECT count(pg_terminate_backend(pid)) > 0 FROM pg_stat_activity
		WHERE datname = current_database() AND usename = session_user AND application_name = 'ledger booking'
			AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '5 seconds'`).Scan(&evicted)
	return evicted, err
}
