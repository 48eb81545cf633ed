package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/broker/kafka"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func commit(w *testkit.World, offset int64) {
	var offsets kadm.Offsets
	offsets.AddOffset(w.Topic, 0, offset, -1)
	testkit.Check(w.T, w.Admin.CommitAllOffsets(w.T.Context(), w.Topic, offsets))
}

func metric(service *testkit.Instance, series string) string {
	_, text := service.Request("GET", "/metrics", "")
	_, rest, _ := strings.Cut(string(text), "\n"+series+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return value
}

const redelivered = `ledger_events_total{outcome="redelivered"}`

func TestAPartitionResumesAtTheLowerOffset(t *testing.T) {
	w := world(t, 1)
	w.Publish(capture("e1", 1), capture("e2", 2))
	service := w.Serve()
	service.Drain()
	service.Stop()
	commits, err := kafka.FetchCommits(t.Context(), w.Admin, w.Topic)
	testkit.Check(t, err)
	testkit.Equal(t, "the offset that lag tools see", commits.At(w.Topic, 0), int64(2))

	for i, c := range []struct {
		name     string
		kafka    int64
		args     []string
		readOver string
	}{{"Kafka ahead", 3, nil, "0"}, {"Kafka behind", 1, nil, "2"}, {"a group without offsets", 0, []string{"--group", w.Topic + "-new"}, "0"}} {
		w.Publish(capture(fmt.Sprint("more", i), 10))
		commit(w, c.kafka)
		service = w.Serve(c.args...)
		service.Drain()
		testkit.Equal(t, c.name+": balance", service.Balances()[m1], int64(13+10*i))
		testkit.Equal(t, c.name+": records read again", metric(service, redelivered), c.readOver)
		service.Stop()
	}
}

func TestStartAtIsStoredAndBoundsARewind(t *testing.T) {
	w := world(t, 1)
	for _, age := range []int{72, 24} {
		w.PublishRecords(&kgo.Record{Value: []byte(capture(fmt.Sprint("e", age), age)), Timestamp: time.Now().Add(-time.Duration(age) * time.Hour)})
	}
	service := w.Serve("--start-at=48h")
	service.Drain()
	w.Run("rewind", "--since=7d").Expect(t, 1, "1 active members", "stop every")
	service.Stop()

	w.Run("rewind", "--since=7d", "--dry-run").Expect(t, 0, "Dry run: 1 offset would")
	w.Run("rewind", "--since=1h").Expect(t, 0, "0 offsets will")
	commit(w, 0)
	service = w.Serve("--start-at=100h")
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(24))
}

func gaps(service *testkit.Instance) (found []string) {
	for _, gap := range testkit.Get[api.GapList](service, "/v1/gaps").Items {
		found = append(found, fmt.Sprint(gap.Kind, " from ", gap.FromOffset))
	}
	return found
}

func TestRetentionLeavesAGapUntilItIsAcknowledged(t *testing.T) {
	w := world(t, 1)
	w.Publish(capture("e1", 1))
	service := w.Serve()
	service.Drain()
	service.Stop()
	w.Publish(capture("e2", 2), capture("e3", 4), capture("e4", 8))
	var upTo kadm.Offsets
	upTo.AddOffset(w.Topic, 0, 3, -1)
	_, err := w.Admin.DeleteRecords(t.Context(), upTo)
	testkit.Check(t, err)

	service = w.Serve()
	testkit.Equal(t, "gaps in the status", service.Drain().Gaps, int64(1))
	testkit.Equal(t, "balance", service.Balances()[m1], int64(9))
	service.Run("", "gaps").Expect(t, 0, "retention", "1 to 2")
	service.Run("", "gaps", "acknowledge", "1", "--note", "sent again by the producer").Expect(t, 0)
	service.Run("", "dlq", "audit").Expect(t, 0, "acknowledge local gaps/1 sent again by the producer")
	testkit.Equal(t, "gaps afterwards", metric(service, "ledger_gaps"), "0")
}

func TestARecreatedTopicIsReadFromItsStart(t *testing.T) {
	w := world(t, 1)
	w.Publish(capture("e1", 1), capture("e2", 2))
	service := w.Serve()
	service.Drain()
	awaitAnchors(w, 1)
	w.DeleteTopic(w.Topic)
	w.CreateTopic(w.Topic, 1, nil)
	w.Publish(capture("e3", 4), capture("e2", 2), capture("e4", 8))
	service.Until("the new topic is read", func(s api.Status) bool { return s.Seq == 4 })
	testkit.Equal(t, "balance", service.Balances()[m1], int64(15))
	testkit.Equal(t, "gaps", gaps(service), []string{"recreated from 2"})
}

func TestALogThatEndsBeforeTheStoredOffsetIsAGap(t *testing.T) {
	w := world(t, 1)
	w.Publish(capture("e1", 1))
	service := w.Serve()
	service.Drain()
	service.Stop()

	// As if a leader had been elected that never had the records, or the epoch, that were read.
	w.Publish(capture("e2", 2))
	w.DB.Do(`UPDATE partitions SET next_offset = 2, leader_epoch = 99`)
	commit(w, 2)
	service = w.Serve()
	service.Until("the record at the reused offset is booked", func(s api.Status) bool { return s.Seq == 2 })
	service.Drain()
	service.Stop()
	w.DB.Do(`UPDATE partitions SET next_offset = 9`)
	service = w.Serve()
	service.Until("the second gap is found", func(s api.Status) bool { return s.Gaps == 2 })
	w.Publish(capture("e3", 4))
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(7))
	testkit.Equal(t, "gaps", gaps(service), []string{"truncated from 0", "truncated from 2"})
}

func TestADatabaseRestoredUnderARunningConsumerIsRefilled(t *testing.T) {
	t.Parallel()
	server := testkit.OwnPostgres(t, "fsync=off")
	w := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1)
	w.Publish(capture("e1", 1))
	service := w.Serve()
	service.Drain()
	restore := testkit.Backup(t, server)

	w.Publish(capture("e2", 2))
	service.Drain()
	cursor := testkit.Get[api.Journal](service, "/v1/journal").Resume
	restore() // and nothing more is published, so no batch would notice
	service.Until("the lost event is booked again", func(s api.Status) bool { return s.Seq == 2 })
	testkit.Equal(t, "balance", service.Balances()[m1], int64(3))
	testkit.Call[api.Problem](service, 409, "GET", "/v1/journal?cursor="+cursor, "")
}

func TestTheServiceWaitsForPostgres(t *testing.T) {
	t.Parallel()
	server := testkit.OwnPostgres(t, "fsync=off")
	w := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1)
	service := w.Serve("--max-retries=0")
	w.Publish(capture("e1", 1))
	service.Drain()

	server.Crash()
	w.Publish(capture("e2", 2))
	testkit.Eventually(t, "the log says why", func() bool { return strings.Contains(service.Said(), "booking must wait") })
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 503, "/v1/balances": 503, "/metrics": 200} {
		status, _ := service.Request("GET", path, "")
		testkit.Equal(t, path, status, want)
	}
	testkit.Check(t, server.Start(t.Context()))
	testkit.Equal(t, "dead letters", service.Drain().DlqDepth, int64(0))
	testkit.Equal(t, "balance", service.Balances()[m1], int64(3))
}

func TestAnInstanceCutOffFromPostgresHandsOverAndComesBack(t *testing.T) {
	t.Parallel()
	server := testkit.SharedPostgres(t)
	w, link := testkit.NewWorldOn(t, server, testkit.SharedBroker(t), 1), testkit.NewLink(t, server.Port)
	cutOff := w.Serve("--database-url", link.Through(w.DB.URL))
	w.Publish(capture("e1", 1))
	cutOff.Drain()
	other := w.Serve()

	link.Silence(testkit.BothWays)
	w.Publish(capture("e2", 2))
	other.Drain()
	testkit.Eventually(t, "the log says why", func() bool { return strings.Contains(cutOff.Said(), "leaves its events to the others") })
	other.Stop()

	link.Heal()
	w.Publish(capture("e3", 4))
	cutOff.Drain()
	testkit.Equal(t, "balance", cutOff.Balances()[m1], int64(7))
}

func TestTheServiceWaitsForKafka(t *testing.T) {
	t.Parallel()
	address := fmt.Sprint("127.0.0.1:", local.FreePort())
	w := &testkit.World{T: t, DB: testkit.NewDatabase(t, testkit.SharedPostgres(t)), Cluster: kafka.Cluster{Brokers: []string{address}}, Topic: "events"}
	service := w.Serve()
	status := testkit.Get[api.Status](service, "/v1/status")
	if status.Lag != nil || status.KafkaError == "" {
		t.Errorf("status without Kafka: %+v", status)
	}

	listener, err := net.Listen("tcp", address)
	testkit.Check(t, err)
	broker, err := local.StartBroker(listener, t.TempDir())
	testkit.Check(t, err)
	defer broker.Close()
	testkit.Eventually(t, "the log says why", func() bool { return strings.Contains(service.Said(), "does not exist") })
	w.CreateTopic(w.Topic, 1, nil)
	w.Publish(capture("e1", 1))
	service.Drain()
	testkit.Equal(t, "balance", service.Balances()[m1], int64(1))
}

func TestAStartWithAChangedKeyMappingIsRefused(t *testing.T) {
	w := world(t, 1)
	w.Serve().Stop()
	mapping := testkit.File(t, `{"fields": {"id": "/meta/uuid"}}`)
	w.Run("serve", "--http-addr=127.0.0.1:0", "--mapping", mapping).Expect(t, 1, "booked twice", "--accept-key-change")
	w.Serve("--mapping", mapping, "--accept-key-change").Stop()
	w.Serve("--mapping", mapping).Stop()
}
