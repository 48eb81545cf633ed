package rabbit

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"ledger/internal/broker"
	"ledger/internal/publish/outbox"
)

// Queue publishes to the queue of events, and reads from it.
type Queue struct {
	*Publisher
	Name string

	held atomic.Int64 // delivered to this process, and not acknowledged
}

// Queue makes a Queue, which connects on first use.
func (s *Server) Queue(name string) *Queue { return &Queue{Publisher: s.ToQueue(name), Name: name} }

// Backlog counts the messages that wait in the queue or in this process. AMQP does not report those in other processes.
func (q *Queue) Backlog(ctx context.Context) (count int64, err error) {
	err = q.use(ctx, func(l *link) error {
		state, err := l.QueueDeclarePassive(q.Name, true, false, false, false, nil)
		count = int64(state.Messages) + q.held.Load()
		return err
	})
	return count, err
}

const markHeader = "ledger_mark"

// Mark appends a timestamp marker to the queue. A queue has no offsets, so the marker tells the reader that it has seen
// everything queued before that time.
func (q *Queue) Mark(ctx context.Context, at time.Time) error {
	mark := broker.Message{Headers: []broker.Header{{Name: markHeader, Value: at.AppendFormat(nil, time.RFC3339Nano)}}}
	return q.Publish(ctx, []outbox.Message{{Topic: q.Name, Message: mark}})[0].Err
}

// Batch is some deliveries, in the queue's order.
type Batch struct {
	Messages []broker.Message
	Mark     time.Time // the last among them, if any

	count, bytes int
	lastTag      uint64
}

func (b *Batch) add(delivery *amqp.Delivery) {
	b.count, b.lastTag = b.count+1, delivery.DeliveryTag
	if mark, marked := delivery.Headers[markHeader].(string); marked && len(delivery.Body) == 0 {
		if at, err := time.Parse(time.RFC3339Nano, mark); err == nil {
			b.Mark = at
			return
		}
	}
	message := received(delivery)
	b.Messages, b.bytes = append(b.Messages, message), b.bytes+message.Size()
}

const (
	maxPrefetch = 2000
	batchBytes  = 4 << 20
)

// Read passes batches to handle, one at a time, and acknowledges each once handle returns nil. It stops when ctx ends,
// the connection closes or an error occurs. RabbitMQ then requeues what was not acknowledged.
func (q *Queue) Read(ctx context.Context, batchSize int, handle func(Batch) error) error {
	prefetch := min(2*batchSize, maxPrefetch) // the next batch arrives while this one is booked
	var deliveries <-chan amqp.Delivery
	l, err := q.server.connect(ctx, func(l *link) (err error) {
		if err := l.declareEvents(q.Name); err != nil {
			return err
		}
		if err := l.Qos(prefetch, 0, false); err != nil {
			return err
		}
		deliveries, err = l.Consume(q.Name, "", false, false, false, false, nil)
		return err
	})
	if err != nil {
		return err
	}

	// The library delivers one message at a time. This buffer lets us count them and take them in batches.
	arrived := make(chan amqp.Delivery, prefetch)
	go func() {
		defer close(arrived)
		for delivery := range deliveries {
			q.held.Add(1)
			arrived <- delivery
		}
	}()
	defer func() {
		l.close()
		for range arrived { //nolint:revive // it drains the channel
		}
		q.held.Store(0)
	}()

	for ctx.Err() == nil {
		var batch Batch
		select {
		case <-ctx.Done():
			return nil
		case delivery, open := <-arrived:
			if !open {
				return l.whyClosed(errors.New("RabbitMQ canceled the consumer: the queue was deleted, or has moved"))
			}
			batch.add(&delivery)
		}
		for len(arrived) > 0 && batch.count < batchSize && batch.bytes < batchBytes {
			batch.add(new(<-arrived))
		}
		if err := handle(batch); err != nil {
			return err
		}
		if err := l.Ack(batch.lastTag, true); err != nil {
			return l.whyClosed(err)
		}
		q.held.Add(-int64(batch.count))
	}
	return nil
}
