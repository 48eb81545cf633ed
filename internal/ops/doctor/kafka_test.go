package doctor_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"ledger/test/testkit"
)

func TestEachMissingACLIsNamed(t *testing.T) {
	t.Parallel()
	admin, user := testkit.GuardedBroker(t)
	w := testkit.NewWorldOn(t, testkit.SharedPostgres(t), admin, 1)
	letters, entries := w.Topic+".dlq", w.Topic+".entries"
	w.CreateTopic(entries, 1, nil)
	w = w.As(user)
	awaitFailures := func(want ...string) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprintf("just %q fail", want), func() bool {
			failed := faults(t, w, "--only=kafka", "--publish-to", entries)
			return slices.Equal(want, slices.DeleteFunc(failed, func(check string) bool {
				return !strings.HasSuffix(check, " ACL") && check != "kafka producer id"
			}))
		})
	}
	all := []string{"topic Read ACL", "topic.dlq Write ACL", "topic.entries Write ACL", "group topic Read ACL", "kafka producer id"}
	awaitFailures(all...)
	// Now status can show the lag, and still nothing is booked.
	w.Allow(kadm.OpDescribe, kadm.NewACLs().Topics(w.Topic, letters, entries).Groups(w.Topic))
	w.Allow(kadm.OpDescribeConfigs, kadm.NewACLs().Topics(w.Topic, letters))
	testkit.Eventually(t, "the topics are seen", func() bool {
		return strings.Count(w.Run("doctor", "--only=kafka", "--publish-to", entries).Stdout, "exists: yes") == 3
	})
	awaitFailures(all...)
	w.Run("doctor", "--only=kafka").Expect(t, 1, "failed Read ACL: denied", "--operation Read --topic "+w.Topic, "advice Write ACL: denied")

	w.Allow(kadm.OpRead, kadm.NewACLs().Topics(w.Topic))
	awaitFailures(all[1:]...)
	w.Allow(kadm.OpWrite, kadm.NewACLs().Topics(letters))
	w.AllowIdempotence()
	awaitFailures(all[2:4]...)
	w.Allow(kadm.OpWrite, kadm.NewACLs().Topics(entries))
	awaitFailures(all[3])
	w.Allow(kadm.OpRead, kadm.NewACLs().Groups(w.Topic))
	awaitFailures()

	// What doctor accepts is enough.
	w.Publish(`{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"USD","amount":1}`, "poison")
	w.Serve("--publish-to", entries).Drain()
	testkit.Eventually(t, "the entry is published", func() bool { return len(w.As(admin).ReadTopic(entries)) == 1 })
	w.Run("doctor", "--only=kafka").Expect(t, 3, "group "+w.Topic+" ok Read ACL: allowed")
}

func TestWhatABrokerDoesNotTellIsNotGuessed(t *testing.T) {
	t.Parallel()
	broker, cluster := testkit.StandIn(t, kfake.MaxVersions(kversion.V2_7_0()))
	broker.ControlKey(kmsg.DescribeConfigs.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.DescribeConfigsResponse)
		for _, resource := range request.(*kmsg.DescribeConfigsRequest).Resources {
			response.Resources = append(response.Resources, kmsg.DescribeConfigsResponseResource{
				ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
				Configs: []kmsg.DescribeConfigsResponseResourceConfig{{Name: "retention.ms", IsSensitive: true}},
			})
		}
		return response, nil, true
	})
	w := &testkit.World{T: t, DB: testkit.NewDatabase(t, testkit.SharedPostgres(t)), Cluster: cluster, Topic: "events"}
	output := w.Run("doctor", "--only=kafka", "--create-topics")
	testkit.Equal(t, "faults", faults(t, w, "--only=kafka"), []string{"topic replication factor", "topic.dlq replication factor"})
	if limit, set := broker.TopicInfo("events.dlq").Configs["max.message.bytes"]; set {
		t.Errorf("the dead letters' size limit was worked out from a hidden one: %s", *limit)
	}
	output.Expect(t, 3, "advice retention.ms: not shown", "advice min.insync.replicas: not shown", "advice topic id: none", "no gap")
}
