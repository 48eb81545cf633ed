package book

import "sync/atomic"

// weight remembers how many parts the last batch had for each event. A part takes about a third of the memory of a plain event,
// and a batch that fills the heap spends its time in the collector.
type weight struct{ partsPerHundred atomic.Int64 }

func (w *weight) note(d *Decision, size int) {
	parts := 0
	for _, p := range d.Subjects {
		parts += len(p.Parts)
	}
	w.partsPerHundred.Store(int64(100 * parts / max(size, 1)))
}

// BatchSize gives the size of the next batch, which is smaller than the limit while subjects have parts.
func (b *Booker) BatchSize(limit int) int {
	return max(limit*300/(300+int(b.weight.partsPerHundred.Load())), 1)
}
