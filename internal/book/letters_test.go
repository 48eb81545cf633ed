package book_test

import (
	"errors"
	"testing"
	"time"

	"ledger/internal/book"
	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/test/testkit"
)

func TestTheLastTryWaitsForTheTopic(t *testing.T) {
	b := newBooks(t)
	before := time.Now()
	b.feed(`e2 refunded 20`)
	for range 5 {
		b.retry(before)
	}
	testkit.Equal(t, "letters still short of their last try", b.Count("letters WHERE state = 'waiting' AND attempts = 2"), 1)
	b.retry(time.Now())
	testkit.Equal(t, "letters dead after it", b.Count("letters WHERE state = 'open' AND attempts = 3"), 1)
}

func TestTheDelayDoubles(t *testing.T) {
	b := newBooks(t)
	b.booker.RetryBackoff = time.Hour
	b.feed(`e2 refunded 20`)
	for _, hours := range []int{1, 2} {
		b.retry(time.Now()) // not due, so it changes nothing
		testkit.Equal(t, "hours to the next try", testkit.Value[int](b.Database, `SELECT round(extract(epoch FROM next_try_at - now()) / 3600) FROM letters`), hours)
		b.Do(`UPDATE letters SET next_try_at = now()`)
		b.retry(time.Now())
	}
	b.expect(0, "out_of_order")
}

func TestOnlyOutOfOrderDeadLettersFollow(t *testing.T) {
	b := newBooks(t)
	b.feed(`e2 refunded 20`, `e3 captured 5 "payment_id":"p2"`, `e4 refunded 6 "payment_id":"p2"`)
	b.exhaustRetries()
	b.expect(5, "exceeds", "out_of_order")
	b.feed(`e1 captured 70`, `e5 captured 5 "payment_id":"p2"`)
	b.expect(60, "exceeds")
	b.replay(2, "")
	b.expect(54)
}

func TestAFailedReplayLeavesTheOneLetter(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 refunded 2.5`)
	result := b.replay(0, `e1 refunded 25`)
	testkit.Equal(t, "outcome", result.Letter.Outcome(), ledger.Dead)
	b.expect(0, "out_of_order")
	testkit.Equal(t, "outgoing messages", b.Count("outbox"), 1)

	b.feed(`e2 captured 70`)
	b.expect(70, "out_of_order") // the operator was told that the correction failed, so it does not run by itself
	b.replay(0, "")
	b.expect(70, "invalid")
	b.replay(0, `e1 refunded 25`)
	b.expect(45)
	testkit.Equal(t, "the stored bytes", string(testkit.Value[[]byte](b.Database, `SELECT value FROM letters`)), short(`e1 refunded 2.5`))
	b.rewindChangesNothing()
}

func TestACorrectionKeepsItsID(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 7.5`, `{"broken`)
	if denied := b.replay(0, `e9 captured 75`).Denied; !errors.Is(denied, book.ErrOtherID) {
		t.Errorf("another id: %v", denied)
	}
	b.replay(0, `{"type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"USD","amount":75}`)
	b.replay(1, `e2 refunded 5`)
	b.feed(`e1 captured 75`, `e2 refunded 5`)
	b.expect(70)
	if denied := b.replay(0, `e1 captured 76`).Denied; !errors.Is(denied, dlq.ErrResolved) {
		t.Errorf("a second, different correction: %v", denied)
	}
	b.rewindChangesNothing()
}

func TestNoReplayBooksAConflict(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 refunded 7.5`, `e1 captured 75`, `e1 captured 80`)
	b.replay(0, "")
	b.replay(2, "")
	b.replay(2, `e1 captured 81`)
	b.expect(75, "conflict", "conflict")
}

func TestDiscardIsForGood(t *testing.T) {
	b := newBooks(t)
	b.feed(`e2 refunded 20`, `e3 captured "secret"`)
	b.replay(1, `e3 captured "secret too"`)
	b.discard(0, false)
	b.discard(1, true)
	b.feed(`e1 captured 70`, `e2 refunded 20`, `e3 captured "secret"`)
	if denied := b.replay(0, "").Denied; !errors.Is(denied, dlq.ErrDiscarded) {
		t.Errorf("replay after discard: %v", denied)
	}
	b.expect(70)
	for _, table := range []string{"letters", "history"} {
		testkit.Equal(t, "redacted text left in "+table, b.Count(table+` AS t WHERE t::text ~ ('secret|' || encode('secret', 'hex'))`), 0)
	}
	b.rewindChangesNothing()
}

func TestADryRunIsTheBookingRolledBack(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 7.5`, `e2 refunded 20`)
	before := b.Fingerprint()
	command := book.Command{LetterID: b.letter(0), Action: history.Replay, Correction: []byte(short(`e1 captured 75`))}
	receipt, err := b.booker.Book(t.Context(), book.Work{Commands: []book.Command{command}, DryRun: true})
	testkit.Check(t, err)
	testkit.Equal(t, "entries", receipt.Results[0].Entries[0].Amounts, []int64{75, -75})
	testkit.Equal(t, "follower", receipt.Results[0].Followers[0].Letter.State, dlq.Resolved)
	testkit.Equal(t, "receivable afterwards", receipt.Changes[0].After.Net().Int64(), int64(55))
	testkit.Equal(t, "the tables", b.Fingerprint(), before)
}

func TestRepair(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 70 "fee":2,"reference":"A"`, `e1 captured 70 "fee":2,"reference":"A"`, `e2 captured 70 "fee":2,"reference":"A"`,
		`e3 refunded 20 "currency":null`, `e4 refunded 0.5`, `e5 captured 1.5 "payment_id":"p2"`, `e6 captured 2.5 "payment_id":"p3"`)
	b.discard(5, false)
	b.replay(6, `e6 captured 250 "payment_id":"p3"`)
	b.expect(48+250, "invalid")

	// In major units the booked records read otherwise, and e4 becomes readable. What operators decided stands.
	b.booker.Decoder.MajorUnits = true
	b.rewind()
	b.expect(48+250-50, "changed", "changed", "changed")
	b.rewindChangesNothing()

	for _, offset := range []int{3, 2, 0} { // the refund first: caps are set aside
		b.replay(offset, "")
	}
	b.expect(6800 - 2000 - 50 + 250)
	testkit.Equal(t, "reversals that undo their entry", b.Count(`journal AS r JOIN journal AS j ON j.seq = r.reverses
		WHERE r.event_number = j.event_number AND r.amounts[1] = -j.amounts[1]`), 2)
	testkit.Equal(t, "the payment's totals", testkit.Value[[]int64](b.Database, `SELECT ARRAY[captured, refunded, fees, unsettled] FROM payments WHERE id = 'p1'`),
		[]int64{7000, 2050, 200, 4950})
	b.rewindChangesNothing()

	// And back again, twice: each repair reverses only what stands.
	for _, want := range []int64{48 - 50 + 250, 6800 - 2000 - 50 + 250} {
		b.booker.Decoder.MajorUnits = !b.booker.Decoder.MajorUnits
		testkit.Check(t, b.read(0, 1))
		for _, offset := range []int{0, 2, 3} {
			b.replay(offset, "")
		}
		testkit.Equal(t, "m1", b.Balances()["liabilities:merchants:m1 USD"], want)
	}
}

func TestRepairingTheHighestAuthorizationLeavesTheNext(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.MajorUnits = true
	b.feed(`e1 authorized 50`, `e2 authorized 70`)
	b.booker.Decoder.MajorUnits = false
	b.rewind()
	for _, step := range []struct {
		offset int
		want   int64
	}{{1, 5000}, {0, 70}} {
		b.replay(step.offset, "")
		testkit.Equal(t, "authorized", testkit.Value[int64](b.Database, `SELECT authorized FROM payments`), step.want)
	}
}

func TestAnotherRecordIsNeverAChange(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 70`, `e1 captured 7000`)
	b.rewind()
	b.replay(1, "")
	b.expect(70, "conflict")
}

func TestMajorUnitsWaitForTheirCurrency(t *testing.T) {
	b := newBooks(t)
	b.booker.Decoder.MajorUnits = true
	b.feed(`e2 refunded "0.25" "currency":null`, `e1 captured 10.50`, `e3 refunded 0.255 "currency":null`)
	b.expect(1025, "invalid")
	b.rewindChangesNothing()
}

func TestALetterFollowsAsSoonAsItsPaymentCanBeRead(t *testing.T) {
	b := newBooks(t)
	b.feed(`e2 refunded 30 "payment_id":null,"charge":"p1"`, `e1 captured 100 "payment_id":null,"charge":"p1"`)
	var err error
	b.booker.Decoder.Mapping, err = decode.ParseMapping([]byte(`{"fields": {"payment_id": "/charge"}}`))
	testkit.Check(t, err)
	_, err = b.booker.Book(t.Context(), book.Work{Commands: []book.Command{
		{LetterID: b.letter(0), Action: history.Replay}, {LetterID: b.letter(1), Action: history.Replay},
	}})
	testkit.Check(t, err)
	b.expect(70)
}

func TestALetterHoldsItsContentHoweverItIsSpelled(t *testing.T) {
	b := newBooks(t)
	b.feed(`e0 authorized 70`, `e2 refunded 20`, `e3 refunded 90`, `e3 refunded 90 "currency":null`)
	testkit.Equal(t, "letters", b.Count("letters"), 2)
	b.discard(1, true)
	b.feed(`e1 captured 70`, `e2 refunded 20 "merchant_id":null`, `e4 refunded 1 "currency":"EUR"`, `e4 refunded 1 "currency":null`)
	b.replay(2, `e3 refunded 9`)
	b.expect(60, "conflict")
	b.rewindChangesNothing()
}

func TestWhatOperatorsDecidedOutlivesOtherSettings(t *testing.T) {
	b := newBooks(t)
	const keyless = `{"uuid":"u1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"USD","amount":70}`
	b.feed(keyless, `e2 refunded 90`, `e2 refunded 90 "metadata":{"copy":2}`)
	b.replay(0, `fix captured 70`)
	b.discard(1, false)

	var err error
	b.booker.Decoder.Mapping, err = decode.ParseMapping([]byte(`{"fields": {"id": "/uuid"}}`))
	testkit.Check(t, err)
	b.booker.Decoder.MajorUnits = true
	b.feed(keyless, `e3 captured 100`)
	b.rewind()
	b.expect(70 + 10000)
	testkit.Equal(t, "letters", b.Count("letters"), 2)
}

func TestAfterAFailedCorrectionTheOriginalStaysPut(t *testing.T) {
	b := newBooks(t)
	b.feed(`e2 refunded 60`)
	b.replay(0, `e2 refunded 6`)
	b.feed(`e1 captured 70`)
	b.exhaustRetries()
	b.expect(70, "out_of_order")
	b.replay(0, `e2 refunded 6`)
	b.expect(64)
}

func TestALetterIsFoundAfterItsKeyReadOtherwise(t *testing.T) {
	b := newBooks(t)
	const transfer = `t1 transfer 5 "uuid":"u1"`
	b.feed(transfer)
	var err error
	b.booker.Decoder.Mapping, err = decode.ParseMapping([]byte(`{"fields": {"id": "/uuid"}}`))
	testkit.Check(t, err)
	b.exhaustRetries()
	b.booker.Decoder.Mapping = decode.Mapping{}
	b.feed(transfer)
	b.expect(0, "insufficient_funds")
}

func TestTwoRepairsOfOneEventEachReverseTheOneBefore(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 100`)
	var commands []book.Command
	for _, misread := range []string{`e1 captured 200`, `e1 captured 300`} {
		b.log[0].Value = []byte(short(misread))
		b.rewind()
		commands = append(commands, book.Command{LetterID: b.letter(0), Action: history.Replay, Actor: "ops"})
	}
	_, err := b.booker.Book(t.Context(), book.Work{Commands: commands})
	testkit.Check(t, err)
	b.expect(300)
	testkit.Check(t, b.verify())
}
