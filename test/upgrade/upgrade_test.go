package upgrade

import (
	"net/http"
	"slices"
	"testing"

	"ledger/test/testkit"
)

func TestTodayTakesOverTheBooksOfARelease(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := install(t, r)
		s.writeBooks()
		writes := s.runWrites("released")
		recorded := &recording{site: s}
		recorded.recordAPI()
		recorded.recordCommands()
		flags, routes, series, relaySeries := s.flags(), s.routes(), s.metrics(s.service), s.relayMetrics()
		recorded.checkEveryCommandIsRun(flags, writes)
		for _, name := range []string{ // help and metrics are still read as they are meant to be
			"ledger dlq replay --dry-run", "ledger gaps acknowledge --note", "ledger serve $LEDGER_TOPIC",
			"ledger_consumer_lag{topic}",
		} {
			testkit.Equal(t, name+" was found", slices.Contains(slices.Concat(flags, series), name), true)
		}
		head := s.verify()
		s.service.Stop()
		plan, rows, published := s.planRewind(), s.storedRows(), s.published()
		if t.Failed() {
			t.Fatal("the release's books were not made and recorded as this test means them to be")
		}
		t.Logf("recorded %d replies", len(recorded.questions))

		// Corrected rules add a step to the audit trail, so they come after the replies are compared.
		s.upgrade("--keep-rules")
		testkit.Equal(t, "the files and row versions of the large tables", s.storedRows(), rows)
		report(t, "rewind", s.compare("ledger rewind --json", plan, s.planRewind(), nil))
		s.servePatiently()
		report(t, "replies", recorded.askAgain())
		report(t, "flags", gone(flags, s.flags()))
		report(t, "routes", gone(routes, s.routes()))
		report(t, "metrics", gone(series, s.metrics(s.service)))
		report(t, "the relay's metrics", gone(relaySeries, s.relayMetrics()))
		s.upgrade()
		testkit.Equal(t, "the head", s.verify(head), head)
		s.checkARewindChangesNothing()
		testkit.Equal(t, "entries and dead letters published", s.published(), published.withActions(2))

		s.finishWorkInFlight()
		for name, today := range s.runWrites("today") {
			report(t, "writes", s.compare(name, writes[name], today, looseWrite))
		}
		s.verify(head)
	})
}

// storedRows changes if a table that grows with the traffic is rewritten, or any of its rows is updated. On real books
// a migration that does so would hold up booking for hours.
func (s *site) storedRows() map[string]string {
	rows := map[string]string{}
	for _, table := range []string{"journal", "stretches", "pages", "events", "ignored", "payments", "letters", "history"} {
		rows[table] = testkit.Value[string](s.DB, `SELECT concat_ws(' ', pg_relation_filenode('`+table+`'), count(*),
			md5(string_agg(ctid::text || xmin::text, ' ' ORDER BY ctid))) FROM `+table)
	}
	return rows
}

// messages counts what subscribers were sent.
type messages struct{ Downstream, Dead int }

func (s *site) published() messages {
	return messages{len(s.ReadTopic(s.downstream())), len(s.ReadTopic(s.Topic + ".dlq"))}
}

// withActions adds operators' actions, such as new rules and a rewind, which go downstream.
func (m messages) withActions(count int) messages { return messages{m.Downstream + count, m.Dead} }

// checkARewindChangesNothing shows that today's binary knows each record by the digests that the release stored.
func (s *site) checkARewindChangesNothing() {
	before := s.DB.Fingerprint()
	s.rewind()
	s.servePatiently()
	testkit.Equal(s.t, "the tables after a rewind", s.DB.Fingerprint(), before)
}

func (s *site) finishWorkInFlight() {
	s.book(
		payment("late", "captured", "late", 500),
		payment("uncaptured", "captured", "uncaptured", 500),
		event("new_refund", "payment.refunded", `"payment_id":"full","amount":8000`), // all that is left of it
		event("one_too_many", "payment.refunded", `"payment_id":"full","amount":1`),
		payment("new_key", "captured", "full", 10000, `"fee":320,"reference":"ch_1"`),
		event("new_payout_key", "payout.sent", payout, `"amount":4000,"fee":25`),
		payment("never", "captured", "never", 500),
		payment("discarded", "refunded", "never", 1),
	)
	s.call(http.MethodPost, "/v1/dlq/"+s.openLetter("storage")+"/replay", "{}")
	for id, outcome := range map[string]string{
		"waiting": "applied", "out_of_order": "applied", "storage": "applied", "new_refund": "applied",
		"one_too_many": "waiting", "new_key": "duplicate", "new_payout_key": "duplicate", "discarded": "discarded",
	} {
		s.expect(id, outcome)
	}
	refund := list(s.get("/v1/events/new_refund"), "entries")
	// The merchant and the processor come from the payment that the release stored.
	report(s.t, "the new refund", broken("entries", parse(s.t, `[{"lines": [
		{"account": "liabilities:merchants:cafe", "currency": "USD", "debit": 8000},
		{"account": "assets:receivable:adyen", "currency": "USD", "credit": 8000}]}]`), refund, nil))

	s.call(http.MethodPost, "/v1/dlq/"+s.openLetter("changed")+"/replay", `{"note":"they were cents"}`)
	entries := list(s.get("/v1/events/changed"), "entries")
	if len(entries) != 3 || text(entries[1], "reverses") != text(entries[0], "seq") {
		s.t.Errorf("the repair did not reverse the released entry and book another: %v", entries)
	}
	repaired := s.get("/v1/payments/changed")
	testkit.Equal(s.t, "the repaired totals", []string{text(repaired, "captured"), text(repaired, "fees")}, []string{"30", "2"})
}
