package verify

import (
	"bytes"
	"context"
	"math/big"
	"slices"

	"ledger/internal/store/journal"
)

// journal reads the entries from the first, and recomputes their hash chain and their stretches.
func (r *run) journal(ctx context.Context) error {
	var head journal.Head
	for {
		entries, _, err := journal.After(ctx, r.tx, head.Seq, pageSize)
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			return r.journalEnds(head)
		}
		stored, err := journal.Stretches(ctx, r.tx, head.Seq, entries[len(entries)-1].Seq)
		if err != nil {
			return err
		}
		for _, e := range entries {
			if err := r.follows(&head, e); err != nil {
				return err
			}
			if head.Stretch.Add(e) {
				from, to := head.Stretch.Disorder()
				if len(stored) == 0 || !same(*stored[0], journal.Stretch{LastSeq: e.Seq, Earliest: from, Latest: to, Watermark: head.Stretch.Watermark}) {
					return fault("the stretch that ends at entry %d does not match its entries, so balances by event time are wrong", e.Seq)
				}
				stored = stored[1:]
			}
		}
		r.Progress("journal", head.Seq, r.Head.Seq)
	}
}

func same(a, b journal.Stretch) bool {
	return a.LastSeq == b.LastSeq && a.Earliest.Equal(b.Earliest) && a.Latest.Equal(b.Latest) && a.Watermark.Equal(b.Watermark)
}

// follows checks that an entry is the next after head, and advances head to it.
func (r *run) follows(head *journal.Head, e *journal.Entry) error {
	if e.Seq != head.Seq+1 {
		return missing(head.Seq + 1)
	}
	var sum big.Int
	for _, amount := range e.Amounts {
		sum.Add(&sum, big.NewInt(amount))
	}
	if sum.Sign() != 0 || len(e.Amounts) != len(e.Accounts) {
		return fault("entry %d (event %q) sums to %s minor units of %s, not to zero", e.Seq, e.Key.ID, &sum, e.Currency)
	}
	hash := e.Chain(head.Hash)
	if journal.SealOf(hash) != e.Seal {
		return fault("entry %d (event %q) does not match the hash chain: it was changed after it was booked", e.Seq, e.Key.ID)
	}
	if kept, isKept := r.Expected[e.Seq]; isKept && !bytes.Equal(kept, hash[:]) {
		return fault("the hash at entry %d is %x, not the expected %x: the journal up to there was rewritten", e.Seq, hash, kept)
	}
	if e.BookedAt.Before(head.BookedAt) {
		return fault("entry %d has an earlier booking time than the previous entry", e.Seq)
	}
	head.Seq, head.BookedAt, head.Hash = e.Seq, e.BookedAt, slices.Clone(hash[:])
	return nil
}

func missing(seq int64) error {
	return fault("the journal has a hole: entry %d is missing, or its event is", seq)
}

func (r *run) journalEnds(last journal.Head) error {
	switch {
	case last.Seq < r.Head.Seq:
		return missing(last.Seq + 1)
	case !bytes.Equal(last.Hash, r.Head.Hash) || !same(last.Stretch, r.Head.Stretch):
		return fault("the head does not match the journal's last entry, %d", last.Seq)
	}
	for seq := range r.Expected {
		if seq > last.Seq {
			return fault("the journal ends at entry %d, before the expected entry %d: it was cut short or restored", last.Seq, seq)
		}
	}
	return nil
}
