package book_test

import (
	"fmt"
	"strings"
	"testing"

	"ledger/internal/broker"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// A story is booked singly and as one batch. Its balances are in USD unless they say otherwise.
type story struct {
	name     string
	events   []string
	balances string
	dead     string
}

var stories = append(lifecycles, []story{
	{
		"the worked example",
		[]string{`e1 captured 10000 "fee":320`, `e2 refunded 2500 "fee":80`, `e3 settled 10000 "fee":210`, `e4 transfer 1000`, `e5 sent 5000`},
		"m1=1260 m2=1000 fees=240 receivable=-2500 cash=4790 costs=210", "",
	},
	{"time and metadata are not content", []string{`e1 captured 70`, `e1 captured 70 "occurred_at":"2026-05-05T05:05:05Z","metadata":{"a":1}`}, "m1=70 receivable=70", ""},
	{"what is inherited may be stated", []string{`e1 captured 70`, `e2 refunded 20 "currency":null,"merchant_id":null`, `e2 refunded 20`}, "m1=50 receivable=50", ""},
	{"the first content under a key stands", []string{`e1 captured 70`, `e1 captured 80`, `e1 captured 80`}, "m1=70 receivable=70", "conflict"},
	{"keys are case-sensitive", []string{`e1 captured 70`, `E1 captured 70`}, "m1=140 receivable=140", ""},
	{"absent references never match", []string{`e1 captured 70`, `e2 refunded 10`, `e3 refunded 10`}, "m1=50 receivable=50", ""},
	{
		"a reference is booked once",
		[]string{`e1 captured 70`, `e2 refunded 10 "reference":"A"`, `e3 refunded 20 "reference":"B"`, `e4 refunded 10 "reference":"A"`, `e5 refunded 11 "reference":"A"`},
		"m1=40 receivable=40", "conflict",
	},
	{"a reference belongs to its type", []string{`e1 captured 70 "reference":"A"`, `e2 refunded 70 "reference":"A"`}, "", ""},
	{"a payout's id is its reference", []string{`e1 sent 70`, `e2 sent 70`, `e3 sent 71`}, "m1=-70 cash=-70", "conflict"},
	{"a payout and a payment may share an id", []string{`e1 captured 70 "currency":"EUR"`, `e2 sent 5 "payout_id":"p1"`}, "m1/EUR=70 receivable/EUR=70 m1=-5 cash=-5", ""},
	{"refunds stop at the captures", []string{`e1 captured 70`, `e2 refunded 70`, `e3 refunded 1`}, "", "exceeds"},
	{"a refund waits for its capture", []string{`e2 refunded 20`, `e1 captured 70`}, "m1=50 receivable=50", ""},
	{"a refund without a capture dies", []string{`e2 refunded 20 "fee":5`}, "", "out_of_order"},
	{"a follower brings in an earlier one", []string{`e3 refund_failed 20`, `e2 refunded 30`, `e1 captured 70`}, "m1=60 receivable=60", ""},
	{"followers come in the order of arrival", []string{`e2 refunded 60`, `e3 refunded 30`, `e1 captured 70`}, "m1=10 receivable=10", "exceeds"},
	{"a failed refund makes room for another", []string{`e1 captured 70`, `e2 refunded 70`, `e3 refunded 50`, `e4 refund_failed 70`}, "m1=20 receivable=20", ""},
	{"a capture waits for its merchant", []string{`e2 captured 70 "merchant_id":null`, `{"id":"e1","type":"payment.created","payment_id":"p1","merchant_id":"m1"}`}, "m1=70 receivable=70", ""},
	{"a capture without a currency dies", []string{`e1 captured 70 "currency":null`}, "", "out_of_order"},
	{"the highest authorization counts", []string{`e1 authorized 70`, `e2 authorized 50`, `e3 captured 70`, `e4 captured 1`}, "m1=70 receivable=70", "exceeds"},
	{"a dispute has no cap", []string{`e1 captured 70`, `e2 disputed 90 "fee":15`, `e3 dispute_won 90`, `e4 dispute_won 1`}, "m1=55 fees=15 receivable=70", "exceeds"},
	{"fees given back stop at those charged", []string{`e1 captured 70 "fee":5`, `e2 refunded 10 "fee":6`}, "m1=65 fees=5 receivable=70", "exceeds"},
	{"a negative line changes sides", []string{`e1 captured 10 "fee":30`}, "m1=-20 fees=30 receivable=10", ""},
	{
		"a settlement takes either sign",
		[]string{`e1 captured 70`, `e2 refunded 20`, `e3 settled 70`, `e4 settled -20 "fee":-2`, `e5 settled 0 "fee":3`, `e6 settled -1`, `e7 settled 1`},
		"m1=50 cash=49 costs=1", "exceeds exceeds",
	},
	{"a payout comes back", []string{`e2 returned 70 "fee":2`, `e1 sent 70 "fee":3`, `e3 returned 1`}, "m1=-1 fees=1", "exceeds"},
	{"an import posts nothing and can be refunded", []string{`e1 imported 70 "fee":5,"unsettled":70`, `e2 refunded 70 "fee":5`}, "m1=-65 fees=-5 receivable=-70", ""},
	{"transfers stop at the funds", []string{`e1 captured 70`, `t1 transfer 30`, `t2 transfer 30`, `t3 transfer 30`}, "m1=10 m2=60 receivable=70", "insufficient_funds"},
	{"a transfer waits for its funds", []string{`t1 transfer 70`, `e1 captured 70`}, "m2=70 receivable=70", ""},
	{"a transfer may overdraw", []string{`t1 transfer 70 "if_short":"overdraw"`}, "m1=-70 m2=70", ""},
	{"a rejection is final", []string{`t1 transfer 10 "if_short":"reject"`, `e1 captured 70`, `t1 transfer 10 "if_short":"reject"`}, "m1=70 receivable=70", ""},
	{
		"currency, merchant and processor are fixed",
		[]string{`e1 captured 70`, `e2 refunded 1 "currency":"JPY"`, `e3 refunded 1 "merchant_id":"m2"`, `e4 refunded 1 "processor":"late"`},
		"m1=70 receivable=70", "mismatch mismatch mismatch",
	},
	{
		"each processor has its accounts",
		[]string{`e1 authorized 70`, `e2 captured 70 "processor":"a"`, `e3 settled 50 "fee":2`, `e4 captured 5 "payment_id":"p2","processor":"b"`},
		"m1=75 receivable:a=20 receivable:b=5 cash=48 costs:a=2", "",
	},
	{
		"a journal balances per currency",
		[]string{
			`{"id":"j1","type":"journal.posted","currency":"USD","lines":[{"account":"assets:cash","debit":5},{"account":"assets:cash","currency":"EUR","debit":7},{"account":"revenue:fees","credit":5},{"account":"revenue:fees","currency":"EUR","credit":7}]}`,
			`{"id":"j2","type":"journal.posted","lines":[{"account":"assets:cash","currency":"USD","debit":5},{"account":"revenue:fees","currency":"EUR","credit":5}]}`,
		},
		"cash=5 fees=5 cash/EUR=7 fees/EUR=7", "invalid",
	},
	{"a dead event can be sent again, fixed", []string{`e1 captured 7.5`, `e1 captured 75`}, "m1=75 receivable=75", ""},
	{"a dead event's id is taken by another payment", []string{`e1 captured 7.5 "payment_id":"p2"`, `e1 captured 75`}, "m1=75 receivable=75", "conflict"},
	{"a waiting event loses its key to other content", []string{`e2 refunded 20`, `e2 captured 70`}, "m1=70 receivable=70", "conflict"},
	{"poison is known by its bytes", []string{`e1 captured 70`, ``, `{"id":`, `{"id":`, `[1]`, "\x00\xff", `e2 refunded 20`}, "m1=50 receivable=50", "malformed malformed malformed malformed"},
	{"odd text holds up nothing", []string{"e1 captured 70 \"metadata\":{\"a\":\"\\u0000 \\ud83d \xff '\",\"a\":2}", `e2 captured 5 "payment_id":"\u0000"`}, "m1=70 receivable=70", "invalid"},
	{"an amount keeps every digit", []string{`e1 captured 999999999999999`, `e2 captured 1000000000000001`}, "m1=999999999999999 receivable=999999999999999", "too_large"},
}...)

func parseBalances(text string) map[string]int64 {
	names := strings.NewReplacer("m1", "liabilities:merchants:m1", "m2", "liabilities:merchants:m2", "fees", "revenue:fees",
		"receivable", "assets:receivable", "cash", "assets:cash", "costs", "expenses:processing", "/", " ")
	balances := map[string]int64{}
	for _, balance := range strings.Fields(text) {
		name, amount, _ := strings.Cut(balance, "=")
		if !strings.Contains(name, "/") {
			name += "/USD"
		}
		var minor int64
		_, _ = fmt.Sscan(amount, &minor)
		balances[names.Replace(name)] = minor
	}
	return balances
}

func TestStories(t *testing.T) {
	for i, story := range stories {
		for _, batchSize := range []int{1, 100} {
			if batchSize > 1 && i < len(lifecycles) {
				continue // each costs a database, and TestLivesOverPartitionsAndBatchSizes has their like in batches
			}
			t.Run(fmt.Sprint(story.name, " in batches of ", batchSize), func(t *testing.T) {
				b := newBooks(t)
				testkit.Check(t, b.read(b.queue(story.events...), batchSize))
				b.exhaustRetries()
				testkit.Equal(t, "balances", b.Balances(), parseBalances(story.balances))
				testkit.Equal(t, "dead letters", b.Dead(), strings.Fields(story.dead))
				testkit.Equal(t, "outgoing messages", b.Count("outbox"), b.Count("letters WHERE dead_at IS NOT NULL"))
				testkit.Check(t, b.verify())
				b.rewindChangesNothing()
			})
		}
	}
}

func TestRandomTrafficAgreesWithTheModel(t *testing.T) {
	for seed, batchSize := range []int{1, 2, 7, 50, 333, 5000} {
		t.Run(fmt.Sprint("in batches of ", batchSize), func(t *testing.T) {
			b, model := newBooks(t), traffic.NewModel()
			size := min(500*batchSize, 3000)
			next := traffic.Chaos(uint64(seed), size)
			for range size {
				e := next()
				model.Read(e)
				b.append(broker.Message{Value: e.JSON()})
			}
			testkit.Check(t, b.read(0, batchSize))
			b.exhaustRetries()
			for range maxRetries {
				model.Retry()
			}
			testkit.Equal(t, "balances", b.Balances(), model.Balances())
			testkit.Equal(t, "dead letters", b.Dead(), model.Unbooked())
			testkit.Equal(t, "kinds of outcome met", b.Count("(SELECT DISTINCT outcome FROM events) AS kinds"), 3)
			b.rewindChangesNothing()
		})
	}
}

func TestBalancesNeverWrap(t *testing.T) {
	b := newBooks(t)
	var events []string
	for i := range 11_001 {
		events = append(events, fmt.Sprintf(`e%d captured 1000000000000000 "payment_id":"p%d"`, i, min(i/1000, 10)))
	}
	b.feed(events...)
	b.exhaustRetries()
	testkit.Equal(t, "receivable", testkit.Value[string](b.Database, `SELECT debits::text FROM balances WHERE account = 'assets:receivable'`), "11000000000000000000")
	testkit.Equal(t, "the event past one payment's limit", b.Dead(), []string{"exceeds"})
}

func TestPolicies(t *testing.T) {
	b := newBooks(t)
	b.booker.Flags.OvercapturePercent, b.booker.Flags.DefaultMerchant = 15, "m1"
	b.feed(`e1 authorized 100 "merchant_id":null`, `e2 captured 115 "merchant_id":null`, `e3 captured 1`)
	b.exhaustRetries()
	b.expect(115, "exceeds")
}

func TestIgnoredTypesAreJudgedAfresh(t *testing.T) {
	b := newBooks(t)
	b.feed(`{"id":"c1","type":"customer.created"}`)
	b.expect(0, "unknown_type")

	b.booker.Decoder.IgnoreTypes = []string{"Customer.*", "payment.refunded"}
	b.feed(`e1 captured 70`, `e2 refunded 20`, `{"type":"customer.deleted"}`)
	b.rewind()
	b.expect(70)
	testkit.Equal(t, "ignored events", b.Count("ignored"), 3)
	b.rewindChangesNothing()

	b.booker.Decoder.IgnoreTypes = []string{"customer.*"}
	b.rewind()
	b.expect(50)
}
