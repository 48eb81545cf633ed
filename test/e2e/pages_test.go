package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/internal/service/client"
	"ledger/internal/store/paging"
	"ledger/test/testkit"
)

// readPages follows a list to its end, and checks that no page is much larger than the limit. It counts the items.
func readPages(t *testing.T, service *testkit.Instance, path string) (items, pages int) {
	t.Helper()
	seen := map[string]bool{}
	for cursor := ""; pages == 0 || cursor != ""; pages++ {
		query := client.Query{"limit": "1000", "cursor": cursor}
		if strings.HasPrefix(path, "/v1/dlq/") { // a letter's history is cut by size alone
			delete(query, "limit")
		}
		if path == "/v1/journal/late" {
			query["effective_at"], query["through_seq"] = "2100-01-01", "0"
		}
		reply, err := service.Bytes(t.Context(), http.MethodGet, path, query, nil)
		testkit.Check(t, err)
		var page struct {
			Items, History []jsontext.Value
			Next           string
		}
		testkit.Check(t, json.Unmarshal(reply, &page, json.MatchCaseInsensitiveNames(true)))
		if len(reply) > paging.MaxBytes*11/10 {
			t.Errorf("a page of %s has %d bytes", path, len(reply))
		}
		for _, item := range append(page.Items, page.History...) {
			seen[string(item)], items = true, items+1
		}
		cursor = page.Next
	}
	testkit.Equal(t, "different items of "+path, len(seen), items)
	return items, pages
}

func expectShortPages(t *testing.T, service *testkit.Instance, path string, want int) {
	t.Helper()
	if items, pages := readPages(t, service, path); items != want || pages < 2 {
		t.Errorf("%s has %d items on %d pages; wanted %d on several", path, items, pages, want)
	}
}

// printedJSON runs a command with --json.
func printedJSON[Document any](t *testing.T, service *testkit.Instance, args ...string) (document Document) {
	t.Helper()
	testkit.Check(t, json.Unmarshal([]byte(service.Run("", append(args, "--json")...).Expect(t, 0).Stdout), &document))
	return document
}

func TestLargeEventsComeOnShortPages(t *testing.T) {
	w := world(t, 1)
	const count = 20
	for i := range count {
		w.Publish(strings.Replace(payment(fmt.Sprint("e", i), "captured", "p1", 1), "{", `{"metadata":{"pad":"`+strings.Repeat("x", 250_000)+`"},`, 1))
	}
	w.Publish(payment("unbooked", "refunded", "p1", 1.5))
	service := w.Serve()
	service.Drain()

	expectShortPages(t, service, "/v1/payments/p1", count+1)
	service.Run("", "payment", "p1").Expect(t, 0, "e0 payment.captured", "e19 payment.captured", "unbooked payment.refunded")
	whole := printedJSON[api.Payment](t, service, "payment", "p1")
	testkit.Equal(t, "the printed history", []any{len(whole.History), whole.Next}, []any{count + 1, (*string)(nil)})
}

func TestLongEntriesComeOnShortPages(t *testing.T) {
	w := world(t, 1)
	const count, lines = 15, 1000
	var debits strings.Builder
	for i := range lines - 1 {
		fmt.Fprintf(&debits, `{"account":"assets:%s:%d","debit":1},`, strings.Repeat("x", 200), i)
	}
	for i := range count {
		w.Publish(fmt.Sprintf(`{"id":"j%d","type":"journal.posted","currency":"USD","lines":[%s{"account":"equity:opening","credit":%d}]}`,
			i, &debits, lines-1))
	}
	w.Publish("poison")
	booking := w.Serve()
	booking.Drain()
	testkit.Post[api.Letter](booking, "/v1/dlq/"+booking.Letters()[0].ID+"/notes", `{"note":"after the entries"}`)
	booking.Stop()
	downstream := w.Topic + ".booked"
	w.CreateTopic(downstream, 1, nil)
	service := w.Serve("--publish-to=kafka:" + downstream)

	for _, path := range []string{"/v1/journal", "/v1/journal/late", "/v1/accounts/equity:opening/entries"} {
		expectShortPages(t, service, path, count)
	}
	newest := testkit.Get[api.Statement](service, "/v1/accounts/equity:opening/entries?newest_first=true")
	oldest := testkit.Get[api.Statement](service, "/v1/accounts/equity:opening/entries?newest_first=true&cursor="+*newest.Next)
	testkit.Equal(t, "a statement, newest first", []any{newest.Items[0].EventID, len(newest.Items) + len(oldest.Items)}, []any{"j14", count})

	testkit.Equal(t, "exported lines", len(readCSV(t, service.Run("", "export", "journal").Expect(t, 0).Stdout)), count*lines)
	testkit.Equal(t, "the exported statement", len(readCSV(t, service.Run("", "export", "statement", "equity:opening").Expect(t, 0).Stdout)), count)
	late := printedJSON[api.EntryList](t, service, "late", "--effective-at=2100-01-01", "--through-seq=0")
	testkit.Equal(t, "late entries", len(late.Items), count)
	w.Run("verify").Expect(t, 0, "Events 15")

	service.Until("all is published", func(s api.Status) bool { return s.Unpublished != nil && *s.Unpublished == 0 })
	published := w.ReadTopic(downstream)
	testkit.Equal(t, "published, the note last", []any{len(published), headers(published[len(published)-1])["ce_type"]},
		[]any{2*count + 1, "operator.note"}) // each journal is also on the audit trail
}

func TestALongHistoryComesOnShortPages(t *testing.T) {
	w := world(t, 1)
	w.Publish("poison")
	service := w.Serve()
	service.Drain()
	id := service.Letters()[0].ID
	const corrections, notes = 20, 600
	w.DB.Do(`INSERT INTO history (at, action, target, actor, note, outcome, reason, error, correction)
		SELECT now(), 'replay', $1, 'ana', n || repeat('𝄞', CASE WHEN n > $2 THEN 1990 ELSE 0 END), '', '', '',
			CASE WHEN n <= $2 THEN convert_to(repeat('x', 250000), 'UTF8') END
		FROM generate_series(1, $2::int + $3::int) AS n`, id, corrections, notes)

	expectShortPages(t, service, "/v1/dlq/"+id, 1+corrections+notes)
	expectShortPages(t, service, "/v1/audit", corrections+notes)
	testkit.Equal(t, "the printed history", len(printedJSON[api.Letter](t, service, "dlq", "show", id).History), 1+corrections+notes)
	testkit.Equal(t, "the printed audit trail", len(printedJSON[api.StepList](t, service, "dlq", "audit", "--limit=0").Items), corrections+notes)
}

func TestLargeLettersComeOnShortPages(t *testing.T) {
	w := world(t, 1)
	const journal = `{"id":"j","type":"journal.posted","currency":"USD","lines":[` +
		`{"account":"assets:cash","debit":%d},{"account":"equity:opening","credit":%[1]d}]}`
	const conflicts = 20
	for amount := range 1 + conflicts {
		w.Publish(fmt.Sprintf(journal, 1+amount))
	}
	service := w.Serve()
	service.Drain()
	w.DB.Do(`UPDATE letters SET error = repeat('x', 250000)`)
	expectShortPages(t, service, "/v1/dlq", conflicts)
	testkit.Equal(t, "printed letters", len(printedJSON[api.LetterList](t, service, "dlq", "list", "--limit=0").Items), conflicts)

	// A letter can concern a thousand accounts, which no list shows.
	listed, err := dlq.List(t.Context(), w.DB, dlq.Filter{Account: "assets:cash"}, 0, 1)
	testkit.Check(t, err)
	testkit.Equal(t, "the accounts that a list reads", listed[0].Accounts, []string(nil))
}
