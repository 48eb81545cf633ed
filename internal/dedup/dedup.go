// Package dedup stores the events that own their keys, each with its outcome and content.
package dedup

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Record is the event that holds a key for good.
type Record struct {
	ledger.Event
	Number        int64
	PaymentNumber int64
	Outcome       ledger.Outcome
	DecidedAt     time.Time
	PartitionID   int32
	Offset        int64
}

// details are the fields that too few events have to deserve a column.
type details struct {
	From      string         `json:"from,omitempty"`
	To        string         `json:"to,omitempty"`
	IfShort   ledger.IfShort `json:"if_short,omitempty"`
	Unsettled int64          `json:"unsettled,omitzero"`
	Lines     []ledger.Line  `json:"lines,omitempty"`
	PostedBy  string         `json:"posted_by,omitempty"`
}

func (o *Record) details() []byte {
	if o.From == "" && o.Unsettled == 0 && len(o.Lines) == 0 {
		return nil
	}
	text, _ := json.Marshal(details{o.From, o.To, o.IfShort, o.Unsettled, o.Lines, o.PostedBy}) // checked text and numbers cannot fail
	return text
}

// Deciding needs the first of these lists. Showing an event needs both.
const (
	decidingColumns = "payment_number, number, record_offset, partition_id, id, source, outcome, type, payment_id, payout, " +
		"merchant_id, processor, currency, reference, amount, fee, occurred_at, details"
	allColumns = decidingColumns + ", decided_at, metadata"
)

func query(ctx context.Context, db postgres.DB, sql string, args ...any) ([]*Record, error) {
	rows, err := db.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	var (
		o       Record
		extra   *details
		targets = []any{
			&o.PaymentNumber, &o.Number, &o.Offset, &o.PartitionID, &o.ID, &o.Source, (*string)(&o.Outcome), &o.Type, &o.Subject.ID,
			&o.Subject.Payout, &o.MerchantID, &o.Processor, &o.Currency, &o.Reference, &o.Amount, &o.Fee, &o.OccurredAt, &extra,
			&o.DecidedAt, &o.Metadata,
		}
	)
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Record, error) {
		o, extra = Record{}, nil
		err := row.Scan(targets[:len(row.FieldDescriptions())]...)
		if extra != nil {
			o.From, o.To, o.IfShort, o.Unsettled, o.Lines = extra.From, extra.To, extra.IfShort, extra.Unsettled, extra.Lines
			o.PostedBy = extra.PostedBy
		}
		return new(o), err
	})
}

// Load finds the records of some event ids, under any source. It leaves out their metadata.
func Load(ctx context.Context, db postgres.DB, ids []string) ([]*Record, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	return query(ctx, db, `SELECT `+decidingColumns+` FROM events WHERE id = ANY($1)`, ids)
}

// LoadReferenced finds the applied events that have one of the pairs of payment and reference.
func LoadReferenced(ctx context.Context, db postgres.DB, paymentNumbers []int64, references []string) ([]*Record, error) {
	if len(references) == 0 {
		return nil, nil
	}
	return query(ctx, db, `SELECT `+decidingColumns+`
		FROM unnest($1::bigint[], $2::text[]) AS wanted (payment_number, reference)
		JOIN events USING (payment_number, reference) WHERE events.reference <> '' AND outcome = 'applied'`, paymentNumbers, references)
}

// LoadOfType finds some payments' applied events of one type.
func LoadOfType(ctx context.Context, db postgres.DB, paymentNumbers []int64, eventType string) ([]*Record, error) {
	if len(paymentNumbers) == 0 {
		return nil, nil
	}
	return query(ctx, db, `SELECT `+decidingColumns+` FROM events WHERE payment_number = ANY($1) AND type = $2 AND outcome = 'applied'`,
		paymentNumbers, eventType)
}

// Find gives the record of a key, or nil.
func Find(ctx context.Context, db postgres.DB, key ledger.Key) (*Record, error) {
	return postgres.First(query(ctx, db, `SELECT `+allColumns+` FROM events WHERE id = $1 AND source = $2`, key.ID, key.Source))
}

// OfPayment lists a payment's events in the order in which they were booked, after the one numbered after.
func OfPayment(ctx context.Context, db postgres.DB, paymentNumber, after int64, limit int) ([]*Record, error) {
	return query(ctx, db, `SELECT `+allColumns+` FROM events WHERE payment_number = $1 AND number > $2
		ORDER BY number LIMIT $3`, paymentNumber, after, limit)
}

// Insert stores new records. If another transaction has taken one of their keys, the unique index refuses.
func Insert(ctx context.Context, tx pgx.Tx, records []*Record) error {
	return postgres.CopyRows(ctx, tx, "events", allColumns, records, func(o *Record, row *postgres.Row) {
		row.Bigint(o.PaymentNumber).Bigint(o.Number).Bigint(o.Offset).Integer(o.PartitionID).Text(o.ID).Text(o.Source).
			Text(string(o.Outcome)).Text(o.Type).Text(o.Subject.ID).Boolean(o.Subject.Payout).Text(o.MerchantID).Text(o.Processor).
			Text(o.Currency).Text(o.Reference).Bigint(o.Amount).Bigint(o.Fee).Time(o.OccurredAt).Bytes(o.details()).
			Time(o.DecidedAt).Bytes(o.Metadata)
	})
}

// Repair is an record whose amounts have changed.
type Repair struct {
	*Record
	Was ledger.Content
}

// Amend stores the new amounts of repaired events, and fails with a race if one is no longer as it was read.
func Amend(ctx context.Context, tx pgx.Tx, repairs []Repair) error {
	if len(repairs) == 0 {
		return nil
	}
	var batch pgx.Batch
	for _, r := range repairs {
		was := Record{Event: ledger.Event{Content: r.Was, IfShort: r.IfShort, PostedBy: r.PostedBy}}
		batch.Queue(`UPDATE events SET amount = $2, fee = $3, details = $4
			WHERE payment_number = $8 AND number = $1 AND amount = $5 AND fee = $6 AND details::jsonb IS NOT DISTINCT FROM $7`,
			r.Number, r.Amount, r.Fee, r.details(), was.Amount, was.Fee, was.details(), r.PaymentNumber).Exec(postgres.RacedUnlessFound)
	}
	return tx.SendBatch(ctx, &batch).Close()
}
