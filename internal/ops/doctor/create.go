package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"ledger/internal/broker/kafka"
	"ledger/internal/dlq"
)

const (
	newRetention      = 30 * 24 * time.Hour
	letterHeaderBytes = 64 << 10 // room for the dlq.* headers
)

// Layout is the shape of new topics.
type Layout struct {
	Partitions int32 // of a source topic; a dead-letter topic has one
	Replicas   int16 // 0 for three, or for every broker of a smaller cluster
}

// CreateTopics makes source topics and their dead-letter topics with durable settings, and names those that it made.
// One that exists is left as it is.
func CreateTopics(ctx context.Context, cluster kafka.Cluster, sources []string, layout Layout) (made []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*checkTimeout)
	defer cancel()
	client, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	metadata, err := admin.BrokerMetadata(ctx)
	if err != nil {
		return nil, fmt.Errorf("no topic was created: %w\n%s", err, connectionFix(err))
	}
	replicas := cmp.Or(layout.Replicas, int16(min(len(metadata.Brokers), safeReplicas)))
	text := func(value any) *string { return new(fmt.Sprint(value)) }

	create := func(name string, partitions int32, settings map[string]*string) (*topic, error) {
		settings["min.insync.replicas"] = text(min(replicas, safeInSync))
		settings["unclean.leader.election.enable"] = text(false)
		settings["cleanup.policy"] = text("delete")
		settings["retention.ms"], settings["retention.bytes"] = text(newRetention.Milliseconds()), text(-1)
		if response, err := admin.CreateTopic(ctx, partitions, replicas, settings, name); err == nil {
			made = append(made, name)
		} else if !errors.Is(err, kerr.TopicAlreadyExists) {
			return nil, fmt.Errorf("the topic %q could not be created: %w %s", name, err, response.ErrMessage)
		}
		return awaitTopic(ctx, admin, name)
	}
	for _, name := range sources {
		source, err := create(name, layout.Partitions, map[string]*string{})
		if err != nil {
			return made, err
		}
		settings := map[string]*string{}
		if source.shows(messageLimit) {
			settings[messageLimit] = text(source.number(messageLimit) + letterHeaderBytes)
		}
		if _, err := create(dlq.Topic(name), 1, settings); err != nil {
			return made, err
		}
	}
	return made, nil
}

// awaitTopic waits until the brokers know of a topic that the controller has created.
func awaitTopic(ctx context.Context, admin *kadm.Client, name string) (*topic, error) {
	return backoff.Retry(ctx, func() (*topic, error) {
		if _, err := kafka.Logs(ctx, admin, []string{name}); err != nil {
			return nil, err
		}
		return describe(ctx, admin, name)
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(checkTimeout))
}
