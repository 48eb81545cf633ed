package faults

import (
	"net/http"
	"strings"
	"syscall"
	"time"

	"ledger/api"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// repairMisread books captures from the wrong field, reads them again with a mapping, and repairs them in bulk while
// an instance is killed. The mapping stays for the rest of the round.
func (r *round) repairMisread() {
	started, misread := time.Now().Add(-time.Second), make([]traffic.Event, 600)
	for i := range misread {
		misread[i] = r.producer.capture(r.producer.name("m"), 100+r.random.Int64N(900))
		misread[i].RightAmount, misread[i].Fee = 100*misread[i].Amount, 30
	}
	r.producer.publish(r.t.Context(), byKey, acknowledged, misread...)
	r.probe()
	r.whileStopped(func() {
		testkit.Eventually(r.t, "the group is rewound", func() bool {
			rewind := r.Run("rewind", "--since", started.Format(time.RFC3339), "--note=the amounts were misread")
			if rewind.Status != 0 && !strings.Contains(rewind.Stderr, "active members") {
				r.t.Log(rewind.Stderr)
			}
			return rewind.Status == 0
		})
		r.mapping = testkit.File(r.t, `{"fields": {"amount": "/right_amount"}}`)
	})
	r.probe()

	testkit.Call[api.Job](r.services[0], http.StatusAccepted, http.MethodPost, "/v1/replays", `{"reason":"changed","rate":300}`)
	r.signalInMidBatch(syscall.SIGKILL)
	testkit.Eventually(r.t, "the repairs are done", func() bool { return r.DB.Count(`letters WHERE reason = 'changed' AND state = 'open'`) == 0 })
}
