package periods

import (
	"cmp"
	"sync/atomic"
	"time"
)

// Zone is the books' zone as an instance found it at its start, for work that must not wait for the database.
// The zero Zone is UTC.
type Zone struct{ zone atomic.Pointer[time.Location] }

// Load gives the zone.
func (z *Zone) Load() *time.Location { return cmp.Or(z.zone.Load(), time.UTC) }

// Store sets it.
func (z *Zone) Store(zone *time.Location) { z.zone.Store(zone) }
