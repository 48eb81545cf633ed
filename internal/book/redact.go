package book

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/lookups"
	"ledger/internal/store/postgres"
)

// redactCopies erases a letter. If an event was booked from it or in its place, that event's copies go too.
func (d *decider) redactCopies(letter *heldLetter, step history.Step) Result {
	if letter.Pending() {
		return Result{Denied: dlq.ErrNotClosed}
	}
	acted := d.redact(letter, step)
	if letter.State == dlq.Resolved && letter.Key.ID != "" {
		if d.eraseKey(letter.Key, step); !acted {
			d.note(letter, step)
		}
	}
	return Result{Acted: acted}
}

// redactEvent erases all that is kept under a key beside its content.
func (d *decider) redactEvent(key ledger.Key, step history.Step) Result {
	letters := d.lettersOfKey(key)
	if d.record(key) == nil && len(letters) == 0 {
		return Result{Denied: ErrNoEvent}
	}
	if at := slices.IndexFunc(letters, (*heldLetter).Pending); at >= 0 {
		return Result{Denied: fmt.Errorf("the event %q has the letter %s, and %w", key.ID, letters[at].ID, dlq.ErrNotClosed)}
	}
	d.eraseKey(key, step)
	step.At, step.Target = d.now, "events/"+key.ID
	d.Steps = append(d.Steps, step)
	return Result{Acted: true}
}

func (d *decider) eraseKey(key ledger.Key, step history.Step) {
	if record := d.record(key); record != nil {
		d.Erased = append(d.Erased, record)
	}
	for _, letter := range d.lettersOfKey(key) {
		d.redact(letter, step)
	}
}

// redact erases a closed letter, and the others that other settings have made of the same bytes.
func (d *decider) redact(letter *heldLetter, step history.Step) (acted bool) {
	step.Action = history.Redact
	for _, same := range append([]*heldLetter{letter}, d.lettersBy(dlq.ByDigest, letter.Digest)...) {
		if same.Redact() {
			d.note(same, step)
			acted = true
		}
		if same.Redacted { // schema 1 left a redacted letter's announcement whole
			d.Redacted = append(d.Redacted, same.ID)
		}
	}
	return acted
}

// reportKeys are the metadata by which `ledger reconcile` knows which line of a report made a settlement.
var reportKeys = []string{"report_line", "report_day"}

// erase removes the copies outside the letters' own rows.
func erase(ctx context.Context, tx *postgres.Pipeline, d *Decision) error {
	for _, record := range d.Erased {
		metadata, err := dedup.EraseMetadata(ctx, tx, record, reportKeys)
		if err := cmp.Or(err, lookups.Forget(ctx, tx, record.PaymentNumber, metadata)); err != nil {
			return err
		}
	}
	return cmp.Or(history.Erase(ctx, tx, d.Redacted), dlq.EraseOutgoing(ctx, tx, d.Redacted))
}
