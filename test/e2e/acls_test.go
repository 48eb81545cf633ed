package e2e

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/test/testkit"
)

// guardedWorld is a world whose commands reach Kafka as a user without any ACL.
func guardedWorld(t *testing.T) *testkit.World {
	t.Parallel()
	admin, user := testkit.GuardedBroker(t)
	return testkit.NewWorldOn(t, testkit.SharedPostgres(t), admin, 1).As(user)
}

func awaitLog(t *testing.T, service *testkit.Instance, phrase string) {
	t.Helper()
	testkit.Eventually(t, "the log says "+phrase, func() bool { return strings.Contains(service.Said(), phrase) })
}

func TestACLsThatAreGrantedLateNeedNoRestart(t *testing.T) {
	w := guardedWorld(t)
	w.Allow(kadm.OpDescribe, kadm.NewACLs().Topics(w.Topic, w.Topic+".dlq").Groups(w.Topic))
	w.Publish(capture("e1", 1), "poison")
	service := w.Serve()

	awaitLog(t, service, "GROUP_AUTHORIZATION_FAILED")
	w.Allow(kadm.OpRead, kadm.NewACLs().Groups(w.Topic))
	awaitLog(t, service, "TOPIC_AUTHORIZATION_FAILED")
	w.Allow(kadm.OpRead, kadm.NewACLs().Topics(w.Topic))
	service.CaughtUp()

	awaitLog(t, service, "CLUSTER_AUTHORIZATION_FAILED") // without any Write, Kafka gives no producer id
	w.AllowIdempotence()
	w.Allow(kadm.OpWrite, kadm.NewACLs().Topics(w.Topic+".dlq"))
	service.Drain()

	post := func() int {
		status, _ := service.Request("POST", "/v1/events", capture("e2", 2), "Content-Type: application/json")
		return status
	}
	testkit.Equal(t, "a posted event, without Write on its topic", post(), 503)
	w.Allow(kadm.OpWrite, kadm.NewACLs().Topics(w.Topic))
	testkit.Eventually(t, "an event can be posted", func() bool { return post() == 202 })
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(3))
}
