package doctor

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"ledger/internal/broker/kafka"
	"ledger/internal/dlq"
)

const (
	safeReplicas      = 3
	safeInSync        = 2
	shortestRetention = 7 * 24 * time.Hour
)

// Kafka examines a cluster, some source topics and their dead-letter topics. It changes nothing.
func Kafka(ctx context.Context, cluster kafka.Cluster, sources []string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	r := &report{subject: "kafka"}
	client, err := cluster.Client()
	if err != nil {
		r.failed(Reachable, err, "")
		return r.findings
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	metadata, err := admin.BrokerMetadata(ctx)
	if err != nil {
		r.failed(Reachable, err, connectionFix(err))
		return r.findings
	}
	r.fine(Reachable, fmt.Sprint("yes, brokers: ", len(metadata.Brokers)))
	r.encryption(cluster.Encrypted(), cluster.Brokers, "Use a TLS listener, with --kafka-tls or --kafka-ca-file.")

	for _, name := range sources {
		source := r.topic(ctx, admin, name)
		if source != nil {
			r.retention(source)
		}
		if letters := r.topic(ctx, admin, dlq.Topic(name)); letters != nil && source != nil {
			const limit = "max.message.bytes"
			r.check(limit, letters.settings[limit], letters.number(limit) < source.number(limit), Unsafe,
				"It is below the source topic's, so a large dead letter is published without its message.",
				letters.set(limit, source.number(limit)+letterHeaderBytes))
		}
	}
	return r.findings
}

func connectionFix(err error) string {
	switch text := err.Error(); {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "Check --kafka-username and --kafka-password, and that the user has a password for this --kafka-sasl."
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return "Set --kafka-sasl to a mechanism that this listener offers, if it offers any."
	case strings.Contains(text, "tls: "): // crypto/tls has no type for most of its errors
		return "Check that the listener speaks TLS, that --kafka-ca-file signed its certificate, and whether it wants --kafka-cert-file."
	}
	return "Check that Kafka runs at --kafka-brokers, and whether that listener wants --kafka-tls or --kafka-sasl."
}

type topic struct {
	name     string
	settings map[string]string
}

func (t *topic) number(setting string) int64 {
	number, _ := strconv.ParseInt(t.settings[setting], 10, 64)
	return number
}

// set is the command that changes a setting.
func (t *topic) set(setting string, value any) string {
	return fmt.Sprintf("kafka-configs.sh --bootstrap-server BROKER --alter --topic %s --add-config %s=%v", t.name, setting, value)
}

func describe(ctx context.Context, admin *kadm.Client, name string) (*topic, error) {
	all, err := admin.DescribeTopicConfigs(ctx, name)
	if err != nil {
		return nil, err
	}
	described, err := all.On(name, nil)
	if err != nil {
		return nil, err
	}
	t := &topic{name, map[string]string{}}
	for _, config := range described.Configs {
		t.settings[config.Key] = config.MaybeValue()
	}
	return t, described.Err
}

// topic runs the checks that both kinds of topic need, and makes the topic the report's subject. It returns nil if the
// topic's settings are unknown.
func (r *report) topic(ctx context.Context, admin *kadm.Client, name string) *topic {
	r.subject = name
	details, err := admin.ListTopics(ctx, name)
	if err == nil {
		err = details.Error()
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		r.check("exists", "no", true, Failed, "", "Run `ledger doctor --create-topics`, or correct --topic.")
		return nil
	case err != nil:
		r.failed("exists", err, "Check the topic's name, and that this user may Describe it.")
		return nil
	}
	r.fine("exists", fmt.Sprint("yes, partitions: ", len(details[name].Partitions)))
	replicas := details[name].Partitions.NumReplicas()
	for _, partition := range details[name].Partitions {
		replicas = min(replicas, len(partition.Replicas))
	}
	r.check("replication factor", replicas, replicas < safeReplicas, Unsafe, "Losing one broker loses records or stops writes.",
		"Keep 3 replicas on 3 brokers; kafka-reassign-partitions.sh adds them.")

	t, err := describe(ctx, admin, name)
	if err != nil {
		r.check("settings", err, true, Unsafe, "They could not be checked.", "Allow this user DescribeConfigs on the topic.")
		return nil
	}
	const inSync, unclean, cleanup = "min.insync.replicas", "unclean.leader.election.enable", "cleanup.policy"
	r.check(inSync, t.settings[inSync], t.number(inSync) < safeInSync, Unsafe,
		"A record can be acknowledged while only one broker has it.", "Once it has 3 replicas: "+t.set(inSync, safeInSync))
	r.check(unclean, t.settings[unclean], t.settings[unclean] == "true", Unsafe,
		"A replica that is behind can take over, and drop acknowledged records.", t.set(unclean, false))
	r.check(cleanup, t.settings[cleanup], strings.Contains(t.settings[cleanup], "compact"), Unsafe,
		"Compaction keeps only the last record of each payment, and the loss of the others is not reported as a gap.", t.set(cleanup, "delete"))
	return t
}

func (r *report) retention(t *topic) {
	const age, size = "retention.ms", "retention.bytes"
	r.check(age, t.settings[age], t.number(age) >= 0 && t.number(age) < shortestRetention.Milliseconds(), Unsafe,
		"It is under 7 days. An outage, or a restore from a backup, that is older than this loses events.", t.set(age, newRetention.Milliseconds()))
	r.check(size, t.settings[size], t.number(size) > 0, Unsafe,
		"A burst of traffic can push out events that are not booked or backed up yet.", t.set(size, -1))
}
