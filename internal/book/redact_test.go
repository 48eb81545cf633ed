package book_test

import (
	"errors"
	"testing"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/test/testkit"
)

const withCard = `"metadata":{"card":"4242424242424242"}`

// copies counts the rows that have the card's number, as text or as bytes, in each table that has any.
func (b *books) copies() map[string]int {
	found := map[string]int{}
	for _, table := range testkit.Value[[]string](b.Database, `SELECT array_agg(tablename::text) FROM pg_tables WHERE schemaname = 'public'`) {
		if count := b.Count(table + ` AS t WHERE t::text ~ '4242424242424242|(3432){8}'`); count > 0 {
			found[table] = count
		}
	}
	return found
}

func TestRedactionReachesEveryCopy(t *testing.T) {
	b := newBooks(t)
	b.applyRules("extends: standard\nsubjects: {payment: {find_by: [metadata.card]}}")
	b.feed(`e1 captured 19.99 `+withCard, `e1 captured 19.990 `+withCard)
	b.replay(0, `e1 captured 1999 `+withCard)
	testkit.Equal(t, "before", b.copies(), map[string]int{"events": 1, "history": 1, "letters": 2, "lookups": 1, "outbox": 2})
	b.command(book.Command{LetterID: b.letter(0), Action: history.Redact})
	testkit.Equal(t, "after", b.copies(), map[string]int{})
	testkit.Equal(t, "announcements that are still to be sent", b.Count("outbox"), 2)

	// A refund that waited has a letter, though it was never a dead one.
	b.feed(`r refunded 5 "payment_id":"p2",`+withCard, `c captured 10 "payment_id":"p2"`, `r refunded 6 "payment_id":"p2"`)
	redact := book.Command{Event: ledger.Key{ID: "r"}, Action: history.Redact, Actor: "ops"}
	if denied := b.command(redact).Denied; !errors.Is(denied, dlq.ErrNotClosed) {
		t.Errorf("beside an open letter: %v", denied)
	}
	b.discard(4, false)
	testkit.Check(t, b.command(redact).Denied)
	b.rewindChangesNothing()
	testkit.Equal(t, "after a rewind", b.copies(), map[string]int{})
	b.expect(2004)
}

func TestAnInvalidEventThatIsSentAgainIsSuperseded(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 19.99`, `e2 captured 1.5 "payment_id":"p2"`, `e3 refunded 1.5`, `e4 authorized 9 "payment_id":""`)
	b.feed(`e1 captured 1999`, `e2 captured 150 "payment_id":"other"`, `e3 captured 1`, `e4 authorized 9 "payment_id":"p4"`)
	b.expect(2150, "conflict", "conflict")
	testkit.Equal(t, "superseded", testkit.Value[string](b.Database, `SELECT string_agg(event_id, ' ' ORDER BY arrival) FROM letters
		WHERE superseded`), "e1 e4")
	b.rewindChangesNothing()
	b.feed(`e1 captured 19.99`)
	b.expect(2150, "conflict", "conflict")
}

func TestAFailedCorrectionDoesNotKeepALetterFromBeingSuperseded(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 refunded 1.5`, `e2 captured 200`)
	b.replay(0, `e1 refunded 1500`)
	b.expect(200, "exceeds")
	b.feed(`e1 refunded 150`)
	b.expect(50)
}

func TestRedactionChangesNoBooking(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 100 "metadata":{"report_line":"7","card":"4242"}`, `e2 refunded 500`, `e3 refunded 30 "payment_id":"p2"`)
	b.exhaustRetries()
	b.booker.Decoder.IgnoreTypes = []string{"payment.refunded"}
	for _, offset := range []int{1, 2} {
		b.replay(offset, "")
		testkit.Check(t, b.command(book.Command{LetterID: b.letter(offset), Action: history.Redact}).Denied)
	}
	testkit.Check(t, b.command(book.Command{Event: ledger.Key{ID: "e1"}, Action: history.Redact}).Denied)
	testkit.Equal(t, "metadata", testkit.Value[string](b.Database, `SELECT convert_from(metadata, 'UTF8') FROM events`),
		`{"redacted":true,"report_line":"7"}`)
	b.feed(`e4 captured 40 "payment_id":"p2"`)
	b.expect(140)

	b.booker.Decoder.IgnoreTypes = nil
	b.rewind()
	b.exhaustRetries()
	b.expect(110, "exceeds")
	b.feed(`e5 captured 400`)
	b.replay(1, "")
	b.expect(10)
}
