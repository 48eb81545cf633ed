package metrics

import (
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"ledger/internal/decode"
)

// unreadFields counts the fields that look like money and book none.
type unreadFields struct {
	counter *prometheus.CounterVec

	mutex sync.Mutex
	// unmatched has the mapped fields that no message has had since the start. It is nil before the first message.
	unmatched map[string]bool
}

func newUnreadFields(register promauto.Factory) *unreadFields {
	u := &unreadFields{counter: register.NewCounterVec(prometheus.CounterOpts{
		Name: "ledger_unread_fields_total", Help: "Fields that look like money and book none. `ledger check` gives the remedy.",
	}, []string{"field", "cause"})}
	u.counter.WithLabelValues("fee", string(decode.NotBooked))
	return u
}

func (u *unreadFields) count(tally *decode.Tally) {
	if tally.Messages == 0 {
		return
	}
	u.mutex.Lock()
	defer u.mutex.Unlock()
	unmatched := map[string]bool{}
	for _, f := range tally.Findings() {
		if f.Cause == decode.Unmatched {
			if u.unmatched != nil && !u.unmatched[f.Field] {
				continue
			}
			unmatched[f.Field] = true
		}
		u.counter.WithLabelValues(f.Label(), string(f.Cause)).Add(float64(f.Count))
	}
	u.unmatched = unmatched
}
