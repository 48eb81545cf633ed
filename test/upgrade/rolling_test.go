package upgrade

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"ledger/test/testkit"
)

func TestAReleaseGoesOnBookingThroughTheMigration(t *testing.T) {
	eachRelease(t, func(t *testing.T, r release) {
		s := install(t, r)
		released := s.Binary
		if s.Binary = ""; s.schema() > r.schema+1 {
			t.Skip("a binary runs only on its own schema and the next")
		}
		s.Binary = released
		// The instance first does some of everything, so that it holds statements prepared for the old schema.
		s.serve(s.reading()...)
		s.book(chaos(2, 200)...)
		s.until("waiting")
		head := s.verify()

		s.upgrade("--keep-rules")
		s.book(slices.Concat(everyType, refused)...)
		s.until("waiting")
		testkit.Equal(t, "the release's readiness", s.request(http.MethodGet, "/readyz", "").status, http.StatusOK)
		s.call(http.MethodPost, "/v1/dlq/"+s.openLetter("invalid")+"/replay",
			`{"event":`+payment("invalid", "captured", "fraction", 750)+`}`)
		for _, id := range []string{"captured", "settled", "imported", "returned", "journal", "overdrawn", "invalid"} {
			s.expect(id, "applied")
		}
		testkit.Equal(t, "events that Postgres refused", text(s.get("/v1/dlq/summary?reason=storage"), "count"), "0")
		head = s.verify(head)
		s.checkARewindChangesNothing() // today's binary takes over here

		// Rolling back is only starting the release again.
		s.book(payment("by_today", "captured", "by_today", 500))
		s.service.Stop()
		s.Binary = released
		s.servePatiently()
		s.book(payment("rolled_back", "refunded", "by_today", 500))
		s.expect("rolled_back", "applied")
		s.Binary = ""
		s.verify(head)
	})
}

func TestAReleaseIsStoppedByRulesThatItCannotRead(t *testing.T) {
	t.Parallel()
	s := install(t, releases[0])
	s.servePatiently()
	s.book(payment("before", "captured", "before", 500))
	const files = `SELECT json_object_agg(relname, relfilenode) FROM pg_class WHERE relnamespace = 'public'::regnamespace AND oid::bigint <= $1`
	newest := testkit.Value[int64](s.DB, `SELECT max(oid)::bigint FROM pg_class`)
	before := testkit.Value[map[string]string](s.DB, files, newest)

	s.Binary = ""
	s.Run("migrate").Expect(t, 0) // without --grant-to, the serving role must still get what it needs
	testkit.Equal(t, "the files of tables and indexes, which a rewrite would replace", testkit.Value[map[string]string](s.DB, files, newest), before)
	s.Publish(payment("after", "captured", "after", 700), "poison")
	testkit.Eventually(t, "the release is refused", func() bool { return strings.Contains(s.service.Said(), "run a newer ledger") })
	testkit.Equal(t, "what the release has stored", []int{s.DB.Count("events"), s.DB.Count("letters")}, []int{1, 0})

	s.service.Stop()
	s.Run("rules", "apply", testkit.File(t, "extends: standard\naccounts: {receivable: 'assets:owed'}")).Expect(t, 0)
	s.servePatiently()
	testkit.Equal(t, "what the new account holds", s.DB.Balances()["assets:owed USD"], int64(700))
	s.verify()
}
