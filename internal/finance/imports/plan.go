package imports

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/decode"
	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/finance/report"
	"ledger/internal/store/postgres"
)

const pageItems = 2000

// planner compares one page of items with the books. It runs under the lock.
type planner struct {
	Settings
	chart
	tx      pgx.Tx
	decoder decode.Settings
	preview *Preview // nil unless this is a dry run

	items  []*item // that were compared
	events []outgoing
}

func newPlanner(tx pgx.Tx, s Settings) *planner {
	return &planner{Settings: s, chart: chart{s.Rules}, tx: tx, decoder: decode.Settings{Rules: s.Rules}}
}

// page compares the first items of the queue, and says how many.
func (p *planner) page(ctx context.Context) (int, error) {
	queued, err := loadItems(ctx, p.tx, `(SELECT * FROM import_queue AS q
		WHERE NOT EXISTS (SELECT FROM import_events WHERE item_id = q.item_id OFFSET 0)
		ORDER BY sums_up, item_id LIMIT $1) AS q, LATERAL (SELECT * FROM import_items
			WHERE id = item_id OFFSET 0) AS i`, pageItems)
	if err != nil || len(queued) == 0 {
		return 0, err
	}
	of := func(belongs func(report.Kind) bool) []*item {
		return slices.DeleteFunc(slices.Clone(queued), func(it *item) bool { return !belongs(it.Kind) })
	}
	is := func(kinds ...report.Kind) func(report.Kind) bool {
		return func(kind report.Kind) bool { return slices.Contains(kinds, kind) }
	}
	for _, step := range []struct {
		compare func(context.Context, []*item) error
		items   []*item
	}{
		{p.paymentRows, of(report.Kind.OfPayment)},
		{p.processorRows, of(is(report.Cost, report.Reserve, report.Payout, report.Carry, report.Unexplained, repeatKind))},
		{p.bankLines, of(is(lineKind))},
		{p.batches, of(is(batchKind))},
		{p.statements, of(is(statementKind))},
		{p.transits, of(is(transitKind))},
	} {
		if len(step.items) > 0 {
			if err := step.compare(ctx, step.items); err != nil {
				return 0, err
			}
		}
	}
	return len(p.items), p.save(ctx)
}

// take begins the comparison of some items: it takes them off the queue, and reads the events that were sent for them.
func (p *planner) take(ctx context.Context, items []*item) error {
	p.items = append(p.items, items...)
	if _, err := p.tx.Exec(ctx, `DELETE FROM import_queue WHERE sums_up = ANY('{f,t}') AND item_id = ANY($1)`,
		idsOf(items)); err != nil {
		return err
	}
	return loadOwn(ctx, p.tx, items)
}

func loadOwn(ctx context.Context, db postgres.DB, items []*item) error {
	byPrefix := map[string]*item{}
	prefixes := postgres.Column(items, func(it *item) string {
		byPrefix[it.eventID("")], it.own, it.refused = it, map[string]*dedup.Record{}, map[string]string{}
		return it.eventID("")
	})
	records, err := dedup.WithPrefixes(ctx, db, prefixes)
	if err != nil {
		return err
	}
	for _, record := range records {
		byPrefix[record.ID[:len(prefixes[0])]].own[record.ID] = record
	}
	rows, err := db.Query(ctx, `SELECT prefix, l.* FROM unnest($1::text[]) AS prefix, LATERAL (SELECT event_id, id, state
		FROM letters
		WHERE event_id >= prefix AND event_id < prefix || '~' AND event_id <> '' AND source = '' OFFSET 0) AS l`, prefixes)
	if err != nil {
		return err
	}
	var prefix, eventID, letterID, state string
	_, err = pgx.ForEachRow(rows, []any{&prefix, &eventID, &letterID, &state}, func() error {
		if it := byPrefix[prefix]; it.own[eventID] == nil {
			it.refused[eventID] = letterNote(eventID, letterID, state)
			if strings.HasPrefix(eventID, it.eventID(writeOffSuffix)) && state == string(dlq.Waiting) {
				it.waitingWriteOff = letterID
			}
		}
		return nil
	})
	return err
}

func letterNote(eventID, letterID, state string) string {
	return fmt.Sprintf("its event %q was not booked: letter %s is %s", eventID, letterID, state)
}

// save stores what the comparisons found. A difference is opened or closed only once an item's events have outcomes.
func (p *planner) save(ctx context.Context) error {
	if err := saveTies(ctx, p.tx, p.items); err != nil {
		return err
	}
	if err := storeEvents(ctx, p.tx, p.events, ""); err != nil {
		return err
	}
	var faulty, agreeing, unwatched []*item
	var watchers []int64
	var names []string
	for _, it := range p.items {
		if it.sends && p.preview == nil {
			continue
		}
		if it.fault == nil {
			agreeing = append(agreeing, it)
		} else {
			faulty = append(faulty, it)
		}
		watches := it.watched()
		if len(watches) == 0 {
			unwatched = append(unwatched, it)
		}
		watchers, names = append(watchers, slices.Repeat([]int64{it.ID}, len(watches))...), append(names, watches...)
	}
	var batch pgx.Batch
	batch.Queue(`DELETE FROM import_watches WHERE item_id = ANY($1)`, idsOf(unwatched))
	batch.Queue(`INSERT INTO import_watches SELECT * FROM unnest($1::bigint[], $2::text[]) ON CONFLICT DO NOTHING`,
		watchers, names)
	queueDifferences(&batch, faulty, agreeing)
	return p.tx.SendBatch(ctx, &batch).Close()
}

// watched lists the names by which an entry may change the item's verdict. An item that agrees is left alone.
func (it *item) watched() []string {
	names, writtenOff := it.watches, it.Accepted || it.WrittenOff != 0
	if it.fault == nil && !writtenOff && it.waitingWriteOff == "" {
		return names
	}
	for id := range it.refused {
		names = append(names, id)
	}
	for id := range it.own {
		if writtenOff { // a write-off may be reversed
			names = append(names, id)
		}
	}
	for _, name := range it.PaymentIDs {
		if it.Kind == lineKind {
			name = wordPrefix + name
		}
		names = append(names, name)
	}
	return slices.DeleteFunc(append(names, it.Subject.ID, it.Reference), func(name string) bool { return name == "" })
}
