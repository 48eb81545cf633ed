// Package lookups is the index by which subjects are found: by the fields and keys of metadata that a rulebook lists under
// find_by. Books that list none write nothing here.
package lookups

import (
	"bytes"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
	"ledger/internal/dedup"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Row says that an event of a subject had a value.
type Row struct {
	Name    string // such as payment.metadata.order_id
	Value   string
	Number  int64 // of the subject
	Subject ledger.Subject
}

func (r *Row) targets() []any {
	return []any{&r.Number, (*postgres.SubjectColumn)(&r.Subject), (*postgres.PayoutColumn)(&r.Subject)}
}

func nameOf(kind *ledger.Kind, by string) string { return kind.Name + "." + by }

// Of gives the rows that some events need under a rulebook.
func Of(rules *ledger.Rulebook, records []*dedup.Record) (rows []Row) {
	for _, record := range records {
		kind := rules.Kind(record.Subject.Kind)
		if kind == nil {
			continue
		}
		for _, by := range kind.FindBy {
			value := record.Text(by)
			if key, isMetadata := strings.CutPrefix(by, ledger.MetadataPrefix); isMetadata {
				value = InMetadata(record.Metadata, key)
			}
			if value != "" {
				rows = append(rows, Row{nameOf(kind, by), value, record.PaymentNumber, record.Subject})
			}
		}
	}
	return rows
}

// InMetadata gives the text or number under a key of some metadata, if it could be an id.
func InMetadata(metadata []byte, key string) string {
	if len(metadata) == 0 {
		return ""
	}
	var id string
	// The metadata was parsed with its message, so it has no syntax error.
	_ = rawjson.EachMember(metadata, func(name []byte, value jsontext.Value) {
		if string(name) == key {
			id = asID(value)
		}
	})
	return id
}

func asID(value jsontext.Value) string {
	text := rawjson.Unquote(value)
	if value.Kind() != '"' && value.Kind() != '0' || len(text) > ledger.MaxIDBytes || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return ""
	}
	return string(text)
}

// Add stores the rows that are not there yet.
func Add(ctx context.Context, db postgres.DB, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	return postgres.Send(ctx, db, `INSERT INTO lookups (value, name, number, payment_id, payout)
		SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[], $4::text[], $5::bool[]) ON CONFLICT DO NOTHING`,
		postgres.Column(rows, func(r Row) string { return r.Value }), postgres.Column(rows, func(r Row) string { return r.Name }),
		postgres.Column(rows, func(r Row) int64 { return r.Number }),
		postgres.Column(rows, func(r Row) string { return r.Subject.StoredID() }),
		postgres.Column(rows, func(r Row) bool { return r.Subject.IsPayout() }))
}

// Find lists the subjects of a kind that have a value, the newest first, from those numbered below before.
func Find(ctx context.Context, db postgres.DB, kind *ledger.Kind, by, value string, before int64, limit int) ([]*Row, error) {
	return postgres.Collect(ctx, db, (*Row).targets,
		`SELECT number, payment_id, payout FROM lookups WHERE (value, name) = ($1, $2) AND number < $3 ORDER BY number DESC LIMIT $4`,
		value, nameOf(kind, by), before, limit)
}

// Forget deletes the rows that came from some erased metadata of a subject, unless another of its events has the value too.
func Forget(ctx context.Context, db postgres.DB, number int64, metadata []byte) error {
	var values []string
	_ = rawjson.EachMember(metadata, func(_ []byte, value jsontext.Value) { // with no metadata there are none
		values = append(values, asID(value))
	})
	return postgres.Send(ctx, db, `DELETE FROM lookups WHERE value = ANY($1) AND number = $2 AND name LIKE '%.metadata.%' AND NOT EXISTS (
		SELECT FROM events WHERE payment_number = $2 AND position(convert_to(value, 'UTF8') IN metadata) > 0)`, values, number)
}

// MaxScanned is how many references ScanReferences reads.
const MaxScanned = 1_000_000

// ScanReferences is Find by reference, for rules that keep no index of those. It gives subjects of all kinds, and
// reports whether it has read back to the first event.
func ScanReferences(ctx context.Context, db postgres.DB, value string, before int64, limit int) (rows []*Row, whole bool, err error) {
	var floor int64
	if err := db.QueryRow(ctx, `SELECT coalesce((SELECT payment_number FROM events WHERE reference <> '' AND payment_number < $1
		ORDER BY payment_number DESC OFFSET $2 LIMIT 1), 0)`, before, MaxScanned).Scan(&floor); err != nil {
		return nil, false, err
	}
	rows, err = postgres.Collect(ctx, db, (*Row).targets, `SELECT DISTINCT payment_number, payment_id, payout FROM events
		WHERE reference = $1 AND reference <> '' AND payment_number >= $2 AND payment_number < $3 ORDER BY 1 DESC LIMIT $4`, value, floor, before, limit)
	return rows, floor == 0, err
}
