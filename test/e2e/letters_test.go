package e2e

import (
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/test/testkit"
)

var bulkLetters = flag.Int("bulk-letters", 2000, "the size of the bulk replay that is killed")

func correction(text string) string { return `{"note":"fixed","event":` + text + `}` }

func TestSimultaneousReplaysBookOnce(t *testing.T) {
	w := world(t, 1)
	instances := []*testkit.Instance{w.Serve(), w.Serve()}
	w.Publish(capture("e1", 7.5))
	instances[0].Drain()
	path := "/v1/dlq/" + instances[0].Letters()[0].ID + "/replay"

	var requests sync.WaitGroup
	var booked atomic.Int32
	for i := range 20 {
		requests.Go(func() {
			status, reply := instances[i%2].Request("POST", path, correction(capture("e1", 75)))
			if status != 200 || !strings.Contains(string(reply), `"outcome":"applied"`) {
				t.Errorf("%d %s", status, reply)
			}
			if strings.Contains(string(reply), `"replayed":true`) {
				booked.Add(1)
			}
		})
	}
	requests.Wait()
	testkit.Equal(t, "replays that booked", booked.Load(), int32(1))
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(75))
}

func TestAReplayRacingADiscardEndsInOneOfThem(t *testing.T) {
	w := world(t, 1)
	one, other := w.Serve(), w.Serve()
	for i := range 30 {
		w.Publish(capture(fmt.Sprint("e", i), 0.5))
	}
	one.Drain()

	var booked int64
	for _, letter := range one.Letters() {
		var replayed, discarded int
		var race sync.WaitGroup
		race.Go(func() {
			replayed, _ = one.Request("POST", "/v1/dlq/"+letter.ID+"/replay", correction(capture(letter.EventID, 1)))
		})
		race.Go(func() { discarded, _ = other.Request("POST", "/v1/dlq/"+letter.ID+"/discard", `{"note":"test data"}`) })
		race.Wait()
		switch state := testkit.Get[api.Letter](one, "/v1/dlq/"+letter.ID).State; {
		case replayed == 200 && discarded == 409 && state == dlq.Resolved:
			booked++
		case replayed != 409 || discarded != 200 || state != dlq.Discarded:
			t.Errorf("replay %d, discard %d, and the letter is %s", replayed, discarded, state)
		}
	}
	testkit.Equal(t, "balance", w.DB.Balances()[m1], booked)
}

func TestCorrectingACaptureUnblocksItsRefund(t *testing.T) {
	w := world(t, 1)
	service := w.Serve("--tokens=night-shift:operator:secret")
	service.Token = "secret"
	w.Publish(payment("c1", "captured", "p1", 10.5), payment("r1", "refunded", "p1", 250), "\x1b[2J")
	service.Drain()
	letters := service.Letters()
	service.Run("", "dlq").Expect(t, 0, "invalid 1", "out_of_order 1", "2.50 USD")
	service.Run("", "dlq", "list", "--payment-id=p1", "--merchant-id=m1", "--since=1h", "--reason=invalid").Expect(t, 0, letters[0].ID)
	service.Run("", "dlq", "list", "--until=1h").Expect(t, 0, "No open letters")
	service.Run("", "dlq", "show", letters[2].ID).Expect(t, 0, "hex 1b5b324a")
	service.Run("", "dlq", "redact", letters[1].ID, "--note=private").Expect(t, 1, "replay or discard it first")
	service.Run("", "dlq", "note", letters[2].ID, "asked", "the producer").Expect(t, 0)
	service.Run("", "dlq", "discard", letters[2].ID, "--redact", "--note=a terminal's junk").Expect(t, 0, "erased")
	testkit.Call[api.Problem](service, 410, "GET", "/v1/dlq/"+letters[2].ID+"/raw", "")

	fixed := strings.Replace(service.Run("", "dlq", "show", "--raw", letters[0].ID).Stdout, "10.5", "1050", 1)
	service.Run("", "dlq", "replay", letters[0].ID).Expect(t, 1, "not booked (invalid)")
	service.Run(fixed, "dlq", "replay", letters[0].ID, "--event=-", "--dry-run").
		Expect(t, 0, "would be applied", "unblocks r1", "c1 assets:receivable 10.50 USD", "liabilities:merchants:m1 USD 0.00 8.00")
	testkit.Equal(t, "balances after the dry run", len(service.Balances()), 0)
	service.Run(fixed, "dlq", "replay", letters[0].ID, "--event=-", "--note=the producer sent dollars").Expect(t, 0, "The outcome is applied")

	entries := testkit.Get[api.Journal](service, "/v1/journal").Items
	testkit.Equal(t, "the journal", []string{entries[0].EventID, entries[1].EventID}, []string{"c1", "r1"})
	testkit.Equal(t, "open letters", service.Drain().DlqDepth, int64(0))
	testkit.Equal(t, "letters announced", len(w.ReadTopic(w.Topic+".dlq")), 3)
	var trail []string
	for _, step := range testkit.Get[api.StepList](service, "/v1/audit").Items {
		trail = append(trail, strings.TrimSpace(fmt.Sprint(step.Actor, " ", step.Action, " ", step.Note)))
	}
	service.Run("", "dlq", "redact", letters[0].ID, "--note=private").Expect(t, 0, "erased")
	testkit.Call[api.Problem](service, 410, "GET", "/v1/dlq/"+letters[0].ID+"/raw", "")
	testkit.Equal(t, "the audit trail", trail, []string{
		"night-shift replay the producer sent dollars", "night-shift replay", "night-shift redact a terminal's junk",
		"night-shift discard a terminal's junk", "night-shift note asked the producer",
	})
}

func TestAMistakenUnitIsRepairedAndARewindThenChangesNothing(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	w.Publish(payment("c1", "captured", "p1", 70), payment("c1", "captured", "p1", 70), payment("r1", "refunded", "p1", 20),
		payment("c2", "captured", "p2", 10.5), payment("r2", "refunded", "p2", 3), "junk", `{"id":"cut`)
	service.Drain()
	letters := service.Letters()
	testkit.Post[api.Letter](service, "/v1/dlq/"+letters[2].ID+"/discard", `{"note":"junk"}`)
	testkit.Post[api.ReplayResult](service, "/v1/dlq/"+letters[3].ID+"/replay", correction(capture("c3", 100)))
	testkit.Equal(t, "the mistaken balance", service.Balances()[m1], int64(150))

	rewound := func() {
		service.Stop()
		w.Run("rewind", "--since=48h", "--note=amounts are in dollars").Expect(t, 0, "7 offsets will be read again")
		service = w.Serve("--amount-unit=major")
		service.Drain()
	}
	rewound()
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{"changed", "changed"})
	service.Run("", "dlq", "replay", "--reason=changed", "--dry-run").Expect(t, 0, "liabilities:merchants:m1 USD 49.50")
	service.Run("n\n", "dlq", "replay", "--reason=changed").Expect(t, 1, "2 open dead letters", "nothing was replayed")
	service.Run("y\n", "dlq", "replay", "--reason=changed").Expect(t, 0, "applied 2")
	testkit.Equal(t, "the repaired balance", w.DB.Balances()[m1], int64(7000-2000+1050-300+100))
	entries := testkit.Get[api.Event](service, "/v1/events/c1").Entries
	testkit.Equal(t, "what each entry reverses", []int64{entries[0].Reverses, entries[1].Reverses, entries[2].Reverses}, []int64{0, entries[0].Seq, 0})

	before := w.DB.Fingerprint()
	rewound()
	testkit.Equal(t, "records read again", metric(service, redelivered), "7")
	testkit.Equal(t, "the tables", w.DB.Fingerprint(), before)
	service.Run("", "dlq", "audit").Expect(t, 0, "rewind", "amounts are in dollars")
}

// unmappedLetters leaves count dead letters, each of which books 1 under the mapping that it returns.
func unmappedLetters(w *testkit.World, count int) (mapping string) {
	events := make([]string, count)
	for i := range events {
		events[i] = strings.Replace(capture(fmt.Sprint("e", i), 1), "payment.captured", "Captured", 1)
	}
	w.Publish(events...)
	service := w.Serve()
	service.Drain()
	service.Stop()
	return testkit.File(w.T, `{"types": {"Captured": "payment.captured"}}`)
}

func TestABulkReplaySurvivesAKill(t *testing.T) {
	w := world(t, 1)
	count := *bulkLetters
	mapping := unmappedLetters(w, count)
	service := w.Serve("--mapping", mapping)
	job := testkit.Call[api.Job](service, 202, "POST", "/v1/replays", fmt.Sprintf(`{"reason":"unknown_type","rate":%d}`, count/4))
	w.Publish(capture("live", 1_000_000), strings.Replace(capture("late", 1), "payment.captured", "Unmapped", 1))
	path := fmt.Sprint("/v1/replays/", job.ID)
	testkit.Eventually(t, "it is half done", func() bool { return w.DB.Count(fmt.Sprint("replays WHERE done >= ", count/2)) == 1 })
	service.End(syscall.SIGKILL)
	testkit.Equal(t, "jobs cut short", w.DB.Count("replays WHERE done < total"), 1)

	service = w.Serve("--mapping", mapping)
	service.Run("", "dlq", "job", fmt.Sprint(job.ID)).Expect(t, 0, "State done")
	service.Drain()
	testkit.Equal(t, "outcomes", testkit.Get[api.Job](service, path).Outcomes, map[string]int64{"applied": int64(count)})
	testkit.Equal(t, "net change", testkit.Get[api.JobChangeList](service, path+"/changes").Items[0].Change.Int64(), int64(count))
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(1_000_000+count))
	testkit.Equal(t, "the letter that came after the start", w.DB.Dead(), []string{"unknown_type"})
	testkit.Equal(t, "entries out of source order", w.DB.Count(`(SELECT record_offset - lag(record_offset) OVER (ORDER BY seq) AS step
		FROM journal JOIN events ON number = event_number WHERE id <> 'live') AS steps WHERE step <> 1`), 0)
}

func TestABulkReplayCanBeCanceled(t *testing.T) {
	w := world(t, 1)
	service := w.Serve("--mapping", unmappedLetters(w, 200))
	testkit.Call[api.Job](service, 202, "POST", "/v1/replays", `{"rate":1}`)
	service.Until("it has begun", func(s api.Status) bool { return s.Seq > 0 })
	job := testkit.Call[api.Job](service, 200, "DELETE", "/v1/replays/1?note=too+slow", "")
	items := testkit.Get[api.JobItemList](service, "/v1/replays/1/items?limit=1000").Items
	testkit.Equal(t, "state, first and last item", []any{job.State, string(items[0].Outcome), string(items[199].Outcome)}, []any{"canceled", "applied", ""})

	service.Run("", "dlq", "replay", "--all", "--yes").Expect(t, 0, fmt.Sprint("applied ", 200-job.Done))
	testkit.Equal(t, "what the canceled job had done", testkit.Get[api.Job](service, "/v1/replays/1").Done, job.Done)
}

func TestABulkDryRunSeesItsOwnEarlierEffects(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	transfer := func(id string) string {
		return `{"id":"` + id + `","type":"move","from":"m1","to":"m2","amount":20,"currency":"USD"}`
	}
	events := []string{payment("c", "taken", "p1", 100), payment("r1", "back", "p1", 70), transfer("t1"), transfer("t2"), payment("r2", "back", "p1", 70)}
	w.Publish(events...)
	service.Drain()
	service.Stop()
	service = w.Serve("--mapping", testkit.File(t, `{"types":{"payment.taken":"payment.captured","payment.back":"payment.refunded","move":"transfer"}}`))

	// At two letters a second, the five are spread over several transactions.
	for _, mode := range []string{"--dry-run", "--yes"} {
		service.Run("", "dlq", "replay", "--all", "--rate=2", mode).Expect(t, 0, "applied 3 dead 2", "m1 USD 0.10", "m2 USD 0.20")
	}
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(10))
}
