package consume

import (
	"maps"
	"slices"
	"time"
)

// oldestFirst is a kgo.PreferLagFn. In a backlog, a fetch response has room only for the partitions requested first.
// Requesting the oldest first books a backlog roughly in publishing order, which keeps balances by event time fast.
func (q *queue) oldestFirst(_ map[string]map[int32]int64, topics []string, partitions map[string][]int32) ([]string, map[string][]int32) {
	reached := map[string]map[int32]time.Time{}
	for _, l := range q.snapshot() {
		if reached[l.stored.Topic] == nil {
			reached[l.stored.Topic] = map[int32]time.Time{}
		}
		reached[l.stored.Topic][l.stored.Partition] = l.fetchedUpTo
	}
	// Topics keep the client's own rotation. Otherwise a topic with an old, idle partition would always come first.
	ordered := maps.Clone(partitions)
	for _, topic := range topics {
		ordered[topic] = slices.SortedStableFunc(slices.Values(partitions[topic]), func(a, b int32) int {
			return reached[topic][a].Compare(reached[topic][b])
		})
	}
	return nil, ordered
}
