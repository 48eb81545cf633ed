package outbox

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const stuckRetry = 5 * time.Second

// stuckRows are those that the broker refuses, and those behind them in their runs. Passes read around them, so that
// however many there are, they never fill a pass. The table has no column for this, and a restart finds them again.
type stuckRows struct {
	ids     []int64
	runs    map[string]bool
	refused map[int64]bool
	since   time.Time

	reported map[int64]bool // refused before the last retry
	count    atomic.Int64
}

func (s *stuckRows) add(ctx context.Context, row Row, cause error) {
	if len(s.ids) == 0 {
		s.runs, s.refused, s.since = map[string]bool{}, map[int64]bool{}, time.Now()
	}
	s.ids, s.refused[row.ID], s.runs[row.Run] = append(s.ids, row.ID), true, row.Run != ""
	s.count.Store(max(s.count.Load(), int64(len(s.refused))))
	if !s.reported[row.ID] {
		zerolog.Ctx(ctx).Error().Err(cause).Int64("row", row.ID).Int("bytes", row.Size()).
			Msg("a row is stuck, and holds back the later rows of its key: mend it, or raise the broker's limit")
	}
}

// holdBack gives the rows that are not behind a stuck one.
func (s *stuckRows) holdBack(rows []Row) []Row {
	return slices.DeleteFunc(rows, func(row Row) bool {
		if s.runs[row.Run] {
			s.ids = append(s.ids, row.ID)
		}
		return s.runs[row.Run]
	})
}

// review follows a pass over rows. It lets the stuck ones be tried again, but only when the others are not behind.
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
		s.ids, s.runs, s.refused, s.reported = nil, nil, nil, s.refused
	}
}
