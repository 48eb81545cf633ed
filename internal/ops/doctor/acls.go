package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The ACLs are not listed, which would need rights on the cluster. The broker is asked what this user may do.

// need is an operation on a topic, and what comes of lacking it.
type need struct {
	name      string
	operation kadm.ACLOperation
	level     Level
	risk      string
}

var (
	readEvents   = need{"Read", kadm.OpRead, Failed, "Nothing is booked."}
	writeEvents  = need{"Write", kadm.OpWrite, Advice, "POST /v1/events, `ledger send` and `ledger relay` fail as this user."}
	writeLetters = need{"Write", kadm.OpWrite, Failed, "No dead letter is announced."}
	writeEntries = need{"Write", kadm.OpWrite, Failed, "Nothing is published downstream."}
)

func grant(operation, resource string) string {
	return fmt.Sprintf("kafka-acls.sh --bootstrap-server BROKER --add --allow-principal User:NAME --operation %s %s", operation, resource)
}

func (r *report) acl(operation string, denied bool, level Level, risk, resource string) {
	found := "allowed"
	if denied {
		found = "denied"
	}
	r.check(operation+" ACL", found, denied, level, risk, grant(operation, resource))
}

func (r *report) topicACLs(topic kadm.TopicDetail, needs []need) {
	// A user who sees a topic may at least Describe it.
	if len(topic.AuthorizedOperations) == 0 {
		r.check("ACLs", hidden, true, Advice, "They could not be checked.", "Compare them with docs/kafka.md.")
		return
	}
	for _, n := range needs {
		r.acl(n.name, !slices.Contains(topic.AuthorizedOperations, n.operation), n.level, n.risk, "--topic "+topic.Topic)
	}
}

func (r *report) groupACL(ctx context.Context, client *kgo.Client, group string) {
	r.subject = "group " + group
	if allowed, err := mayJoin(ctx, client, group); err != nil {
		r.check("Read ACL", err, true, Advice, "It could not be checked.", "Run doctor again once `ledger serve` has started.")
	} else {
		r.acl("Read", !allowed, Failed, readEvents.risk, "--group "+group)
	}
}

func mayJoin(ctx context.Context, client *kgo.Client, group string) (bool, error) {
	described, _ := kadm.NewClient(client).DescribeGroups(ctx, group) // the heartbeat meets the same error
	if operations := described[group].AuthorizedOperations; len(operations) > 0 {
		return slices.Contains(operations, kadm.OpRead), nil
	}
	// A broker may tell nothing of a group that does not exist yet. But it checks Read before it looks for a member.
	request := kmsg.NewPtrHeartbeatRequest()
	request.Group, request.MemberID = group, "ledger-doctor"
	response, err := request.RequestWith(ctx, client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	switch {
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return false, nil
	case errors.Is(err, kerr.UnknownMemberID):
		return true, nil
	}
	return err == nil, err
}

// idempotence asks for a producer id, as every producer of ours does first. It reports only a refusal.
func (r *report) idempotence(ctx context.Context, client *kgo.Client) {
	response, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, client)
	if err == nil && response.ErrorCode == kerr.ClusterAuthorizationFailed.Code {
		r.subject = "kafka"
		r.check("producer id", "denied", true, Failed, "Nothing can be published.",
			"Allow Write on a topic. Before Kafka 2.8, also: "+grant("IdempotentWrite", "--cluster"))
	}
}
