package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"ledger/test/testkit"
)

// dump takes a dump of the service's database. What it returns restores that into a new one.
func (p paymentService) dump(t *testing.T) (restore func() paymentService) {
	server, file := testkit.SharedPostgres(t), t.TempDir()+"/dump"
	testkit.Run(t, exec.Command(server.Program("pg_dump"), "--format=custom", "--file", file, p.URL)).Expect(t, 0)
	return func() paymentService {
		db := testkit.EmptyDatabase(t, server)
		testkit.Run(t, exec.Command(server.Program("pg_restore"), "--dbname", db.URL, file)).Expect(t, 0)
		return paymentService{db, t}
	}
}

// relayAll publishes the rows, and returns the relay's log.
func (p paymentService) relayAll(w *testkit.World, args ...string) string {
	p.t.Helper()
	relay := p.relay(w, args...)
	testkit.Eventually(p.t, "the rows are published", func() bool {
		select {
		case <-relay.Exited:
			p.t.Fatal(relay.Said())
		default:
		}
		return strings.Contains(relay.Said(), `"relaying"`) && p.Count("outbox WHERE published IS NOT TRUE") == 0
	})
	relay.Stop()
	return relay.Said()
}

// refusal returns the message of a relay that must not start.
func (p paymentService) refusal(w *testkit.World, args ...string) string {
	p.t.Helper()
	relay := p.relay(w, args...)
	testkit.Eventually(p.t, "the relay exits", func() bool {
		if strings.Contains(relay.Said(), `"relaying"`) {
			p.t.Fatal("the relay started: ", relay.Said())
		}
		select {
		case <-relay.Exited:
			return true
		default:
			return false
		}
	})
	testkit.Equal(p.t, "exit status", relay.ProcessState.ExitCode(), 1)
	return relay.Said()
}

func find(t *testing.T, pattern, text string) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("%s is not in:\n%s", pattern, text)
	}
	return match[1]
}

func TestARestoredOutboxIsRefusedUntilItsSourceIsGiven(t *testing.T) {
	w, payments := world(t, 1), newPaymentService(t)
	payments.Do(`COMMENT ON TABLE outbox IS 'Our team''s events.'`)
	source := find(t, `"source":"(.*?)"`, payments.relayAll(w))
	payments.add("payment.captured", row("p1", 1))
	payments.add("payment.captured", capture("e2", 10))
	restore := payments.dump(t)
	payments.relayAll(w)

	restored := restore()
	said := restored.refusal(w)
	testkit.Equal(t, "the source to pass", find(t, `pass --source (\S+) from now on`, said), source)
	restored.relayAll(w, "--source", source)
	w.Serve().Drain()
	testkit.Equal(t, "records and balance", []int64{int64(len(w.ReadTopic(w.Topic))), w.DB.Balances()[m1]}, []int64{4, 11})
	restored.refusal(w) // the flag must stay

	fresh := find(t, `start once with --source (\S+)`, said)
	find(t, `(--source changes)`, restored.relayAll(w, "--source", fresh))
	restored.relayAll(w)
	testkit.Equal(t, "the comment", testkit.Value[string](restored.Database, `SELECT obj_description('outbox'::regclass)`),
		"Our team's events.\nledger relay source: "+fresh)

	payments.Do(`ALTER TABLE outbox RENAME TO renamed; CREATE VIEW outbox AS SELECT * FROM renamed`)
	testkit.Equal(t, "the source after a rename", find(t, `pass --source (\S+)`, payments.refusal(w, "--table=renamed")), source)
	payments.relayAll(w, "--source", "it's ours")
	find(t, `(pass --source 'it'\\''s ours' from)`, payments.refusal(w))
}

func TestARestoredOutboxIsNoticedWithoutARecordOfItsSource(t *testing.T) {
	w, payments, server := world(t, 1), newPaymentService(t), testkit.SharedPostgres(t)
	role, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	payments.Do(`GRANT SELECT, UPDATE ON outbox TO ` + role.Name)
	asRole := func(p paymentService) string { return "--database-url=" + role.URL(server.Port, p.Name) }

	payments.Do(`INSERT INTO outbox (published, published_at) VALUES (true, '2026-01-01'), (true, '2026-01-02')`)
	payments.relayAll(w, asRole(payments)) // a backfill is no restore
	payments.add("payment.captured", row("p1", 1))
	w.Binary = testkit.Released(t, "5429483")
	source := find(t, `"source":"(.*?)"`, payments.relayAll(w, asRole(payments)))
	w.Binary = ""
	payments.add("payment.captured", row("p2", 10))
	restore := payments.dump(t)
	log := payments.relayAll(w, asRole(payments))
	testkit.Equal(t, "the source that the released relay had", find(t, `"source":"(.*?)"`, log), source)

	restored := restore()
	find(t, `(published rows were copied here)`, restored.refusal(w, asRole(restored)))
	restored.relayAll(w, asRole(restored), "--source", source)
	w.Serve().Drain()
	testkit.Equal(t, "balance", w.DB.Balances()[m1], int64(11))

	payments.Do(strings.ReplaceAll(find(t, `As the table's owner: (COMMENT .*?')"`, log), `\"`, `"`))
	restored = payments.dump(t)()
	testkit.Equal(t, "the source to pass", find(t, `pass --source (\S+) from now on`, restored.refusal(w, asRole(restored))), source)
}
