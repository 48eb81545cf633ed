package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"ledger/api"
	"ledger/test/testkit"
)

// These tests have the in-process broker play another kind. They show how the ledger takes such answers, and not that
// any one product gives them.

func standInWorld(t *testing.T, partitions int32, options ...kfake.Opt) (*kfake.Cluster, *testkit.World) {
	t.Parallel()
	broker, cluster := testkit.StandIn(t, options...)
	return broker, testkit.NewWorldWith(t, cluster, partitions)
}

func answerEveryEpochWith(broker *kfake.Cluster, end int64) {
	broker.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		broker.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		for _, topic := range request.(*kmsg.OffsetForLeaderEpochRequest).Topics {
			response.Topics = append(response.Topics, kmsg.OffsetForLeaderEpochResponseTopic{
				Topic: topic.Topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{LeaderEpoch: int32(end), EndOffset: end}},
			})
		}
		return response, nil, true
	})
}

func TestABrokerThatKnowsNoLeaderEpochs(t *testing.T) {
	t.Parallel()
	restart := func(t *testing.T, w *testkit.World) {
		w.PublishRecords(&kgo.Record{Value: []byte(capture("old", 100)), Timestamp: time.Now().Add(-72 * time.Hour)})
		serve := func(id string, wantGaps ...string) {
			w.Publish(capture(id, 1))
			service := w.Serve("--start-at=48h")
			service.Until(id+" is booked", func(api.Status) bool { return w.DB.Count("events WHERE id = '"+id+"'") == 1 })
			testkit.Equal(t, "gaps", gaps(service), wantGaps)
			testkit.Equal(t, "events from before --start-at", w.DB.Count("events WHERE id = 'old'"), 0)
			service.Stop()
		}
		serve("e1")
		serve("e2")
		// A log that does differ is still noticed: e3 takes the place of a record that was read in another epoch.
		w.DB.Do(`UPDATE partitions SET next_offset = 4, leader_epoch = 99`)
		commit(w, 4)
		serve("e3", "truncated from 0")
	}
	for _, answer := range []int64{0, -1} {
		t.Run(fmt.Sprint("it answers ", answer), func(t *testing.T) {
			broker, w := standInWorld(t, 1)
			answerEveryEpochWith(broker, answer)
			restart(t, w)
		})
	}
	t.Run("it lacks the request", func(t *testing.T) {
		versions := kversion.Stable()
		versions.SetMaxKeyVersion(kmsg.OffsetForLeaderEpoch.Int16(), -1)
		_, w := standInWorld(t, 1, kfake.MaxVersions(versions))
		restart(t, w)
	})
}

// awaitAnchors waits until each partition that has no topic id is anchored at an offset.
func awaitAnchors(w *testkit.World, offset int) {
	testkit.Eventually(w.T, "the anchors are stored", func() bool {
		return w.DB.Count(fmt.Sprintf(`partitions WHERE topic_id = '00000000-0000-0000-0000-000000000000' AND next_offset > 0
			AND NOT EXISTS (SELECT FROM settings WHERE name = 'anchor ' || lineage AND value LIKE '%d %%')`, offset)) == 0
	})
}

func TestARecreatedTopicOnAnOlderBroker(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name      string
		versions  *kversion.Versions
		stopped   bool
		newEvents int
	}{
		{"no ids, a longer log", kversion.V2_7_0(), true, 3},
		{"no ids, a shorter log", kversion.V2_7_0(), true, 1},
		{"no ids, while it is read", kversion.V2_7_0(), false, 3},
		{"no ids in fetches, while it is read", kversion.V3_0_0(), false, 3},
	} {
		t.Run(c.name, func(t *testing.T) {
			broker, w := standInWorld(t, 1, kfake.MaxVersions(c.versions))
			w.Publish(capture("e1", 1), capture("e2", 1))
			service := w.Serve()
			service.Drain()
			if c.stopped {
				service.Stop()
			} else {
				awaitAnchors(w, 1)
				testkit.Check(t, service.Process.Process.Signal(syscall.SIGSTOP)) // so that it never sees the topic missing or short
			}
			testkit.Check(t, broker.DeleteTopic(w.Topic))
			w.CreateTopic(w.Topic, 1, nil)
			for i := range c.newEvents {
				w.Publish(capture(fmt.Sprint("new", i), 1))
			}
			if c.stopped {
				service = w.Serve()
			} else {
				testkit.Check(t, service.Process.Process.Signal(syscall.SIGCONT))
			}
			service.Until("all of the new topic is booked", func(s api.Status) bool { return s.Seq == int64(2+c.newEvents) })
			service.Drain()
			service.Stop()

			service = w.Serve()
			w.Publish(capture("later", 1))
			service.Drain()
			found := gaps(service)
			if c.versions.Equal(kversion.V3_0_0()) && slices.Equal(found, []string{"recreated from 3"}) {
				return // it has no anchor, so the gap counts a record that was read from the new topic
			}
			testkit.Equal(t, "gaps, after one more start", found, []string{"recreated from 2"})
		})
	}
}

func TestASettingThatTheBrokerRefusesStopsTheService(t *testing.T) {
	w := world(t, 1)
	service := testkit.Start(t, w.Command("serve", "--session-timeout=1h"))
	testkit.Eventually(t, "it stops", func() bool {
		select {
		case <-service.Exited:
			return true
		default:
			return false
		}
	})
	testkit.Output{Stderr: service.Said(), Status: service.ProcessState.ExitCode()}.
		Expect(t, 1, "refuses --session-timeout 1h", "group.min.session.timeout.ms")
}

func TestWhatIsPublishedIsCompressedAsAsked(t *testing.T) {
	w := world(t, 1)
	file := testkit.File(t, capture("e1", 1)+strings.Repeat(" ", 1000)+"x")
	for _, codec := range []string{"none", "gzip", "snappy", "lz4", "zstd"} { // in the order of their numbers
		w.Run("send", file, "--force", "--kafka-compression", codec).Expect(t, 0)
	}
	w.Run("send", file, "--kafka-compression=brotli").Expect(t, 2, "--kafka-compression must be")
	w.Serve("--kafka-compression=zstd").Drain()
	var codecs []uint8
	for _, record := range append(w.ReadTopic(w.Topic), w.ReadTopic(w.Topic+".dlq")...) {
		codecs = append(codecs, record.Attrs.CompressionType())
	}
	testkit.Equal(t, "the codecs of five events and their one dead letter", codecs, []uint8{0, 1, 2, 3, 4, 4})
}
