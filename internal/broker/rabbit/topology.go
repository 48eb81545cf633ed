package rabbit

import (
	"fmt"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MaxNameBytes leaves room in AMQP's 255 for the names that are made from a queue's or an exchange's.
const MaxNameBytes = 240

// RabbitMQ 4 drops a message after 20 deliveries by default, and every crash or lost connection counts as one. RabbitMQ 3
// has no value for "no limit", and without a limit it may requeue out of order.
const deliveryLimit = math.MaxInt32

func deadLetterExchange(queue string) string { return queue + ".dlx" }

// declareEvents makes the queue of events, and the exchange and queue of its dead letters.
func (l *link) declareEvents(queue string) error {
	if err := l.declareCatchAll(deadLetterExchange(queue), queue+".dlq"); err != nil {
		return err
	}
	return l.declareQueue(queue, amqp.Table{
		"x-single-active-consumer": true,
		// A message that the broker itself dead-letters, because of a policy, is kept too.
		"x-dead-letter-exchange": deadLetterExchange(queue), "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
	})
}

func (l *link) declareQueue(queue string, arguments amqp.Table) error {
	arguments["x-queue-type"], arguments["x-delivery-limit"] = "quorum", int32(deliveryLimit)
	_, err := l.QueueDeclare(queue, true, false, false, false, arguments)
	if hasCode(err, amqp.PreconditionFailed) {
		return fmt.Errorf("the queue %q exists with other settings: name a new queue, or make this one durable with %v: %w", queue, arguments, err)
	}
	return err
}

// declareCatchAll makes an exchange with a queue that receives all its messages.
func (l *link) declareCatchAll(exchange, queue string) error {
	if err := l.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil); err != nil {
		return err
	}
	if err := l.declareQueue(queue, amqp.Table{}); err != nil {
		return err
	}
	return l.QueueBind(queue, "", exchange, false, nil)
}

// declareExchange leaves an existing exchange unchanged. A new one keeps unroutable messages: otherwise a type without a
// subscriber would be lost, or block the rest.
func (l *link) declareExchange(exchange string) error {
	if err := l.ExchangeDeclarePassive(exchange, amqp.ExchangeTopic, true, false, false, false, nil); !hasCode(err, amqp.NotFound) {
		return err
	}
	if err := l.openChannel(); err != nil { // the error closed the previous channel
		return err
	}
	unrouted := exchange + ".unrouted"
	if err := l.declareCatchAll(unrouted, unrouted); err != nil {
		return err
	}
	return l.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, amqp.Table{"alternate-exchange": unrouted})
}
