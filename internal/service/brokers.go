package service

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker/rabbit"
	"ledger/internal/publish/outbox"
	"ledger/internal/service/circuit"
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
	err := b.openSource(ctx, config)
	if err == nil && config.PublishTo.Name != "" {
		err = b.openDownstream(ctx, config)
	}
	if err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *brokers) openSource(ctx context.Context, config Config) error {
	if config.Queue != "" {
		breaker := b.breaker(ctx, "rabbitmq")
		b.queue = config.Rabbit.Queue(config.Queue)
		b.events, b.deadLetters = b.sender(b.queue, breaker), b.sender(config.Rabbit.ToDeadLetters(config.Queue), breaker)
		return nil
	}
	breaker := b.breaker(ctx, "kafka")
	events, err := outbox.NewKafka(config.Consumer.Cluster) // the topic of events is never made by accident
	if err != nil {
		return err
	}
	b.events = b.sender(events, breaker)
	letters, err := outbox.NewKafka(config.Consumer.Cluster, kgo.AllowAutoTopicCreation())
	if err != nil {
		return err
	}
	b.deadLetters = b.sender(letters, breaker)
	// Status has a client of its own. One that may create topics would create each topic that it is asked about.
	asking, err := config.Consumer.Cluster.Client()
	if err == nil {
		b.admin, b.closers = kadm.NewClient(asking), append(b.closers, asking.Close)
	}
	return err
}

// openDownstream gives subscribers a circuit of their own, so that one with a full queue cannot keep events out.
func (b *brokers) openDownstream(ctx context.Context, config Config) error {
	breaker := b.breaker(ctx, "downstream")
	if config.PublishTo.Rabbit {
		b.downstream = b.sender(config.Rabbit.ToExchange(config.PublishTo.Name), breaker)
		return nil
	}
	topic, err := outbox.NewKafka(config.Consumer.Cluster, kgo.AllowAutoTopicCreation())
	if err == nil {
		b.downstream = b.sender(topic, breaker)
	}
	return err
}

func (b *brokers) breaker(ctx context.Context, dependency string) *circuit.Breaker {
	breaker := circuit.New(ctx, dependency, brokerPause)
	b.circuits = append(b.circuits, breaker)
	return breaker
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
