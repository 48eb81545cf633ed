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
	var text []byte
	// The metadata was parsed with its message, so it has no syntax error.
	_ = rawjson.EachMember(metadata, func(name []byte, value jsontext.Value) {
		if string(name) == key && (value.Kind() == '"' || value.Kind() == '0') {
			text = rawjson.Unquote(value)
		}
	})
	if len(text) > ledger.MaxIDBytes || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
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
	return postgres.Collect(ctx, db, func(r *Row) []any {
		return []any{&r.Number, (*postgres.SubjectColumn)(&r.Subject), (*postgres.PayoutColumn)(&r.Subject)}
	}, `SELECT number, payment_id, payout FROM lookups WHERE (value, name) = ($1, $2) AND number < $3 ORDER BY number DESC LIMIT $4`,
		value, nameOf(kind, by), before, limit)
}
