// Package downstream publishes every journal entry and every operator action, at least once and in order. It reads them
// with a cursor, so it adds no work to booking.
package downstream

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/publish/outbox"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const (
	passItems = 1000
	// key is the record key of every message, which keeps them in order on one partition.
	key = "ledger"
	// reversed is the type of a repair's first entry, which a subscriber must not take for the event that it undoes.
	reversed = "entry.reversed"
)

// Destination is a Kafka topic or a RabbitMQ exchange. The zero Destination is none.
type Destination struct {
	Name   string
	Rabbit bool
}

// String is the name under which the destination's cursor is stored.
func (d Destination) String() string {
	if d.Rabbit {
		return "rabbitmq:" + d.Name
	}
	return "kafka:" + d.Name
}

// cursor is the last entry and the last action that a destination has acknowledged.
type cursor struct{ seq, step int64 }

func readCursor(ctx context.Context, db postgres.DB, to Destination) (c cursor, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(max(seq), 0), coalesce(max(history_id), 0) FROM destinations WHERE name = $1`, to.String()).
		Scan(&c.seq, &c.step)
	return c, err
}

// Behind is SQL for whether a destination lacks any entry or action.
func Behind(to Destination) string {
	return fmt.Sprintf(`SELECT coalesce(max(seq), 0) < (SELECT seq FROM head) OR coalesce(max(history_id), 0) <
		(SELECT max(id) FROM history WHERE actor <> '') FROM destinations WHERE name = convert_from(decode('%x', 'hex'), 'UTF8')`, to.String())
}

// Backlog counts the entries and actions that a destination has not acknowledged, and returns the time of the oldest.
func Backlog(ctx context.Context, db postgres.DB, to Destination) (count int64, oldest time.Time, err error) {
	c, err := readCursor(ctx, db, to)
	if err != nil {
		return 0, oldest, err
	}
	err = db.QueryRow(ctx, `SELECT (SELECT seq - $1 FROM head) + count(*),
			least(min(at), (SELECT booked_at FROM journal WHERE seq = $1 + 1), now())
		FROM history WHERE actor <> '' AND id > $2`, c.seq, c.step).Scan(&count, &oldest)
	return count, oldest, err
}

// Publisher publishes to one destination. Every instance may run one.
type Publisher struct {
	Pool   *pgxpool.Pool
	To     Destination
	Sender outbox.Sender
	// These build the message bodies.
	ShowEntry  func(*journal.Entry) ([]byte, error)
	ShowAction func(*history.Step) ([]byte, error)

	failing bool
}

// Pass sends what follows the cursor, and reports whether there was anything.
func (p *Publisher) Pass(ctx context.Context) (more bool, err error) {
	return outbox.TakeTurn(ctx, p.Pool, p.To.String(), func(ctx context.Context) (bool, error) {
		messages, cursors, err := p.next(ctx)
		if err != nil || len(messages) == 0 {
			return false, err
		}
		if p.failing { // do not resend the messages after a failing one at every retry
			messages = messages[:1]
		}
		sent, sendErr := p.Sender.SendInOrder(ctx, messages)
		if p.failing = sendErr != nil; sent > 0 {
			_, err = postgres.Write(ctx, p.Pool, `INSERT INTO destinations AS d VALUES ($1, $2, $3) ON CONFLICT (name)
				DO UPDATE SET seq = greatest(d.seq, excluded.seq), history_id = greatest(d.history_id, excluded.history_id)`,
				p.To.String(), cursors[sent-1].seq, cursors[sent-1].step)
		}
		return true, errors.Join(sendErr, err)
	})
}

// next merges the entries and actions after the cursor by their times. It gives the cursor after each message.
func (p *Publisher) next(ctx context.Context) (messages []outbox.Message, cursors []cursor, err error) {
	c, err := readCursor(ctx, p.Pool, p.To)
	if err != nil {
		return nil, nil, err
	}
	actions, moreActions, err := history.ActionsAfter(ctx, p.Pool, c.step, passItems)
	if err != nil {
		return nil, nil, err
	}
	entries, moreEntries, err := journal.After(ctx, p.Pool, c.seq, passItems)
	if err != nil {
		return nil, nil, err
	}

	// A restore reuses numbers, so an id also includes the entry's seal or the action's time.
	for len(messages) < passItems && len(entries)+len(actions) > 0 {
		if len(entries) == 0 && moreEntries || len(actions) == 0 && moreActions {
			break // the next in time may be on a page that is not read yet
		}
		var body []byte
		if len(actions) == 0 || len(entries) > 0 && entries[0].BookedAt.Before(actions[0].At) {
			e, entryType := entries[0], entries[0].Type
			if e.Reverses != 0 {
				entryType = reversed
			}
			body, err = p.ShowEntry(e)
			messages = append(messages, p.message(fmt.Sprintf("entry-%d-%016x", e.Seq, uint64(e.Seal)), entryType, e.BookedAt, body))
			c.seq, entries = e.Seq, entries[1:]
		} else {
			a := actions[0]
			body, err = p.ShowAction(a)
			messages = append(messages, p.message(fmt.Sprintf("action-%d-%d", a.ID, a.At.UnixMicro()), "operator."+string(a.Action), a.At, body))
			c.step, actions = a.ID, actions[1:]
		}
		if err != nil {
			return nil, nil, err
		}
		cursors = append(cursors, c)
	}
	return messages, cursors, nil
}

func (p *Publisher) message(id, eventType string, at time.Time, body []byte) outbox.Message {
	headers := outbox.CloudEvent(id, decode.DownstreamSource, eventType, at)
	message := outbox.Message{Topic: p.To.Name, Message: broker.Message{Key: []byte(key), Value: body, Headers: headers}}
	if p.To.Rabbit {
		message.Topic = eventType
	}
	return message
}
