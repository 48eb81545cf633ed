package book_test

import (
	"fmt"
	"testing"

	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

func TestASmallBatchTakesFewRoundTrips(t *testing.T) {
	b := newBooks(t)
	wire := testkit.NewWire(t, testkit.SharedPostgres(t).Port, 0)
	pool, err := postgres.Open(t.Context(), wire.Through(b.URL), 0)
	testkit.Check(t, err)
	defer pool.Close()
	b.booker.Pool = pool

	// The first life also prepares its statements.
	for _, p := range []string{"first", "second"} {
		wire.Bookings()
		of := fmt.Sprintf(` "payment_id":%q,"occurred_at":"2026-03-01T10:00:00Z"`, p)
		b.feed(p + `a authorized 100` + of)
		b.feed(p + `c captured 100` + of)
		b.feed(p + `r refunded 10` + of)
		b.feed(p + `n refunded 10` + of + `,"reference":"re_1"`)
		b.feed(p + `t transfer 5`)
		b.feed(p + `c captured 100` + of)
		b.feed(numbered(20, p+`%d captured 1 "payment_id":"`+p+`%[1]d"`)...)
	}
	testkit.Equal(t, "round trips", wire.Bookings(), []int{2, 3, 3, 4, 3, 2, 3})
	b.expect(2 * 95)
}

func TestNewKeysAreAssumedBesideStoredPayments(t *testing.T) {
	b := newBooks(t)
	b.feed(`c captured 100`)
	from := len(b.log)
	for batch := range 4 {
		b.queue(numbered(999, fmt.Sprintf(`e%d_%%d captured 1 "payment_id":"p%[1]d_%%[1]d"`, batch))...)
		b.queue(fmt.Sprintf(`r%d refunded 30`, batch%3)) // the last is the first again, and would exceed the capture
	}
	testkit.Check(t, b.read(from, 1000))
	b.exhaustRetries()
	b.expect(4*999 + 10)
}
