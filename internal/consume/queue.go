package consume

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/internal/book"
	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
)

// lane is an assigned partition. At most one batch holds it at a time, which keeps its order.
type lane struct {
	stored    offsets.Partition // as it was when the lane resumed
	position  int64             // every offset before it is booked
	committed int64             // what Kafka was last told
	records   []*kgo.Record
	busy      bool
	failed    bool // a batch was not booked, so none after it may be

	fetchedUpTo time.Time // when its latest record was published
}

func (l *lane) ready() bool { return len(l.records) > 0 && !l.busy && !l.failed }

// queue holds fetched records until a worker takes them.
type queue struct {
	mu      sync.Mutex
	changed *sync.Cond
	lanes   []*lane // the one that has waited longest comes first
	bytes   int
	closed  bool

	working   int // batches in progress
	lastTaken time.Time
}

// At low traffic, serial transactions are fastest: concurrent ones only wait for the journal's head. So another worker
// starts only for a backlog, or when the running ones are slow.
const (
	backlogRecords = 200
	slowBatch      = 100 * time.Millisecond
)

// batch is what one worker is booking. lanes[i] belongs to Spans[i].
type batch struct {
	book.Work
	lanes []*lane
}

func newQueue() *queue {
	q := new(queue)
	q.changed = sync.NewCond(&q.mu)
	return q
}

// change runs do under the lock, and then wakes whoever waits on the queue.
func (q *queue) change(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
	q.changed.Broadcast()
}

func (q *queue) wakeAfter(delay time.Duration) *time.Timer {
	return time.AfterFunc(delay, func() { q.change(func() {}) })
}

func (q *queue) close() { q.change(func() { q.closed = true }) }

func (q *queue) find(topic string, partition int32) *lane {
	at := slices.IndexFunc(q.lanes, func(l *lane) bool { return l.stored.Topic == topic && l.stored.Partition == partition })
	if at < 0 {
		return nil
	}
	return q.lanes[at]
}

func (q *queue) drop(l *lane) {
	for _, record := range l.records {
		q.bytes -= kafka.SizeOf(record)
	}
	l.records = nil
	q.lanes = slices.DeleteFunc(q.lanes, func(other *lane) bool { return other == l })
}

// open starts a lane, replacing the partition's previous one.
func (q *queue) open(stored offsets.Partition, position int64) {
	q.change(func() {
		if old := q.find(stored.Topic, stored.Partition); old != nil {
			q.drop(old)
		}
		q.lanes = append(q.lanes, &lane{stored: stored, position: position, committed: -1})
	})
}

// remove ends the lanes of some partitions, and returns them once their batches are done or the timeout has passed.
func (q *queue) remove(partitions map[string][]int32, timeout time.Duration) (removed []lane) {
	deadline := time.Now().Add(timeout)
	defer q.wakeAfter(timeout).Stop()
	q.change(func() {
		var lanes []*lane
		for _, l := range slices.Clone(q.lanes) {
			if slices.Contains(partitions[l.stored.Topic], l.stored.Partition) {
				q.drop(l)
				lanes = append(lanes, l)
			}
		}
		for _, l := range lanes {
			for l.busy && time.Now().Before(deadline) {
				q.changed.Wait()
			}
			removed = append(removed, *l)
		}
	})
	return removed
}

// waitForRoom is the back-pressure. It reports false once the queue is closed.
func (q *queue) waitForRoom() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.bytes >= queueBytes && !q.closed {
		q.changed.Wait()
	}
	return !q.closed
}

// add queues fetched records. It fails on any that do not belong to the log that their lane resumed in.
func (q *queue) add(fetches kgo.Fetches) (err error) {
	q.change(func() {
		for _, fetch := range fetches {
			for _, topic := range fetch.Topics {
				for _, partition := range topic.Partitions {
					if len(partition.Records) == 0 {
						continue
					}
					l := q.find(topic.Topic, partition.Partition)
					if l == nil || topic.TopicID != kafka.NoTopicID && topic.TopicID != l.stored.TopicID {
						err = fmt.Errorf("partition %d of %q is not the one that was resumed", partition.Partition, topic.Topic)
						return
					}
					l.records = append(l.records, partition.Records...)
					// A timestamp in the future must not put its partition last forever.
					l.fetchedUpTo = slices.MinFunc([]time.Time{l.records[len(l.records)-1].Timestamp, time.Now()}, time.Time.Compare)
					for _, record := range partition.Records {
						q.bytes += kafka.SizeOf(record)
					}
				}
			}
		}
	})
	return err
}

func (q *queue) hasWork() bool {
	records := 0
	for _, l := range q.lanes {
		if l.ready() {
			records += len(l.records)
		}
	}
	return records >= backlogRecords || records > 0 && (q.working == 0 || time.Since(q.lastTaken) >= slowBatch)
}

// take waits for records in lanes that no other worker holds, and returns up to limit of them. It returns nil once the
// queue is closed.
func (q *queue) take(limit int) (taken *batch) {
	q.change(func() {
		for !q.closed && !q.hasWork() {
			q.changed.Wait()
		}
		if q.closed {
			return
		}
		taken = new(batch)
		bytes := 0
		for _, l := range q.lanes {
			if !l.ready() {
				continue
			}
			count := 0
			for ; count < len(l.records) && count < limit && bytes < batchBytes; count++ {
				bytes += kafka.SizeOf(l.records[count])
			}
			if count > 0 {
				taken.add(l, count)
				limit -= count
			}
		}
		q.bytes, q.working, q.lastTaken = q.bytes-bytes, q.working+1, time.Now()
		q.wakeAfter(slowBatch)
		q.lanes = append(slices.DeleteFunc(q.lanes, func(l *lane) bool { return slices.Contains(taken.lanes, l) }), taken.lanes...)
	})
	return taken
}

// add moves a lane's first records into the batch.
func (b *batch) add(l *lane, count int) {
	b.Records = slices.Grow(b.Records, count)
	for _, record := range l.records[:count] {
		if !record.Attrs.IsControl() {
			origin := dlq.Origin{PartitionID: l.stored.ID, Topic: record.Topic, Partition: record.Partition, Offset: record.Offset}
			b.Records = append(b.Records, book.Record{Message: kafka.Message(record), Origin: origin})
		}
	}
	last := l.records[count-1]
	b.lanes = append(b.lanes, l)
	b.Spans = append(b.Spans, offsets.Span{
		PartitionID: l.stored.ID, Lineage: l.stored.Lineage, From: l.position, To: last.Offset + 1, Epoch: last.LeaderEpoch,
	})
	clear(l.records[:count])
	l.records, l.busy = l.records[count:], true
}

// finish frees a batch's lanes.
func (q *queue) finish(b *batch, booked bool) {
	q.change(func() {
		q.working--
		for i, l := range b.lanes {
			l.busy, l.failed = false, !booked
			if booked {
				l.position = b.Spans[i].To
			}
		}
	})
}

// holdsAny reports whether one of a batch's lanes is still assigned.
func (q *queue) holdsAny(b *batch) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(b.lanes, func(l *lane) bool { return slices.Contains(q.lanes, l) })
}

// snapshot copies the lanes' current state.
func (q *queue) snapshot() (lanes []lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.lanes {
		lanes = append(lanes, *l)
	}
	return lanes
}

// markCommitted notes that Kafka has the positions of a snapshot.
func (q *queue) markCommitted(lanes []lane) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, told := range lanes {
		if l := q.find(told.stored.Topic, told.stored.Partition); l != nil {
			l.committed = told.position
		}
	}
}
