package imports

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
)

const (
	// maxUnderWay keeps a large import from filling the topic ahead of live events.
	maxUnderWay = 6000
	// An event that has no outcome after this long is sent again, in case the broker has lost it.
	resendAfter = "5 minutes"
	// While events are on their way, the worker looks this often at first, and later at its loop's pace.
	eagerPause = 25 * time.Millisecond
	eagerFor   = 5 * time.Second
)

// Worker books what is queued, through the topic. Every instance may run one, and they take turns.
type Worker struct {
	Settings // without Rules
	Pool     *pgxpool.Pool
	Cache    *rulebooks.Cache
	Sender   outbox.Sender
	Topic    string

	progressed time.Time
}

// AnyWork is SQL for whether a Worker has any.
const AnyWork = `coalesce(` + followed + ` < (SELECT seq FROM head), false) OR (SELECT min(item_id) FROM import_events) IS NOT NULL
	OR (SELECT item_id FROM import_queue ORDER BY sums_up, item_id LIMIT 1) IS NOT NULL`

// Pass does a page of each step, and reports whether there is more to do at once.
func (w *Worker) Pass(ctx context.Context) (more bool, err error) {
	var due bool
	if err := w.Pool.QueryRow(ctx, `SELECT `+AnyWork).Scan(&due); err != nil || !due {
		return false, err
	}
	var underWay int64
	// Publishing may take 15 s, with the transaction idle.
	begin := pgx.TxOptions{BeginQuery: `BEGIN; SET LOCAL idle_in_transaction_session_timeout = '30s'; ` + byIndex}
	err = pgx.BeginTxFunc(ctx, w.Pool, begin, func(tx pgx.Tx) (err error) {
		var ours bool
		if err := tx.QueryRow(ctx, `SELECT pg_try_advisory_xact_lock(`+lockKey+`)`).Scan(&ours); err != nil || !ours {
			return err
		}
		more, underWay, err = w.turn(ctx, tx)
		return err
	})
	if more {
		w.progressed = time.Now()
	} else if more = underWay > 0 && time.Since(w.progressed) < eagerFor; more {
		select {
		case <-ctx.Done():
		case <-time.After(eagerPause):
		}
	}
	return more, err
}

func (w *Worker) turn(ctx context.Context, tx pgx.Tx) (progressed bool, underWay int64, err error) {
	settings := w.Settings
	if settings.Rules, err = w.Cache.Current(ctx, tx); err != nil {
		return false, 0, err
	}
	// Only events that an earlier transaction has stored are published. So none can be booked and then forgotten.
	if err := w.publish(ctx, tx); err != nil {
		return false, 0, err
	}
	if err := tx.QueryRow(ctx, collectOutcomes).Scan(&underWay); err != nil {
		return false, 0, err
	}
	behind, err := follow(ctx, tx, chart{settings.Rules})
	if err != nil || behind || underWay >= maxUnderWay {
		return behind, underWay, err
	}
	compared, err := newPlanner(tx, settings).page(ctx)
	return compared > 0, underWay, err
}

// collectOutcomes queues the items whose events are booked or have become letters, and counts the events that are left.
var collectOutcomes = `WITH decided AS (DELETE FROM import_events AS sent WHERE item_id > 0 AND (
			EXISTS (SELECT FROM events WHERE id = sent.event_id AND source = '' OFFSET 0)
			OR EXISTS (SELECT FROM letters WHERE event_id = sent.event_id AND event_id <> '' AND source = '' OFFSET 0))
				RETURNING item_id),
	queued AS (` + enqueue(`SELECT DISTINCT item_id FROM decided`) + `)
	SELECT count(*) - (SELECT count(*) FROM decided) FROM import_events WHERE item_id > 0`

func (w *Worker) publish(ctx context.Context, tx pgx.Tx) error {
	events, err := postgres.Collect(ctx, tx, func(m *broker.Message) []any { return []any{&m.Key, &m.Value} },
		`UPDATE import_events SET sent_at = now()
		WHERE item_id > 0 AND (sent_at IS NULL OR sent_at < now() - interval '`+resendAfter+`') RETURNING key, value`)
	if err != nil || len(events) == 0 {
		return err
	}
	_, err = w.Sender.SendInOrder(ctx, postgres.Column(events, func(m *broker.Message) outbox.Message {
		m.Headers = importHeaders
		return outbox.Message{Topic: w.Topic, Message: *m}
	}))
	return err
}

var importHeaders = []broker.Header{{Name: decode.ImportHeader, Value: []byte("true")}}
