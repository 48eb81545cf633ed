package outbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/postgres"
)

// A pass reads no more than this, and starts no new wave after passTime.
const (
	passRows    = 5000
	passBytes   = 4 << 20
	passTime    = 2 * time.Second
	markTimeout = 10 * time.Second
)

// Table holds rows until they are sent.
type Table interface {
	// Name is the same for every relay of the table.
	Name() string
	// Unsent returns the oldest rows that are not marked. It follows no cursor, so a row that commits late is not skipped.
	Unsent(ctx context.Context, except []int64) ([]Row, error)
	MarkSent(ctx context.Context, ids []int64) error
}

// Row is a message in a table.
type Row struct {
	Message
	ID int64
	// OrderKey is shared by the rows that must arrive in order. It is empty if order does not matter.
	OrderKey string
}

// Relay moves rows from a table to a broker. Any number of them may share a table.
type Relay struct {
	Pool   *pgxpool.Pool
	Table  Table
	Sender Sender
	// Shrink, if set, gives what to send in place of a message that the broker refuses.
	Shrink func(Message) Message

	stuck stuckRows
}

// Stuck counts the rows that the broker refuses. It is safe to call during a pass.
func (r *Relay) Stuck() int64 { return r.stuck.count.Load() }

// Pass sends the oldest rows and marks those that the broker acknowledged. It reports whether there may be more.
func (r *Relay) Pass(ctx context.Context) (more bool, err error) {
	return TakeTurn(ctx, r.Pool, r.Table.Name(), func(ctx context.Context) (bool, error) {
		rows, err := r.Table.Unsent(ctx, r.stuck.ids)
		if err != nil {
			return false, err
		}
		sent, sendErr := r.send(ctx, rows)
		if len(sent) > 0 {
			// A shutdown still marks what went out, so that it is not sent again.
			marking, cancel := context.WithTimeout(context.WithoutCancel(ctx), markTimeout)
			defer cancel()
			err = r.Table.MarkSent(marking, sent)
		}
		if sendErr == nil {
			r.stuck.review(rows)
		}
		return len(rows) > 0, errors.Join(sendErr, err)
	})
}

// send works in waves: the first row of every order key, then the second, and so on. A row is sent only after the one
// before it is acknowledged, so a failure cannot reorder them.
func (r *Relay) send(ctx context.Context, rows []Row) (sent []int64, err error) {
	started := time.Now()
	for _, wave := range waves(rows) {
		wave = r.stuck.holdBack(wave)
		for i, result := range r.Sender.SendEach(ctx, postgres.Column(wave, func(row Row) Message { return row.Message })) {
			if errors.Is(result.Err, ErrRefused) && r.Shrink != nil {
				result = r.Sender.Send(ctx, r.Shrink(wave[i].Message))
			}
			switch {
			case result.Err == nil:
				sent = append(sent, wave[i].ID)
			case errors.Is(result.Err, ErrRefused):
				r.stuck.add(ctx, wave[i], result.Err)
			default:
				err = cmp.Or(err, result.Err)
			}
		}
		if err != nil || time.Since(started) > passTime {
			break
		}
	}
	return sent, err
}

func waves(rows []Row) (waves [][]Row) {
	lengths := map[string]int{}
	for _, row := range rows {
		place := lengths[row.OrderKey]
		if row.OrderKey != "" {
			lengths[row.OrderKey]++
		}
		if place == len(waves) {
			waves = append(waves, nil)
		}
		waves[place] = append(waves[place], row)
	}
	return waves
}
