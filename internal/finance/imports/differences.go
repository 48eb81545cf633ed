package imports

import (
	"context"
	"math/big"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// The states of a difference.
const (
	Open       = "open"
	Resolved   = "resolved" // its item now agrees with the books
	WrittenOff = "written_off"
)

// Difference is an item that does not agree with the books, or did not.
type Difference struct {
	ID                 int64
	State              string
	Kind               Kind
	Reason             string
	Currency           string
	Amount             int64
	Account            string
	EventID, Assignee  string
	OpenedAt, ClosedAt time.Time
	Pending            bool // its item is being compared or booked

	// Of its item.
	Source, Type, Reference, Description string
	Subject                              ledger.Subject
	Date                                 time.Time
	Row                                  int64

	// Of its file.
	ImportID                 int64
	File, Digest, ImportedBy string

	itemID int64
}

// Filter chooses differences. What is left zero does not restrict them.
type Filter struct {
	State, Assignee, Source string
	Kind                    Kind
	ImportID                int64
}

func queryDifferences(ctx context.Context, db postgres.DB, clauses string, args pgx.NamedArgs) ([]*Difference, error) {
	return postgres.Collect(ctx, db, func(d *Difference) []any {
		return []any{
			&d.ID, &d.State, &d.Kind, &d.Reason, &d.Currency, &d.Amount, &d.Account, &d.EventID, &d.Assignee, &d.OpenedAt,
			(*zeronull.Timestamptz)(&d.ClosedAt), &d.Pending, &d.Source, &d.Type, &d.Reference, &d.Description,
			(*postgres.SubjectColumn)(&d.Subject), (*postgres.PayoutColumn)(&d.Subject), &d.Date, &d.Row, &d.ImportID, &d.File, &d.Digest,
			&d.ImportedBy, &d.itemID,
		}
	}, `SELECT d.id, d.state, d.kind, d.reason, d.currency, d.amount, d.account, d.event_id, d.assignee, d.opened_at, d.closed_at,
			EXISTS (SELECT FROM import_queue WHERE sums_up = ANY('{f,t}') AND item_id = i.id)
				OR EXISTS (SELECT FROM import_events WHERE item_id = i.id),
			i.source, coalesce(nullif(i.word, ''), i.kind), i.reference, i.description,
			CASE WHEN i.payment_id = '' AND i.kind <> 'line' THEN coalesce(i.names[1], '') ELSE i.payment_id END,
			i.payout OR i.payment_id = '' AND i.kind IN `+transferKinds+` AND cardinality(i.names) = 1, i.date, i.line,
			d.import_id, coalesce(f.name, ''), coalesce(f.digest, ''), coalesce(f.actor, ''), i.id
		FROM differences AS d JOIN import_items AS i ON i.id = d.item_id
			LEFT JOIN imports AS f ON f.id = d.import_id `+clauses, args)
}

// FindDifference gives one difference, or nil.
func FindDifference(ctx context.Context, db postgres.DB, id int64) (*Difference, error) {
	return postgres.First(queryDifferences(ctx, db, `WHERE d.id = @id`, pgx.NamedArgs{"id": id}))
}

// Differences lists those of one state, the oldest first, after the one numbered after.
func Differences(ctx context.Context, db postgres.DB, f Filter, after int64, limit int) ([]*Difference, error) {
	return queryDifferences(ctx, db, `WHERE d.state = @state AND d.id > @after AND @assignee IN ('', d.assignee)
		AND @kind IN ('', d.kind)
			AND lower(@source) IN ('', lower(i.source))
			AND (@import::bigint = 0 OR EXISTS (SELECT FROM imports AS m WHERE m.id = @import AND `+ofImport+`))
		ORDER BY d.id LIMIT @limit`, pgx.NamedArgs{
		"state": f.State, "after": after, "assignee": f.Assignee, "kind": string(f.Kind), "source": f.Source, "import": f.ImportID, "limit": limit,
	})
}

// OpenTotal is the open differences in one currency.
type OpenTotal struct {
	Currency string
	Count    int64
	Amount   big.Int // without signs, so that two differences cannot hide each other
	Oldest   time.Time
}

// OpenTotals sums up the open differences.
func OpenTotals(ctx context.Context, db postgres.DB) ([]*OpenTotal, error) {
	return postgres.Collect(ctx, db, func(t *OpenTotal) []any {
		return []any{&t.Currency, &t.Count, journal.Whole{Int: &t.Amount}, &t.Oldest}
	},
		`SELECT currency, count(*), sum(abs(amount)), min(opened_at) FROM differences WHERE state = 'open' GROUP BY 1 ORDER BY 1`)
}

// OpenBefore counts the open differences that are dated before a moment.
func OpenBefore(ctx context.Context, db postgres.DB, moment time.Time) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM differences AS d JOIN import_items AS i ON i.id = d.item_id
		WHERE state = 'open' AND i.date < $1`, moment).Scan(&count)
	return count, err
}
