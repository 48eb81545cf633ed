package book_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"ledger/internal/book"
	"ledger/internal/decode"
	"ledger/internal/decode/translate"
	"ledger/internal/dlq"
	"ledger/internal/store/history"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func mappingOf(t *testing.T, text string) decode.Mapping {
	t.Helper()
	source, err := translate.Parse("mapping.yaml", []byte(text))
	testkit.Check(t, err)
	return decode.Mapping{Sources: []*translate.Mapping{source}}
}

func (b *books) shopHolds(amount int64, dead ...string) {
	b.t.Helper()
	testkit.Equal(b.t, "the shop's balance", b.Balances()["liabilities:merchants:shop EUR"], amount)
	testkit.Equal(b.t, "dead letters", b.Dead(), dead)
}

func (b *books) lostRecord() (lost *book.Record) {
	testkit.Check(b.t, pgx.BeginFunc(b.t.Context(), b.Pool, func(tx pgx.Tx) (err error) {
		lost, err = book.WithoutOutcome(b.t.Context(), tx, b.booker.Settings, b.booker.Rules, b.log)
		return err
	}))
	return lost
}

func captures(values ...int) (items []string) {
	for i, value := range values {
		items = append(items, traffic.AdyenItem(i, "CAPTURE", fmt.Sprint("C", i+1), value))
	}
	return items
}

func TestEachEventOfARecordHasItsOwnOutcome(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.Mapping = presets(t, "adyen")
	message := traffic.Adyen(captures(-1, 20, -300, -4000)...)
	b.feed(message)
	b.shopHolds(20, "invalid", "invalid", "invalid")
	b.rewindChangesNothing()

	act := func(reference string, command book.Command) {
		command.LetterID = testkit.Value[string](b.Database, `SELECT id FROM letters WHERE event_id = 'CAPTURE:' || $1`, reference)
		testkit.Check(t, b.command(command).Denied)
	}
	act("C3", book.Command{Action: history.Replay, Correction: []byte(strings.Replace(message, "-300", "300", 1))})
	b.shopHolds(320, "invalid", "invalid")
	act("C4", book.Command{Action: history.Replay, Correction: []byte(`{"type":"payment.captured","payment_id":"A1","amount":4000}`)})
	act("C1", book.Command{Action: history.Discard, Note: "test"})
	b.shopHolds(4320)
	b.rewindChangesNothing()
	testkit.Equal(t, "a record without an outcome", b.lostRecord(), (*book.Record)(nil))
}

func TestALetterFromBeforeItsMappingGivesAllItsEvents(t *testing.T) {
	b := newBooks(t)
	b.feed(traffic.Adyen(captures(1, 20)...), traffic.Adyen(traffic.AdyenItem(1, "TELEPORT", "T1", 1), traffic.AdyenItem(2, "CAPTURE", "C9", 300)))
	b.booker.Decoder.Mapping = presets(t, "adyen")
	testkit.Equal(t, "a correction", errors.Is(b.replay(0, traffic.Adyen(captures(2, 20)...)).Denied, book.ErrSeveralEvents), true)
	testkit.Equal(t, "entries", len(b.replay(0, "").Entries), 2)
	testkit.Equal(t, "entries beside an event that is still refused", len(b.replay(1, "").Entries), 1)
	b.shopHolds(321, "unknown_type")
	b.rewindChangesNothing()
}

func TestWhatAnOperatorDecidedForARecordHoldsForAllItsEvents(t *testing.T) {
	b := newBooks(t)
	b.feed(traffic.Adyen(captures(1, 20)...), traffic.Stripe(1, "charge.captured", charge(300, 300, "")))
	b.discard(0, false)
	b.replay(1, `{"type":"payment.captured","payment_id":"p1","merchant_id":"shop","currency":"EUR","amount":300}`)
	b.booker.Decoder.Mapping, b.booker.Flags.DefaultMerchant = presets(t, "adyen", "stripe"), "shop"
	b.rewindChangesNothing()
	b.shopHolds(300)
}

func TestAnEventThatANewRuleAddsIsMissedByNoAudit(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.Mapping = presets(t, "adyen")
	b.feed(traffic.Adyen(captures(1000)...))
	b.booker.Decoder.Mapping = mappingOf(t, `extends: adyen
rules:
  - on: CAPTURE
    book:
      - {type: payment.captured, payment_id: payment, reference: notice.pspReference}
      - {type: payout.sent, suffix: advance, payout_id: payment, amount: 100}`)
	testkit.Equal(t, "the record is found", b.lostRecord() != nil, true)
	b.rewind()
	b.shopHolds(900)
	testkit.Equal(t, "a record without an outcome", b.lostRecord(), (*book.Record)(nil))
}

func TestARecordThatWasBookedUnderAnotherKeyIsNotBookedAgain(t *testing.T) {
	b := newBooks(t)
	var err error
	b.booker.Decoder.Mapping, err = decode.ParseMapping([]byte(`{"types": {"charge.succeeded": "payment.captured"},
		"fields": {"payment_id": "/data/object/payment_intent", "amount": "/data/object/amount", "currency": "/data/object/currency"}}`))
	testkit.Check(t, err)
	b.booker.Flags.DefaultMerchant = "m1"
	sale := traffic.Stripe(1, "charge.succeeded", charge(100, 100, `,"payment_intent":"pi_1"`))
	b.feed(sale)
	simple := b.booker.Decoder.Mapping
	b.booker.Decoder.Mapping = presets(t, "stripe")
	b.rewindChangesNothing()
	simple.Sources = b.booker.Decoder.Mapping.Sources
	b.booker.Decoder.Mapping = simple
	b.feed(sale) // a retry by the processor
	b.expect(100)
}

func TestRecordsWithManyEventsAreTakenInPortions(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.Mapping = mappingOf(t, `{source: list, each: message.items, id: "key(message.id, index)", rules: [{ignore: a test}]}`)
	var messages []string
	for i := range 100 {
		messages = append(messages, fmt.Sprintf(`{"id":%d,"items":[0%s]}`, i, strings.Repeat(",0", 99+i/99)))
	}
	b.feed(messages...)
	testkit.Equal(t, "events", b.Count("ignored"), 99*100)
	testkit.Equal(t, "dead letters", b.Dead(), []string{"too_large"})
	b.log = b.log[99:]
	testkit.Equal(t, "a record without an outcome", b.lostRecord(), (*book.Record)(nil))
}

const runningRefunds = `source: shop
when: message.refunded != null
id: message.at
fields: {payment_id: "'p1'", occurred_at: 1780000000 + message.at}
rules:
  - book: {type: payment.refunded, amount: message.refunded, fee: message.fee, running: [amount, fee]}`

func TestARunningTotalThatFallsIsADeadLetter(t *testing.T) {
	t.Parallel()
	mapping, capture := mappingOf(t, runningRefunds), short(`e1 captured 1000 "fee":100,"merchant_id":"shop"`)
	for name, c := range map[string]struct {
		messages []string
		dead     []string
	}{
		"it rises":              {[]string{`{"at":1,"refunded":100,"fee":10}`, `{"at":2,"refunded":300,"fee":10}`, `{"at":3,"refunded":300,"fee":10}`}, nil},
		"it falls":              {[]string{`{"at":1,"refunded":300}`, `{"at":2,"refunded":100}`}, []string{"conflict"}},
		"only its fee rises":    {[]string{`{"at":1,"refunded":300}`, `{"at":1,"refunded":300,"fee":10}`}, []string{"conflict"}},
		"one id, another total": {[]string{`{"at":1,"refunded":100}`, `{"at":2,"refunded":300}`, `{"at":2,"refunded":200}`}, []string{"conflict"}},
		"it may count an undoing": {[]string{`{"at":1,"refunded":300}`,
			short(`e2 refund_failed 300 "merchant_id":"shop","reference":"r1","occurred_at":1780000002`), `{"at":3,"refunded":300}`}, []string{"conflict"}},
		"it passes what is owed": {[]string{`{"at":1,"refunded":600}`, `{"at":2,"refunded":1001}`}, []string{"exceeds"}},
	} {
		for range 2 {
			_, dead := bookMapped(t, mapping, append([]string{capture}, c.messages...))
			testkit.Equal(t, name, dead, c.dead)
			slices.Reverse(c.messages)
		}
	}
}

func TestARunningTotalIsNeverRepairedByItself(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.Mapping = mappingOf(t, runningRefunds)
	b.feed("e1 captured 1000", `{"at":1,"refunded":100}`, `{"at":2,"refunded":300}`)
	b.booker.Decoder.Mapping = mappingOf(t, strings.Replace(runningRefunds, "amount: message.refunded", "amount: 2 * message.refunded", 1))
	b.rewind()
	testkit.Equal(t, "state", b.replay(2, "").Letter.State, dlq.Open)
	b.expect(700, "conflict", "conflict")
}
