package faults

import (
	"errors"
	"slices"
	"sync"
	"syscall"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func (r *round) addPartitions() {
	wanted := len(r.logs()) + 2
	responses, err := r.Admin.UpdatePartitions(r.t.Context(), wanted, r.Topic)
	testkit.Check(r.t, errors.Join(err, responses.Error()))
	testkit.Eventually(r.t, "the partitions exist", func() bool { return len(r.logs()) == wanted })
}

func (r *round) killBroker(node int32) {
	r.kafka.Nodes[node].End(syscall.SIGKILL)
	r.probe() // two nodes are enough
	testkit.Check(r.t, errors.Join(r.kafka.StartNode(int(node)), r.kafka.Await(r.t.Context())))
}

func (r *round) killLeader() {
	topics, err := r.Admin.ListTopics(r.t.Context(), r.Topic)
	testkit.Check(r.t, err)
	r.killBroker(topics[r.Topic].Partitions[0].Leader)
}

func (r *round) killCoordinator() {
	coordinator := r.Admin.FindGroupCoordinators(r.t.Context(), r.Topic)[r.Topic]
	testkit.Check(r.t, coordinator.Err)
	r.killBroker(coordinator.NodeID)
}

// drained calls do while nothing is sent and all that was sent has been dealt with, so that it destroys only what it means to.
func (r *round) drained(do func()) {
	r.producer.paused.Lock()
	defer r.producer.paused.Unlock()
	r.services[0].Drain()
	do()
}

func (r *round) deleteDeadLetterTopic() {
	r.awaitComplaint("publishing dead letters must wait", func() {
		r.drained(func() {
			r.readDeadLetterTopic()
			r.DeleteTopic(r.Topic + ".dlq")
		})
	})
	r.probe() // booking does not depend on it
	r.CreateTopic(r.Topic+".dlq", 1, nil)
}

func (r *round) refuseDeadLetters() {
	limit := func(bytes string) {
		responses, err := r.Admin.AlterTopicConfigs(r.t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: &bytes}}, r.Topic+".dlq")
		testkit.Check(r.t, err)
		testkit.Check(r.t, responses[0].Err)
	}
	r.awaitComplaint("MESSAGE_TOO_LARGE", func() { limit("20") })
	limit("1000000")
}

func (r *round) awaitGap(kind string, cause func()) {
	r.drained(func() {
		before := r.services[0].CaughtUp().Gaps
		cause()
		r.history.gaps = append(r.history.gaps, kind)
		r.services[0].Until("a gap is reported", func(s api.Status) bool { return s.Gaps > before })
	})
}

func (r *round) expireRecords() {
	r.awaitGap("retention", func() {
		r.whileStopped(func() {
			r.producer.publish(r.t.Context(), 0, destroyed, r.producer.capture("unread", 5), r.producer.capture("unread", 7))
			var upTo kadm.Offsets
			upTo.AddOffset(r.Topic, 0, r.logs()[0].End, -1)
			responses, err := r.Admin.DeleteRecords(r.t.Context(), upTo)
			testkit.Check(r.t, errors.Join(err, responses.Error()))
		})
	})
}

func (r *round) recreateTopic() {
	r.awaitGap("recreated", func() {
		partitions := len(r.logs())
		r.DeleteTopic(r.Topic)
		r.CreateTopic(r.Topic, int32(partitions), nil)
		r.connectProducer()
	})
}

func (r *round) expireOffsets() {
	r.whileStopped(func() {
		testkit.Eventually(r.t, "the group is gone", func() bool {
			_, err := r.Admin.DeleteGroup(r.t.Context(), r.Topic)
			return err == nil || errors.Is(err, kerr.GroupIDNotFound)
		})
	})
}

// abortTransactions interleaves aborted and committed transactions with the other traffic.
func (r *round) abortTransactions() {
	producer, err := r.Cluster.Client(kgo.TransactionalID(r.producer.name(r.Topic)), kgo.DefaultProduceTopic(r.Topic))
	testkit.Check(r.t, err)
	defer producer.Close()
	for _, as := range []fate{failed, acknowledged, failed} {
		testkit.Check(r.t, producer.BeginTransaction())
		var records []*kgo.Record
		for range 50 {
			e := r.producer.capture("transactional", 3)
			records = append(records, &kgo.Record{Key: []byte(e.Key()), Value: e.JSON()})
			r.producer.note(send{Event: e, fate: as})
		}
		testkit.Check(r.t, producer.ProduceSync(r.t.Context(), records...).FirstErr())
		testkit.Check(r.t, producer.EndTransaction(r.t.Context(), as == acknowledged))
	}
}

// spreadPayments puts captures on one partition, and on two others their refunds and the transfers that they fund.
// Booking is held up meanwhile, so the three are then read in any order.
func (r *round) spreadPayments() {
	var captures, refunds, transfers []traffic.Event
	for range 300 {
		capture := r.producer.capture(r.producer.name("m"), 100)
		refund := traffic.Event{ID: r.producer.name("evt"), Content: capture.Content}
		refund.Type, refund.Amount = "payment.refunded", 30
		transfer := traffic.Content{Type: "transfer", From: capture.Merchant, To: "pool", Amount: 70, Currency: "USD"}
		captures, refunds = append(captures, capture), append(refunds, refund)
		transfers = append(transfers, traffic.Event{ID: r.producer.name("evt"), Content: transfer})
	}
	partitions := r.random.Perm(len(r.logs()))
	r.inMidBatch(func() {
		for i, events := range [][]traffic.Event{captures, refunds, transfers} {
			r.producer.publish(r.t.Context(), int32(partitions[i]), acknowledged, events...)
		}
	})
}

// opposeTransfers has every partition move the same small funds back and forth.
func (r *round) opposeTransfers() {
	pair := []string{r.producer.name("left"), r.producer.name("right")}
	r.producer.publish(r.t.Context(), byKey, acknowledged, r.producer.capture(pair[0], 100))
	var senders sync.WaitGroup
	for i, log := range r.logs() {
		transfers := make([]traffic.Event, 200)
		for j := range transfers {
			transfers[j] = traffic.Event{ID: r.producer.name("evt"), Content: traffic.Content{
				Type: "transfer", From: pair[i%2], To: pair[1-i%2], Amount: 1 + r.random.Int64N(60), Currency: "USD", IfShort: "reject",
			}}
		}
		senders.Go(func() {
			for few := range slices.Chunk(transfers, 20) {
				r.producer.publish(r.t.Context(), log.Partition, acknowledged, few...)
			}
		})
	}
	senders.Wait()
}
