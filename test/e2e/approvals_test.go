package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

// Each secret is its name. Ana has two.
const operators = "--tokens=ana:operator:ana,Ana:operator:ana2,bo:operator:bo,cy:operator:cy"

const openAccounts = "--open=expenses:audit,expenses:audti,liabilities:accrued"

type office struct {
	*testkit.World
	service *testkit.Instance
}

func (o office) as(secret string) *testkit.Instance {
	user := *o.service
	user.Token = secret
	return &user
}

// waiting gives the letter of an event that waits for approval.
func (o office) waiting(id string) string {
	o.T.Helper()
	o.service.Drain()
	e := testkit.Get[api.Event](o.service, "/v1/events/"+id)
	if e.Outcome != ledger.Waiting || e.Reason != ledger.NeedsApproval {
		o.T.Fatalf("%s is %s (%s)", id, e.Outcome, e.Reason)
	}
	return e.LetterID
}

func (o office) approve(secret, id string, status int, phrases ...string) {
	o.T.Helper()
	o.as(secret).Run("", "approve", o.waiting(id)).Expect(o.T, status, phrases...)
}

func TestNoOperatorApprovesTheirOwnEntry(t *testing.T) {
	w := world(t, 1)
	w.Run("serve", "--require-approval", "--tokens=ana:operator:a,ANA:operator:b").Expect(t, 2, "two or more operators")
	o := office{w, w.Serve(operators, "--require-approval")}
	o.service.Token = "cy"
	accrued := func() int64 { return o.service.Balances()["liabilities:accrued USD"] }

	// Through the API.
	o.as("ana").Run(manual("j1", "expenses:audti", 1), "post", "-", openAccounts).Expect(t, 0, "ana wrote this entry", "first to use expenses:audti", "ledger approve")
	o.approve("ana", "j1", 1, "you wrote this entry")
	o.approve("ana2", "j1", 1, "you wrote this entry")
	letter := "/v1/dlq/" + o.waiting("j1")
	testkit.Call[api.Problem](o.as("ana"), http.StatusForbidden, http.MethodPost, letter+"/replay", "")
	testkit.Call[api.Problem](o.as("ana"), http.StatusConflict, http.MethodPost, letter+"/replay", correction(manual("j1", "expenses:audit", 1)))
	o.as("ana").Run("", "dlq", "replay", "--all", "--yes").Expect(t, 0, "matches 0")
	o.as("ana").Run(manual("j1", "expenses:audti", 1), "post", "-", openAccounts).Expect(t, 0, "not booked yet")
	o.as("bo").Run("", "approve").Expect(t, 0, "j1 journal.posted")
	o.as("bo").Run("", "approve", o.waiting("j1"), "--dry-run").Expect(t, 0, "an accrual", "expenses:audti 0.01 USD")
	o.service.Run("", "close", "2026-03", "--dry-run").Expect(t, 0, "Approvals clear")
	testkit.Equal(t, "before approval", fmt.Sprint(accrued(), o.service.CaughtUp().AwaitingApproval, w.DB.Count("outbox")), "0 1 0")
	o.approve("bo", "j1", 0, "applied")
	booked := testkit.Get[api.Event](o.service, "/v1/events/j1")
	testkit.Equal(t, "the entry", booked.PostedBy+" "+booked.ApprovedBy, "ana bo")
	testkit.Equal(t, "the audit trail", audit(o.service), []string{"--require-approval configure", "ana start_replay", "ana post", "bo approve"})

	// Straight to the topic, where a header proves nothing.
	for i, header := range []kgo.RecordHeader{
		{}, {Key: "ledger_posted_by", Value: []byte("bo")}, {Key: "ledger_import", Value: []byte("true")}, {Key: "ce_source", Value: []byte("")},
	} {
		id := fmt.Sprint("import-", strings.Repeat("0", 32), "-moved", i)
		w.PublishRecords(&kgo.Record{Value: []byte(manual(id, "expenses:audit", 10)), Headers: []kgo.RecordHeader{header}})
		o.approve("ana", id, 0, "one more operator must")
		o.approve("ana2", id, 1, "already")
		o.as("ana").Run(manual(id, "expenses:audit", 10), "post", "-", openAccounts).Expect(t, 0, "not booked yet")
		o.approve("ana", id, 1, "you wrote this entry")
		o.approve("cy", id, 0, "applied")
	}
	w.Publish(manual("j2", "expenses:audit", 100))
	o.approve("ana", "j2", 0, "one more")
	o.approve("bo", "j2", 0, "applied")
	testkit.Equal(t, "so far", accrued(), int64(141))

	// As the correction of any letter, and as a reversal that came before its event.
	w.Publish(`{"id":"junk","type":"payment.captured"}`)
	o.as("ana").Run(`{"id":"undo","type":"journal.reversed","reverses":"e1"}`, "post", "-").Expect(t, 1, "out_of_order")
	o.service.Drain()
	o.as("ana").Run(manual("junk", "expenses:audit", 1000), "dlq", "replay", o.service.Letters()[0].ID, "--event=-").Expect(t, 1, "a correction cannot book one")
	w.Publish(capture("e1", 500))
	o.service.Drain()
	o.as("bo").Run("", "dlq", "replay", "--reason=out_of_order", "--yes")
	o.approve("ana", "undo", 1, "you wrote this entry")

	// On an instance without the flag and without tokens, and after the topic is read again.
	o.service.Stop()
	w.Run("rewind", "--since=7d").Expect(t, 0)
	o.service = w.Serve()
	o.approve("", "undo", 1, "needs a token")
	o.service.Run(manual("j3", "expenses:audit", 1000), "post", "-", openAccounts).Expect(t, 0, "two operators must")
	testkit.Equal(t, "the balances", o.service.Balances()["assets:receivable USD"]+accrued(), int64(641))

	o.service.Stop()
	o.service = w.Serve("--require-approval=false")
	o.approve("", "j3", 0, "applied")
	o.service.Run(manual("j4", "expenses:audit", 2000), "post", "-", openAccounts).Expect(t, 0, "applied")
	w.Run("verify").Expect(t, 0)
}

func TestAWriteOffWaitsForApproval(t *testing.T) {
	w := world(t, 1)
	o := office{w, w.Serve(operators, "--require-approval", "--books-time-zone", newYork)}
	o.service.Token = "cy"
	report := testkit.File(t, "payment_id,type,amount,currency,date\nlost,capture,12.00,USD,2026-04-01\n")
	o.as("ana").Run("", "import", report).Expect(t, 3)
	o.service.Run("", "close", "2026-03", "--dry-run").Expect(t, 0, "Differences clear")
	o.service.Run("", "close", "2026-04", "--dry-run").Expect(t, 3, "Differences 1 still open", "Suspense -12.00 USD")

	writeOff := func(status int) {
		t.Helper()
		got, reply := o.as("ana").Request(http.MethodPost, "/v1/differences/1/write-off", `{"account":"revenue:other","note":"never found"}`)
		testkit.Equal(t, string(reply), got, status)
		o.service.Until("it is compared again", func(s api.Status) bool { return s.Importing == 0 })
	}
	letter := func() api.Letter { return testkit.Get[api.LetterList](o.service, "/v1/dlq?state=waiting").Items[0] }
	state := func() string { return testkit.Get[api.Difference](o.service, "/v1/differences/1").State }
	writeOff(http.StatusOK)
	writeOff(http.StatusConflict)
	o.approve("ana", letter().EventID, 1, "you wrote this entry")
	o.as("bo").Run("", "dlq", "discard", letter().ID, "--note=look again").Expect(t, 0)
	testkit.Equal(t, "after a refusal", state(), "open")

	writeOff(http.StatusOK)
	o.approve("bo", letter().EventID, 0, "never found", "applied")
	testkit.Eventually(t, "it is written off", func() bool { return state() == "written_off" })
	testkit.Equal(t, "the books", o.service.Balances(), map[string]int64{"assets:cash USD": 1200, "revenue:other USD": 1200})
	o.service.Run("", "close", "2026-04").Expect(t, 0, "Closed by cy")
}

func TestPostingSaysWhatBecomesOfAnEntry(t *testing.T) {
	w := world(t, 1)
	o := office{w, w.Serve(operators, "--require-approval", "--books-time-zone", newYork)}
	o.service.Token = "cy"
	entry := on("2026-03-31", manual("j1", "expenses:audit", 5))
	post := func(event string) testkit.Output { return o.as("ana").Run(event, "post", "-", openAccounts) }

	o.as("ana").Run(entry, "post", "-").Expect(t, 2, "nothing was ever posted to expenses:audit")
	post(strings.Replace(entry, "occurred_at", "date", 1)).Expect(t, 2, "name it occurred_at")
	post(strings.Replace(entry, "2026", "2206", 1)).Expect(t, 2, "more than a year ahead")
	post(entry).Expect(t, 0, "It will count on 2026-03-31")
	o.as("bo").Run("", "dlq", "discard", o.waiting("j1"), "--note=no").Expect(t, 0)
	post(entry).Expect(t, 1, "Post it under a new id")

	post(strings.Replace(entry, "j1", "j2", 1)).Expect(t, 0)
	o.service.Run("", "close", "2026-03", "--force", "--note=now").Expect(t, 0, "all earlier months too")
	o.approve("bo", "j2", 0, "Counts on 2026-04-01, since its own month is closed")
	o.service.Run("", "late", "--period=2026-03").Expect(t, 0, "2026-03-31 2026-04-01 journal.posted")
	o.service.Run("", "report", "roll-forward", "--from=2026-01-01", "--to=2026-06-30").Expect(t, 0, "journal.posted (late) 0.05")
}

func TestAnApprovedWriteOffIsWatchedForItsEvent(t *testing.T) {
	w := world(t, 1)
	o := office{w, w.Serve(operators, "--require-approval", "--books-time-zone=Europe/Paris")}
	o.service.Token = "cy"
	report := "payment_id,type,amount,currency,date\npay_e1,capture,1.00,USD,2026-04-01\npay_e2,capture,2.00,USD,2026-04-01\n"
	o.as("ana").Run("", "import", testkit.File(t, report)).Expect(t, 3, "1.00 USD 2026-04-01")
	o.as("ana").Run("", "differences", "write-off", "1", "2", "--account=revenue:other", "--note=lost").
		Expect(t, 0, "stays open until another operator approves")
	o.service.Drain()
	letters := testkit.Get[api.LetterList](o.service, "/v1/dlq?state=waiting").Items
	open := func() (kinds []string) {
		for _, d := range testkit.Get[api.DifferenceList](o.service, "/v1/differences").Items {
			kinds = append(kinds, d.Kind)
		}
		return kinds
	}

	// One is approved before its event comes, and the other after.
	o.approve("bo", letters[0].EventID, 0)
	testkit.Eventually(t, "one is written off", func() bool { return len(open()) == 1 })
	w.Publish(capture("e1", 100), capture("e2", 200))
	testkit.Eventually(t, "the events explain both rows", func() bool { return fmt.Sprint(open()) == "[explained_later]" })
	o.approve("bo", letters[1].EventID, 0)
	testkit.Eventually(t, "both must be taken back", func() bool { return fmt.Sprint(open()) == "[explained_later explained_later]" })
}
