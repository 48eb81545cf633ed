package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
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
	messageLimit      = "max.message.bytes"
)

// hidden is what is found of something that a broker does not tell. Hosted services hide many settings.
const hidden = "not shown by the broker"

// Use is what an instance uses in Kafka.
type Use struct {
	Sources   []string // each with its dead-letter topic
	Group     string
	PublishTo string // a topic, or empty
}

// Kafka examines a cluster, and whether this user can use it. It changes nothing.
func Kafka(ctx context.Context, cluster kafka.Cluster, use Use) []Finding {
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

	for _, name := range use.Sources {
		source := r.topic(ctx, admin, name, readEvents, writeEvents)
		if source != nil {
			r.retention(source)
			r.setting(source, messageLimit, source.number(messageLimit) > kafka.DefaultBatchLimit, Advice,
				"Only a compressed batch is held to --kafka-batch-limit. Another is fetched whole, and one over 100 MiB stops its partition.",
				source.set(messageLimit, kafka.DefaultBatchLimit))
		}
		if letters := r.topic(ctx, admin, dlq.Topic(name), writeLetters); letters != nil && source != nil && source.shows(messageLimit) {
			r.setting(letters, messageLimit, letters.number(messageLimit) < source.number(messageLimit), Unsafe,
				"It is below the source topic's, so a large dead letter is published without its message.",
				letters.set(messageLimit, source.number(messageLimit)+letterHeaderBytes))
		}
	}
	if use.PublishTo != "" {
		r.exists(ctx, admin, use.PublishTo, "Create the topic, or correct --publish-to.", writeEntries)
	}
	r.groupACL(ctx, client, use.Group)
	r.idempotence(ctx, client)
	return r.findings
}

func connectionFix(err error) string {
	switch text := err.Error(); {
	case errors.Is(err, kafka.ErrNoToken):
		return "Check --kafka-token-url, --kafka-token-ca-file and --kafka-token-scope, and the client's id and secret in " +
			"--kafka-username and --kafka-password."
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return "Check --kafka-username and --kafka-password, and that the user has a password for this --kafka-sasl. " +
			"For oauthbearer, check that the broker trusts the token's issuer and audience."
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

func (t *topic) shows(setting string) bool { return t.settings[setting] != "" }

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

// exists makes a topic the report's subject, and checks that it is there and that this user may use it.
func (r *report) exists(ctx context.Context, admin *kadm.Client, name, fix string, needs ...need) (kadm.TopicDetail, bool) {
	r.subject = name
	details, err := admin.ListTopics(kadm.WithAuthorizedOps(ctx), name)
	switch err = cmp.Or(err, details.Error()); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		r.check("exists", "no", true, Failed, "", fix)
	case errors.Is(err, kerr.TopicAuthorizationFailed): // Read and Write each include Describe
		r.acl(needs[0].name, true, Failed, "This user may not even see whether the topic exists. "+needs[0].risk, "--topic "+name)
	case err != nil:
		r.failed("exists", err, "Check the topic's name, and that this user may Describe it.")
	default:
		r.fine("exists", fmt.Sprint("yes, partitions: ", len(details[name].Partitions)))
		r.topicACLs(details[name], needs)
	}
	return details[name], err == nil
}

// topic runs the checks that source and dead-letter topics both need. It returns nil if the topic's settings are unknown.
func (r *report) topic(ctx context.Context, admin *kadm.Client, name string, needs ...need) *topic {
	detail, exists := r.exists(ctx, admin, name, "Run `ledger doctor --create-topics`, or correct --topic.", needs...)
	if !exists {
		return nil
	}
	if slices.Contains(needs, readEvents) {
		r.topicID(detail)
	}
	replicas := detail.Partitions.NumReplicas()
	for _, partition := range detail.Partitions {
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
	r.setting(t, inSync, t.number(inSync) < safeInSync, Unsafe,
		"A record can be acknowledged while only one broker has it.", "Once it has 3 replicas: "+t.set(inSync, safeInSync))
	r.setting(t, unclean, t.settings[unclean] == "true", Unsafe,
		"A replica that is behind can take over, and drop acknowledged records.", t.set(unclean, false))
	r.setting(t, cleanup, strings.Contains(t.settings[cleanup], "compact"), Unsafe,
		"Compaction keeps only the last record of each payment, and the loss of the others is not reported as a gap.", t.set(cleanup, "delete"))
	return t
}

// setting is check for a topic's setting. One that the broker hides is neither safe nor unsafe.
func (r *report) setting(t *topic, name string, bad bool, level Level, risk, fix string) {
	if t.shows(name) {
		r.check(name, t.settings[name], bad, level, risk, fix)
	} else {
		r.check(name, hidden, true, Advice, "It could not be checked.", "Ask whoever runs the broker, and compare with docs/kafka.md.")
	}
}

func (r *report) topicID(detail kadm.TopicDetail) {
	if detail.ID != kafka.NoTopicID {
		r.fine("topic id", detail.ID)
		return
	}
	r.check("topic id", "none", true, Advice,
		"A recreated topic is noticed only by a record that was read from it before. If none was read yet, or the new topic's "+
			"retention has passed that offset, events can be lost with no gap.",
		"Use a broker with topic ids, such as Kafka 2.8 or later. Until then, never delete this topic.")
}

func (r *report) retention(t *topic) {
	const age, size = "retention.ms", "retention.bytes"
	r.setting(t, age, t.number(age) >= 0 && t.number(age) < shortestRetention.Milliseconds(), Unsafe,
		"It is under 7 days. An outage, or a restore from a backup, that is older than this loses events.", t.set(age, newRetention.Milliseconds()))
	r.setting(t, size, t.number(size) > 0, Unsafe,
		"A burst of traffic can push out events that are not booked or backed up yet.", t.set(size, -1))
}
