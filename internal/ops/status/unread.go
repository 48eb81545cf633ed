package status

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Unread is the records that the broker held at some moment, and that the group has not read since.
type Unread struct {
	Count       int64
	BrokerError error // while set, Count is unknown
}

// AwaitRead gives the group a moment to read what the broker holds now. On a busy topic the lag is seldom zero, so what
// arrives meanwhile does not count. A queue has no offsets, so there it does.
func (r Reader) AwaitRead(ctx context.Context) (Unread, error) {
	const patience, pause = 3 * time.Second, 100 * time.Millisecond
	first, err := r.Read(ctx)
	for now, deadline := first, time.Now().Add(patience); err == nil; now, err = r.Read(ctx) {
		unread := Unread{now.Queued, cmp.Or(now.KafkaError, now.AMQPError)}
		for _, p := range now.Partitions {
			if at := slices.IndexFunc(first.Partitions, p.isSame); at >= 0 {
				p.End = first.Partitions[at].End
			}
			unread.Count += p.Lag()
		}
		if unread.Count == 0 || time.Now().After(deadline) {
			return unread, nil
		}
		time.Sleep(pause)
	}
	return Unread{}, err
}

func (p Partition) isSame(other Partition) bool {
	return p.Topic == other.Topic && p.Partition == other.Partition
}
