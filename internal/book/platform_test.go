package book_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/internal/book"
	"ledger/internal/store/history"
	"ledger/internal/store/timers"
	"ledger/test/testkit"
)

const plans = `extends: platform
tables:
  plan:
    entries:
      priced:
        - {from: 2026-01-01, fee_percent: 2.5, fee_fixed: {USD: 30}}
        - {from: 2026-07-01, fee_percent: 10%}
      even: {fee_percent: 2.5, rounding: half_even}
      keeping: {fee_percent: 10, keeps_fee: true}
      weekly: {delay_days: 7}
      reserving: {delay_days: 7, reserve_percent: 10, reserve_days: 36500}
      settling: {until_settled: true}
`

// order is an event of payment p1 with sellers, each "id:amount" or "id:amount:fee": "c captured 100 a:60:6 b:40", and
// then any more JSON members. Without sellers it names no merchant.
func order(text string) string {
	head, more, _ := strings.Cut(text, ` "`)
	words := strings.Fields(head)
	members := []string{`"merchant_id":null`}
	if more != "" {
		members = append(members, `"`+more)
	}
	var splits []string
	for _, split := range words[3:] {
		parts := append(strings.Split(split, ":"), "null")
		splits = append(splits, fmt.Sprintf(`{"merchant_id":%q,"amount":%s,"fee":%s}`, parts[0], parts[1], parts[2]))
	}
	if len(splits) > 0 {
		members = append(members, `"splits":[`+strings.Join(splits, ",")+`]`)
	}
	return strings.Join(words[:3], " ") + " " + strings.Join(members, ",")
}

// ofKind is an event of a payout or a hold of m1: "q payout.requested 100", and then any more JSON members.
func ofKind(text string) string {
	words := strings.SplitN(text, " ", 4)
	kind, _, _ := strings.Cut(words[1], ".")
	members := append([]string{fmt.Sprintf(`"id":%q,"type":%q,"amount":%s,"merchant_id":"m1","currency":"USD"`, words[0],
		words[1], words[2])}, words[3:]...)
	if !strings.Contains(text, kind+`_id"`) {
		members = append(members, `"`+kind+`_id":"x1"`)
	}
	return "{" + strings.Join(members, ",") + "}"
}

func on(day string) string { return `"occurred_at":"2026-` + day + `T00:00:00Z"` }

const (
	never       = `"available_at":"2999-01-01T00:00:00Z"`
	marchEighth = `"occurred_at":"2026-03-01T00:00:00Z","available_at":"2026-03-08T00:00:00Z"`
	expiring    = `"occurred_at":"2026-03-01T00:00:00Z","expires_at":"2026-03-08T00:00:00Z"`
)

// sellers describes the balances other than receivable, in order: "a 54, fees 6, pending:b 40".
func sellers(balances map[string]int64) string {
	names := strings.NewReplacer("liabilities:merchants:", "", "liabilities:", "", "revenue:", "", "assets:", "", " USD", "")
	var shown []string
	for key, balance := range balances {
		if !strings.HasPrefix(key, "assets:receivable") {
			shown = append(shown, fmt.Sprint(names.Replace(key), " ", balance))
		}
	}
	slices.Sort(shown)
	return strings.Join(shown, ", ")
}

var platformCases = []struct {
	name   string
	events []string
	want   string
	dead   []string
}{
	{"each seller has its share and its fee", []string{
		order("c captured 1000 a:600:60 b:400:20"),
	}, "a 540, b 380, fees 80", nil},
	{"splits must add up", []string{order("c captured 1000 a:600 b:399")}, "", []string{"invalid"}},
	{"so must their fees", []string{order(`c captured 1000 a:600:5 b:400 "fee":6`)}, "", []string{"invalid"}},
	{"one fee is shared by amount", []string{order(`c captured 1000 a:600 b:400 "fee":15`)}, "a 591, b 394, fees 15", nil},
	{"a seller may be listed twice", []string{
		order("c captured 100 a:10:1 b:60 a:30:2"), order("r refunded 40 a:40:3"),
	}, "b 60", nil},
	{"the first listed gets a tie", []string{order("c captured 20 b:10 a:10"), order("r refunded 1")}, "a 10, b 9", nil},
	{"the largest remainder gets the rest", []string{
		order("c captured 1000 a:333 b:333 c:334"), order("r refunded 10"),
	}, "a 330, b 330, c 330", nil},
	{"refunds in parts end at zero", []string{
		order("c captured 100 a:33:3 b:33:2 c:34:2"), order("r1 refunded 1"), order(`r2 refunded 49 "fee":3`),
		order(`r3 refunded 50 "fee":4`),
	}, "", nil},
	{"a refund is shared by what is left", []string{
		order("c captured 200 a:100 b:100"), order("r1 refunded 80 b:80"), order("r2 refunded 60"),
	}, "a 50, b 10", nil},
	{"a dispute is shared by what was paid", []string{
		order("c captured 200 a:100 b:100"), order("r refunded 80 b:80"), order(`d disputed 60 "fee":15`),
	}, "a 62, b -17, fees 15", nil},
	{"a seller refunds only its share", []string{
		order("c captured 100 a:60 b:40"), order("r refunded 41 b:41"),
	}, "a 60, b 40", []string{"exceeds"}},
	{"and only its fee", []string{
		order("c captured 100 a:60:9 b:40:1"), order("r refunded 9 b:9:2"),
	}, "a 51, b 39, fees 10", []string{"exceeds"}},
	{"a stranger bears nothing", []string{
		order("c captured 100 a:60 b:40"), order("r refunded 1 z:1"), order("d disputed 1 z:1"),
	}, "a 60, b 40", []string{"exceeds", "exceeds"}},
	{"nothing left to share", []string{
		order("c captured 2 a:1 b:1"), order("r1 refunded 2"), order("r2 refunded 1"),
	}, "", []string{"exceeds"}},
	{"a merchant_id in place of splits is no guess", []string{
		order("c captured 100 a:60 m1:40"), "r refunded 10",
	}, "a 60, m1 40", []string{"mismatch"}},
	{"the order's own merchant_id is", []string{
		`c captured 100 "merchant_id":"m1","splits":[{"merchant_id":"a","amount":60},{"merchant_id":"b","amount":40}]`,
		"r refunded 10",
	}, "a 54, b 36", nil},
	{"a capture with splits and one without", []string{
		"c1 captured 100", order("c2 captured 100 a:50 m1:50"), "r refunded 100",
	}, "a 25, m1 75", nil},
	{"an early refund waits for the sellers", []string{
		order("r refunded 10"), order("c captured 100 a:60 b:40"),
	}, "a 54, b 36", nil},
	{"an undoing goes to who bore what it names", []string{
		order("c captured 200 a:100 b:100"), order(`d1 disputed 40 a:40:5 "reference":"A"`),
		order(`d2 disputed 40 b:40:5 "reference":"B"`),
		order(`w dispute_won 40 "reference":"B","fee":5`),
	}, "a 55, b 100, fees 5", nil},
	{"also if it comes before that", []string{
		order("c captured 200 a:100 b:100"), order(`r1 refunded 40 a:40 "reference":"A"`),
		order(`f refund_failed 40 "reference":"B"`),
		order(`r2 refunded 40 b:40 "reference":"B"`),
	}, "a 60, b 100", nil},
	{"or to the only one of its amount", []string{
		order("c captured 200 a:100 b:100"), order("r1 refunded 40 a:40"), order("r2 refunded 30 b:30"),
		order("f refund_failed 30"),
	}, "a 60, b 100", nil},
	{"and is no guess between equals", []string{
		order("c captured 200 a:100 b:100"), order("r1 refunded 40 a:40"), order("r2 refunded 40 b:40"),
		order("f refund_failed 40"),
	}, "a 60, b 60", []string{"mismatch"}},
	{"nor does it go to who did not bear it", []string{
		order("c captured 200 a:100 b:100"), order(`r1 refunded 40 a:40 "reference":"A"`), order("r2 refunded 40 b:40"),
		order(`f refund_failed 40 b:40 "reference":"A"`),
	}, "a 60, b 60", []string{"exceeds"}},
	{"each seller gets its own transfer, and a stranger none", []string{
		order("c captured 100 m1:60 m2:40"), "t1 transferred 60", `t2 transferred 40 "merchant_id":"m2"`,
		`t3 transferred 1 "merchant_id":"z"`, "r refunded 10",
	}, "processors -100", []string{"exceeds", "mismatch"}},
	{"a late event that would have changed a sharing", []string{
		order("c captured 100 a:50 b:50 " + on("03-01")), order("r2 refunded 40 " + on("03-03")),
		order("r1 refunded 20 a:20 " + on("03-02")),
	}, "a 30, b 30", []string{"mismatch"}},
	{"is booked once that is reversed", []string{
		order("c captured 100 a:50 b:50 " + on("03-01")), order("r2 refunded 40 " + on("03-03")),
		order("r1 refunded 20 a:20 " + on("03-02")),
		reversal("x", "r2"), order("r3 refunded 40"),
	}, "a 15, b 25", nil},
	{"and one that would not is booked at once", []string{
		order("c captured 100 a:50 b:50 " + on("03-01")), order("r2 refunded 40 " + on("03-03")),
		order("r1 refunded 20 " + on("03-02")),
		order("d disputed 5 a:5 " + on("03-02")),
	}, "a 15, b 20", nil},

	{"a plan is read by date, and a row keeps what it does not name", []string{
		`c1 captured 1000 "plan":"priced",` + on("06-30"), `c2 captured 1000 "plan":"priced","payment_id":"p2",` + on("07-01"),
	}, "fees 185, m1 1815", nil},
	{"a fee that is sent wins, and so does zero", []string{
		`c1 captured 100 "plan":"even","fee":7`, `c2 captured 100 "plan":"even","fee":0`,
	}, "fees 7, m1 193", nil},
	{"a plan says how it rounds", []string{
		`c1 captured 100 "plan":"even"`, `c2 captured 140 "plan":"even"`,
	}, "fees 6, m1 234", nil},
	{"a fixed fee is no more than the amount", []string{`c captured 10 "plan":"priced"`}, "fees 10", nil},
	{"a plan that is unknown, too new, or lacks the currency", []string{
		`c1 captured 1 "plan":"gold"`, `c2 captured 1 "plan":"priced","occurred_at":"2025-12-31"`,
		`c3 captured 1 "plan":"priced","currency":"EUR"`,
	}, "", []string{"invalid", "invalid", "invalid"}},
	{"each seller may have its own plan", []string{
		order(`c captured 300 "plan":"keeping","splits":[{"merchant_id":"a","amount":100},{"merchant_id":"b","amount":200,"plan":"weekly"}]`),
	}, "a 90, fees 10, pending:b 200", nil},
	{"refunds give a plan's fee back", []string{
		`c captured 1000 "plan":"priced"`, "r1 refunded 333", "f refund_failed 333", "r2 refunded 1", "r3 refunded 999",
	}, "", nil},
	{"unless it keeps it", []string{`c captured 1000 "plan":"keeping"`, "r refunded 1000"}, "fees 100, m1 -100", nil},
	{"a failed capture gives its own plan's fee back", []string{
		`c1 captured 1000 "plan":"keeping","reference":"A"`, `c2 captured 500 "plan":"keeping","reference":"B"`,
		`c3 captured 7 "reference":"C"`,
		`f2 capture_failed 500 "reference":"B"`, `f3 capture_failed 7 "reference":"C"`,
	}, "fees 100, m1 900", nil},
	{"a failed refund takes back only the fee that it gave", []string{
		`c captured 1000 "plan":"even"`, `r1 refunded 400 "reference":"A"`, `r2 refunded 400 "reference":"B","fee":0`,
		`f refund_failed 400 "reference":"B"`,
	}, "fees 15, m1 585", nil},
	{"and a later refund gives it again", []string{
		`c captured 1000 "plan":"even"`, "r1 refunded 400", `f refund_failed 400 "fee":10`, "r2 refunded 1000",
	}, "", nil},

	{"a failed capture leaves another's pending money", []string{
		`c1 captured 100 "reference":"A",` + never, `c2 captured 70 "reference":"B"`, `f capture_failed 70 "reference":"B"`,
	}, "pending:m1 100", nil},
	{"and its delay ends with it", []string{
		"c1 captured 100 " + never, "f capture_failed 100", "c2 captured 70 " + marchEighth,
	}, "m1 70", nil},
	{"a settlement ends the wait for good", []string{
		`c1 captured 100 "plan":"settling"`, "s settled 100", "c2 captured 70 " + marchEighth,
	}, "m1 170, processors 100", nil},
	{"a refund takes only its own payment's pending money", []string{
		"c1 captured 100 " + never, `c2 captured 50 "payment_id":"p2",` + never, "d disputed 120",
	}, "m1 -20, pending:m1 50", nil},
	{"then its reserve", []string{`c captured 100 "plan":"reserving"`, "r refunded 95"}, "reserve:m1 5", nil},
	{"and an undoing puts it back", []string{
		`c captured 100 "plan":"reserving"`, "r refunded 30", "d disputed 100", "w dispute_won 100",
	}, "pending:m1 60, reserve:m1 10", nil},
	{"what is left is released", []string{"c captured 100 " + marchEighth, "r refunded 20 " + on("03-03")}, "m1 80", nil},
	{"a later refund finds it released", []string{
		`c captured 100 "plan":"reserving",` + on("03-01"), "r refunded 20 " + on("03-09"),
	}, "m1 80", nil},
	{"an undoing after the release is available", []string{
		"c captured 100 " + marchEighth, "r refunded 20 " + on("03-03"), "f refund_failed 20 " + on("03-09"),
	}, "m1 100", nil},
	{"available_at overrides the delay", []string{`c captured 100 "plan":"weekly","available_at":"2026-01-01"`}, "m1 100", nil},
	{"a part of a settlement releases nothing", []string{
		`c captured 100 "plan":"settling"`, "s settled 60",
	}, "pending:m1 100, processors 60", nil},
	{"the rest does, in either order", []string{
		`c captured 100 "plan":"settling"`, "s settled 80", "r refunded 20",
	}, "m1 80, processors 80", nil},
	{"a reversed capture releases nothing", []string{"c captured 100 " + marchEighth, reversal("x", "c")}, "", nil},
	{"a release follows the reversal of its capture", []string{
		"c captured 100 " + marchEighth, "s settled 100 " + on("03-09"), reversal("x", "s"), reversal("y", "c"),
		`c2 captured 100 "merchant_id":"m2"`,
	}, "m2 100", nil},
	{"and of a refund", []string{
		"c captured 100 " + marchEighth, "r refunded 20 " + on("03-03"), "l authorized 100 " + on("03-09"),
		reversal("x", "r"),
	}, "m1 100", nil},
	{"a producer cannot release", []string{"c captured 100 " + never, "x released 100"}, "pending:m1 100", nil},

	{"pending money cannot be paid out", []string{
		"c captured 100 " + never, ofKind("q payout.requested 1"),
	}, "pending:m1 100", []string{"insufficient_funds"}},
	{"a request waits for a release", []string{
		"c captured 100 " + marchEighth, ofKind("q payout.requested 100"),
	}, "payouts:m1 100", nil},
	{"one balance pays one request", []string{
		"c captured 100", ofKind("q1 payout.requested 100"),
		ofKind(`q2 payout.requested 100 "payout_id":"x2","if_short":"reject"`),
	}, "payouts:m1 100", nil},
	{"a payout ends its request", []string{
		"c captured 100", ofKind(`q payout.requested 60 "fee":2`), ofKind(`o payout.sent 50 "fee":2`),
	}, "fees 2, in_transit -50, m1 48", nil},
	{"also if it comes first", []string{
		"c captured 100", ofKind(`o payout.sent 50 "fee":2`), ofKind(`q payout.requested 60 "fee":2`),
	}, "fees 2, in_transit -50, m1 48", nil},
	{"it comes back to the processor that sent it", []string{
		ofKind(`o payout.sent 50 "processor":"acme"`), ofKind("b payout.returned 20"),
	}, "m1 -30, processors:acme -30", nil},
	{"a request is canceled, and made again", []string{
		"c captured 100", ofKind("k payout.canceled null " + on("03-02")),
		ofKind(`q1 payout.requested 60 "fee":2,` + on("03-01")),
		ofKind("q2 payout.requested 70 " + on("03-03")),
	}, "m1 30, payouts:m1 70", nil},
	{"a returned payout is not requested again", []string{
		"c captured 100", ofKind("o payout.sent 50"), ofKind("b payout.returned 50"),
		ofKind(`q payout.requested 500 "if_short":"reject"`),
	}, "m1 100", []string{"exceeds"}},
	{"a request that is reversed after its payout leaves nothing", []string{
		"c captured 100", ofKind("q payout.requested 50"), ofKind("o payout.sent 50"), reversal("x", "q"),
	}, "in_transit -50, m1 50", nil},
	{"a request is not canceled in part", []string{
		"c captured 100", ofKind("q payout.requested 60"), ofKind("k payout.canceled 10"),
	}, "m1 40, payouts:m1 60", []string{"exceeds"}},

	{"held money cannot be spent", []string{
		"c captured 100", ofKind("h hold.placed 70"), `t transfer 40 "if_short":"reject"`,
	}, "held:m1 70, m1 30", nil},
	{"a hold is captured once, in part", []string{
		"c captured 100", ofKind("h hold.placed 70"), ofKind(`k hold.captured 50 "to":"m2"`),
		ofKind(`k2 hold.captured 50 "to":"m2"`),
	}, "m1 50, m2 50", nil},
	{"and not above its amount", []string{
		"c captured 100", ofKind("h hold.placed 70"), ofKind(`k hold.captured 71 "to":"m2"`),
	}, "held:m1 70, m1 30", []string{"exceeds"}},
	{"a hold is voided", []string{"c captured 100", ofKind("v hold.voided null"), ofKind("h hold.placed 70")}, "m1 100", nil},
	{"a hold expires", []string{"c captured 100", ofKind("h hold.placed 70 " + expiring)}, "m1 100", nil},
	{"a capture in time beats that", []string{
		"c captured 100", ofKind("h hold.placed 70 " + expiring), ofKind(`k hold.captured 70 "to":"m2",` + on("03-07")),
	}, "m1 30, m2 70", nil},
	{"a late one does not, though it arrives first", []string{
		"c captured 100", ofKind(`k hold.captured 70 "to":"m2",` + on("03-09")), ofKind("h hold.placed 70 " + expiring),
	}, "m1 100", []string{"exceeds"}},
	{"a hold whose capture is reversed expires after all", []string{
		"c captured 100", ofKind("h hold.placed 70 " + expiring), ofKind(`k hold.captured 70 "to":"m2",` + on("03-07")),
		reversal("x", "k"),
	}, "m1 100", nil},
}

func recordsOf(events []string) (records []book.Record) {
	for i, text := range events {
		records = append(records, recordAt(i, []byte(short(text))))
	}
	return records
}

func TestDecideAPlatform(t *testing.T) {
	rules := parseRules(t, plans)
	for _, c := range platformCases {
		balances, dead := inMemory(t, rules, recordsOf(c.events))
		testkit.Equal(t, c.name, []any{sellers(balances), dead}, []any{c.want, c.dead})
	}
}

// runTimers books what is due, as the service does once it has read the topic.
func (b *books) runTimers() {
	b.t.Helper()
	alarms, err := timers.Due(b.t.Context(), b.Pool, testkit.Value[time.Time](b.Database, `SELECT now()`), 1e6)
	testkit.Check(b.t, err)
	_, err = b.booker.Book(b.t.Context(), book.Work{Alarms: alarms, Topic: "events"})
	testkit.Check(b.t, err)
}

// finish runs timers and retries until nothing waits.
func (b *books) finish() {
	b.t.Helper()
	for range maxRetries + 1 {
		b.runTimers()
		b.retry(testkit.Value[time.Time](b.Database, `SELECT now()`))
	}
}

// The cases share one ledger, each under its own ids and merchants. They are booked one event at a time, so that every
// state is stored and read back.
func TestAPlatformGivesTheSameInPostgres(t *testing.T) {
	b := newBooks(t)
	b.applyRules(plans)
	var all []string
	for i, c := range platformCases {
		var pairs []string
		for _, field := range []string{"id", "reverses", "payment_id", "payout_id", "hold_id", "merchant_id", "from", "to"} {
			pairs = append(pairs, `"`+field+`":"`, fmt.Sprintf(`"%s":"%d-`, field, i))
		}
		for _, text := range c.events {
			all = append(all, strings.NewReplacer(pairs...).Replace(short(text)))
		}
	}
	testkit.Check(t, b.read(b.queue(all...), 1))
	b.finish()
	balances, dead := inMemory(t, parseRules(t, plans), recordsOf(all))
	testkit.Equal(t, "balances", b.Balances(), balances)
	testkit.Equal(t, "dead letters", b.Dead(), dead)
	testkit.Check(t, b.verify())
	b.rewindChangesNothing()

	for spoiling, want := range map[string]string{
		`DELETE FROM alarms`: "no alarm for it", `UPDATE upcoming SET amount = amount + 1`: "not what the timers hold",
		`UPDATE payments SET more = replace(more, '2999', '2998')`:                     "the timers of",
		`UPDATE payments SET more = replace(more, '"captured":600', '"captured":601')`: "the parts of",
	} {
		b.Do(`CREATE TABLE kept_alarms AS TABLE alarms; CREATE TABLE kept_upcoming AS TABLE upcoming; CREATE TABLE kept_payments AS TABLE payments;` + spoiling)
		if err := b.verify(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("after %s, verify says: %v", spoiling, err)
		}
		for _, table := range []string{"alarms", "upcoming", "payments"} {
			b.Do(fmt.Sprintf(`DELETE FROM %s; INSERT INTO %[1]s TABLE kept_%[1]s; DROP TABLE kept_%[1]s`, table))
		}
	}
}

func TestAReleaseIsDatedWhenItWasDueAndRunsOnce(t *testing.T) {
	b := newBooks(t)
	b.applyRules(plans)
	b.feed("c captured 100 "+marchEighth, ofKind("q payout.requested 100"))
	beforeItArrived := time.Now().Add(-time.Hour)
	early, err := timers.Due(t.Context(), b.Pool, beforeItArrived, 10)
	testkit.Check(t, err)
	testkit.Equal(t, "alarms before the topic is read to their events", len(early), 0)
	b.exhaustRetries()
	testkit.Equal(t, "letters that died ahead of the release", b.Dead(), []string{})

	alarms, err := timers.Due(t.Context(), b.Pool, time.Now().Add(time.Hour), 10)
	testkit.Check(t, err)
	for range 2 {
		_, err := b.booker.Book(t.Context(), book.Work{Alarms: alarms})
		testkit.Check(t, err)
	}
	b.finish()
	testkit.Equal(t, "entries", testkit.Value[string](b.Database, `SELECT string_agg(type || ' ' || (j.occurred_at AT TIME ZONE 'UTC')::date, ', ' ORDER BY seq)
		FROM journal AS j JOIN events ON number = event_number WHERE type LIKE 'payment%'`), "payment.captured 2026-03-01, payment.released 2026-03-08")
	testkit.Equal(t, "balances", sellers(b.Balances()), "payouts:m1 100")
	testkit.Equal(t, "alarms and upcoming money", b.Count("alarms")+b.Count("upcoming"), 0)

	b.feed(fmt.Sprintf(`{"id":"x","type":"journal.reversed","reverses":%q,"reverses_source":"urn:ledger:automatic"}`,
		testkit.Value[string](b.Database, `SELECT id FROM events WHERE source <> ''`)))
	testkit.Equal(t, "the reversal of a release", b.Dead(), []string{"mismatch"})
}

func TestTimersFollowARepair(t *testing.T) {
	b := newBooks(t)
	b.applyRules(plans)
	b.feed("c1 captured 7 "+marchEighth, `c2 captured 9 "payment_id":"p2",`+never)
	b.runTimers()
	b.booker.Decoder.MajorUnits = true
	b.rewind()
	b.replay(0, "")
	b.replay(1, "")
	testkit.Equal(t, "balances", sellers(b.Balances()), "m1 700, pending:m1 900")
	testkit.Equal(t, "upcoming money", testkit.Value[int](b.Database, `SELECT sum(amount)::int FROM upcoming`), 900)
	testkit.Equal(t, "what was available before it was due",
		b.Count(`entries WHERE account LIKE '%merchants%' AND occurred_at < '2026-03-08Z'`), 0)
	testkit.Check(t, b.verify())
}

func TestATimerThatFailsIsALetterAndRunsNoMore(t *testing.T) {
	b := newBooks(t)
	b.applyRules("extends: platform\ntypes: {payment.released: {automatic: false, let: {broken: 1 / (pending - 13)}}}")
	b.feed("c captured 13 " + marchEighth)
	b.runTimers()
	testkit.Equal(t, "dead letters and alarms", []any{b.Dead(), b.Count("alarms")}, []any{[]string{"rule_failed"}, 0})
	testkit.Equal(t, "its announcement", testkit.Value[string](b.Database, `SELECT topic FROM outbox`), "events.dlq")
	testkit.Check(t, b.verify())

	b.applyRules("extends: platform")
	b.command(book.Command{LetterID: testkit.Value[string](b.Database, `SELECT id FROM letters`), Action: history.Replay, Actor: "ops"})
	b.expect(13)
	testkit.Check(t, b.verify())
}

func TestBooksMoveToPlatformWithPaymentsInFlight(t *testing.T) {
	b := newBooks(t)
	b.feed(`c captured 100 "fee":10,"reference":"A","processor":"acme"`, `r1 refunded 30 "reference":"R"`, "s settled 100", "o sent 20")
	b.applyRules(plans)
	b.rewindChangesNothing()
	b.feed(order("c2 captured 100 b:100:4"), `f refund_failed 30 "reference":"R"`, `r2 refunded 100 "fee":7`,
		`c captured 100 "fee":10,"reference":"A"`,
		`{"id":"j","type":"journal.posted","currency":"USD","lines":[{"account":"assets:processors:acme","debit":80},{"account":"assets:cash","credit":80}]}`,
		`b returned 20 "processor":"acme"`)
	testkit.Equal(t, "balances", []any{sellers(b.Balances()), b.Dead()}, []any{"b 48, fees 7, m1 45, processors:acme 100", []string{}})
	testkit.Check(t, b.verify())
}
