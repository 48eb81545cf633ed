package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"ledger/api"
	"ledger/internal/finance/financials"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func on(moment, event string) string {
	return strings.Replace(event, "{", `{"occurred_at":"`+moment+`",`, 1)
}

func manual(id, debited string, amount int) string {
	return fmt.Sprintf(`{"id":%q,"type":"journal.posted","memo":"an accrual","currency":"USD","lines":[`+
		`{"account":%q,"debit":%d},{"account":"liabilities:accrued","credit":%[3]d}]}`, id, debited, amount)
}

func audit(service *testkit.Instance) (steps []string) {
	for _, step := range testkit.Get[api.StepList](service, "/v1/audit").Items {
		if step.Action != "apply_rules" {
			steps = append([]string{step.Actor + " " + step.Action}, steps...)
		}
	}
	return steps
}

func TestAMonthClosesOnlyWhenItsChecklistIsClear(t *testing.T) {
	w := world(t, 1)
	w.Publish(on("2026-03-31T23:30:00+02:00", capture("march", 100)), on("2026-03-31T22:00:00Z", capture("april", 200)),
		on("2026-03-10", capture("bad", 1.5)), on("2026-04-10", capture("later", 1.5)),
		on("2026-03-20", `{"id":"a","type":"processor.adjusted","processor":"acme","currency":"USD","amount":7}`))
	service := w.Serve("--books-time-zone=Europe/Paris")
	service.Drain()
	run := func(status int, command string, phrases ...string) {
		t.Helper()
		service.Run("", strings.Fields(command)...).Expect(t, status, phrases...)
	}
	run(3, "close 2026-03", "Lag clear", "Dead letters 1 to correct", "Suspense -0.07 USD", "is not closed")
	run(2, "close 2026-03 --force", "needs --note")
	testkit.Call[api.Problem](service, http.StatusConflict, http.MethodPost, "/v1/periods/2026-03/close", "")
	testkit.Call[api.Problem](service, http.StatusBadRequest, http.MethodPost, "/v1/periods/2026-03/close", `{"force":true}`)
	run(0, "close 2026-03 --force --note=known --dry-run")
	run(1, "close "+time.Now().AddDate(0, 0, 2).Format("2006-01")+" --force --note=early", "has not ended")
	testkit.Equal(t, "closes so far", w.DB.Count("closes"), 0)

	run(0, "close 2026-03 --force --note=known", "Closed by local, through entry 3")
	closed := testkit.Get[api.Period](service, "/v1/periods/2026-03")
	testkit.Equal(t, "the close", fmt.Sprint(closed.EndsAt, closed.Forced),
		"2026-03-31 22:00:00 +0000 UTC [dead letters (1 to correct, replay or discard) suspense (-0.07 USD at the month's end)]")
	w.Run("verify", "--expect", fmt.Sprint(closed.Seq, ":", closed.Hash)).Expect(t, 0)
	run(0, "balance --period 2026-03 liabilities", "m1 USD 0.00 1.00")
	run(0, "balance --through 2026-04-01 liabilities", "m1 USD 0.00 3.00 3.00")
	run(0, "balance --effective-at 2026-03-31 liabilities", "No balances")
	run(1, "balance --period 2026-03 --at 2026-03-31", "one or the other")
	run(1, "close 2026-03", "already closed")
	run(1, "close 2026-02", "already closed, with 2026-03")
	run(1, "close 2026-05 --force --note=skip", "close 2026-04 first")

	// The API refuses a manual entry there. The topic takes it, and it counts in April.
	service.Run(on("2026-03-31", manual("j1", "expenses:audit", 500)), "post", "-", openAccounts).Expect(t, 1, "closed through 2026-03: date it 2026-04-01 or later")
	service.Run(on("2026-04-01", manual("j1", "expenses:audit", 500)), "post", "-", openAccounts).Expect(t, 0, "applied", "expenses:audit 5.00 USD")
	posted := testkit.Get[api.Event](service, "/v1/events/j1")
	testkit.Equal(t, "a journal", fmt.Sprint(posted.OccurredAt, " ", posted.PostedBy, " ", posted.Memo), "2026-03-31 22:00:00 +0000 UTC local an accrual")
	w.Publish(on("2026-03-15", manual("j2", "expenses:audit", 40)))
	service.Drain()
	run(0, "report income --period 2026-03", "closed", "no lines")
	run(0, "report roll-forward --period 2026-04", "journal.posted 5.00", "journal.posted (late) 0.40")
	run(0, "late --period 2026-03", "j2 expenses:audit 0.40 USD")
	run(0, "export late --period 2026-03", "expenses:audit,USD,0.40,,2026-04-01,true")
	run(1, "late --period 2026-04", "is not closed")
	run(0, "export statement liabilities:merchants:m1 --period 2026-04", ",,,opening balance,,,,,,liabilities:merchants:m1,USD,,1.00,1.00,2026-04-01,",
		"USD,,2.00,3.00,2026-04-01,false")
	run(0, "export trial-balance --period 2026-04 --prefix liabilities:m", "balance,opening,period_debits,period_credits liabilities:merchants:m1,USD,0.00,3.00,3.00,1.00,0.00,2.00")

	run(0, "close 2026-04 --force --note=known")
	service.Run(on("2026-04-01", manual("j1", "expenses:audit", 500)), "post", "-", openAccounts).Expect(t, 0, "applied")
	service.Run(on("2026-05-01", manual("j1", "expenses:audit", 501)), "post", "-", openAccounts).Expect(t, 1, "conflict")
	run(1, "reopen 2026-03 --note=wrong", "which is 2026-04")
	run(0, "reopen 2026-04 --note=wrong")
	run(0, "reopen 2026-03 --note=wrong")
	run(0, "report income --period 2026-03", "open", "expenses:audit 0.40")
	run(0, "close 2026-03 --force --note=again")
	run(0, "report income --period 2026-03", "closed", "expenses:audit 0.40")
	run(0, "periods", "2026-04 open", "2026-03 closed by force local")
	testkit.Equal(t, "the audit trail", audit(service),
		[]string{"local close", "local post", "unknown post", "local close", "local reopen", "local reopen", "local close"})

	service.Stop()
	w.Run("serve", "--books-time-zone=UTC", "--http-addr=127.0.0.1:0").Expect(t, 2, "closed in Europe/Paris")
	testkit.Equal(t, "the zone without the flag", testkit.Get[api.PeriodList](w.Serve(), "/v1/periods").TimeZone, "Europe/Paris")
}

// everyFile gives all that can be asked of a month, also what is not stored at its close.
func everyFile(t *testing.T, service *testkit.Instance, month string) map[string]string {
	paths := []string{
		"reports/roll-forward?depth=3", "reports/balance-sheet?depth=1", "exports/journal?", "exports/journal?format=hledger", "exports/trial-balance?",
		"exports/statement?account=assets:receivable", "balances?", "trial-balance?", "merchants/m1/statement?format=csv",
	}
	for _, kind := range financials.Kinds {
		for _, format := range []string{"json", "csv", "xlsx"} {
			paths = append(paths, "reports/"+kind.Name+"?format="+format)
		}
	}
	files := map[string]string{}
	for _, path := range paths {
		route, parameter, _ := strings.Cut(path, "?")
		query := map[string]string{"period": month}
		if name, value, has := strings.Cut(parameter, "="); has {
			query[name] = value
		}
		reply, err := service.Bytes(t.Context(), http.MethodGet, "/v1/"+route, query, nil)
		testkit.Check(t, err)
		files[path] = string(reply)
	}
	return files
}

func TestAClosedMonthsReportsNeverChange(t *testing.T) {
	w := world(t, 1)
	w.Publish(on("2026-02-20", capture("e0", 50)), on("2026-03-05", capture("e1", 100)), on("2026-03-06", capture("e2", 200)),
		on("2026-03-09", payment("s2", "settled", "pay_e2", 200)), on("2026-04-02", capture("e3", 400)))
	service := w.Serve()
	service.Drain()
	service.Run("", "close", "2026-03").Expect(t, 0)
	february, march := everyFile(t, service, "2026-02"), everyFile(t, service, "2026-03")
	unchanged := func(after string) {
		t.Helper()
		service.Drain()
		testkit.Equal(t, "February after "+after, everyFile(t, service, "2026-02"), february)
		testkit.Equal(t, "March after "+after, everyFile(t, service, "2026-03"), march)
	}

	w.Publish(on("2026-03-07", capture("late", 800)), on("2026-03-08", payment("s1", "settled", "pay_e1", 100)),
		on("2026-02-21", `{"id":"r","type":"journal.reversed","reverses":"e0"}`), on("2026-01-01", payment("i", "imported", "old", `9,"unsettled":9`)))
	unchanged("late events")

	service.Stop()
	w.Run("rewind", "--since=7d").Expect(t, 0)
	service = w.Serve("--amount-unit=major")
	unchanged("a restart and a rewind")
	service.Run("", "dlq", "replay", "--reason=changed", "--yes").Expect(t, 0)
	testkit.Equal(t, "the repaired balance", service.Balances()["liabilities:merchants:m1 USD"], int64(150000))
	unchanged("a repair")

	w.Run("rules", "apply", testkit.File(t, "extends: standard\naccounts: {receivable: 'assets:owed:{processor?}', merchant: 'liabilities:sellers:{merchant_id}'}")).Expect(t, 0)
	unchanged("new rules")

	w.Run("verify", "--amount-unit=major").Expect(t, 0)
	w.DB.Do(`ALTER TABLE closed_reports DISABLE TRIGGER ALL; UPDATE closed_reports SET lines = replace(lines, '350', '351')`)
	w.Run("verify").Expect(t, 3, "the stored balance-sheet of 2026-03")
}

func TestACloseThatRacesWithBookingLosesNothing(t *testing.T) {
	w := world(t, 3)
	service := w.Serve("--batch-size=20")
	stream, closing := traffic.Stream(3, traffic.Mix{}), make(chan struct{})
	var sent int64
	var producer sync.WaitGroup
	producer.Go(func() {
		for last := false; !last; {
			select {
			case <-closing:
				last = true
			default:
			}
			w.PublishTraffic(func() traffic.Event {
				e := stream()
				e.OccurredAt, sent = time.Date(2026, 3, 15, 0, 0, 0, 0, time.UTC), sent+e.Amount
				return e
			}, 20, nil)
		}
	})
	service.Until("booking has begun", func(s api.Status) bool { return s.Seq > 100 })
	var closers sync.WaitGroup
	var statuses [3]int
	for i := range statuses {
		closers.Go(func() {
			statuses[i], _ = service.Request(http.MethodPost, "/v1/periods/2026-03/close", `{"force":true,"note":"busy"}`)
		})
	}
	closers.Wait()
	march := reportOf(service, "roll-forward", "period=2026-03")
	close(closing)
	producer.Wait()
	service.Drain()

	testkit.Equal(t, "one of three closes", statuses[0]+statuses[1]+statuses[2], http.StatusOK+2*http.StatusConflict)
	const key = "assets:receivable USD payment.captured"
	inMarch, late := partsOf(march)[key], partsOf(reportOf(service, "roll-forward", "period=2026-04"))[key+" late"]
	if inMarch == 0 || late == 0 || inMarch+late != sent {
		t.Errorf("March has %d and April %d, of %d", inMarch, late, sent)
	}
	testkit.Equal(t, "March, computed again", partsOf(reportOf(service, "roll-forward", "period=2026-03&depth=3"))[key], inMarch)
	w.Run("verify").Expect(t, 0)
}

func TestVerifyCanStartFromTheLastClose(t *testing.T) {
	w := world(t, 1)
	stream := traffic.Stream(5, traffic.Mix{Lifecycle: true, Merchants: 5})
	w.PublishTraffic(stream, 1500, nil)
	service := w.Serve()
	service.Drain()
	service.Run("", "close", "2026-03").Expect(t, 0)
	closed := testkit.Get[api.Period](service, "/v1/periods/2026-03")
	w.Run("verify", "--since=close").Expect(t, 0, "Events 0")
	w.PublishTraffic(stream, 1500, nil)
	service.Drain()
	w.Run("verify", "--since=close").Expect(t, 0, fmt.Sprint("sound after entry ", closed.Seq), "Receivable equals")
	w.Run("verify", "--since", fmt.Sprint(closed.Seq, ":", closed.Hash)).Expect(t, 0)
	w.Run("verify", "--since", fmt.Sprint(closed.Seq+1, ":", closed.Hash)).Expect(t, 3, "was rewritten")
	w.Run("verify", "--since=yesterday").Expect(t, 2, "give close")

	service.Stop()
	w.DB.Do(`ALTER TABLE journal DISABLE TRIGGER ALL; ALTER TABLE pages DISABLE TRIGGER ALL`)
	recent := fmt.Sprint(closed.Seq + 5)
	for change, fault := range map[string]string{
		`UPDATE journal SET occurred_at = occurred_at ± interval '1 second' WHERE seq = ` + recent:                                    "hash chain",
		`UPDATE balances SET credits = credits ± 1 WHERE account = 'revenue:fees'`:                                                    `the balance of 'revenue:fees'`,
		`UPDATE pages SET amounts[1] = amounts[1] ± 1 WHERE seqs[1] > ` + recent:                                                      "the statement of",
		`UPDATE payments SET captured = captured ± 1 WHERE number IN (SELECT payment_number FROM journal WHERE seq > ` + recent + `)`: "the totals of payment",
	} {
		w.DB.Do(strings.ReplaceAll(change, "±", "+"))
		w.Run("verify", "--since=close").Expect(t, 3, fault)
		w.DB.Do(strings.ReplaceAll(change, "±", "-"))
	}
	w.DB.Do(`UPDATE journal SET occurred_at = occurred_at + interval '1 second' WHERE seq = 1`)
	w.Run("verify", "--since=close").Expect(t, 0)
	w.Run("verify").Expect(t, 3, "entry 1")
}

func TestAgeCountsFromWhenThingsOccurred(t *testing.T) {
	w := world(t, 1)
	service := w.Serve()
	now := time.Now().Truncate(time.Second)
	ago := func(text string, span time.Duration) string { return dated(text, now.Add(-span)) }
	const day = 24 * time.Hour
	for _, event := range []string{
		ago(capture("e1", 100), 8*day), ago(payment("r", "refunded", "pay_e1", 30), 2*time.Hour), ago(payment("s", "settled", "pay_e1", 100), 6*day),
		ago(capture("older", 5), 3*day+time.Second), ago(capture("younger", 7), 3*day-10*time.Minute),
	} {
		w.Publish(event)
		service.Drain()
	}
	list := testkit.Get[api.UnsettledList](service, "/v1/payments")
	testkit.Equal(t, "the refund's time", list.Items[2].UnsettledSince, now.Add(-2*time.Hour))
	var totals []string
	for _, total := range list.Totals {
		totals = append(totals, fmt.Sprint(total.AgeDays, ": ", total.Unsettled))
	}
	testkit.Equal(t, "by age", totals, []string{"3: 5", "1: 7", "0: -30"})
}

func TestFilesAreReadInTheDaysOfTheBooks(t *testing.T) {
	w := world(t, 1)
	w.Publish(on("2026-09-30", capture("e1", 100)))
	service := w.Serve("--books-time-zone=Europe/Paris")
	service.Drain()
	report := testkit.File(t, "payment_id,type,amount,currency,date\npay_e1,capture,1.00,USD,2026-10-01\n")
	service.Run("", "reconcile", report, "--emit").Expect(t, 0, `"occurred_at":"2026-09-30T22:00:00Z"`)

	// What is posted to the bank on the day after a statement is no part of it.
	w.Publish(on("2026-10-03", manual("j1", "assets:bank:main", 500)))
	service.Drain()
	statement := ":20:S1\n:25:main\n:28C:1\n:60F:C261001USD0,00\n:62F:C261002USD0,00\n"
	service.Run("", "import", testkit.File(t, statement), "--bank-account=main").Expect(t, 0)
}
