package dedup

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
)

// OfPayments lists the events of some payments, each payment's in the order of their booking.
// It leaves out metadata of more than 1 KiB.
func OfPayments(ctx context.Context, db postgres.DB, paymentNumbers []int64) ([]*Record, error) {
	return query(ctx, db, `SELECT `+decidingColumns+`, decided_at, CASE WHEN length(metadata) <= 1024 THEN metadata END
		FROM events WHERE payment_number = ANY($1) ORDER BY number`, paymentNumbers)
}

// WithPrefixes lists the events without a source whose ids begin with one of some prefixes. It leaves out metadata.
func WithPrefixes(ctx context.Context, db postgres.DB, prefixes []string) ([]*Record, error) {
	return query(ctx, db, `SELECT e.* FROM unnest($1::text[]) AS prefix, LATERAL (
		SELECT `+decidingColumns+` FROM events WHERE id >= prefix AND id < prefix || '~' AND source = '' OFFSET 0) AS e`, prefixes)
}

// SQL for about how much memory a row of events takes once it is read.
const (
	// RecordBytes leaves out metadata. JSON that is read into maps takes a few times its text.
	RecordBytes = `1000 + 4 * coalesce(octet_length(details::text), 0)`
	// Whoever pages through events also reads their entries.
	entriesBytes = `coalesce((SELECT sum(` + journal.EntryBytes + `) FROM journal WHERE event_number = events.number), 0)`
)

// OfPayment gives a page of a payment's events in the order of their booking, after the one numbered after.
func OfPayment(ctx context.Context, db postgres.DB, paymentNumber, after int64, limit int) (records []*Record, more bool, err error) {
	const rows = ` FROM events WHERE payment_number = $1 AND number > $2 ORDER BY number`
	count, more, err := paging.Fit(ctx, db, limit,
		`SELECT `+RecordBytes+` + coalesce(octet_length(metadata), 0) + `+entriesBytes+rows, paymentNumber, after)
	if err != nil || count == 0 {
		return nil, false, err
	}
	records, err = query(ctx, db, `SELECT `+allColumns+rows+` LIMIT $3`, paymentNumber, after, count)
	return records, more, err
}

// After gives a page of all events, payment by payment, after a given one. It leaves out metadata. Only an empty page
// is the end.
func After(ctx context.Context, db postgres.DB, last *Record, limit int) ([]*Record, error) {
	return after(ctx, db, decidingColumns, entriesBytes, last, limit)
}

// WholeAfter is After with metadata, for a reader that does not need the events' entries.
func WholeAfter(ctx context.Context, db postgres.DB, last *Record, limit int) ([]*Record, error) {
	return after(ctx, db, allColumns, `coalesce(octet_length(metadata), 0)`, last, limit)
}

func after(ctx context.Context, db postgres.DB, columns, moreBytes string, last *Record, limit int) ([]*Record, error) {
	const rows = ` FROM events WHERE (payment_number, number) > ($1, $2) ORDER BY payment_number, number`
	count, _, err := paging.Fit(ctx, db, limit, `SELECT `+RecordBytes+` + `+moreBytes+rows, last.PaymentNumber, last.Number)
	if err != nil || count == 0 {
		return nil, err
	}
	return query(ctx, db, `SELECT `+columns+rows+` LIMIT $3`, last.PaymentNumber, last.Number, count)
}

// OpenMoved begins a list of the events of each subject that has an entry after seq, in the order of After.
func OpenMoved(ctx context.Context, tx pgx.Tx, seq int64) error {
	_, err := tx.Exec(ctx, fmt.Sprintf(`DECLARE moved NO SCROLL CURSOR FOR
		SELECT e.* FROM (SELECT DISTINCT payment_number AS subject FROM journal WHERE seq > %d ORDER BY 1) AS subjects,
			LATERAL (SELECT %s FROM events WHERE payment_number = subject ORDER BY number OFFSET 0) AS e
		ORDER BY subject, e.number`, seq, decidingColumns))
	return err
}

// NextMoved gives a page of that list. Only an empty one is the end.
func NextMoved(ctx context.Context, tx pgx.Tx) ([]*Record, error) {
	return query(ctx, tx, `FETCH 200 FROM moved`)
}

// FirstMetadataWith visits the metadata of the first few events of some subjects that mention a key, one at a time.
func FirstMetadataWith(ctx context.Context, db postgres.DB, paymentNumbers []int64, key string, visit func(int64, []byte)) error {
	rows, err := db.Query(ctx, `SELECT wanted, metadata FROM (SELECT DISTINCT unnest($1::bigint[])) AS subjects (wanted), LATERAL (
		SELECT metadata FROM events WHERE payment_number = wanted AND position($2::bytea IN metadata) > 0
		ORDER BY number LIMIT 3) AS e`,
		paymentNumbers, []byte(`"`+key+`"`))
	if err != nil {
		return err
	}
	var number int64
	var metadata []byte
	_, err = pgx.ForEachRow(rows, []any{&number, &metadata}, func() error {
		visit(number, metadata)
		return nil
	})
	return err
}

// Sources lists those under which an event id has been read, whatever its outcome. The empty one is a source too.
func Sources(ctx context.Context, db postgres.DB, id string, limit int) (sources []string, err error) {
	err = db.QueryRow(ctx, `SELECT ARRAY(SELECT source FROM events WHERE id = $1 UNION SELECT source FROM ignored WHERE id = $1
		UNION SELECT source FROM letters WHERE event_id = $1 AND event_id <> '' ORDER BY 1 LIMIT $2)`, id, limit).Scan(&sources)
	return sources, err
}

// Copies lists the other events of a subject that may repeat one's metadata: they have the same, or came in the same record.
func Copies(ctx context.Context, db postgres.DB, key ledger.Key) ([]*ledger.Key, error) {
	return postgres.Collect(ctx, db, func(k *ledger.Key) []any { return []any{&k.ID, &k.Source} }, `
		SELECT other.id, other.source FROM events AS e JOIN events AS other USING (payment_number)
		WHERE (e.id, e.source) = ($1, $2) AND other.number <> e.number AND position('{"redacted":true' IN other.metadata) <> 1
			AND (other.metadata = e.metadata OR (other.partition_id, other.record_offset) = (e.partition_id, e.record_offset) AND e.record_offset >= 0)
		ORDER BY other.number`, key.ID, key.Source)
}
