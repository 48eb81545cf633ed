package service

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/circuit"
	"ledger/internal/outbox"
	"ledger/internal/rabbit"
)

// brokerPause is how long a broker's circuit stays open before its probe.
const brokerPause = 5 * time.Second

// brokers are an instance's clients of Kafka and RabbitMQ. They connect on first use.
type brokers struct {
	// Events come from one of these two.
	admin *kadm.Client
	queue *rabbit.Queue

	events, deadLetters, downstream outbox.Sender

	circuits []*circuit.Breaker
	closers  []func()
}

func openBrokers(ctx context.Context, config Config) (*brokers, error) {
	b := new(brokers)
	toRabbit, toKafka := config.PublishTo.Rabbit, config.PublishTo.Name != "" && !config.PublishTo.Rabbit
	if config.Queue != "" || toRabbit {
		breaker := circuit.New(ctx, "rabbitmq", brokerPause)
		b.circuits = append(b.circuits, breaker)
		if config.Queue != "" {
			b.queue = config.Rabbit.Queue(config.Queue)
			b.events, b.deadLetters = b.sender(b.queue, breaker), b.sender(config.Rabbit.ToDeadLetters(config.Queue), breaker)
		}
		if toRabbit {
			b.downstream = b.sender(config.Rabbit.ToExchange(config.PublishTo.Name), breaker)
		}
	}
	if config.Queue != "" && !toKafka {
		return b, nil
	}

	breaker := circuit.New(ctx, "kafka", brokerPause)
	b.circuits = append(b.circuits, breaker)
	creating, err := outbox.NewKafka(config.Consumer.Cluster, kgo.AllowAutoTopicCreation())
	if err != nil {
		return nil, err
	}
	outgoing := b.sender(creating, breaker)
	if toKafka {
		b.downstream = outgoing
	}
	if config.Queue == "" {
		// The topic of events is never made by accident.
		events, err := outbox.NewKafka(config.Consumer.Cluster)
		if err != nil {
			b.close()
			return nil, err
		}
		b.admin, b.events, b.deadLetters = kadm.NewClient(creating.Client), b.sender(events, breaker), outgoing
	}
	return b, nil
}

type target interface {
	outbox.Target
	Close()
}

func (b *brokers) sender(target target, breaker *circuit.Breaker) outbox.Sender {
	b.closers = append(b.closers, target.Close)
	return outbox.Sender{Target: target, Circuit: breaker}
}

func (b *brokers) close() {
	for _, closeTarget := range b.closers {
		closeTarget()
	}
}
