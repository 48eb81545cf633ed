// Package dedup stores the events that own their keys, each with its outcome and content.
package dedup

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Record is the event that holds a key for good.
type Record struct {
	ledger.Event
	Number        int64
	PaymentNumber int64
	Outcome       ledger.Outcome
	RulesVersion  int32         // that its content is read and its lines are computed under
	Inputs        ledger.Values // what its rule read from the books
	Reversal      *ledger.Reversal
	DecidedAt     time.Time
	PartitionID   int32
	Offset        int64
}

// Booked is the record as the engine takes it. rules are those of its version.
func (r *Record) Booked(rules *ledger.Rulebook) ledger.Booked {
	return ledger.Booked{
		Event: &r.Event, Rule: rules.Types[r.Type], Inputs: r.Inputs, Number: r.Number, Duplicate: r.Outcome == ledger.Duplicate,
		Reversal: r.Reversal,
	}
}

// Reference is a processor's name for a movement, within one subject.
type Reference struct {
	PaymentNumber int64
	Name          string
}

// Deciding needs the first of these lists. Showing an event needs both.
const (
	decidingColumns = "payment_number, number, record_offset, partition_id, id, source, outcome, rules_version, type, payment_id, " +
		"payout, merchant_id, processor, currency, reference, amount, fee, occurred_at, dated, details"
	allColumns = decidingColumns + ", decided_at, metadata"
)

func query(ctx context.Context, db postgres.DB, sql string, args ...any) ([]*Record, error) {
	return read(sql, args...).From(ctx, db)
}

// Records is a query for records.
type Records = postgres.Read[[]*Record]

func read(sql string, args ...any) Records { return Records{SQL: sql, Args: args, Scan: scan} }

func scan(rows pgx.Rows) ([]*Record, error) {
	var (
		r       Record
		details []byte
		targets = []any{
			&r.PaymentNumber, &r.Number, &r.Offset, &r.PartitionID, &r.ID, &r.Source, (*string)(&r.Outcome), &r.RulesVersion, &r.Type,
			(*postgres.SubjectColumn)(&r.Subject), (*postgres.PayoutColumn)(&r.Subject), &r.MerchantID, &r.Processor, &r.Currency,
			&r.Reference, &r.Amount, &r.Fee, &r.OccurredAt, &r.Dated, &details, &r.DecidedAt, &r.Metadata,
		}
	)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Record, error) {
		r = Record{}
		err := row.Scan(targets[:len(row.FieldDescriptions())]...)
		if err == nil && details != nil {
			err = r.readDetails(details)
		}
		return new(r), err
	})
}

// Load finds the records of some event ids, under any source. It leaves out their metadata.
func Load(ids []string) Records {
	if len(ids) == 0 {
		return Records{}
	}
	return read(`SELECT `+decidingColumns+` FROM events WHERE id = ANY($1)`, ids)
}

// latest is SQL that keeps the applied events of a query, and the last duplicates of each of its groups.
func latest(from, group string) string {
	return `SELECT ` + decidingColumns + ` FROM (
		SELECT ` + decidingColumns + `, row_number() OVER (PARTITION BY ` + group + `, outcome ORDER BY number DESC) AS place FROM ` + from + `
	) AS found WHERE outcome = 'applied' OR outcome = 'duplicate' AND place <= ` + strconv.Itoa(ledger.MaxDuplicates) + ` ORDER BY number`
}

var (
	selectReferenced = latest(`unnest($1::bigint[], $2::text[]) AS wanted (payment_number, reference)
		JOIN events USING (payment_number, reference) WHERE events.reference <> ''`, "payment_number, reference")
	selectHistories = latest(`events WHERE payment_number = ANY($1)`, "payment_number")
)

// LoadReferenced finds the applied events and the last duplicates that have one of some references, in the order of
// their booking. It leaves out their metadata.
func LoadReferenced(references []Reference) Records {
	if len(references) == 0 {
		return Records{}
	}
	return read(selectReferenced,
		postgres.Column(references, func(r Reference) int64 { return r.PaymentNumber }),
		postgres.Column(references, func(r Reference) string { return r.Name }))
}

// Movement is the reference that the record has.
func (r *Record) Movement() Reference { return Reference{r.PaymentNumber, r.Reference} }

// LoadHistories is LoadReferenced for all the events of some subjects.
func LoadHistories(paymentNumbers []int64) Records {
	if len(paymentNumbers) == 0 {
		return Records{}
	}
	return read(selectHistories, paymentNumbers)
}

// Find gives the record of a key, or nil.
func Find(ctx context.Context, db postgres.DB, key ledger.Key) (*Record, error) {
	return postgres.First(query(ctx, db, `SELECT `+allColumns+` FROM events WHERE id = $1 AND source = $2`, key.ID, key.Source))
}

// Insert stores new records. If another transaction has taken one of their keys, the unique index refuses.
func Insert(ctx context.Context, tx postgres.Tx, records []*Record) error {
	return postgres.Insert(ctx, tx, "events", allColumns, records, func(r *Record, row postgres.Row) {
		row.Bigint(r.PaymentNumber).Bigint(r.Number).Bigint(r.Offset).Integer(r.PartitionID).Text(r.ID).Text(r.Source).
			Text(string(r.Outcome)).Integer(r.RulesVersion).Text(r.Type).Text(r.Subject.StoredID()).Boolean(r.Subject.IsPayout()).
			Text(r.MerchantID).Text(r.Processor).Text(r.Currency).Text(r.Reference).Bigint(r.Amount).Bigint(r.Fee).
			Time(r.OccurredAt).Boolean(r.Dated).Bytes(r.details()).Time(r.DecidedAt).Bytes(r.Metadata)
	})
}

// Repair is a record whose amounts have changed, or that was reversed.
type Repair struct {
	*Record
	Was *Record
}

// Amend stores those changes, and fails with a race if one is no longer as it was read.
func Amend(tx *postgres.Pipeline, repairs []Repair) {
	for _, r := range repairs {
		tx.Queue(`UPDATE events SET amount = $2, fee = $3, details = $4
			WHERE payment_number = $8 AND number = $1 AND amount = $5 AND fee = $6 AND details::jsonb IS NOT DISTINCT FROM $7`,
			r.Number, r.Amount, r.Fee, r.details(), r.Was.Amount, r.Was.Fee, r.Was.details(), r.PaymentNumber).Exec(postgres.RacedUnlessFound)
	}
}

// EraseMetadata leaves only some keys in the metadata of a record, if it has any, and gives what it was.
func EraseMetadata(ctx context.Context, tx postgres.DB, r *Record, keep []string) (was []byte, err error) {
	const row = ` WHERE (payment_number, number) = ($1, $2)`
	if err := tx.QueryRow(ctx, `SELECT metadata FROM events`+row, r.PaymentNumber, r.Number).Scan(&was); err != nil || was == nil {
		return nil, err
	}
	left := []byte(`{"redacted":true`)
	_ = rawjson.EachMember(was, func(name []byte, value jsontext.Value) { // it was parsed with its message
		if slices.Contains(keep, string(name)) {
			left = fmt.Appendf(left, `,"%s":%s`, name, []byte(value))
		}
	})
	return was, postgres.Send(ctx, tx, `UPDATE events SET metadata = $3`+row, r.PaymentNumber, r.Number, append(left, '}'))
}
