package rabbit

import (
	"fmt"
	"math"

	amqp "github.com/rabbitmq/amqp091-go"
)

// MaxNameBytes leaves room in AMQP's 255 for the names that are made from a queue's or an exchange's.
const MaxNameBytes = 240

// RabbitMQ 4 drops a message after 20 deliveries unless told otherwise, and every crash or lost connection is one.
// RabbitMQ 3 has no word for "no limit", and without a limit it may requeue out of order.
const deliveryLimit = math.MaxInt32

func deadLetterExchange(queue string) string { return queue + ".dlx" }

// declareEvents makes the queue of events, and the exchange and queue of its dead letters.
func (l *link) declareEvents(queue string) error {
	if err := l.declareCatchAll(deadLetterExchange(queue), queue+".dlq"); err != nil {
		return err
	}
	return l.declareQueue(queue, amqp.Table{
		"x-single-active-consumer": true,
		// If a policy has the broker itself give a message up, it is kept too.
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

// declareCatchAll makes an exchange whose queue keeps all that it is given.
func (l *link) declareCatchAll(exchange, queue string) error {
	if err := l.ExchangeDeclare(exchange, amqp.ExchangeFanout, true, false, false, false, nil); err != nil {
		return err
	}
	if err := l.declareQueue(queue, amqp.Table{}); err != nil {
		return err
	}
	return l.QueueBind(queue, "", exchange, false, nil)
}

// declareExchange leaves one that exists as its owner made it. A new one keeps what no binding asks for: otherwise a
// type without a subscriber would be lost, or hold up the rest.
func (l *link) declareExchange(exchange string) error {
	if err := l.ExchangeDeclarePassive(exchange, amqp.ExchangeTopic, true, false, false, false, nil); !hasCode(err, amqp.NotFound) {
		return err
	}
	if err := l.openChannel(); err != nil { // the refusal closed the last
		return err
	}
	unrouted := exchange + ".unrouted"
	if err := l.declareCatchAll(unrouted, unrouted); err != nil {
		return err
	}
	return l.ExchangeDeclare(exchange, amqp.ExchangeTopic, true, false, false, false, amqp.Table{"alternate-exchange": unrouted})
}
