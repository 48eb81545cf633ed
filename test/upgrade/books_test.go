package upgrade

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
)

// fillerID begins the ids of events that are only there to make the journal long.
const fillerID = "filler-"

// writeBooks has the release leave some of everything, finished and not. Its instance is left running.
func (s *site) writeBooks() {
	s.loseARecord()
	s.bookInTheWrongUnit()

	s.serve("--ignore-types=customer.*")
	s.command("gaps", "acknowledge", "1", "--note=sent again")
	s.command("dlq", "replay", s.openLetter("repaired"), "--note=they were cents")
	s.bookEverything()
	s.handleLetters()
	s.service.Stop()

	s.servePatiently()
	s.command("dlq", "replay", "--reason=unknown_type", "--dry-run")
	s.command("dlq", "replay", "--reason=unknown_type", "--yes", "--note=the type is mapped now")
	s.book(payment("waiting", "refunded", "late", 200))
	s.checkTheBooksHaveEverything()
}

func (s *site) loseARecord() {
	s.serve()
	s.book(payment("first", "captured", "first", 100))
	s.service.Stop()
	s.Publish(payment("lost", "captured", "lost", 100))
	var upTo kadm.Offsets
	upTo.AddOffset(s.Topic, 0, 2, -1)
	deleted, err := s.Admin.DeleteRecords(s.t.Context(), upTo)
	testkit.Check(s.t, err)
	testkit.Check(s.t, deleted.Error())
}

// bookInTheWrongUnit leaves two records that the next instance will find changed.
func (s *site) bookInTheWrongUnit() {
	s.Publish(payment("repaired", "captured", "repaired", 70), payment("changed", "captured", "changed", 30, `"fee":2`))
	s.serve("--amount-unit=major")
	s.rewind()
}

func (s *site) bookEverything() {
	// The journal must fill a few rows of stretches, which balances by event time are read from.
	var filler []string
	for i := range 800 {
		when := fmt.Sprintf(`"occurred_at":"2020-02-%02dT12:00:00Z"`, 1+i*5%28)
		filler = append(filler, payment(fmt.Sprint(fillerID, i), "captured", fmt.Sprint("filler", i%3), 100+i, when))
	}
	s.book(slices.Concat(filler, everyType, refused, chaos(1, 120))...)
	s.call(http.MethodPost, "/v1/events", journal("posted", 50, "GBP"))
	// What is in a record's key and headers goes into its event, and into the digest of an unreadable one.
	for _, value := range []string{`{"merchant_id":"cafe","currency":"USD","amount":800}`, "[]"} {
		s.PublishRecords(&kgo.Record{Key: []byte("keyed"), Value: []byte(value), Headers: []kgo.RecordHeader{
			{Key: "event_id", Value: fmt.Append(nil, "header", len(value))}, {Key: "type", Value: []byte("payment.captured")},
		}})
	}
	s.PublishRecords(&kgo.Record{Key: []byte("tombstone")})
	unmapped := strings.NewReplacer("payment.captured", "Captured").Replace
	s.book(unmapped(payment("bulk1", "captured", "bulk", 10)), unmapped(payment("bulk2", "captured", "bulk", 20)))
	s.until("waiting")

	s.DB.Do(`ALTER TABLE events ADD CONSTRAINT unlucky CHECK (id <> 'storage')`)
	s.book(payment("storage", "captured", "storage", 13))
	s.until("waiting")
	s.DB.Do(`ALTER TABLE events DROP CONSTRAINT unlucky`)
}

// handleLetters does each thing that an operator can do to one letter.
func (s *site) handleLetters() {
	s.book(payment("corrected", "captured", "corrected", 10.5), payment("follower", "refunded", "corrected", 250),
		payment("discarded", "refunded", "never", 1), payment("redacted", "captured", "card", `"4111 1111"`))
	s.until("waiting")
	fixed := testkit.File(s.t, payment("corrected", "captured", "corrected", 1050))
	s.command("dlq", "replay", s.openLetter("corrected"), "--event", fixed, "--note=it was in dollars")
	s.command("dlq", "discard", s.openLetter("discarded"), "--note=a test event")
	s.command("dlq", "discard", s.openLetter("redacted"), "--redact", "--note=it holds a card number")
	s.command("dlq", "note", s.openLetter("invalid"), "asked the producer")
}

// checkTheBooksHaveEverything keeps the test from passing on books that have less in them than it means to try.
func (s *site) checkTheBooksHaveEverything() {
	for id, outcome := range map[string]string{
		"captured": "applied", "duplicate": "duplicate", "rejected": "rejected", "ignored": "ignored", "waiting": "waiting",
		"invalid": "dead", "discarded": "discarded", "corrected": "applied", "follower": "applied", "bulk2": "applied",
		"overdrawn": "applied", "posted": "applied",
	} {
		s.expect(id, outcome)
	}
	reasons := map[string]bool{}
	for _, letter := range s.letters("open") {
		reasons[text(letter, "reason")] = true
	}
	testkit.Equal(s.t, "the reasons of open letters", slices.Sorted(maps.Keys(reasons)), []string{
		"changed", "conflict", "exceeds", "insufficient_funds", "invalid", "malformed", "mismatch", "out_of_order",
		"storage", "too_large", "unknown_type",
	})
	types := testkit.Value[int](s.DB, `SELECT count(DISTINCT type) FROM events WHERE outcome = 'applied'`)
	testkit.Equal(s.t, "types that were applied", types, 16)
	testkit.Equal(s.t, "entries of the repair", len(list(s.get("/v1/events/repaired"), "entries")), 3)
	testkit.Equal(s.t, "there is a full stretch", s.DB.Count("stretches") > 0, true)
}
