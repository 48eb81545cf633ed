package console

import (
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func TestHostileTextBreaksNoPage(t *testing.T) {
	service := serveHostile(t)
	u := signedInAs(t, service, operatorSecret)
	letters := service.Letters()
	testkit.Equal(t, "dead letters", len(letters), 10)
	u.post(letterLink(letters[0].ID), "do", "note", "note", script).expect(200, script)

	var said strings.Builder
	pages := u.crawl("/", "/event?id=meta")
	for _, page := range pages {
		if page.status != 200 {
			t.Errorf("%.200s: %d: %.300s", page.address, page.status, page.text())
		}
		if page.header.Get("Content-Disposition") != "" {
			continue
		}
		if strings.Contains(page.body, "<script>") || strings.Contains(page.body, "\x00") || !utf8.ValidString(page.body) || len(page.body) > 400<<10 {
			t.Errorf("%.200s has a script, NUL or bad UTF-8 in its %d bytes", page.address, len(page.body))
		}
		said.WriteString(page.text())
	}
	for _, phrase := range []string{script, "00000000 00 01 fe 22", "the start of 1,000,000 bytes", `"bad\xff"`, `\u0000`, "10,000,000,000,000.00"} {
		if !strings.Contains(said.String(), phrase) {
			t.Errorf("none of %d pages says %q", len(pages), phrase)
		}
	}

	for _, id := range awkwardIDs {
		found := u.get(link("/search", "q", id)).expect(200).all(`<a class="id" href="([^"]*)"`)
		testkit.Equal(t, "matches", found, []string{link("/payment", "id", id), link("/account", "name", "liabilities:merchants:"+id), link("/event", "id", id)})
		for _, address := range found {
			u.get(address).expect(200, strings.TrimSpace(id), "10,000,000,000,000.00")
		}
	}
	for _, id := range []string{"\x00", "\xff"} {
		u.get(link("/search", "q", id)).expect(400, "UTF-8, without NUL")
	}
}

func TestSearchGoesToTheOnlyMatch(t *testing.T) {
	_, service := serve(t, capture("e1", 100), capture("e2", 19.99),
		`{"id":"e3","type":"payout.sent","payout_id":"po_1","merchant_id":"bakery","currency":"USD","amount":50}`)
	u, letter := signedInAs(t, service, readerSecret), service.Letters()[0].ID
	for id, address := range map[string]string{
		"pay_e1": "/payment?id=pay_e1", "po_1": "/payout?id=po_1", "e2": "/event?id=e2", letter: letterLink(letter),
		"bakery": link("/account", "name", bakery), "assets:cash": link("/account", "name", "assets:cash"), "assets": "/accounts?prefix=assets",
	} {
		testkit.Equal(t, id, u.get(link("/search", "q", id)).expect(200).address, address)
	}
	testkit.Equal(t, "pasted with spaces", u.get("/search?q=+po_1+").address, "/payout?id=po_1")
	u.get("/letters/summary").expect(404, "no dead letter")
	u.get("/search?q=PAY_E1").expect(200, "Nothing has this id")
	u.get("/payment").expect(400, "lacks its id")
	u.get("/payment?id=PAY_E1").expect(404, "case-sensitive")
}

func TestTheBooksCanBeReadAndDownloaded(t *testing.T) {
	events := []string{strings.Replace(capture("old", 123456), "{", `{"occurred_at":"2020-01-01T00:00:00Z",`, 1), capture("bad", 19.99)}
	for i := range 100 {
		events = append(events, capture(fmt.Sprint("e", i), 100))
	}
	_, service := serve(t, events...)
	u := signedInAs(t, service, readerSecret)
	u.get("/").expect(200, "need attention", "1 dead letter", "101 entries booked in the last hour", "USD no processor 100.00 1,234.56 101 1,334.56")
	u.get("/?span=30d").expect(200, "101 entries booked in the last 30 days")
	u.get("/unsettled?unsettled_for=30d").expect(200, "pay_old bakery", "1,234.56 USD")
	u.get("/accounts?effective_at=2021-01-01&through_seq=0").expect(200, "belong before it")
	u.get("/late?effective_at=2021-01-01&through_seq=0").expect(200, "old", "2020-01-01", "1,234.56")

	account := u.get(link("/account", "name", bakery)).expect(200, "1 event that is waiting or dead", "0.00 USD", "1,334.56 USD", "e99", "1.00 1,235.56")
	u.get(account.all(`rel="next" href="([^"]*)"`)[0]).expect(200, "pay_old", "1,234.56 1,234.56 First page")
	file := u.get(account.all(`href="(/exports/[^"]*)"`)[0]).expect(200, "1334.56")
	testkit.Equal(t, "name", file.header.Get("Content-Disposition"), `attachment; filename="statement-liabilities-merchants-bakery-USD.csv"`)
	u.get("/exports/statement?account=assets:nothing").expect(404, "Nothing was ever posted")
}

func TestAGapIsAcknowledged(t *testing.T) {
	w, service := serve(t, capture("e1", 100))
	service.Stop()
	w.DeleteTopic(w.Topic)
	w.CreateTopic(w.Topic, 1, nil)
	w.Publish(capture("e2", 100))
	service = w.Serve(tokens)
	service.Token = operatorSecret
	service.Until("there is a gap", func(s api.Status) bool { return s.Gaps == 1 })
	u := signedInAs(t, service, operatorSecret)
	u.get("/").expect(200, "1 gap where Kafka lost records")
	id := u.get("/gaps").expect(200, "recreated", "From offset 1").field("id")
	u.post("/gaps", "id", id, "note", " ").expect(400, "Say why")
	u.post("/gaps", "id", id, "note", "sent again").expect(200, "No gap is open")
	u.get("/gaps?acknowledged=true").expect(200, "recreated")
	u.get("/audit").expect(200, "gaps/1 on-call sent again")
}

func TestTheOverviewNamesABrokenDependency(t *testing.T) {
	status := api.Status{AMQPError: "connection refused", Unpublished: new(int64(1200)), Circuits: map[string]string{"postgres": "closed", "rabbitmq": "open"}}
	recorder := httptest.NewRecorder()
	v := &request{console: &console{templates: parseTemplates(ledger.Standard)}, w: recorder, r: httptest.NewRequest(http.MethodGet, "/", nil)}
	v.render("overview", overviewPage{Status: status, Concerns: concernsOf(status)}, nil)
	page := seen{t: t, status: recorder.Code, body: recorder.Body.String()}
	page.expect(200, "need attention", "connection refused", "The circuit to rabbitmq is open", "Lag unknown", "Unpublished 1,200", "postgres closed")
	if slices.Contains(page.all(`<h2>(.*?)</h2>`), "Partitions") {
		t.Error("it lists partitions, and there are none")
	}
}

func TestAmountsKeepEveryDigit(t *testing.T) {
	huge, _ := new(big.Int).SetString("-123456789012345678901234567", 10)
	figure, money := rulebook(ledger.Standard).figure, rulebook(ledger.Standard).money
	for got, want := range map[string]string{
		figure(int64(5), "USD"): "0.05", figure(int64(-12345), "USD"): "-123.45", figure(int64(100000), "JPY"): "100,000",
		figure(int64(1234567), "KWD"): "1,234.567", figure(huge, "EUR"): "-1,234,567,890,123,456,789,012,345.67",
		money(int64(1200), ""): "1,200 minor units",
	} {
		testkit.Equal(t, "figure", got, want)
	}
}

func TestOwnTypesHaveTheirPages(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	w.Publish(`{"id":"e1","type":"gift_card.issued","gift_card_id":"<g1>","currency":"USD","amount":2500}`,
		`{"id":"e2","type":"gift_card.spent","gift_card_id":"<g1>","merchant_id":"bakery","amount":1000}`,
		`{"id":"e3","type":"gift_card.spent","gift_card_id":"<g1>","merchant_id":"bakery","amount":1,"currency":"EUR"}`,
		`{"id":"e4","type":"points.redeemed","customer_id":"c1","currency":"USD","points":1200}`)
	service := w.Serve(tokens, "--rules=../../docs/examples/shop.yaml")
	service.Token = operatorSecret
	service.Drain()
	u := signedInAs(t, service, readerSecret)
	u.get(link("/search", "q", "<g1>")).expect(200, "Gift card", "Issued 25.00 USD Spent 10.00 USD Uses 1", "mismatch")
	u.get("/event?id=e4").expect(200, "rejected", "Customer id c1", "Points 1,200 PTS", "Rules version 2")
	u.get(letterLink(service.Letters()[0].ID)).expect(200, "Gift card <g1>")
	u.get(link("/account", "name", "liabilities:gift_cards:<g1>")).expect(200, "15.00")
	u.get("/audit").expect(200, "apply rules rules/2")
}
