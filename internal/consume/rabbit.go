package consume

import (
	"context"
	"time"

	"github.com/rs/zerolog"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/broker/rabbit"
	"ledger/internal/dlq"
	"ledger/internal/service/loop"
	"ledger/internal/store/postgres"
)

// Rabbit books a RabbitMQ queue. One instance reads it at a time, and the others stand by.
type Rabbit struct {
	Queue     *rabbit.Queue
	BatchSize int
	Booker    *book.Booker
	// Reached is called for each mark, once everything before it is booked.
	Reached func(mark time.Time)
}

// Run consumes until ctx ends, and then finishes the batch in progress. It waits through every failure.
func (r Rabbit) Run(ctx context.Context) error {
	lasting, abandon := context.WithCancel(context.WithoutCancel(ctx))
	defer abandon()
	context.AfterFunc(ctx, func() { time.AfterFunc(finishTimeout, abandon) })

	loop.Run(ctx, "consuming", time.Second, nil, func(ctx context.Context) (bool, error) {
		err := r.Queue.Read(ctx, r.BatchSize, func(batch rabbit.Batch) error { return r.book(ctx, lasting, batch) })
		if ctx.Err() == nil {
			zerolog.Ctx(ctx).Warn().Err(err).Msg("reading RabbitMQ must wait")
		}
		return false, nil
	})
	return nil
}

// book keeps a batch while Postgres is unavailable. Each requeue would count toward the delivery limit.
func (r Rabbit) book(ctx, lasting context.Context, batch rabbit.Batch) error {
	work := book.Work{Records: postgres.Column(batch.Messages, func(message broker.Message) book.Record {
		return book.Record{Message: message, Origin: dlq.Origin{Topic: r.Queue.Name, Offset: dlq.NoOffset}}
	})}
	if len(work.Records) > 0 {
		if err := loop.Insist(ctx, "booking", func() error {
			_, err := r.Booker.Book(lasting, work)
			return err
		}); err != nil {
			return err
		}
	}
	if !batch.Mark.IsZero() {
		r.Reached(batch.Mark)
	}
	return nil
}
