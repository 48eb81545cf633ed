package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"ledger/api"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestSendKeysEachLineAndTakesFilesAsSaved(t *testing.T) {
	w := world(t, 1)
	lines := []string{
		payment("e1", "captured", "p1", 70), "", `  {"id":"e2","type":"payout.sent","payout_id":"o1","merchant_id":"m1","currency":"USD","amount":5}`,
		`{"id":"e3","type":"transfer","from":"m1","to":"m10","currency":"USD","amount":5}`, `{"id":"e4","type":"journal.posted"}`,
	}
	w.Run("send", testkit.File(t, lines[0]+"\n\n{\n")).Expect(t, 1, "line 3", "nothing was sent")
	w.Run("send", "--topic=no-such-topic", testkit.File(t, lines[0])).Expect(t, 1, "does not exist")
	w.Run("send", testkit.File(t, "\uFEFF"+strings.Join(lines, "\r\n"))).Expect(t, 0, "Sent 4 events", "line 5 will be a dead letter")

	var keys []string
	for _, record := range w.ReadTopic(w.Topic) {
		keys = append(keys, string(record.Key))
	}
	testkit.Equal(t, "keys", keys, []string{"p1", "o1", "m1", "e4"})
	service := w.Serve()
	service.Drain()
	if said := service.Run("", "balance", "liabilities:merchants:m1").Expect(t, 0, "m1 USD 0.10 0.70 0.60"); strings.Contains(said.Stdout, "m10") {
		t.Error(said.Stdout)
	}
	service.Run("", "balance", "liab", "--json").Expect(t, 0, `"balance": 60`, `"balance": 5`, `"seq": 3`)
	service.Run("", "status").Expect(t, 0, "Lag 0", "Dead letters 1")
}

func TestExitStatuses(t *testing.T) {
	t.Parallel()
	run := func(args ...string) testkit.Output { return testkit.Run(t, testkit.Command(t, args...)) }
	run("--help").Expect(t, 0, "serve")
	run("serve").Expect(t, 2, "--database-url")
	run("serve", "--database-url=x", "--batch-size=0").Expect(t, 2, "--batch-size")
	run("verify", "--database-url=").Expect(t, 2, "--database-url is empty")
	run("help", "dlq").Expect(t, 0, "discard")
	run("dlq", "replay").Expect(t, 2, "--all")
	run("status", "--url", fmt.Sprint("127.0.0.1:", local.FreePort())).Expect(t, 1, "no ledger answers")
	if said := run("migrate", "--database-url=postgres://me:hunter2%zz@127.0.0.1/x").Expect(t, 1, "percent-encoded"); strings.Contains(said.Stderr, "hunter2") {
		t.Error(said.Stderr)
	}
}

func TestMigrate(t *testing.T) {
	w := world(t, 1)
	w.DB = testkit.EmptyDatabase(t, testkit.SharedPostgres(t))
	w.Run("serve", "--http-addr=127.0.0.1:0").Expect(t, 1, "run `ledger migrate`")

	// Start from the state that a killed first migration leaves, and then run two migrations at once.
	w.DB.Do(`CREATE TABLE schema_migrations (version bigint PRIMARY KEY, dirty boolean NOT NULL); INSERT INTO schema_migrations VALUES (1, true)`)
	var both sync.WaitGroup
	for _, command := range []*exec.Cmd{w.Command("migrate"), w.Command("migrate")} {
		both.Go(func() {
			if said, err := command.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, said)
			}
		})
	}
	both.Wait()
	w.Serve().Stop()

	w.DB.Do(`UPDATE schema_migrations SET version = 99`)
	w.Run("migrate").Expect(t, 1, "run a newer ledger")
}

func TestDev(t *testing.T) {
	t.Parallel()
	dir, kafkaAddress, postgresPort := t.TempDir()+"/a folder", fmt.Sprint("127.0.0.1:", local.FreePort()), local.FreePort()
	dev := func(args ...string) *exec.Cmd {
		return testkit.Command(t, append([]string{"dev", "--dir", dir, "--kafka-addr", kafkaAddress, fmt.Sprint("--postgres-port=", postgresPort)}, args...)...)
	}
	postgresIsGone := func() bool {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", postgresPort))
		return err == nil && listener.Close() == nil
	}

	// Each of these settings for some other Postgres would stop this one, or its client.
	first := dev("--demo")
	first.Env = append(first.Env, "PGPASSWORD=other", "PGOPTIONS=-c default_transaction_read_only=on", "PGSERVICE=other",
		"PGTARGETSESSIONATTRS=standby", "PGCHANNELBINDING=require", "PGDATESTYLE=other", "PGCLIENTENCODING=other")
	demo := testkit.Start(t, first).Ready()
	status := demo.Drain()
	testkit.Equal(t, "the demo's entries and dead letters", []int64{status.Seq, status.DlqDepth}, []int64{7, 1})
	if !strings.Contains(demo.Said(), "curl "+demo.URL+"/v1/balances") {
		t.Error(demo.Said())
	}
	testkit.Run(t, dev("--http-addr=127.0.0.1:0")).Expect(t, 1, kafkaAddress+" is already in use", "--kafka-addr")
	testkit.Run(t, dev("--demo", "--http-addr=127.0.0.1:0", "--kafka-addr=127.0.0.1:0", "--postgres-port=0")).Expect(t, 1, "another `ledger dev`")
	demo.End(syscall.SIGINT)
	testkit.Equal(t, "a clean exit that leaves nothing behind", []bool{demo.ProcessState.Success(), postgresIsGone()}, []bool{true, true})

	market := testkit.Start(t, dev("--marketplace")).Ready()
	if status := market.Drain(); status.DlqDepth > 0 || status.Seq < 300 {
		t.Errorf("the marketplace has %d entries and %d dead letters", status.Seq, status.DlqDepth)
	}
	market.Run("", "merchant", "florist").Expect(t, 0, "AVAILABLE ON", "pending", "reserved")
	market.Run("", "payouts", "show", "po_bakery_2").Expect(t, 0, "payment.released order-10")
	market.Stop()

	for i := range int64(2) {
		plain := testkit.Start(t, dev()).Ready()
		testkit.Run(t, testkit.Command(t, "send", "--kafka-brokers", kafkaAddress, testkit.File(t, capture(fmt.Sprint("e", i), 5)))).Expect(t, 0)
		plain.Until("the event is booked", func(s api.Status) bool { return s.Seq > i })
		testkit.Equal(t, "balances apart from the demo's", plain.Balances(), map[string]int64{m1: 5 + 5*i, "assets:receivable USD": 5 + 5*i})
		testkit.Equal(t, "gaps", plain.Drain().Gaps, int64(0))
		plain.Stop()
	}

	testkit.Check(t, os.Remove(dir+"/dev/postgres/pgpass"))
	if said := testkit.Run(t, dev("--http-addr=127.0.0.1:0")).Expect(t, 1, "password authentication failed"); strings.Contains(said.Stderr, "deadline") {
		t.Error("it waited for a refused login to succeed:", said.Stderr)
	}
}
