package local

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"

	"ledger/internal/broker/kafka"
	"ledger/internal/dlq"
)

// StartBroker runs a single broker in this process, which speaks Kafka's protocol and keeps its log in dir.
// It is not Apache Kafka, and replicates nothing.
func StartBroker(listener net.Listener, dir string, options ...kfake.Opt) (*kfake.Cluster, error) {
	return kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.DataDir(dir), kfake.SyncWrites(), kfake.GroupMinSessionTimeout(time.Second),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return listener, nil }),
		kfake.BrokerConfigs(map[string]string{"log.retention.ms": "-1"}),
	}, options...)...)
}

// CreateTopics makes topics and their dead-letter topics, unless they exist.
func CreateTopics(ctx context.Context, cluster kafka.Cluster, partitions int32, topics ...string) error {
	client, err := cluster.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	for _, source := range topics {
		for topic, count := range map[string]int32{source: partitions, dlq.Topic(source): 1} {
			if _, err := kadm.NewClient(client).CreateTopic(ctx, count, -1, nil, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
				return err
			}
		}
	}
	return nil
}
