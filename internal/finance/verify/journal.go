package verify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"math/big"
	"slices"

	"ledger/internal/store/journal"
)

// begin finds the head as it stood at the entry that verifying starts after.
func (r *run) begin(ctx context.Context) error {
	since := r.Since
	if last := r.calendar.Last(); r.SinceClose && last != nil {
		since = &Mark{last.Seq, last.Hash}
	}
	if since == nil || since.Seq == 0 {
		return nil
	}
	if since.Seq > r.Head.Seq {
		return cutShort(r.Head.Seq, since.Seq)
	}
	r.After, r.start.Seq = since.Seq, (since.Seq-1)/journal.StretchEntries*journal.StretchEntries
	before, err := journal.Stretches(ctx, r.tx, r.start.Seq-1, r.start.Seq)
	if len(before) > 0 {
		r.start.Stretch = *before[0]
	}
	for err == nil && r.start.Seq < since.Seq {
		var entries []*journal.Entry
		if entries, _, err = journal.After(ctx, r.tx, r.start.Seq, 1); err != nil {
			break
		}
		if r.start.Seq++; len(entries) == 0 || entries[0].Seq != r.start.Seq {
			return missing(r.start.Seq)
		}
		r.start.Stretch.Add(entries[0])
		r.start.BookedAt, r.start.Hash = entries[0].BookedAt, since.Hash
		if r.start.Seq == since.Seq && (len(since.Hash) != sha256.Size || entries[0].Seal != journal.SealOf([sha256.Size]byte(since.Hash))) {
			return fault("entry %d does not have the hash %x: the journal up to there was rewritten", since.Seq, since.Hash)
		}
	}
	return err
}

// journal reads the entries in order, and recomputes their hash chain and their stretches.
func (r *run) journal(ctx context.Context) error {
	for head := r.start; ; {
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
			if r.noteReceivable(e); head.Stretch.Add(e) {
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
	for _, closed := range r.calendar.Closes {
		if closed.Seq == e.Seq && !bytes.Equal(closed.Hash, hash[:]) {
			return fault("the hash at entry %d is not the one that %s was closed with: the journal up to there was rewritten", e.Seq, closed.Month)
		}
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
			return cutShort(last.Seq, seq)
		}
		if seq < r.After || seq == r.After && !bytes.Equal(r.Expected[seq], r.start.Hash) {
			return fmt.Errorf("the expected hash at entry %d cannot be checked by a run that starts after entry %d", seq, r.After)
		}
	}
	if closed := r.calendar.Last(); closed != nil && closed.Seq > last.Seq {
		return cutShort(last.Seq, closed.Seq)
	}
	return nil
}

func cutShort(last, expected int64) error {
	return fault("the journal ends at entry %d, before the expected entry %d: it was cut short or restored", last, expected)
}
