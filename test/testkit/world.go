package testkit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
	"ledger/test/testkit/traffic"
)

var built = sync.OnceValues(func() (string, error) {
	path := filepath.Join(shared.dir, "ledger")
	args := []string{"build", "-o", path}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if said, err := exec.Command("go", append(args, "ledger/cmd/ledger")...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build: %w\n%s", err, said)
	}
	return path, nil
})

// Command prepares the built binary, with no LEDGER_ variable but those that the caller adds.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return commandOf(t, "", args...)
}

// commandOf prepares the binary at a path, or the built one if that is empty.
func commandOf(t testing.TB, path string, args ...string) *exec.Cmd {
	t.Helper()
	if path == "" {
		var err error
		path, err = built()
		Check(t, err)
	}
	command := exec.Command(path, args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "LEDGER_") && !strings.HasPrefix(variable, "LEDGER_POSTGRES_BIN=")
	})
	command.Env = append(command.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	return command
}

// Output is what a command left.
type Output struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command to its end.
func Run(t testing.TB, command *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Expect checks the exit status, and that each phrase was said.
func (o Output) Expect(t testing.TB, status int, phrases ...string) Output {
	t.Helper()
	said := strings.Join(strings.Fields(o.Stdout+o.Stderr), " ")
	if o.Status != status || slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(said, phrase) }) {
		t.Fatalf("wanted status %d and %q, got status %d and:\n%s%s", status, phrases, o.Status, o.Stdout, o.Stderr)
	}
	return o
}

// World is one test's own database, topic and group.
type World struct {
	T        testing.TB
	DB       *Database
	Cluster  kafka.Cluster
	Topic    string
	Producer *kgo.Client
	Admin    *kadm.Client
	Binary   string // if set, commands run this one, such as a Released one, in place of the built one
}

// NewWorld makes a world on the shared servers.
func NewWorld(t testing.TB, partitions int32) *World {
	t.Helper()
	return NewWorldWith(t, SharedBroker(t), partitions)
}

// NewWorldWith makes a world on the shared Postgres and a given broker.
func NewWorldWith(t testing.TB, cluster kafka.Cluster, partitions int32) *World {
	t.Helper()
	w := NewWorldOn(t, SharedPostgres(t), cluster, partitions)
	if throughPgBouncer {
		servingURL, err := sharedPooler()
		Check(t, err)
		w.DB.servingURL, err = servingURL(w.DB)
		Check(t, err)
	}
	return w
}

// NewWorldOn makes a world on the given servers.
func NewWorldOn(t testing.TB, server *local.Postgres, cluster kafka.Cluster, partitions int32) *World {
	t.Helper()
	return newWorld(t, NewDatabase(t, server), cluster, partitions)
}

func newWorld(t testing.TB, db *Database, cluster kafka.Cluster, partitions int32) *World {
	t.Helper()
	w := &World{T: t, DB: db, Cluster: cluster, Topic: uniqueName("events-")}
	w.CreateTopic(w.Topic, partitions, nil)
	w.CreateTopic(w.Topic+".dlq", 1, nil)
	return w
}

// Client makes a producer that ends with the test.
func (w *World) Client(options ...kgo.Opt) *kgo.Client {
	w.T.Helper()
	client, err := w.Cluster.Producer(append([]kgo.Opt{kgo.DefaultProduceTopic(w.Topic)}, options...)...)
	Check(w.T, err)
	w.T.Cleanup(client.Close)
	return client
}

// CreateTopic makes a topic and waits until it is served. The clients are made anew, as old ones would not take to a
// topic that was recreated.
func (w *World) CreateTopic(topic string, partitions int32, settings map[string]*string) {
	w.T.Helper()
	w.Producer = w.Client()
	w.Admin = kadm.NewClient(w.Producer)
	Eventually(w.T, topic+" is served", func() bool {
		if _, err := w.Admin.CreateTopic(w.T.Context(), partitions, -1, settings, topic); err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
			return false
		}
		_, err := kafka.Logs(w.T.Context(), w.Admin, []string{topic})
		return err == nil
	})
}

// DeleteTopic removes a topic and waits until it is gone.
func (w *World) DeleteTopic(topic string) {
	w.T.Helper()
	_, err := w.Admin.DeleteTopic(w.T.Context(), topic)
	Check(w.T, err)
	Eventually(w.T, topic+" is gone", func() bool {
		_, err := kafka.Logs(w.T.Context(), w.Admin, []string{topic})
		return errors.Is(err, kerr.UnknownTopicOrPartition)
	})
}

// Publish sends values under one key, and so to one partition.
func (w *World) Publish(values ...string) {
	w.T.Helper()
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Key: []byte("key"), Value: []byte(value)})
	}
	w.PublishRecords(records...)
}

// PublishRecords sends records and waits for the broker to have them.
func (w *World) PublishRecords(records ...*kgo.Record) {
	w.T.Helper()
	Check(w.T, w.Producer.ProduceSync(w.T.Context(), records...).FirstErr())
}

// PublishTraffic sends count events of some traffic, each keyed as a producer should. sent, if given, sees each.
func (w *World) PublishTraffic(next func() traffic.Event, count int, sent func(traffic.Event)) {
	w.T.Helper()
	ctx, fail := context.WithCancelCause(w.T.Context())
	defer fail(nil)
	for range count {
		e := next()
		if sent != nil {
			sent(e)
		}
		w.Producer.Produce(ctx, &kgo.Record{Key: []byte(e.Key()), Value: e.JSON()}, func(_ *kgo.Record, err error) {
			if err != nil {
				fail(err)
			}
		})
	}
	Check(w.T, errors.Join(w.Producer.Flush(ctx), context.Cause(ctx)))
}

// ReadTopic gives all that a topic holds.
func (w *World) ReadTopic(topic string) (records []*kgo.Record) {
	w.T.Helper()
	logs, err := kafka.Logs(w.T.Context(), w.Admin, []string{topic})
	Check(w.T, err)
	var total int64
	for _, log := range logs {
		total += log.End - log.Start
	}
	consumer := w.Client(kgo.ConsumeTopics(topic))
	ctx, cancel := context.WithTimeout(w.T.Context(), Patience)
	defer cancel()
	for int64(len(records)) < total {
		fetches := consumer.PollFetches(ctx)
		Check(w.T, fetches.Err())
		records = append(records, fetches.Records()...)
	}
	return records
}

// Command prepares the binary, pointed at this world through the environment.
func (w *World) Command(args ...string) *exec.Cmd {
	w.T.Helper()
	command := commandOf(w.T, w.Binary, args...)
	command.Env = append(command.Env, "LEDGER_DATABASE_URL="+w.DB.URL, "LEDGER_KAFKA_BROKERS="+strings.Join(w.Cluster.Brokers, ","),
		"LEDGER_TOPIC="+w.Topic, "LEDGER_GROUP="+w.Topic)
	if login := w.Cluster.Security; login.SASL != "" {
		command.Env = append(command.Env, "LEDGER_KAFKA_SASL="+login.SASL, "LEDGER_KAFKA_USERNAME="+login.Username, "LEDGER_KAFKA_PASSWORD="+login.Password)
	}
	if w.DB.servingURL != "" && slices.Index(args, "serve") == 0 {
		command.Env = append(command.Env, "LEDGER_DATABASE_URL="+w.DB.servingURL)
	}
	return command
}

// Run runs the binary in this world.
func (w *World) Run(args ...string) Output {
	w.T.Helper()
	return Run(w.T, w.Command(args...))
}

// File writes a file that lasts as long as the test.
func File(t testing.TB, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}
