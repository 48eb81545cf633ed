package doctor_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kadm"

	"ledger/internal/ops/doctor"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// faults runs doctor, and returns the checks that are unsafe or have failed. Each must come with its fix.
func faults(t *testing.T, w *testkit.World, args ...string) (checks []string) {
	t.Helper()
	output := w.Run(append([]string{"doctor", "--json"}, args...)...)
	var report struct {
		Items []doctor.Finding `json:"items"`
	}
	if err := json.Unmarshal([]byte(output.Stdout), &report); err != nil {
		t.Fatal(err, output.Stderr)
	}
	for _, finding := range report.Items {
		if finding.Level == doctor.Unsafe || finding.Level == doctor.Failed {
			checks = append(checks, strings.Replace(finding.Subject, w.Topic, "topic", 1)+" "+finding.Check)
			if finding.Fix == "" {
				t.Errorf("no fix: %+v", finding)
			}
		}
	}
	if (output.Status == 0) != (len(checks) == 0) {
		t.Errorf("status %d with %q", output.Status, checks)
	}
	return checks
}

func awaitFaults(t *testing.T, w *testkit.World, only string, want ...string) {
	t.Helper()
	testkit.Eventually(t, fmt.Sprintf("doctor finds just %q", want), func() bool {
		return fmt.Sprint(faults(t, w, "--only", only)) == fmt.Sprint(want)
	})
}

func TestEachUnsafeSettingOfPostgresIsNamed(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorldOn(t, testkit.OwnPostgres(t), testkit.SharedBroker(t), 1)
	awaitFaults(t, w, "postgres")
	for _, setting := range []string{"fsync", "synchronous_commit", "full_page_writes"} {
		w.DB.Do("ALTER SYSTEM SET " + setting + " = off")
		w.DB.Do("SELECT pg_reload_conf()")
		awaitFaults(t, w, "postgres", "postgres "+setting)
		w.Run("doctor", "--only=postgres").Expect(t, 3, "unsafe "+setting+": off", "ALTER SYSTEM SET "+setting+" = on")
		w.DB.Do("ALTER SYSTEM RESET " + setting)
	}
	w.DB.Do("SELECT pg_reload_conf()")
	awaitFaults(t, w, "postgres")

	w.DB.Do("ALTER ROLE ledger SET synchronous_commit = off")
	awaitFaults(t, w, "postgres", "postgres synchronous_commit")
	service := w.Serve()
	testkit.Eventually(t, "serve warns too", func() bool {
		return strings.Contains(service.Said(), `"level":"warn","subject":"postgres","check":"synchronous_commit"`) &&
			strings.Contains(service.Said(), `"level":"warn","subject":"`+w.Topic+`","check":"replication factor"`)
	})
}

func TestEachUnsafeSettingOfKafkaIsNamed(t *testing.T) {
	testkit.NeedApacheKafka(t)
	t.Parallel()
	cluster, err := testkit.StartApacheKafka(t.Context(), t.TempDir(), 3)
	t.Cleanup(cluster.Stop)
	testkit.Check(t, err)
	w := &testkit.World{T: t, DB: testkit.NewDatabase(t, testkit.SharedPostgres(t)), Cluster: cluster.Cluster, Topic: "events"}
	admin := kadm.NewClient(w.Client())
	awaitFaults(t, w, "kafka", "topic exists", "topic.dlq exists")
	w.Run("doctor", "--only=kafka", "--create-topics", "--partitions=2").Expect(t, 0, "Created the topic events.dlq", "ok replication factor: 3")

	for _, change := range []struct{ topic, setting, unsafe, safe string }{
		{"", "min.insync.replicas", "1", "2"},
		{"", "unclean.leader.election.enable", "true", "false"},
		{"", "retention.ms", "3600000", "-1"},
		{"", "retention.bytes", "1000000", "-1"},
		{"", "cleanup.policy", "compact,delete", "delete"},
		{".dlq", "cleanup.policy", "compact", "delete"},
		{".dlq", "max.message.bytes", "10000", "2000000"},
	} {
		set := func(value string) {
			altered, err := admin.AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: change.setting, Value: &value}}, w.Topic+change.topic)
			testkit.Check(t, err)
			testkit.Check(t, altered[0].Err)
		}
		set(change.unsafe)
		awaitFaults(t, w, "kafka", "topic"+change.topic+" "+change.setting)
		set(change.safe)
		awaitFaults(t, w, "kafka")
	}

	w.Topic = "thin"
	w.Run("doctor", "--only=kafka", "--create-topics", "--partitions=1", "--replication-factor=2").Expect(t, 3, "found 2 unsafe settings")
	awaitFaults(t, w, "kafka", "topic replication factor", "topic.dlq replication factor")
}

func TestMissingSetupIsReportedAndTopicsAreCreated(t *testing.T) {
	t.Parallel()
	w := &testkit.World{T: t, DB: testkit.EmptyDatabase(t, testkit.SharedPostgres(t)), Cluster: testkit.SharedBroker(t), Topic: "fresh"}
	w.Run("doctor").Expect(t, 1, "run `ledger migrate`", "fresh failed exists: no", "fresh.dlq failed exists: no", "--create-topics")
	w.Run("migrate").Expect(t, 0)
	w.Run("doctor", "--create-topics", "--partitions=2").Expect(t, 3, "Created the topic fresh.", "partitions: 2", "unsafe replication factor: 1")
	w.Run("doctor", "--create-topics", "--partitions=5").Expect(t, 3, "partitions: 2")

	nobody := fmt.Sprint("127.0.0.1:", local.FreePort())
	testkit.Equal(t, "with both unavailable", faults(t, w, "--kafka-brokers", nobody, "--database-url", "postgres://"+nobody),
		[]string{"postgres reachable", "kafka reachable"})
}
