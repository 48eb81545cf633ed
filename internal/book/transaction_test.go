package book_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"ledger/internal/consume/offsets"
	"ledger/internal/store/postgres"
	"ledger/test/testkit"
)

// race books what each partition has queued, all at once and in small batches.
func race(partitions ...*books) {
	var racers sync.WaitGroup
	for _, b := range partitions {
		racers.Go(func() { b.insist(5) })
	}
	racers.Wait()
}

func TestOneKeyOnManyPartitions(t *testing.T) {
	first := newBooks(t)
	partitions := []*books{first, first.another(), first.another()}
	for _, b := range partitions {
		for i := range 100 {
			b.queue(fmt.Sprintf(`e%d captured 10 "payment_id":"p%[1]d"`, i), fmt.Sprintf(`r%d refunded 10 "payment_id":"p%[1]d"`, i),
				fmt.Sprintf(`t%d transfer 1 "if_short":"overdraw"`, i), fmt.Sprintf(`{"broken%d`, i%3))
		}
	}
	race(partitions...)
	first.expect(-100, "malformed", "malformed", "malformed")
	testkit.Equal(t, "letters", first.Count("letters"), 3)
}

func TestOnePaymentOnManyPartitions(t *testing.T) {
	captures := newBooks(t)
	refunds, others := captures.another(), captures.another()
	for i := range 200 {
		captures.queue(fmt.Sprintf(`c%d captured 10 "payment_id":"p%[1]d"`, i))
		refunds.queue(fmt.Sprintf(`r%d refunded 7 "payment_id":"p%[1]d"`, i))
		others.queue(fmt.Sprintf(`s%d refunded 7 "payment_id":"p%[1]d"`, i))
	}
	race(captures, refunds, others)
	// No retry has run: each capture saw the refunds that waited for it, or they saw the capture.
	captures.expect(200 * 3)
	testkit.Equal(t, "refunds past the cap", captures.Count("letters WHERE state = 'waiting' AND reason = 'exceeds'"), 200)
}

func TestOppositeTransfersNeverOverdraw(t *testing.T) {
	funding := newBooks(t)
	funding.feed(`e1 captured 50`)
	there, again, back := funding.another(), funding.another(), funding.another()
	for i := range 150 {
		there.queue(fmt.Sprintf(`a%d transfer 7 "if_short":"reject"`, i))
		again.queue(fmt.Sprintf(`b%d transfer 9 "if_short":"reject"`, i))
		back.queue(fmt.Sprintf(`c%d transfer 8 "if_short":"reject","from":"m2","to":"m1"`, i))
	}
	race(there, again, back)
	testkit.Equal(t, "moments at which a merchant was overdrawn", funding.Count(`(SELECT sum(amount) OVER (PARTITION BY account ORDER BY seq) AS owes
		FROM entries WHERE account LIKE 'liabilities:%') AS running WHERE owes > 0`), 0)
	testkit.Equal(t, "events with an outcome", funding.Count("events"), 451)
}

func TestABatchNeverSkipsARecord(t *testing.T) {
	b := newBooks(t)
	b.queue(`e1 captured 1`, `e2 captured 2`)
	if _, err := b.booker.Book(t.Context(), b.work(1, 2)); !errors.Is(err, offsets.ErrResume) {
		t.Errorf("a batch from past the stored offset: %v", err)
	}
	b.Do(`UPDATE partitions SET lineage = DEFAULT`)
	if _, err := b.booker.Book(t.Context(), b.work(0, 2)); !errors.Is(err, offsets.ErrResume) {
		t.Errorf("a batch from before a truncation: %v", err)
	}
	b.expect(0)
}

func TestAnEventThatPostgresRefusesStandsAlone(t *testing.T) {
	b := newBooks(t)
	b.Do(`ALTER TABLE events ADD CONSTRAINT unlucky CHECK (amount <> 13)`)
	b.feed(`e0 refunded 13`, `e1 captured 100`, `e2 captured 13`, `e3 captured 5`, `e4 refunded 1`)
	b.expect(104) // the capture is not blamed for the refund that would follow it in
	testkit.Equal(t, "the stored offset", testkit.Value[int](b.Database, `SELECT next_offset FROM partitions`), 5)
	b.exhaustRetries()
	b.expect(104, "storage", "storage")

	b.Do(`ALTER TABLE events DROP CONSTRAINT unlucky`)
	b.replay(2, "")
	b.expect(117, "storage")
}

func TestAnOutageBlamesNoEvent(t *testing.T) {
	b := newBooks(t)
	b.Do(`ALTER TABLE journal RENAME TO gone`)
	if err := b.read(b.queue(`e1 captured 70`), 1); err == nil || postgres.Blame(err) != postgres.Outage {
		t.Errorf("with a table missing: %v", err)
	}
	testkit.Equal(t, "rows left behind", b.Count("letters")+b.Count("events")+b.Count("partitions WHERE next_offset > 0"), 0)
	b.Do(`ALTER TABLE gone RENAME TO journal`)
	b.rewind()
	b.expect(70)
}

func TestPostgresGuardsTheBooks(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 70`, `broken`)
	const entry = `INSERT INTO journal VALUES (2, 1, 1, now(), now(), 0, NULL, 'USD', `
	for _, sql := range []string{
		entry + `'{a,b}', '{5,-4}')`, entry + `'{a,b,c}', '{5,-4,-2}')`, entry + `'{a,b,c,d}', '{5,-4,-2,2}')`, entry + `'{a}', '{0}')`,
		entry + `'{a,b}', '{5,NULL}')`, entry + `'{a,b,c,d}', '{5,-5,0,NULL}')`, entry + `'{a,b}', '{5,-4,-1}')`, entry + `'{a,b}', '[2:3]={5,1}')`,
		entry + `'{a,b,c,d,e}', '{5,-5,1,-1,1}')`, entry + `'{a,b,c,d,e}', '{5,-5,1,-1,NULL}')`, entry + `'{a,b,c,d}', '[2:5]={1,1,-2,-1}')`,
		entry + `'{a,b,c,d,e,f,g,h}', '{1,-1,1,-1,1,-1,0,1}')`, entry + `'{a,b,c,d,e,f,g,h,i}', '{1,-1,1,-1,1,-1,1,-1,1}')`,
		`UPDATE journal SET amounts = '{1,-1}'`, `DELETE FROM journal`, `TRUNCATE journal`,
		`UPDATE pages SET amounts = '{1}'`, `DELETE FROM pages`, `TRUNCATE pages`, `DELETE FROM entries`,
		`UPDATE events SET id = 'e2'`, `DELETE FROM events`, `DELETE FROM letters`,
		`UPDATE history SET actor = 'someone'`, `UPDATE history SET error = 'none'`, `DELETE FROM history`, `TRUNCATE history`,
	} {
		if _, err := b.Exec(t.Context(), sql); err == nil {
			t.Errorf("Postgres allowed %s", sql)
		}
	}
	b.Do(entry + `'{a,b,c,d}', '{5,-4,-2,1}')`)
}

func TestPresumingThatAllIsNewChangesNoOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		event string
		m1    int64
		dead  []string
	}{
		"a redelivery":          {`e0 captured 1 "payment_id":"p0"`, 0, nil},
		"a key used again":      {`e0 captured 1 "payment_id":"other"`, 0, []string{"conflict"}},
		"a reference repeated":  {`new captured 5 "payment_id":"known","reference":"A"`, 0, nil},
		"a capture past a cap":  {`new captured 9 "payment_id":"known"`, 0, []string{"exceeds"}},
		"a refund":              {`new refunded 2 "payment_id":"known"`, -2, nil},
		"a capture that is due": {`new captured 10 "payment_id":"awaited"`, 7, nil},
		"a discarded event":     {`dropped captured 4 "payment_id":"fresh","currency":null`, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBooks(t)
			b.feed(`dropped captured 4 "payment_id":"fresh","currency":null`, `a authorized 5 "payment_id":"known"`,
				`c captured 5 "payment_id":"known","reference":"A"`, `r refunded 3 "payment_id":"awaited"`)
			b.discard(0, false)
			from := len(b.log)
			for i := range 3999 { // three batches make a streak, and the fourth ends with the event
				b.queue(fmt.Sprintf(`e%d captured 1 "payment_id":"p%[1]d"`, i))
			}
			b.queue(c.event)
			testkit.Check(t, b.read(from, 1000))
			b.discard(3, false) // unless it has followed its capture in
			b.exhaustRetries()
			b.expect(5+3999+c.m1, c.dead...)
		})
	}
}
