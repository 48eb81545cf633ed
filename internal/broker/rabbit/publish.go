package rabbit

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"

	"ledger/internal/publish/outbox"
)

// publisherLinks is how many calls a Publisher serves at once. Each call has its own link, so a returned message or a
// closed channel can be traced to that call.
const publisherLinks = 4

// Publisher is an outbox.Target. Its messages are persistent and mandatory, and count as sent once confirmed.
type Publisher struct {
	server   *Server
	exchange string
	declare  func(*link) error
	links    chan *link // nil for one that is not connected
}

// ToQueue publishes events to a queue, which their Topic must name.
func (s *Server) ToQueue(queue string) *Publisher {
	return s.publisher("", func(l *link) error { return l.declareEvents(queue) })
}

// ToDeadLetters publishes to a queue's dead-letter exchange.
func (s *Server) ToDeadLetters(queue string) *Publisher {
	return s.publisher(deadLetterExchange(queue), func(l *link) error { return l.declareEvents(queue) })
}

// ToExchange publishes to an exchange, with each message's Topic as its routing key.
func (s *Server) ToExchange(exchange string) *Publisher {
	return s.publisher(exchange, func(l *link) error { return l.declareExchange(exchange) })
}

func (s *Server) publisher(exchange string, declare func(*link) error) *Publisher {
	p := &Publisher{server: s, exchange: exchange, declare: declare, links: make(chan *link, publisherLinks)}
	for range publisherLinks {
		p.links <- nil
	}
	return p
}

// Close waits for running calls, and disconnects.
func (p *Publisher) Close() {
	for range publisherLinks {
		if l := <-p.links; l != nil {
			l.close()
		}
	}
}

// use lends a link. After an error the link is dropped, so that the next call connects and declares again.
func (p *Publisher) use(ctx context.Context, do func(*link) error) (err error) {
	var l *link
	select {
	case l = <-p.links:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", outbox.ErrUnreachable, ctx.Err())
	}
	defer func() { p.links <- l }()
	if l != nil && l.IsClosed() {
		l.close()
		l = nil
	}
	if l == nil {
		if l, err = p.server.connect(ctx, p.prepare); hasCode(err, amqp.PreconditionFailed) {
			return fmt.Errorf("%w: %w", outbox.ErrNoRoute, err)
		} else if err != nil {
			return fmt.Errorf("%w: %w", outbox.ErrUnreachable, err)
		}
	}
	keep := l.cutWhenDone(ctx)
	if err = do(l); !keep() || err != nil {
		l.close()
		l = nil
	}
	return err
}

func (p *Publisher) prepare(l *link) error {
	if err := p.declare(l); err != nil {
		return err
	}
	l.returned = l.NotifyReturn(make(chan amqp.Return, outbox.ChunkMessages))
	return l.Confirm(false)
}

var errNotConfirmed = errors.New("RabbitMQ did not confirm the message: a queue that takes it is full or unavailable")

// Publish implements outbox.Target.
func (p *Publisher) Publish(ctx context.Context, messages []outbox.Message) (results []outbox.Result) {
	publishings := make([]amqp.Publishing, len(messages))
	for i, message := range messages {
		var err error
		if publishings[i], err = publishing(message); err != nil {
			return outbox.Failed(messages, err)
		}
	}
	err := p.use(ctx, func(l *link) (failure error) {
		var confirms []*amqp.DeferredConfirmation
		for i, message := range messages {
			confirm, err := l.PublishWithDeferredConfirm(p.exchange, message.Topic, true, false, publishings[i])
			if failure = err; err != nil {
				break
			}
			confirms = append(confirms, confirm)
		}
		for _, confirm := range confirms {
			if !confirm.Wait() {
				failure = cmp.Or(failure, errNotConfirmed)
			}
		}
		if failure != nil {
			failure = blame(cmp.Or(ctx.Err(), l.whyClosed(failure)))
		}

		// An unroutable message is returned first, and then confirmed too.
		unrouted := map[string]bool{}
		for len(l.returned) > 0 {
			unrouted[(<-l.returned).RoutingKey] = true
		}
		results = outbox.Failed(messages, failure)
		for i, confirm := range confirms {
			if key := messages[i].Topic; unrouted[key] {
				results[i].Err = fmt.Errorf("%w: bind a queue to %q on the exchange %q", outbox.ErrNoRoute, key, p.exchange)
				failure = results[i].Err
			} else if confirm.Acked() {
				results[i].Err = nil
			}
		}
		return failure
	})
	if results == nil {
		return outbox.Failed(messages, err)
	}
	return results
}

func blame(err error) error {
	switch {
	case hasCode(err, amqp.PreconditionFailed): // such as a message over max_message_size
		return fmt.Errorf("%w: %w", outbox.ErrRefused, err)
	case hasCode(err, amqp.NotFound), hasCode(err, amqp.AccessRefused):
		return fmt.Errorf("%w: %w", outbox.ErrNoRoute, err)
	}
	return err
}
