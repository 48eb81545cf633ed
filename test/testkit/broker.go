package testkit

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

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

var sharedBroker = sync.OnceValues(func() (kafka.Cluster, error) {
	dir := filepath.Join(shared.dir, "kafka")
	if kafkaJars != "" {
		apache, err := StartApacheKafka(context.Background(), dir, 1)
		atExit(apache.Stop)
		return apache.Cluster, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return kafka.Cluster{}, err
	}
	broker, err := local.StartBroker(listener, dir)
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

// ApacheKafka is a cluster of KRaft nodes, each both broker and controller.
type ApacheKafka struct {
	kafka.Cluster
	Nodes []*local.Process
	dir   string

	moreListeners, moreSettings string
}

// Java prepares a class of Kafka's, with more jars on the class path.
func Java(more []string, args ...string) *exec.Cmd {
	path := strings.Join(append([]string{kafkaJars + "/*"}, more...), ":")
	return exec.Command("java", append([]string{"-Xmx768m", "-XX:+UseSerialGC", "-Dorg.apache.logging.log4j.level=WARN", "-cp", path}, args...)...)
}

// StartApacheKafka starts a cluster in which every partition is on every node.
func StartApacheKafka(ctx context.Context, dir string, nodes int) (*ApacheKafka, error) {
	k := &ApacheKafka{dir: dir}
	return k, k.start(ctx, nodes)
}

func (k *ApacheKafka) start(ctx context.Context, nodes int) error {
	k.Nodes = make([]*local.Process, nodes)
	var controllers, voters []string
	for node := range nodes {
		k.Brokers = append(k.Brokers, fmt.Sprint("127.0.0.1:", local.FreePort()))
		controllers = append(controllers, fmt.Sprint("127.0.0.1:", local.FreePort()))
		voters = append(voters, fmt.Sprint(node, "@", controllers[node]))
	}
	if err := os.MkdirAll(k.dir, 0o700); err != nil {
		return err
	}
	for node := range nodes {
		settings := fmt.Sprintf(`process.roles=broker,controller
node.id=%[1]d
log.dirs=%[2]s/data-%[1]d
listeners=PLAINTEXT://%[3]s,CONTROLLER://%[4]s
controller.listener.names=CONTROLLER
controller.quorum.voters=%[5]s
default.replication.factor=%[6]d
offsets.topic.replication.factor=%[6]d
transaction.state.log.replication.factor=%[6]d
share.coordinator.state.topic.replication.factor=%[6]d
min.insync.replicas=%[7]d
transaction.state.log.min.isr=%[7]d
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=1
auto.create.topics.enable=false
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
broker.heartbeat.interval.ms=1000
broker.session.timeout.ms=5000
log.cleaner.dedupe.buffer.size=4194304
log.segment.delete.delay.ms=0
`, node, k.dir, k.Brokers[node], controllers[node]+k.moreListeners, strings.Join(voters, ","), nodes, nodes/2+1)
		if err := os.WriteFile(k.settings(node), []byte(settings+k.moreSettings), 0o600); err != nil {
			return err
		}
		format := Java(nil, "kafka.tools.StorageTool", "format", "--cluster-id=ledger-test-cluster-0w", "-c", k.settings(node))
		if said, err := format.CombinedOutput(); err != nil {
			return fmt.Errorf("format Kafka's storage: %w\n%s", err, said)
		}
		if err := k.StartNode(node); err != nil {
			return err
		}
	}
	return k.Await(ctx)
}

func (k *ApacheKafka) settings(node int) string {
	return fmt.Sprintf("%s/node-%d.properties", k.dir, node)
}

// StartNode starts a node that is not running.
func (k *ApacheKafka) StartNode(node int) (err error) {
	k.Nodes[node], err = local.StartProcess(Java(nil, "kafka.Kafka", k.settings(node)), fmt.Sprintf("%s/node-%d.log", k.dir, node), syscall.SIGKILL)
	return err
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
}
