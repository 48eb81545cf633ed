package book_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"ledger/internal/book"
	"ledger/internal/dlq"
	"ledger/test/testkit"
)

func TestCrowdsOfLettersAreTakenInPortions(t *testing.T) {
	b := newBooks(t)
	var captures []string
	for p := range 6 { // 5 MB wait on each payment
		for i := range 20 {
			b.feed(fmt.Sprintf(`r%d-%d refunded 1 "payment_id":"p%[1]d","pad":"%[3]s"`, p, i, strings.Repeat("x", 250_000)))
		}
		captures = append(captures, fmt.Sprintf(`c%d captured 100 "payment_id":"p%[1]d"`, p))
	}
	transactions := 0
	b.booker.Committed = func(*book.Receipt) { transactions++ }
	b.feed(captures...)
	b.expect(6 * (100 - 17))
	testkit.Equal(t, "transactions", transactions, 2)
	b.exhaustRetries()
	b.expect(6 * (100 - 20))
}

// numbered gives count events, from a format with one %d.
func numbered(count int, format string) (events []string) {
	for i := range count {
		events = append(events, fmt.Sprintf(format, i))
	}
	return events
}

func TestStuckLettersDoNotHoldTheirPaymentUp(t *testing.T) {
	b := newBooks(t)
	b.booker.Timeout = time.Hour
	b.feed(`c captured 10000`)
	b.feed(numbered(1000, `big%d refunded 20000 "reference":"big%[1]d"`)...)
	b.feed(`back refund_failed 7`) // it waits behind them, and is of another type
	transactions := 0
	b.booker.Committed = func(*book.Receipt) { transactions++ }
	b.feed(numbered(5000, `r%d refunded 1 "reference":"r%[1]d"`)...)
	b.expect(10000 - 5000 + 7)
	// Trying every letter after every event would pass the limit of effort, and the batch would be split.
	testkit.Equal(t, "transactions", transactions, 1)
}

func TestACrowdOfLettersGivesOneResultInAnyBatches(t *testing.T) {
	for name, c := range map[string]struct {
		early, padding int
		waiting        int // once the capture, a refund of 500 and another of 1 are read
	}{
		"all follow the capture":         {1500, 0, 2},
		"more bytes than an event takes": {40, 250_000, 7}, // 17 follow the capture, and 17 the last refund
		"more than an event takes":       {dlq.MaxCrowd + 600, 0, 501},
	} {
		for _, batches := range [][]int{{c.early + 3}, {c.early, 3}, {c.early, 1, 1, 1}} {
			t.Run(fmt.Sprint(name, batches), func(t *testing.T) {
				b := newBooks(t)
				b.booker.Timeout = time.Hour // the result is under test, not the speed of the machine
				b.queue(numbered(c.early, `r%d refunded 1 "pad":"`+strings.Repeat("x", c.padding)+`"`)...)
				b.queue(fmt.Sprint(`c captured `, c.early), `late refunded 500`, `last refunded 1`)
				from := 0
				for _, size := range batches {
					_, err := b.booker.Book(t.Context(), b.work(from, from+size))
					testkit.Check(t, err)
					from += size
				}
				testkit.Equal(t, "letters that wait", b.Count(`letters WHERE state = 'waiting'`), c.waiting)
			})
		}
	}
}
