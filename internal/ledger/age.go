package ledger

import (
	"cmp"
	"slices"
	"time"
)

// Move is a change in a total.
type Move struct {
	OccurredAt time.Time
	Amount     int64
}

// MovesOf lists what the events that stand have added to one of their subject's totals, in the order of their booking.
func MovesOf(total string, history []Booked) (moves []Move) {
	var state State
	for _, b := range only(history, Booked.stands) {
		before := state.Totals.Get(total)
		state = b.recount(state, b.Content, 1).State
		moves = append(moves, Move{b.OccurredAt, state.Totals.Get(total) - before})
	}
	return moves
}

// Outstanding sums some moves in the order in which they occurred. since is when the sum last left zero or changed its
// sign, and is the zero time if the sum is zero.
func Outstanding(moves []Move) (sum int64, since time.Time) {
	slices.SortStableFunc(moves, func(a, b Move) int { return a.OccurredAt.Compare(b.OccurredAt) })
	for _, move := range moves {
		since, sum = move.Since(sum, since), sum+move.Amount
	}
	return sum, since
}

// Since is one step of Outstanding: it gives since after the move, for the sum and since before it.
func (m Move) Since(sum int64, since time.Time) time.Time {
	switch after := sum + m.Amount; {
	case after == 0:
		return time.Time{}
	case cmp.Compare(after, 0) != cmp.Compare(sum, 0):
		return m.OccurredAt
	}
	return since
}
