// Package imports books processors' reports and bank statements, and keeps the differences from the books.
//
// Store (store.go) turns a file into items, each once, and queues them. The Worker (worker.go) compares queued items with
// the books (plan.go), and publishes the events that they lack. One rule holds for every row and bank line:
//
//	its net = what booked events explain + what it has in suspense
//
// Both terms are read from the books each time, and an item's events have ids that come from its key. So an item can be
// compared any number of times, and is compared again whenever something is booked that concerns it (follow.go).
package imports

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/dedup"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/locks"
	"ledger/internal/store/postgres"
)

// The kinds of item, beside those of a report's rows.
const (
	repeatKind    report.Kind = "repeat" // a row that its file has twice
	batchKind     report.Kind = "batch"
	lineKind      report.Kind = "line"
	statementKind report.Kind = "statement"
	transitKind   report.Kind = "transit" // a booked payout that a bank's line may show
)

// Unnamed is the processor of a report that names none.
const Unnamed = "unnamed"

// item is a row of import_items, and what one comparison finds for it.
type item struct {
	report.Row
	ID, ImportID int64
	Key          []byte
	Source       string
	Subject      ledger.Subject
	Accepted     bool
	// FeeCorrected says that an earlier file had the same net with another fee.
	FeeCorrected bool
	ties

	stored  ties
	own     map[string]*dedup.Record // the events that were booked for it, by id
	refused map[string]string        // those that became letters, each with the reason
	counted []string                 // those that this comparison has taken into account
	sends   bool                     // it lacks events, so this comparison is not its last
	watches []string                 // beside its own names
	fault   *fault

	waitingWriteOff string // the letter of one that is not approved yet
}

// ties are the columns that a comparison may change.
type ties struct{ EventNumber, PartnerID, WrittenOff int64 }

const itemColumns = `i.id, i.import_id, i.key, i.kind, i.source, i.payment_id, i.payout, i.accepted, i.event_number, i.partner_id,
	i.written_off, i.line, i.date, i.currency, i.amount, i.net_currency, i.gross, i.fee, i.net, i.account, i.batch, i.reference,
	i.alias, i.line_id, i.word, i.description, i.names,
	i.earlier IS NOT NULL AND EXISTS (SELECT FROM unnest(i.earlier) AS amounts WHERE amounts LIKE i.gross || ' % ' || i.net)`

func loadItems(ctx context.Context, db postgres.DB, from string, args ...any) ([]*item, error) {
	items, err := postgres.Collect(ctx, db, func(it *item) []any {
		return []any{
			&it.ID, &it.ImportID, &it.Key, (*string)(&it.Kind), &it.Source, (*postgres.SubjectColumn)(&it.Subject),
			(*postgres.PayoutColumn)(&it.Subject), &it.Accepted, &it.EventNumber, &it.PartnerID, &it.WrittenOff, &it.Line, &it.Date,
			&it.Currency, &it.Amount, &it.NetCurrency, &it.Gross, &it.Fee, &it.Net, &it.Account, &it.Batch, &it.Reference, &it.Alias,
			&it.LineID, &it.Word, &it.Text, &it.PaymentIDs, &it.FeeCorrected,
		}
	}, `SELECT `+itemColumns+` FROM `+from, args...)
	for _, it := range items {
		it.stored = it.ties
	}
	return items, err
}

func loadByID(ctx context.Context, db postgres.DB, ids ...int64) ([]*item, error) {
	return loadItems(ctx, db, `import_items AS i WHERE id = ANY($1) ORDER BY id`, ids)
}

func idsOf(items []*item) []int64 {
	return postgres.Column(items, func(it *item) int64 { return it.ID })
}

// saveTies stores those that have changed.
func saveTies(ctx context.Context, tx pgx.Tx, items []*item) error {
	var ids, events, partners, amounts []int64
	for _, it := range items {
		if it.ties != it.stored {
			ids, events, partners = append(ids, it.ID), append(events, it.EventNumber), append(partners, it.PartnerID)
			amounts, it.stored = append(amounts, it.WrittenOff), it.ties
		}
	}
	if len(ids) == 0 {
		return nil
	}
	_, err := tx.Exec(ctx, `UPDATE import_items AS i SET event_number = n.event, partner_id = n.partner, written_off = n.amount
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[], $4::bigint[]) AS n (id, event, partner, amount) WHERE i.id = n.id`,
		ids, events, partners, amounts)
	return err
}

// keyOf is stored, and so must never change. keySQL gives the same kind of key for an expression of text.
func keyOf(parts ...any) []byte {
	hash := sha256.Sum256(fmt.Appendf(nil, strings.Repeat("%v\x00", len(parts)), parts...))
	return hash[:16]
}

func keySQL(text string) string { return `substr(sha256(convert_to(` + text + `, 'UTF8')), 1, 16)` }

const idPrefix = "import-"

// eventID names one of the item's own events.
func (it *item) eventID(suffix string) string { return idPrefix + hex.EncodeToString(it.Key) + suffix }

// enqueue is SQL that queues the items of a query, which gives their ids.
func enqueue(ids string) string {
	return `INSERT INTO import_queue SELECT (SELECT kind IN ('batch', 'statement', 'transit') FROM import_items
		WHERE id = wanted), wanted
		FROM (` + ids + `) AS queued (wanted) ON CONFLICT DO NOTHING`
}

// Whoever changes items or differences holds this lock. It is the only one, so none of them can race.
const lockKey = `hashtextextended('ledger imports', 0)` + locks.InThisLedger

func lock(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(`+lockKey+`)`)
	return err
}

// byIndex is SQL that keeps the planner from scanning a table that has grown since its statistics were taken, as these do
// within seconds. OFFSET 0 in a subquery serves the same end: it is then run once for each row.
const byIndex = `SET LOCAL jit = off; SET LOCAL plan_cache_mode = force_custom_plan;
	SET LOCAL enable_seqscan = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_hashjoin = off;
	SET LOCAL enable_bitmapscan = off; SET LOCAL max_parallel_workers_per_gather = 0`

// Refusal says why something cannot be done in the books as they are.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }
