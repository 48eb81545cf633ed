package outbox

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/store/postgres"
)

// ServiceSettings say which table of a payment service is published, and how.
type ServiceSettings struct {
	Table    string // as SQL would name it
	Create   bool
	Topic    string
	Source   string // empty for the table's own
	Unscoped bool   // an id that a payload carries goes without a source
	Decoder  decode.Settings
}

// ServiceTable is a payment service's outbox(id, event_type, payload, created_at, published, published_at).
type ServiceTable struct {
	ServiceSettings
	pool        *pgxpool.Pool
	name        string // quoted
	unpublished string // the condition
}

// Name implements Table.
func (t *ServiceTable) Name() string { return t.name }

// Unsent implements Table.
func (t *ServiceTable) Unsent(ctx context.Context, except []int64) ([]Row, error) {
	// The epoch is the same in every time zone, whether or not the column has one.
	rows, err := t.pool.Query(ctx, `
		SELECT id, coalesce(event_type::text, ''), payload::text, CASE WHEN isfinite(created_at) THEN created_at::timestamptz END,
			CASE WHEN isfinite(created_at) THEN (extract(epoch FROM created_at) * 1000000)::bigint ELSE 0 END
		FROM (SELECT *, sum(size) OVER (ORDER BY id) - size AS bytes_before FROM (
			SELECT id, event_type, payload, created_at, coalesce(pg_column_size(payload), 0) AS size FROM `+t.name+`
			WHERE `+t.unpublished+` AND id NOT IN (SELECT unnest($1::bigint[])) ORDER BY id LIMIT $2) AS oldest) AS sized
		WHERE bytes_before < $3 ORDER BY id`, except, passRows, passBytes)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, func(found pgx.CollectableRow) (Row, error) {
		var r serviceRow
		err := found.Scan(&r.id, &r.eventType, &r.payload, (*zeronull.Timestamptz)(&r.createdAt), &r.stamp)
		return t.address(r), err
	})
}

type serviceRow struct {
	id        int64
	eventType string
	payload   []byte
	createdAt time.Time
	stamp     int64
}

// address turns a row into a CloudEvent. It copies the payload's own id, if any, into the header. The header has
// priority, so a different id there would book an event twice if it was written to two rows.
func (t *ServiceTable) address(r serviceRow) Row {
	own := t.Decoder.Identify(r.payload)
	// A restore or a failover can reuse a row's id, but not with the same time.
	rowID := strconv.FormatInt(r.id, 10) + "-" + strconv.FormatInt(r.stamp, 10)
	id, source := own.ID, own.Source
	if !own.Keyed {
		id = rowID
	}
	if source == "" && (!own.Keyed || !t.Unscoped) {
		source = t.Source
	}
	if own.Timed {
		r.createdAt = time.Time{}
	}
	key := cmp.Or(own.Subject, id, rowID)
	return Row{ID: r.id, OrderKey: key, Message: Message{Topic: t.Topic, Message: broker.Message{
		Key: []byte(key), Value: r.payload, Headers: CloudEvent(id, source, r.eventType, r.createdAt),
	}}}
}

// CloudEvent returns the headers of a JSON event in binary mode. It leaves out what is empty.
func CloudEvent(id, source, eventType string, at time.Time) []broker.Header {
	headers := make([]broker.Header, 0, 6)
	add := func(name, value string) {
		if value != "" {
			headers = append(headers, broker.Header{Name: name, Value: []byte(value)})
		}
	}
	add("ce_specversion", "1.0")
	add("ce_id", id)
	add("ce_source", source)
	add("ce_type", eventType)
	if !at.IsZero() {
		add("ce_time", at.UTC().Format(time.RFC3339Nano))
	}
	add("content-type", "application/json")
	return headers
}

const markPublished = ` SET published = true, published_at = now() WHERE id = ANY($1::bigint[])`

// MarkSent implements Table.
func (t *ServiceTable) MarkSent(ctx context.Context, ids []int64) error {
	marked, err := postgres.Write(ctx, t.pool, `UPDATE `+t.name+markPublished, ids)
	if missed := int64(len(ids)) - marked.RowsAffected(); err == nil && missed > 0 { // continuing at once could resend them forever
		return fmt.Errorf("%d of the rows that were sent cannot be marked: they were deleted, or a policy or trigger keeps the relay from updating them", missed)
	}
	return err
}

// Depth counts the rows that are not published, and returns the time of the oldest.
func (t *ServiceTable) Depth(ctx context.Context) (count int64, oldest time.Time, err error) {
	err = t.pool.QueryRow(ctx, `SELECT count(*), min(created_at::timestamptz) FILTER (WHERE isfinite(created_at))
		FROM `+t.name+` WHERE `+t.unpublished).Scan(&count, (*zeronull.Timestamptz)(&oldest))
	return count, oldest, err
}

// Prune deletes some of the rows that were published longer ago than age, and reports whether there may be more.
func (t *ServiceTable) Prune(ctx context.Context, age time.Duration) (more bool, err error) {
	deleted, err := postgres.Write(ctx, t.pool, fmt.Sprintf(`DELETE FROM %[1]s WHERE published AND id = ANY(ARRAY(
		SELECT id FROM %[1]s WHERE published AND published_at < now() - make_interval(secs => $1) ORDER BY id LIMIT $2))`, t.name),
		age.Seconds(), passRows)
	return deleted.RowsAffected() == passRows, err
}
