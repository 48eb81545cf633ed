package outbox

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const stuckRetry = 5 * time.Second

// stuckRows are the rows that the broker refuses, and the later rows with the same order key. Passes skip them, so they
// can never fill a pass. They are kept only in memory; a restart finds them again.
type stuckRows struct {
	ids       []int64
	orderKeys map[string]bool
	refused   map[int64]bool
	since     time.Time

	reported map[int64]bool // refused before the last retry
	count    atomic.Int64
}

func (s *stuckRows) add(ctx context.Context, row Row, cause error) {
	if len(s.ids) == 0 {
		s.orderKeys, s.refused, s.since = map[string]bool{}, map[int64]bool{}, time.Now()
	}
	s.ids, s.refused[row.ID], s.orderKeys[row.OrderKey] = append(s.ids, row.ID), true, row.OrderKey != ""
	s.count.Store(max(s.count.Load(), int64(len(s.refused))))
	if !s.reported[row.ID] {
		zerolog.Ctx(ctx).Error().Err(cause).Int64("row", row.ID).Int("bytes", row.Size()).
			Msg("a row is stuck, and holds back the later rows of its key: fix it, or raise the broker's limit")
	}
}

// holdBack returns the rows that are not behind a stuck one.
func (s *stuckRows) holdBack(rows []Row) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool {
		if s.orderKeys[row.OrderKey] {
			s.ids = append(s.ids, row.ID)
		}
		return s.orderKeys[row.OrderKey]
	})
}

// review runs after a pass. It lets the stuck rows be retried, but only when there is no backlog of other rows.
func (s *stuckRows) review(rows []Row) {
	bytes := 0
	for i := range rows {
		bytes += rows[i].Size()
	}
	if len(rows) == passRows || bytes >= passBytes/2 {
		return
	}
	s.count.Store(int64(len(s.refused)))
	if len(s.ids) > 0 && time.Since(s.since) >= stuckRetry {
		s.ids, s.orderKeys, s.refused, s.reported = nil, nil, nil, s.refused
	}
}
