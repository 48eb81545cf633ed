package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/test/testkit"
)

// onDay is an event in USD on a day of 2026.
func onDay(id, eventType, day string, amount int, more string) string {
	return fmt.Sprintf(`{"id":%q,"type":%q,"currency":"USD","occurred_at":"2026-%sT12:00:00Z","amount":%d,%s}`, id,
		eventType, day, amount, more)
}

// sale is an order of the sellers ann and rival, whose share is 4242 with a fee of 421.
func sale(number int, day string, amount, fee int, more string) string {
	return onDay(fmt.Sprint("c", number), "payment.captured", day, amount+4242, fmt.Sprintf(`"payment_id":"p%d","reference":"ch_%[1]d",`+
		`"metadata":{"order_id":"=o%[1]d","note":"for rival"},"splits":[{"merchant_id":"ann","amount":%d,"fee":%d},`+
		`{"merchant_id":"rival","amount":4242,"fee":421}]%s`, number, amount, fee, more))
}

const sellerTokens = "--tokens=ops:operator:ops-secret,ann-shop:merchant=ann:ann-secret,new:Merchant=a%3Ab:new-secret"

func marketplace(t *testing.T) (*testkit.World, *testkit.Instance) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	w.Publish(
		sale(1, "02-27", 1000, 100, ""),
		sale(2, "03-01", 2000, 200, `,"available_at":"2026-03-04T00:00:00Z"`),
		onDay("q1", "payout.requested", "03-02", 800, `"payout_id":"o1","merchant_id":"ann"`),
		onDay("s1", "payout.sent", "03-03", 800, `"payout_id":"o1"`),
		onDay("r2", "payment.refunded", "03-05", 500, `"payment_id":"p2","splits":[{"merchant_id":"ann","amount":500,"fee":50}]`),
		onDay("q2", "payout.requested", "03-06", 100, `"payout_id":"o2","merchant_id":"ann"`),
		onDay("k2", "payout.canceled", "03-07", 100, `"payout_id":"o2"`),
		sale(3, "03-08", 300, 30, ""),
		`{"id":"x3","type":"journal.reversed","reverses":"c3","occurred_at":"2026-03-09"}`,
		onDay("d1", "payment.disputed", "03-31", 5242, `"payment_id":"p1","fee":1500`),
		onDay("q3", "payout.requested", "03-31", 100, `"payout_id":"o3","merchant_id":"ann","fee":5`),
		onDay("q4", "payout.requested", "03-31", 10, `"payout_id":"o4","merchant_id":"rival"`),
		sale(4, "04-01", 700, 70, `,"available_at":"2999-01-02T10:00:00Z"`),
		onDay("r4", "payment.refunded", "04-02", 30, `"payment_id":"p4","splits":[{"merchant_id":"ann","amount":30}]`),
		onDay("h1", "hold.placed", "04-02", 20, `"hold_id":"h1","merchant_id":"ann","expires_at":"2999-01-01"`),
	)
	service := w.Serve("--rules=platform", sellerTokens)
	service.Token = "ops-secret"
	service.Drain()
	return w, service
}

func TestASellersPositionStatementAndPayouts(t *testing.T) {
	w, service := marketplace(t)
	service.Run("", "merchant", "ann").Expect(t, 0, "USD 0.39 6.00 0.00 0.20 1.05 7.64",
		"2999-01-01 held 0.20 USD 2999-01-02 pending 6.00 USD")
	service.Run("", "merchant", "an").Expect(t, 1, `no money of merchant "an"`)
	service.Run("", "payment", "p4").Expect(t, 0, "Due: payment.released 2999-01-02T10:00:00Z", "ann 7.00 USD")

	march := service.Run("", "statement", "ann", "--period=2026/3", "--csv").Expect(t, 0).Stdout
	testkit.Equal(t, "the statement", strings.Split(strings.ReplaceAll(march, "T12:00:00Z", ""), "\n"), []string{
		"occurred_at,type,order_id,payment_id,payout_id,event_id,currency,gross,fee,net,balance,late",
		",opening balance,,,,,USD,,,,9.00,",
		"2026-03-01,payment.captured,'=o2,p2,,c2,USD,20.00,2.00,18.00,27.00,false",
		"2026-03-03,payout.sent,,,o1,s1,USD,-8.00,0.00,-8.00,19.00,false",
		"2026-03-05,payment.refunded,'=o2,p2,,r2,USD,-5.00,-0.50,-4.50,14.50,false",
		"2026-03-08,payment.captured,'=o3,p3,,c3,USD,3.00,0.30,2.70,17.20,false",
		"2026-03-09T00:00:00Z,journal.reversed,'=o3,p3,,x3,USD,-3.00,-0.30,-2.70,14.50,false",
		"2026-03-31,payment.disputed,'=o1,p1,,d1,USD,-10.00,2.86,-12.86,1.64,false",
		",closing balance,,,,,USD,,,,1.64,", "",
	})
	service.Run("", "statement", "ann", "--from=2026-03-31", "--through=2026-04-01").Expect(t, 0,
		"Opening balance 14.50 USD", "Closing balance 7.94 USD")
	service.Run("", "statement", "ann", "--from=31.03.2026").Expect(t, 1, "year first")
	for path, want := range map[string]string{"statement": "c1 c2 s1 r2 c3 x3 d1 c4 r4", "payouts/o1": "c1", "payouts/o3": "released r2 q2 k2 c3 x3 d1"} {
		for _, limit := range []string{"1", "1000"} {
			first := testkit.Get[client.List[api.MerchantLine]](service, "/v1/merchants/ann/"+path+"?limit="+limit)
			var ids []string
			for line, err := range client.Follow(t.Context(), service.Client, "/v1/merchants/ann/"+path, client.Query{"limit": limit}, first.Items, first.Next) {
				testkit.Check(t, err)
				ids = append(ids, regexp.MustCompile(`^\w{32}$`).ReplaceAllString(line.EventID, "released"))
			}
			testkit.Equal(t, path+" in pages of "+limit, strings.Join(ids, " "), want)
		}
	}
	service.Run("", "payouts", "show", "o3").Expect(t, 0, "Brought forward 1.00 USD", "payment.released =o2 p2 18.00 USD",
		"o3 -1.05 USD Carried forward 0.59 USD")

	service.Run("", "payouts", "show", "o2").Expect(t, 0, "1.00 USD of it has come back")

	service.Run("", "payouts", "due", "--minimum=0.40", "--currency=usd").Expect(t, 0, "AMOUNT rival USD 21.76")
	service.Run("", "payouts", "due", "--minimum=39").Expect(t, 2, "--currency")
	requests := service.Run("", "payouts", "due", "--minimum=39", "--currency=USD", "--emit").Expect(t, 0).Stdout
	for range 2 {
		w.Run("send", "--rules=platform", testkit.File(t, requests)).Expect(t, 0, "Sent 2 events")
	}
	service.Drain()
	service.Run("", "payouts", "due").Expect(t, 0, "No merchant")
	service.Run("", "merchant", "ann").Expect(t, 0, "USD 0.00 6.00 0.00 0.20 1.44 7.64")
	testkit.Equal(t, "dead letters", w.DB.Dead(), []string{})
	w.Run("verify").Expect(t, 0)
}

func TestAMerchantsTokenLearnsNothingOfAnother(t *testing.T) {
	_, service := marketplace(t)
	service.Token = "ann-secret"
	own, parameter := 0, regexp.MustCompile(`\{\w+\}`)
	for path, item := range testkit.Document().Paths.Map() {
		for method := range item.Operations() {
			for _, id := range []string{"ann", "rival", "nobody", "p1", "o1", "o4", "ann%2F..%2Frival", "%2572ival", "liabilities:merchants:ann"} {
				address := parameter.ReplaceAllString(strings.Replace(path, "{payout_id}", "o3", 1), id)
				if !strings.HasPrefix(path, "/v1/") || strings.Contains(path, "webhooks") {
					continue
				}
				isOwn := strings.HasPrefix(path, "/v1/merchants/") && id == "ann"
				if isOwn {
					own++
				}
				if !strings.HasPrefix(path, "/v1/merchants/") {
					address += "?by=merchant_id&value=rival&merchant_id=rival"
				}
				status, reply := service.Request(method, address, "")
				if isOwn != (status == http.StatusOK) || !isOwn && status != http.StatusForbidden ||
					regexp.MustCompile(`rival|4242|\b421\b|"seq"`).Match(reply) {
					t.Errorf("%s %s gives %d: %.300s", method, address, status, reply)
				}
			}
		}
	}
	testkit.Equal(t, "routes of its own", own, 3)
	_, others := service.Request(http.MethodGet, "/v1/merchants/ann/payouts/o4", "")
	_, nobodys := service.Request(http.MethodGet, "/v1/merchants/ann/payouts/o9", "")
	testkit.Equal(t, "another's payout", string(others), strings.ReplaceAll(string(nobodys), "o9", "o4"))
	service.Run("", "statement", "ann").Expect(t, 0, "Closing balance 7.64 USD")
	service.Run("", "payouts", "show", "o1", "--merchant=ann").Expect(t, 0, "-8.00 USD")

	service.Token = "new-secret"
	service.Run("", "merchant", "a:b").Expect(t, 0, "No money is booked yet")
	for _, wrong := range []string{"a:merchant:s", "a:merchant=:s", "a:reader=m:s", "a:merchant=%:s"} {
		if _, err := api.ParseTokens(wrong); err == nil {
			t.Errorf("the token %s is taken", wrong)
		}
	}
}

func TestFindingPaymentsAlsoFromBeforeTheRulesNamedHow(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	service := w.Serve()
	old := func(id, payment, more string) string {
		return onDay(id, "payment.captured", "03-01", 5, `"payment_id":"`+payment+`","merchant_id":"ann"`+more)
	}
	w.Publish(old("a", "old1", `,"reference":"ch_0","metadata":{"order_id":1042}`),
		old("b", "old2", `,"metadata":{"order_id":"\u0000"}`), old("c", "old1", ""))
	service.Drain()
	service.Run("", "find", "order_id", "1042").Expect(t, 1, "find_by")
	testkit.Equal(t, "what books that name nothing have indexed", w.DB.Count("lookups"), 0)

	w.Run("rules", "apply", "platform").Expect(t, 0, "assets:cash")
	w.Publish(sale(1, "03-02", 10, 0, `,"available_at":"2026-03-03"`),
		onDay("z", "payment.authorized", "03-02", 5, `"payment_id":"p9","metadata":{"order_id":"1042"}`))
	service.Drain()
	testkit.Eventually(t, "the index is whole", func() bool {
		return testkit.Get[api.FoundList](service, "/v1/subjects/payment?by=reference&value=x").Complete
	})
	for query, want := range map[[2]string]string{
		{"merchant_id", "ann"}: "p1 old2 old1", {"merchant_id", "rival"}: "p1", {"merchant_id", "an"}: "",
		{"order_id", "1042"}: "p9 old1", {"metadata.order_id", "=o1"}: "p1", {"reference", "ch_0"}: "old1", {"reference", "1042"}: "",
	} {
		first := testkit.Get[api.FoundList](service, "/v1/subjects/payment?limit=1&by="+query[0]+"&value="+query[1])
		var ids []string
		for found, err := range client.Follow(t.Context(), service.Client, "/v1/subjects/payment",
			client.Query{"by": query[0], "value": query[1], "limit": "1"}, first.Items, first.Next) {
			testkit.Check(t, err)
			ids = append(ids, found.ID)
		}
		testkit.Equal(t, fmt.Sprint(query), strings.Join(ids, " "), want)
	}
	service.Run("", "find", "order_id", "1042").Expect(t, 0, "old1 ann captured 0.10 USD")
}

func TestFiftyAtOnceNeverOverdrawOneBalance(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 6)
	var services []*testkit.Instance
	for range 3 {
		services = append(services, w.Serve("--rules=platform", "--batch-size=1"))
	}
	testkit.Eventually(t, "each instance has partitions", func() bool {
		groups, err := w.Admin.DescribeGroups(t.Context(), w.Topic)
		members := 0
		for _, member := range groups[w.Topic].Members {
			if assigned, is := member.Assigned.AsConsumer(); is && len(assigned.Topics) > 0 {
				members++
			}
		}
		return err == nil && members == 3
	})
	w.Publish(own("c", "payment.captured", 1000, `"payment_id":"p"`))
	services[0].Drain()

	var posting sync.WaitGroup
	for i := range 50 {
		kind := []string{"payout", "hold"}[i%2]
		event := own(fmt.Sprint("e", i), kind+[]string{".requested", ".placed"}[i%2], 70,
			fmt.Sprintf(`"%s_id":"x%d","if_short":"reject"`, kind, i))
		posting.Go(func() {
			if status, reply := services[i%3].Request(http.MethodPost, "/v1/events", event); status != http.StatusAccepted {
				t.Errorf("%d: %s", status, reply)
			}
		})
	}
	posting.Wait()
	services[0].Drain()
	balances := w.DB.Balances()
	testkit.Equal(t, "available, set aside, and rejected",
		[]int64{balances[m1], balances["liabilities:held:m1 USD"] + balances["liabilities:payouts:m1 USD"],
			int64(w.DB.Count(`events WHERE outcome = 'rejected'`))},
		[]int64{20, 980, 36})
	w.Run("verify").Expect(t, 0)
}

func TestTimersWaitForTheBacklogAndRunOnceAcrossInstances(t *testing.T) {
	t.Parallel()
	w := testkit.NewWorld(t, 3)
	w.Run("rules", "apply", "platform").Expect(t, 0)
	const orders = 300
	var records []*kgo.Record
	add := func(key int, value string) { records = append(records, kgo.KeyStringRecord(fmt.Sprint(key), value)) }
	for i := range orders {
		add(i, sale(i, "03-01", 100, 0, `,"available_at":"2026-03-08"`))
	}
	for i := range orders { // mostly in another partition than its capture
		add(i+1, onDay(fmt.Sprint("r", i), "payment.refunded", "03-02", 20,
			fmt.Sprintf(`"payment_id":"p%d","splits":[{"merchant_id":"ann","amount":20}]`, i)))
	}
	soon := time.Now().Add(2 * time.Second).UTC().Format(time.RFC3339)
	add(0, onDay("h", "hold.placed", "03-09", 80*orders, `"hold_id":"h","merchant_id":"ann","expires_at":"`+soon+`"`))
	w.PublishRecords(records...)

	var services []*testkit.Instance
	for range 3 {
		services = append(services, w.Serve("--batch-size=20", "--max-retries=12"))
	}
	testkit.Eventually(t, "the hold has expired", func() bool { return w.DB.Count(`events WHERE type = 'hold.expired'`) > 0 })
	services[0].Drain()
	testkit.Equal(t, "what ann was given", testkit.Value[string](w.DB, `SELECT string_agg(DISTINCT -amount || ' on ' || (occurred_at AT TIME ZONE 'UTC')::date, ', ')
		FROM entries WHERE account = 'liabilities:merchants:ann' AND occurred_at < '2026-03-09Z'`), "80 on 2026-03-08")
	testkit.Equal(t, "ann's balance", w.DB.Balances()["liabilities:merchants:ann USD"], int64(80*orders))
	w.Run("verify").Expect(t, 0)

	// An alarm that nobody can take shows as a backlog.
	w.DB.Do(`INSERT INTO alarms VALUES (now() - interval '1 hour', 1, now(), false, 'p1');
		CREATE TRIGGER stuck BEFORE DELETE ON alarms EXECUTE FUNCTION refuse_change()`)
	services[0].Run("", "status").Expect(t, 0, "Timers due 1")
	_, metrics := services[0].Request(http.MethodGet, "/metrics", "")
	if lines := strings.Split(string(metrics), "\n"); !slices.Contains(lines, "ledger_timers_due 1") ||
		!regexp.MustCompile(`ledger_oldest_age_seconds{queue="timers"} 36\d\d`).Match(metrics) {
		t.Errorf("the metrics lack the backlog:\n%s", metrics)
	}
}

func TestTheReadmesSplitOrder(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	testkit.Check(t, err)
	found := regexp.MustCompile("(?s)```json\n(.*?)```").FindSubmatch(readme)
	var order map[string]any
	testkit.Check(t, json.Unmarshal(found[1], &order))
	line, err := json.Marshal(order)
	testkit.Check(t, err)
	testkit.Run(t, testkit.Command(t, "check", "--rules=platform", testkit.File(t, string(line)))).Expect(t, 0,
		"liabilities:pending:bakery USD 0.00 54.00 54.00", "revenue:fees USD 0.00 8.00 8.00")
}
