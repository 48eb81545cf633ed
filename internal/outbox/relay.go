package outbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/event"
	"ledger/internal/kafka"
	"ledger/internal/postgres"
)

const (
	passRows    = 1000
	passBytes   = 8 << 20
	sendTimeout = 15 * time.Second
)

// Relay moves messages from the outbox to Kafka.
type Relay struct {
	Pool     *pgxpool.Pool
	Producer *kgo.Client
	// Shrink gives what to send in place of a message that is too large for its topic.
	Shrink func(Message) Message
}

type row struct {
	Message
	id            int64
	names, values [][]byte
}

// Pass sends the oldest messages, and reports whether it sent any. It reads whatever is in the table
// rather than following a cursor, so a row that commits late is not skipped.
func (r *Relay) Pass(ctx context.Context) (sent bool, err error) {
	var refused error
	err = pgx.BeginFunc(ctx, r.Pool, func(tx pgx.Tx) error {
		// One relay at a time keeps the order. The timeout frees the lock of one that has stalled.
		var ours bool
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(hashtext('ledger outbox')),
			set_config('idle_in_transaction_session_timeout', $1, true)`, (2*sendTimeout).String()).Scan(&ours, nil); err != nil || !ours {
			return err
		}
		rows, err := postgres.Collect(ctx, tx, func(r *row) []any {
			return []any{&r.id, &r.Topic, &r.Key, &r.Value, &r.names, &r.values}
		}, `SELECT id, topic, key, value, header_names, header_values FROM (
				SELECT *, sum(size) OVER (ORDER BY id) - size AS bytes_before
				FROM (SELECT * FROM outbox ORDER BY id LIMIT $1) AS oldest) AS sized
			WHERE bytes_before < $2 ORDER BY id`, passRows, passBytes)
		if err != nil || len(rows) == 0 {
			return err
		}

		var acknowledged []int64
		acknowledged, refused = r.send(ctx, rows)
		sent = len(acknowledged) > 0
		_, err = tx.Exec(ctx, `DELETE FROM outbox WHERE id = ANY($1)`, acknowledged)
		return err
	})
	return sent, errors.Join(err, refused)
}

func (r *Relay) send(ctx context.Context, rows []*row) (acknowledged []int64, refused error) {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	records := make([]*kgo.Record, len(rows))
	for i, row := range rows {
		row.Headers = event.JoinHeaders(row.names, row.values)
		records[i] = kafka.Record(row.Topic, row.Message.Message)
	}
	failures := map[*kgo.Record]error{}
	for _, result := range r.Producer.ProduceSync(ctx, records...) {
		failures[result.Record] = result.Err
	}

	for i, row := range rows {
		err := failures[records[i]]
		// The broker refuses a batch as a whole, so only a message sent alone is known to be too large.
		for _, next := range []Message{row.Message, r.Shrink(row.Message)} {
			if errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge) {
				err = r.Producer.ProduceSync(ctx, kafka.Record(next.Topic, next.Message)).FirstErr()
			}
		}
		switch {
		case err == nil:
			acknowledged = append(acknowledged, row.id)
		case refused == nil:
			refused = fmt.Errorf("publish to %s: %w", row.Topic, err)
			if errors.Is(err, kerr.UnknownTopicID) {
				r.Producer.PurgeTopicsFromProducing(row.Topic) // it was recreated, which a client never notices by itself
			}
		}
	}
	return acknowledged, refused
}
