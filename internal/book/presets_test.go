package book_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/decode/translate"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// feed is some webhooks in the order in which they occurred, and what they must come to.
type feed struct {
	name, preset string
	messages     []string
	balances     map[string]int64 // by the last segment of the account, with a currency unless that is the usual one
	dead         []string
}

// stripe takes types and objects' members in turn.
func stripe(name string, balances map[string]int64, parts ...string) feed {
	s := feed{name: name, preset: "stripe", balances: balances}
	for i := 0; i < len(parts); i += 2 {
		eventType, envelope, _ := strings.Cut(parts[i], " ")
		s.messages = append(s.messages, strings.Replace(traffic.Stripe(i+1, eventType, parts[i+1]), `"livemode":true`, `"livemode":true`+envelope, 1))
	}
	return s
}

// adyen takes items as "CODE reference value", each in a message of its own.
func adyen(name, preset string, balances map[string]int64, items ...string) feed {
	s := feed{name: name, preset: preset, balances: balances}
	for i, item := range items {
		var code, reference string
		var value int
		_, _ = fmt.Sscan(item, &code, &reference, &value)
		s.messages = append(s.messages, traffic.Adyen(traffic.AdyenItem(i, code, reference, value)))
	}
	return s
}

func (s feed) with(old, changed string) feed {
	s.messages = slices.Clone(s.messages)
	for i := range s.messages {
		s.messages[i] = strings.ReplaceAll(s.messages[i], old, changed)
	}
	return s
}

func (s feed) dying(reasons ...string) feed {
	s.dead = reasons
	return s
}

func charge(amount, captured int, more string) string {
	return fmt.Sprintf(`"id":"ch_1","amount":%d,"amount_captured":%d,"captured":%t%s`, amount, captured, captured > 0, more)
}

func refund(id string, amount int, status string) string {
	return fmt.Sprintf(`"id":%q,"charge":"ch_1","amount":%d,"status":%q`, id, amount, status)
}

func owed(amount int64) map[string]int64 {
	return map[string]int64{"shop": amount, "receivable": amount}
}

const (
	toSeller   = `,"transfer_data":{"destination":"seller","amount":null},"application_fee_amount":1000`
	transfer   = `"id":"tr_1","destination":"seller","source_transaction":"ch_1","amount":10000`
	fee        = `"id":"fee_1","account":"seller","charge":"py_1","originating_transaction":"ch_1","amount":1000`
	onSeller   = ` ,"account":"seller"`
	dispute    = `"id":"dp_1","charge":"ch_1","amount":3000,"status":"needs_response"`
	withdrawal = `{"amount":-3000,"currency":"usd"}`
)

var feeds = []feed{
	stripe("a sale is told several times", owed(10000),
		"charge.succeeded", charge(10000, 10000, ""), "charge.succeeded", charge(10000, 10000, ""), "charge.updated", charge(10000, 10000, ""),
		"payment_intent.succeeded", `"id":"pi_1","amount_received":10000`, "invoice.paid", `"amount_paid":10000`),
	stripe("an authorization", nil, "charge.succeeded", charge(10000, 0, "")),
	stripe("test mode", nil, "charge.succeeded", charge(10000, 10000, "")).with(`"livemode":true`, `"livemode":false`),
	stripe("three captures of a raised authorization", owed(12000),
		"charge.succeeded", charge(10000, 0, ""), "charge.captured", charge(10000, 3000, ""), "charge.captured", charge(10000, 6000, ""),
		"charge.captured", charge(12000, 12000, "")),
	stripe("a refund stands, and another fails", owed(7000),
		"charge.captured", charge(10000, 8000, `,"amount_refunded":0`), "refund.created", refund("re_1", 1000, "succeeded"),
		"charge.refunded", charge(10000, 8000, `,"amount_refunded":1000`), "refund.created", refund("re_2", 2000, "pending"),
		"refund.updated", refund("re_2", 2000, "failed"), "refund.failed", refund("re_2", 2000, "failed")),
	stripe("a refund that has failed by the time it is told", owed(10000),
		"charge.succeeded", charge(10000, 10000, ""), "refund.created", refund("re_1", 1000, "failed")),
	stripe("an older API refunds what is not captured", owed(8000),
		"charge.captured", charge(10000, 8000, `,"amount_refunded":2000`), "refund.created", refund("re_1", 2000, "succeeded")),
	stripe("an older API refunds a cancellation", nil,
		"charge.succeeded", charge(10000, 0, ""), "refund.created", refund("re_1", 10000, "succeeded")+`,"balance_transaction":null`,
	).with("2025-09-30.clover", "2024-06-20"),
	stripe("a dispute is told twice, and a part is won", owed(9000),
		"charge.succeeded", charge(10000, 10000, ""), "charge.dispute.created", dispute,
		"charge.dispute.funds_withdrawn", dispute, "charge.dispute.funds_withdrawn", dispute,
		"charge.dispute.funds_reinstated", dispute+`,"currency":"usd","balance_transactions":[`+withdrawal+`,{"amount":2000,"currency":"usd"}]`),
	stripe("a dispute is won, and settled in another currency", owed(10000),
		"charge.succeeded", charge(10000, 10000, ""), "charge.dispute.funds_withdrawn", dispute,
		"charge.dispute.funds_reinstated", dispute+`,"currency":"usd","balance_transactions":[{"amount":-9,"currency":"eur"},{"amount":9,"currency":"eur"}]`),
	stripe("a part of a dispute is won in another currency", owed(7000),
		"charge.succeeded", charge(10000, 10000, ""), "charge.dispute.funds_withdrawn", dispute, "charge.dispute.funds_reinstated",
		dispute+`,"currency":"usd","balance_transactions":[{"amount":-90,"currency":"eur"},{"amount":36,"currency":"eur"}]`).dying("invalid"),
	stripe("a charge fails after it has succeeded", owed(10000), "charge.succeeded", charge(10000, 10000, ""),
		"charge.failed", charge(10000, 10000, `,"failure_balance_transaction":"txn_1"`)).dying("mismatch"),
	stripe("an inquiry", owed(10000), "charge.succeeded", charge(10000, 10000, ""), "charge.dispute.funds_withdrawn", dispute).
		with("needs_response", "warning_needs_response"),
	stripe("krónur", map[string]int64{"shop ISK": 5000, "receivable ISK": 5000}, "charge.succeeded", charge(500000, 500000, `,"currency":"isk"`)),
	stripe("ariary", map[string]int64{"shop MGA": 50000, "receivable MGA": 50000}, "charge.succeeded", charge(500, 500, `,"currency":"mga"`)),
	stripe("a fraction of a króna", nil, "charge.succeeded", charge(150, 150, `,"currency":"isk"`)).dying("invalid"),
	stripe("a type that is not known", nil, "charge.teleported", charge(100, 100, "")).dying("unknown_type"),

	stripe("a destination charge, before its transfer", map[string]int64{"seller": 9000, "fees": 1000, "receivable": 10000},
		"charge.succeeded", charge(10000, 10000, toSeller)),
	stripe("a destination charge, paid to its seller", map[string]int64{"fees": 1000, "receivable": 10000, "cash": -9000},
		"charge.succeeded", charge(10000, 10000, toSeller), "transfer.created", transfer, "application_fee.created", fee,
		"charge.succeeded"+onSeller, charge(10000, 10000, `,"source_transfer":"tr_1","application_fee_amount":1000`),
		"payout.paid"+onSeller, `"id":"po_1","amount":9000`),
	stripe("a destination charge, refunded in two equal parts", nil,
		"charge.succeeded", charge(10000, 10000, toSeller), "transfer.created", transfer, "application_fee.created", fee,
		"refund.created", refund("re_1", 5000, "succeeded"), "transfer.reversed", transfer+`,"amount_reversed":5000`,
		"application_fee.refunded", fee+`,"amount_refunded":500`,
		"refund.created", refund("re_2", 5000, "succeeded"), "transfer.reversed", transfer+`,"amount_reversed":10000`,
		"application_fee.refunded", fee+`,"amount_refunded":1000`),
	stripe("a destination charge with a stated share", map[string]int64{"fees": 1500, "receivable": 10000, "cash": -8500},
		"charge.succeeded", charge(10000, 10000, `,"transfer_data":{"destination":"seller","amount":8500}`),
		"transfer.created", strings.Replace(transfer, "10000", "8500", 1)),
	stripe("a direct charge, with a part of its fee given back", map[string]int64{"fees": 600, "receivable": 1000, "cash": -400},
		"charge.succeeded"+onSeller, charge(10000, 10000, `,"application_fee_amount":1000`),
		"application_fee.created", `"id":"fee_1","charge":"ch_1","originating_transaction":null,"amount":1000`,
		"refund.created"+onSeller, refund("re_1", 4000, "succeeded"),
		"application_fee.refunded", `"id":"fee_1","charge":"ch_1","originating_transaction":null,"amount":1000,"amount_refunded":400`),
	stripe("separate transfers to two sellers", map[string]int64{"shop": 3000, "receivable": 10000, "cash": -7000},
		"charge.succeeded", charge(10000, 10000, ""),
		"transfer.created", `"id":"tr_1","destination":"one","source_transaction":"ch_1","amount":4000`,
		"transfer.created", `"id":"tr_2","destination":"two","source_transaction":null,"amount":5000`,
		"transfer.reversed", `"id":"tr_2","destination":"two","source_transaction":null,"amount":5000,"amount_reversed":1000`,
		"transfer.reversed", `"id":"tr_2","destination":"two","source_transaction":null,"amount":5000,"amount_reversed":2000`),
	stripe("payouts that are paid, fail after that, and fail at once", map[string]int64{"in_transit": 100, "cash": -100},
		"payout.created", `"id":"po_1","amount":100`, "payout.paid", `"id":"po_1","amount":100`,
		"payout.paid", `"id":"po_2","amount":20`, "payout.failed", `"id":"po_2","amount":20`, "payout.failed", `"id":"po_3","amount":3`),
	stripe("top-ups", map[string]int64{"in_transit": -100, "cash": 100},
		"topup.succeeded", `"id":"tu_1","amount":100`, "topup.succeeded", `"id":"tu_2","amount":20`, "topup.reversed", `"id":"tu_2","amount":20`),

	adyen("refunds that stand, fail and come back", "adyen", owed(7000),
		"AUTHORISATION A1 10000", "CAPTURE C1 8000", "REFUND R1 1000", "REFUND R2 2000", "REFUND_FAILED R2 2000", "REFUND R3 500",
		"REFUNDED_REVERSED R3 500"),
	adyen("an adjusted authorization", "adyen", owed(12000), "AUTHORISATION_ADJUSTMENT J1 12000", "CAPTURE C1 12000"),
	adyen("a second chargeback", "adyen", owed(8000),
		"CAPTURE C1 10000", "NOTIFICATION_OF_CHARGEBACK D1 3000", "CHARGEBACK D1 3000", "CHARGEBACK_REVERSED D1 3000",
		"SECOND_CHARGEBACK D1 2000", "PREARBITRATION_LOST D1 3000"),
	adyen("a capture fails", "adyen", nil, "CAPTURE C1 8000", "CAPTURE_FAILED C1 8000"),
	adyen("a refusal", "adyen", nil, "CAPTURE C1 8000").with(`"success":"true"`, `"success":"false"`),
	adyen("no word of success", "adyen", nil, "CAPTURE C1 8000").with(`"success":"true",`, "").dying("invalid"),
	adyen("a test account", "adyen", nil, "CAPTURE C1 8000").with(`"live":"true"`, `"live":false`),
	adyen("rupiah", "adyen", map[string]int64{"shop IDR": 15000000, "receivable IDR": 15000000}, "CAPTURE C1 150000").with("EUR", "IDR"),
	adyen("pesos", "adyen", map[string]int64{"shop CLP": 1500, "receivable CLP": 1500}, "CAPTURE C1 150000").with("EUR", "CLP"),
	adyen("a refund with no capture", "adyen", map[string]int64{"shop": -500, "cash": -500}, "REFUND_WITH_DATA R1 500"),
	adyen("cancel or refund, which refunds", "adyen", nil, "CAPTURE C1 800", "CANCEL_OR_REFUND R1 800").
		with(`"success"`, `"additionalData":{"modification.action":"refund"},"success"`),
	adyen("cancel or refund, which does not say", "adyen", owed(800), "CAPTURE C1 800", "CANCEL_OR_REFUND R1 800").dying("invalid"),
	adyen("automatic capture", "adyen-auto-capture", owed(9000), "AUTHORISATION A1 10000", "CAPTURE C1 10000", "REFUND R1 1000"),
	adyen("an expiry under automatic capture", "adyen-auto-capture", nil, "AUTHORISATION A1 10000", "EXPIRE A1 10000"),
	adyen("a refusal under automatic capture", "adyen-auto-capture", nil, "AUTHORISATION A1 10000").with(`"success":"true"`, `"success":"false"`),
	adyen("an adjustment under automatic capture", "adyen-auto-capture", owed(100), "AUTHORISATION A1 100", "AUTHORISATION_ADJUSTMENT J1 150").
		dying("invalid"),
	adyen("a cancellation before a delayed capture", "adyen-auto-capture", nil, "AUTHORISATION A1 10000", "CANCEL_OR_REFUND X1 10000").
		with(`"success"`, `"additionalData":{"modification.action":"cancel"},"success"`),
	{name: "several items in a message", preset: "adyen", balances: owed(700), dead: []string{"unknown_type"}, messages: []string{traffic.Adyen(
		traffic.AdyenItem(2, "REFUND", "R1", 300), traffic.AdyenItem(3, "TELEPORT", "T1", 1), traffic.AdyenItem(1, "CAPTURE", "C1", 1000))}},
}

func presets(t *testing.T, names ...string) (mapping decode.Mapping) {
	t.Helper()
	for _, name := range names {
		preset, err := translate.Preset(name)
		testkit.Check(t, err)
		mapping.Sources = append(mapping.Sources, preset)
	}
	testkit.Check(t, mapping.Check(ledger.Standard()))
	return mapping
}

// bookMapped gives the balances under a feed's short names, and the reasons of the dead letters.
func bookMapped(t *testing.T, mapping decode.Mapping, messages []string) (balances map[string]int64, dead []string) {
	t.Helper()
	memory := book.NewMemory(book.Settings{
		Decoder: decode.Settings{Mapping: mapping}, Flags: ledger.Flags{DefaultMerchant: "shop"}, Schedule: dlq.Schedule{MaxRetries: maxRetries},
	}, ledger.Standard())
	for i, message := range messages {
		testkit.Check(t, memory.Read(t.Context(), book.Record{Message: broker.Message{Value: []byte(message)}, Origin: dlq.Origin{Offset: int64(i)}}))
	}
	report, err := memory.Finish()
	testkit.Check(t, err)
	balances = map[string]int64{}
	for key, net := range report.Nets() {
		name := strings.NewReplacer(":stripe", "", ":adyen", "", " USD", "", " EUR", "").Replace(key.Account + " " + key.Currency)
		balances[name[strings.LastIndex(name, ":")+1:]] = net.Int64()
	}
	for _, letter := range report.Dead {
		dead = append(dead, string(letter.Reason))
	}
	return balances, dead
}

func TestWebhooksGiveOneResultInAnyOrderAndWhenRepeated(t *testing.T) {
	t.Parallel()
	mappings := map[string]decode.Mapping{"adyen-auto-capture": presets(t, "adyen-auto-capture"), "stripe": presets(t, "adyen", "stripe")}
	mappings["adyen"] = mappings["stripe"]
	random := rand.New(rand.NewPCG(16, 0))
	for _, s := range feeds {
		messages := slices.Clone(s.messages)
		for try := range 6 * len(messages) {
			balances, dead := bookMapped(t, mappings[s.preset], messages)
			testkit.Equal(t, fmt.Sprint(s.name, ", order ", try), []any{balances, dead}, []any{s.balances, s.dead})
			if try == 3 {
				messages = append(messages, messages...)
			}
			random.Shuffle(len(messages), func(i, j int) { messages[i], messages[j] = messages[j], messages[i] })
		}
	}
}

func TestWebhooksGiveTheSameResultOnPostgres(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.Mapping, b.booker.Flags.DefaultMerchant = presets(t, "stripe", "adyen"), "shop"
	var all []string
	for i, s := range slices.DeleteFunc(slices.Clone(feeds), func(s feed) bool { return s.preset == "adyen-auto-capture" }) {
		for _, prefix := range []string{"evt_", "ch_", "tr_", "po_", `Reference":"`} {
			s = s.with(prefix, fmt.Sprint(prefix, i, "-"))
		}
		all = append(all, s.messages...)
	}
	rand.New(rand.NewPCG(16, 1)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	testkit.Check(t, b.read(b.queue(all...), 7))
	b.exhaustRetries()

	memory := book.NewMemory(b.booker.Settings, ledger.Standard())
	for _, record := range b.log {
		testkit.Check(t, memory.Read(t.Context(), record))
	}
	report, err := memory.Finish()
	testkit.Check(t, err)
	expected := map[string]int64{}
	for key, net := range report.Nets() {
		expected[key.Account+" "+key.Currency] = net.Int64()
	}
	testkit.Equal(t, "balances", b.Balances(), expected)
	testkit.Equal(t, "dead letters", b.Dead(), []string{"invalid", "invalid", "invalid", "invalid", "mismatch", "unknown_type", "unknown_type"})
	b.rewindChangesNothing()
}
