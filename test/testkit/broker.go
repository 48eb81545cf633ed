package testkit

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"

	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
)

// kafkaJars is the folder of Apache Kafka's jars. Without it, tests use the in-process broker.
var kafkaJars = os.Getenv("LEDGER_TEST_KAFKA")

// NeedApacheKafka skips a test that means nothing against the in-process broker.
func NeedApacheKafka(t testing.TB) {
	if kafkaJars == "" {
		t.Skip("needs Apache Kafka: see `make test-kafka`")
	}
}

// usesZooKeeper reports whether the jars are those of an old Kafka: see `make test-oldest-kafka`.
func usesZooKeeper() bool {
	found, _ := filepath.Glob(kafkaJars + "/zookeeper-*.jar")
	return len(found) > 0
}

// The shared broker creates a topic when a client asks it to, as Kafka does by default.
var sharedBroker = sync.OnceValues(func() (kafka.Cluster, error) {
	dir := filepath.Join(shared.dir, "kafka")
	if kafkaJars != "" {
		apache, err := StartApacheKafka(context.Background(), dir, 1, "auto.create.topics.enable=true")
		atExit(apache.Stop)
		return apache.Cluster, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return kafka.Cluster{}, err
	}
	broker, err := local.StartBroker(listener, dir, kfake.AllowAutoTopicCreation())
	if err != nil {
		return kafka.Cluster{}, err
	}
	atExit(broker.Close)
	return kafka.Cluster{Brokers: broker.ListenAddrs()}, nil
})

// SharedBroker is the broker for tests that do it no harm.
func SharedBroker(t testing.TB) kafka.Cluster {
	t.Helper()
	cluster, err := sharedBroker()
	Check(t, err)
	return cluster
}

// StandIn starts an in-process broker for one test, which may make it answer as another kind of broker would. It does
// so under `make test-kafka` too.
func StandIn(t testing.TB, options ...kfake.Opt) (*kfake.Cluster, kafka.Cluster) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	broker, err := local.StartBroker(listener, t.TempDir(), options...)
	Check(t, err)
	t.Cleanup(broker.Close)
	return broker, kafka.Cluster{Brokers: broker.ListenAddrs()}
}

// ApacheKafka is a cluster of KRaft nodes, each both broker and controller, or of old brokers with one ZooKeeper.
type ApacheKafka struct {
	kafka.Cluster
	Nodes []*local.Process
	dir   string

	zooKeeper                   *local.Process
	moreListeners, moreSettings string
	javaOptions                 []string
}

// JIT is how far Java compiles. Its quick compiler alone leaves more of the processors to a short test.
var JIT = "-XX:TieredStopAtLevel=1"

// Java prepares a class of Kafka's, with more jars on the class path.
func Java(more []string, args ...string) *exec.Cmd {
	path := strings.Join(append([]string{kafkaJars + "/*"}, more...), ":")
	options := []string{"-Xmx768m", "-XX:+UseSerialGC", JIT, "-Dorg.apache.logging.log4j.level=WARN", "-cp", path}
	return exec.Command("java", append(options, args...)...)
}

// StartApacheKafka starts a cluster in which every partition is on every node. It creates no topic on first use,
// unless settings say so.
func StartApacheKafka(ctx context.Context, dir string, nodes int, settings ...string) (*ApacheKafka, error) {
	k := &ApacheKafka{dir: dir, moreSettings: strings.Join(settings, "\n")}
	return k, k.start(ctx, nodes)
}

const commonSettings = `log.dirs=%[1]s/data-%[2]d
default.replication.factor=%[3]d
offsets.topic.replication.factor=%[3]d
transaction.state.log.replication.factor=%[3]d
share.coordinator.state.topic.replication.factor=%[3]d
min.insync.replicas=%[4]d
transaction.state.log.min.isr=%[4]d
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=1
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
log.cleaner.dedupe.buffer.size=4194304
log.segment.delete.delay.ms=0
`

const kraftSettings = `process.roles=broker,controller
node.id=%d
listeners=%s,CONTROLLER://%s
controller.listener.names=CONTROLLER
controller.quorum.voters=%s
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=5000
`

const zooKeeperSettings = `broker.id=%d
listeners=%s
zookeeper.connect=%s
zookeeper.connection.timeout.ms=60000
`

func freeAddress() string { return fmt.Sprint("127.0.0.1:", local.FreePort()) }

func (k *ApacheKafka) start(ctx context.Context, nodes int) error {
	k.Nodes = make([]*local.Process, nodes)
	var controllers, voters []string
	for node := range nodes {
		k.Brokers, controllers = append(k.Brokers, freeAddress()), append(controllers, freeAddress())
		voters = append(voters, fmt.Sprint(node, "@", controllers[node]))
	}
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	if usesZooKeeper() {
		if err := k.startZooKeeper(controllers[0]); err != nil {
			return err
		}
	}
	for node := range nodes {
		listeners := "PLAINTEXT://" + k.Brokers[node] + k.moreListeners
		settings := fmt.Sprintf(kraftSettings, node, listeners, controllers[node], strings.Join(voters, ","))
		if usesZooKeeper() {
			settings = fmt.Sprintf(zooKeeperSettings, node, listeners, controllers[0])
		}
		settings += fmt.Sprintf(commonSettings, k.dir, node, nodes, nodes/2+1) + k.moreSettings
		if err := os.WriteFile(k.settings(node), []byte(settings), 0o600); err != nil {
			return err
		}
		if !usesZooKeeper() {
			format := Java(nil, "kafka.tools.StorageTool", "format", "--cluster-id=ledger-test-cluster-0w", "-c", k.settings(node))
			if said, err := format.CombinedOutput(); err != nil {
				return fmt.Errorf("format Kafka's storage: %w\n%s", err, said)
			}
		}
		if err := k.StartNode(node); err != nil {
			return err
		}
	}
	return k.Await(ctx)
}

func (k *ApacheKafka) startZooKeeper(address string) (err error) {
	host, port, _ := strings.Cut(address, ":")
	path := k.dir + "/zookeeper.properties"
	settings := fmt.Sprintf("dataDir=%s/zookeeper\nclientPortAddress=%s\nclientPort=%s\nadmin.enableServer=false\nforceSync=no\n", k.dir, host, port)
	if err := os.WriteFile(path, []byte(settings), 0o600); err != nil {
		return err
	}
	k.zooKeeper, err = local.StartProcess(Java(nil, "org.apache.zookeeper.server.ZooKeeperServerMain", path), k.dir+"/zookeeper.log", syscall.SIGKILL)
	return err
}

func (k *ApacheKafka) settings(node int) string {
	return fmt.Sprintf("%s/node-%d.properties", k.dir, node)
}

// StartNode starts a node that is not running.
func (k *ApacheKafka) StartNode(node int) (err error) {
	command := Java(nil, slices.Concat(k.javaOptions, []string{"kafka.Kafka", k.settings(node)})...)
	k.Nodes[node], err = local.StartProcess(command, fmt.Sprintf("%s/node-%d.log", k.dir, node), syscall.SIGKILL)
	return err
}

// StopNode ends a node, so that it can be started again. ZooKeeper refuses a node that was just killed.
func (k *ApacheKafka) StopNode(node int) {
	if usesZooKeeper() {
		k.Nodes[node].End(syscall.SIGTERM)
	} else {
		k.Nodes[node].End(syscall.SIGKILL)
	}
}

// Await returns once every node serves, and holds all of its partitions in sync.
func (k *ApacheKafka) Await(ctx context.Context) error {
	for node, process := range k.Nodes {
		if err := process.Await(ctx, func() error {
			client, err := kafka.Cluster{Brokers: k.Brokers[node : node+1]}.Client()
			if err != nil {
				return err
			}
			defer client.Close()
			ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
			defer cancel()
			metadata, err := kadm.NewClient(client).Metadata(ctx)
			metadata.Topics.EachPartition(func(p kadm.PartitionDetail) {
				if len(p.ISR) < len(k.Nodes) {
					err = fmt.Errorf("partition %d of %s is not in sync", p.Partition, p.Topic)
				}
			})
			if err == nil && len(metadata.Brokers) < len(k.Nodes) {
				err = fmt.Errorf("only %d brokers have joined", len(metadata.Brokers))
			}
			if err != nil {
				time.Sleep(200 * time.Millisecond) // asking faster only slows the nodes down
			}
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// Stop ends every node.
func (k *ApacheKafka) Stop() {
	for _, node := range k.Nodes {
		node.End(syscall.SIGKILL)
	}
	k.zooKeeper.End(syscall.SIGKILL)
}
