package kafka

import (
	"errors"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

const budgetBytes = 4 << 20

// ErrOverBudget says that a partition's records were left for a later fetch. It is not a failure.
var ErrOverBudget = errors.New("the decompression limit for one poll is reached")

// Budget is a decompressor that stops once it has produced enough for one poll. A fetch is limited by its compressed
// size, and a megabyte of that can be a gigabyte of records. The client fetches what was left again.
type Budget struct {
	inner *decompressor
	spent atomic.Int64
}

// NewBudget makes a Budget for one client.
func (c Cluster) NewBudget() *Budget { return &Budget{inner: c.decompressor()} }

// Decompress implements kgo.Decompressor. It never stops inside a batch, so reading always makes progress.
func (b *Budget) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	b.inner.mu.Lock()
	defer b.inner.mu.Unlock()
	if b.spent.Load() >= budgetBytes {
		return nil, ErrOverBudget
	}
	records, memory, err := b.inner.decompress(compressed, codec)
	b.spent.Add(int64(memory))
	return records, err
}

// Renew must be called after each poll.
func (b *Budget) Renew() { b.spent.Store(0) }
