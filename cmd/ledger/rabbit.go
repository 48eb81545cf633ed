package main

import (
	"regexp"
	"strings"

	"ledger/internal/broker/rabbit"
	"ledger/internal/publish/downstream"
)

type rabbitFlags struct {
	AMQPURL   string `group:"RabbitMQ" name:"amqp-url" placeholder:"URL" help:"RabbitMQ, as amqp://user:password@host/vhost. Prefer the environment variable."`
	AMQPQueue string `group:"RabbitMQ" name:"amqp-queue" placeholder:"NAME" help:"The queue of events, in place of Kafka's topic. It is created if missing."`
}

// rabbit returns nil if no RabbitMQ is configured.
func (f rabbitFlags) rabbit() (*rabbit.Server, error) {
	switch {
	case f.AMQPURL == "" && f.AMQPQueue == "":
		return nil, nil
	case f.AMQPURL == "":
		return nil, usage("--amqp-queue needs --amqp-url")
	case f.AMQPQueue != "" && !isRabbitName(f.AMQPQueue):
		return nil, usage("--amqp-queue is %q: give at most %d bytes that do not begin with amq.", f.AMQPQueue, rabbit.MaxNameBytes)
	}
	server, err := rabbit.NewServer(f.AMQPURL)
	if err != nil {
		return nil, usage("--amqp-url: %w", err)
	}
	return server, nil
}

var errNoQueue = usage("--amqp-url needs --amqp-queue, such as payment-events")

func isRabbitName(name string) bool {
	return name != "" && len(name) <= rabbit.MaxNameBytes && printable(name) == name && !strings.HasPrefix(name, "amq.")
}

var kafkaTopicName = regexp.MustCompile(`^[\w.-]{1,249}$`)

// destination reads --publish-to. A bare name is an exchange if there is a RabbitMQ, and otherwise a topic.
func destination(text string, hasRabbit bool) (downstream.Destination, error) {
	to := downstream.Destination{Name: text, Rabbit: hasRabbit}
	if kind, name, found := strings.Cut(text, ":"); found && (kind == "kafka" || kind == "rabbitmq") {
		to = downstream.Destination{Name: name, Rabbit: kind == "rabbitmq"}
	}
	switch {
	case text == "":
		return downstream.Destination{}, nil
	case to.Rabbit && !hasRabbit:
		return to, usage("--publish-to names an exchange, which needs --amqp-url")
	case to.Rabbit && (!isRabbitName(to.Name) || strings.Contains(text, "://")), !to.Rabbit && !kafkaTopicName.MatchString(to.Name):
		// The value is not quoted, since it may be a URL with a password.
		return to, usage("--publish-to does not name a topic or an exchange: give kafka:TOPIC or rabbitmq:EXCHANGE")
	}
	return to, nil
}
