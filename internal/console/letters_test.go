package console

import (
	"strings"
	"testing"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func TestOnlyWhatWasPreviewedIsReplayed(t *testing.T) {
	w, service := serve(t, capture("e1", 19.99))
	u, letter := signedInAs(t, service, operatorSecret), letterLink(service.Letters()[0].ID)
	replay := func(event, previewed string) seen {
		return u.post(letter, "do", "replay", "event", event, "previewed", previewed, "note", "sent in dollars")
	}
	fixed := capture("e1", 1999)
	replay(fixed, "").expect(409, "Nothing was booked")
	previewed := u.post(letter, "do", "preview", "event", fixed).expect(200, "Preview of the correction", "+19.99 USD").field("previewed")
	replay(capture("e1", 199900), previewed).expect(409, "Nothing was booked", "+1,999.00 USD")

	// The same text would now book more, because a refund would follow it.
	w.Publish(payment("e2", "refunded", "pay_e1", 500))
	service.Drain()
	previewed = replay(fixed, previewed).expect(409, "It unblocks the payment.refunded e2").field("previewed")
	testkit.Equal(t, "balances", service.Balances(), map[string]int64{})

	for range 2 { // a double click
		replay(fixed, previewed).expect(200, "What was booked applied", "19.99 USD")
	}
	u.post(letter, "do", "replay", "event", fixed, "previewed", previewed, "note", "another note").expect(409, "already resolved", "The note that you typed")
	testkit.Equal(t, "balance", service.Balances()[bakery+" USD"], int64(1499))
	u.get("/audit").expect(200, "on-call applied sent in dollars")
}

func TestARefusedFormKeepsWhatWasTyped(t *testing.T) {
	_, service := serve(t, capture("e1", 19.99))
	u, letter := signedInAs(t, service, operatorSecret), letterLink(service.Letters()[0].ID)
	for _, refused := range []struct {
		event  string
		status int
		phrase string
	}{
		{"{\n\"amount\": 19,99}", 400, "not JSON, on line 2"},
		{"null", 400, "JSON object"},
		{capture("other", 1999), 422, `leave id out, or send "e1"`},
		{capture("e1", -1), 200, "Preview of the correction invalid"},
		{`{"m":"` + strings.Repeat("m", 600_000) + `"}`, 413, "at most"},
	} {
		page := u.post(letter, "do", "preview", "event", refused.event, "note", "my note").expect(refused.status, refused.phrase)
		testkit.Equal(t, "the form", []string{page.all(`(?s)<textarea[^>]*>\n(.*)</textarea>`)[0], page.field("note"), page.field("previewed")},
			[]string{refused.event, "my note", ""})
	}
	long := strings.Repeat("n", 2001)
	testkit.Equal(t, "the note", u.post(letter, "do", "discard", "note", long).expect(400, "at most 2000").field("note"), long)
	testkit.Equal(t, "the filter", u.get("/letters?since=yesterday").expect(400, "48h").field("since"), "yesterday")

	untouched := strings.ReplaceAll(u.get(letter).all(`(?s)<textarea[^>]*>\n(.*)</textarea>`)[0], "\n", "\r\n")
	u.post(letter, "do", "preview", "event", untouched).expect(200, "Preview of the original")
}

func TestAConflictIsComparedAndDiscarded(t *testing.T) {
	_, service := serve(t, capture("e1", 100), capture("e1", 250))
	u, letter := signedInAs(t, service, operatorSecret), letterLink(service.Letters()[0].ID)
	testkit.Equal(t, "differences", u.get(letter).all(`<mark>(.*?)</mark>`), []string{"1.00\u00a0USD", "2.50\u00a0USD"})
	testkit.Equal(t, "its bytes", u.get(letter+"/raw").body, capture("e1", 250))
	u.post(letter, "do", "note", "note", "asked the producer").expect(200, "note by on-call", "asked the producer")
	u.post(letter, "do", "discard", "note", "sent twice").expect(200, "e1 discarded", "sent twice")
	u.post(letter, "do", "redact", "note", "holds a name").expect(200, "Its bytes were redacted")
	u.get(letter+"/raw").expect(410, "redacted")
	u.get("/letters").expect(200, "No letter is open")
	u.get("/letters?state=discarded").expect(200, "1 discarded letter")
}

func TestABulkReplayActsOnTheCountThatItStated(t *testing.T) {
	refund := func(id string) string { return payment(id, "refunded", "pay_e1", 200) }
	w, service := serve(t, capture("e1", 100), refund("r1"), refund("r2"), refund("r3"), capture("e2", 19.99))
	u, list := signedInAs(t, service, operatorSecret), "/letters?reason=exceeds&since=1h"
	press := func(page seen) seen { return u.post(list, "count", page.field("count"), "as_of", page.field("as_of")) }
	finished := func(job seen) seen {
		testkit.Eventually(t, "the job is done", func() bool {
			job = u.get(job.address)
			return job.header.Get("Refresh") == ""
		})
		return job
	}

	stale := u.get(list).expect(200, "Preview replay of 3 letters")
	testkit.Post[api.Letter](service, "/v1/dlq/"+service.Letters()[0].ID+"/discard", `{"note":"sent twice"}`)
	fresh := press(stale).expect(409, "now matches 2 letters and not 3", "Preview replay of 2 letters")

	w.Publish(refund("late"))
	service.Drain()
	w.Publish(payment("e3", "captured", "pay_e1", 10000))
	service.Drain()
	preview := finished(press(fresh)).expect(200, "2 of 2 letters tried", bakery+" -4.00 USD", "Replay 2 letters")
	testkit.Equal(t, "after the preview", service.Balances()[bakery+" USD"], int64(10100))

	job := finished(u.post(preview.address, "do", "replay", "note", "the capture came")).expect(200, "Bulk replay", "2 applied", "by on-call")
	testkit.Equal(t, "after the replay", service.Balances()[bakery+" USD"], int64(9700))
	testkit.Equal(t, "left", w.DB.Dead(), []string{"exceeds", "invalid"})
	testkit.Equal(t, "a second click leads to", u.post(preview.address, "do", "replay").address, job.address)
	u.post(job.address, "do", "replay").expect(409, "only a finished preview")
}

func TestARunningBulkReplayCanBeCanceled(t *testing.T) {
	var events []string
	for id := range strings.SplitSeq("abcdefghijklmnopqrstuvwxyz", "") {
		events = append(events, capture(id, 19.99))
	}
	_, service := serve(t, events...)
	u := signedInAs(t, service, operatorSecret)
	job := "/replays/" + plain(testkit.Call[api.Job](service, 202, "POST", "/v1/replays", `{"rate":1}`).ID)
	testkit.Equal(t, "refresh", u.get(job).expect(200, "running", "of 26 letters tried").header.Get("Refresh"), "2")
	u.post(job, "do", "cancel").expect(200, "canceled", "not tried")
}

func TestEveryReasonHasAFix(t *testing.T) {
	for _, reason := range ledger.Reasons {
		if fixes[reason] == "" {
			t.Errorf("%s has none", reason)
		}
	}
}
