package testkit

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
)

// guardedUsers is how many tests of one package can each have a user of their own.
const guardedUsers = 64

var guardedLogins struct {
	sync.Mutex
	taken int
}

func guardedUser(number int) string { return fmt.Sprint("u", number) }

type guarded struct {
	admin, user kafka.Cluster // user lacks its name
}

var guardedBroker = sync.OnceValues(func() (guarded, error) {
	dir, login := filepath.Join(shared.dir, "guarded"), kafka.Security{SASL: kafka.Plain, Password: rand.Text()}
	if kafkaJars != "" {
		return startGuardedKafka(dir, login)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return guarded{}, err
	}
	options := []kfake.Opt{kfake.EnableSASL(), kfake.EnableACLs(), kfake.Superuser("PLAIN", "admin", login.Password)}
	for number := range guardedUsers {
		options = append(options, kfake.User("PLAIN", guardedUser(number), login.Password))
	}
	broker, err := local.StartBroker(listener, dir, options...)
	if err != nil {
		return guarded{}, err
	}
	atExit(broker.Close)
	user := kafka.Cluster{Brokers: broker.ListenAddrs(), Security: login}
	admin := user
	admin.Username = "admin"
	return guarded{admin, user}, nil
})

func startGuardedKafka(dir string, login kafka.Security) (guarded, error) {
	address, authorizer := freeAddress(), "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
	if usesZooKeeper() {
		authorizer = "kafka.security.authorizer.AclAuthorizer"
	}
	users := ""
	for number := range guardedUsers {
		users += fmt.Sprintf(" user_%s=%q", guardedUser(number), login.Password)
	}
	k := &ApacheKafka{dir: dir, moreListeners: ",LOGIN://" + address, moreSettings: strings.Join([]string{
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,LOGIN:SASL_PLAINTEXT",
		"listener.name.login.sasl.enabled.mechanisms=PLAIN",
		"listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required" + users + ";",
		"authorizer.class.name=" + authorizer,
		"super.users=User:ANONYMOUS", // whoever comes by the plaintext listener
	}, "\n")}
	atExit(k.Stop)
	err := k.start(context.Background(), 1)
	return guarded{k.Cluster, kafka.Cluster{Brokers: []string{address}, Security: login}}, err
}

// GuardedBroker is a shared broker that enforces ACLs, and creates no topic on first use. It is reached as a superuser,
// and as a new user who may do nothing yet.
func GuardedBroker(t testing.TB) (admin, user kafka.Cluster) {
	t.Helper()
	broker, err := guardedBroker()
	Check(t, err)
	guardedLogins.Lock()
	defer guardedLogins.Unlock()
	if guardedLogins.taken == guardedUsers {
		t.Fatal("the guarded broker has no user left: raise guardedUsers")
	}
	broker.user.Username = guardedUser(guardedLogins.taken)
	guardedLogins.taken++
	return broker.admin, broker.user
}

// As gives the same world, with commands that reach Kafka as another user. Its own clients stay as they are.
func (w *World) As(user kafka.Cluster) *World {
	other := *w
	other.Cluster = user
	return &other
}

// Allow grants the world's user an operation on the resources of some ACLs.
func (w *World) Allow(operation kadm.ACLOperation, resources *kadm.ACLBuilder) {
	w.T.Helper()
	acls := resources.ResourcePatternType(kadm.ACLPatternLiteral).Operations(operation).Allow("User:" + w.Cluster.Username)
	created, err := w.Admin.CreateACLs(w.T.Context(), acls)
	Check(w.T, err)
	if slices.ContainsFunc(created, func(result kadm.CreateACLsResult) bool { return result.Err != nil }) {
		w.T.Fatalf("the ACLs were refused: %+v", created)
	}
}

// AllowIdempotence grants what a producer needs beside Write before Kafka 2.8. On a later one it does nothing.
func (w *World) AllowIdempotence() {
	w.T.Helper()
	if usesZooKeeper() {
		w.Allow(kadm.OpIdempotentWrite, kadm.NewACLs().Clusters())
	}
}
