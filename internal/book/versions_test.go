package book_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"ledger/internal/book"
	"ledger/internal/finance/verify"
	"ledger/internal/store/lookups"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/test/testkit"
)

func (b *books) applyRules(text string) {
	b.t.Helper()
	testkit.Check(b.t, pgx.BeginTxFunc(b.t.Context(), b.Pool, rulebooks.Begin, func(tx pgx.Tx) error {
		_, _, err := rulebooks.Apply(b.t.Context(), tx, rulebooks.Change{Rules: parseRules(b.t, text), Actor: "ops"})
		return err
	}))
}

func (b *books) verify() error {
	_, err := (&verify.Verifier{Progress: func(string, int64, int64) {}}).Verify(b.t.Context(), postgres.On(b.Pool))
	return err
}

// levy takes a field that the standard rules ignore out of each capture, and renames an account.
const levy = `extends: standard
accounts: {levy: "liabilities:levy", receivable: "assets:owed:{processor?}"}
types:
  payment.captured:
    fields: {levy: optional money}
    lines+: [{debit: merchant, credit: levy, amount: levy}]
  payment.disputed: null
  payment.dispute_won: null
`

func TestHistoryKeepsItsOwnVersion(t *testing.T) {
	b := newBooks(t)
	b.feed(`e1 captured 70 "levy":5,"reference":"A"`, `e2 disputed 10`, `e3 captured 9 "payment_id":"p2","levy":1,"currency":null`, `e1 captured 71`)
	b.discard(2, false)
	b.applyRules(levy)
	b.rewindChangesNothing()

	b.feed(`e1 captured 70 "levy":5,"reference":"A"`, `e4 captured 70 "levy":5,"reference":"A"`, `e5 captured 30 "levy":5`, `e6 disputed 1`)
	b.expect(70-10+25, "conflict", "unknown_type")
	testkit.Equal(t, "balances", b.Balances(), map[string]int64{
		"assets:receivable USD": 60, "assets:owed USD": 30, "liabilities:merchants:m1 USD": 85, "liabilities:levy USD": 5,
	})
	testkit.Equal(t, "versions", testkit.Value[string](b.Database, `SELECT string_agg(id || ' ' || outcome || ' ' || rules_version, ', ' ORDER BY id) FROM events`),
		"e1 applied 1, e2 applied 1, e4 duplicate 1, e5 applied 2")
	b.rewindChangesNothing()

	// Back under the first rules, the levy of e5 is still a part of it.
	b.applyRules("extends: standard")
	b.feed(`e5 captured 30 "levy":5`, `e5 captured 30 "levy":6`)
	b.expect(85, "conflict", "conflict", "unknown_type")
	testkit.Check(t, b.verify())
}

func TestARepairUsesTheRulesAndFundsOfItsTime(t *testing.T) {
	b := newBooks(t)
	shop := readDoc(t, "examples/shop.yaml")
	b.applyRules(shop)
	const topUp = `"type":"wallet.topped_up","customer_id":"c1","amount_unit":"minor"`
	b.feed(`w1 - 30 `+topUp, `o1 - 50 "type":"order.paid","customer_id":"c1"`, `w2 - 9000 `+topUp)
	b.applyRules(strings.ReplaceAll(shop, "amount / 100", "amount"))

	b.booker.Decoder.MajorUnits = true
	b.rewind()
	b.expect(50, "changed")
	if letter := b.replay(1, "").Letter; !letter.Pending() || !strings.Contains(letter.Error, "funds.wallet = 0.30 USD") {
		t.Errorf("a plain replay trusts funds that may have been misread too: %+v", letter)
	}
	b.replay(1, string(b.log[1].Value))
	testkit.Equal(t, "balances", b.Balances(), map[string]int64{
		"assets:cash USD": 9030, "liabilities:wallets:c1 USD": 9000, "assets:receivable USD": 4970, "liabilities:merchants:m1 USD": 5000,
		"liabilities:points:c1 PTS": 50, "equity:points PTS": -50,
	})
	b.rewindChangesNothing()
	testkit.Check(t, b.verify())
}

func TestOwnTypesAgreeWithMemory(t *testing.T) {
	for seed, batchSize := range []int{1, 40, 5000} {
		t.Run(fmt.Sprint("in batches of ", batchSize), func(t *testing.T) {
			b, shop := newBooks(t), readDoc(t, "examples/shop.yaml")
			b.applyRules(shop)
			testkit.Check(t, b.read(b.queue(book.ShopTraffic(uint64(seed), min(400*batchSize, 2000))...), batchSize))
			b.exhaustRetries()
			balances, dead := inMemory(t, parseRules(t, shop), b.log)
			testkit.Equal(t, "balances", b.Balances(), balances)
			testkit.Equal(t, "dead letters", b.Dead(), dead)
			b.rewindChangesNothing()
			testkit.Check(t, b.verify())
		})
	}
}

func TestAWalletIsSpentOnceWhileRulesChange(t *testing.T) {
	first, shop := newBooks(t), readDoc(t, "examples/shop.yaml")
	first.applyRules(shop)
	first.feed(`w - 1000 "type":"wallet.topped_up","customer_id":"c1"`)
	partitions := []*books{first.another(), first.another(), first.another()}
	for p, b := range partitions {
		for i := range 100 {
			b.queue(fmt.Sprintf(`o%d-%d - 7 "type":"order.paid","customer_id":"c1","fee":1,"payment_id":"p%[1]d-%[2]d"`, p, i))
		}
	}
	var booking sync.WaitGroup
	booking.Go(func() { race(partitions...) })
	for version := 3; version < 6; version++ {
		first.applyRules(strings.Replace(shop, "accounts:", fmt.Sprintf("accounts:\n  fees: revenue:fees:%d", version), 1))
	}
	booking.Wait()

	balances := first.Balances()
	testkit.Equal(t, "the wallet, and the cards", []int64{balances["liabilities:wallets:c1 USD"], balances["assets:receivable USD"]}, []int64{0, 1100})
	testkit.Equal(t, "fees that went to another version's account", first.Count(`entries, LATERAL (
		SELECT max(version) FROM rulebooks WHERE after_seq < seq) AS in_force (version)
		WHERE account LIKE 'revenue:%' AND account <> 'revenue:fees' || CASE version WHEN 2 THEN '' ELSE ':' || version END`), 0)
	testkit.Check(t, first.verify())
}

func TestVerifyFindsChangesToWhatRulesStored(t *testing.T) {
	for want, sql := range map[string]string{
		`the totals of gift_card "g1"`:      `UPDATE payments SET more = '{"totals":{"issued":41}}' WHERE id LIKE 'gift%'`,
		`payment "p1" keeps`:                `UPDATE payments SET more = replace(more, 'c1', 'c2')`,
		`the entries of event "o1"`:         `UPDATE events SET details = replace(details::text, ':30', ':29')::json`,
		`booked before that was applied`:    `UPDATE events SET rules_version = 2`,
		`version 2 of the rules does not m`: `SET session_replication_role = replica; UPDATE rulebooks SET whole = replace(whole, '/ 100,', '/ 99,'); RESET ALL`,
	} {
		t.Run(want, func(t *testing.T) {
			b := newBooks(t)
			b.feed(`e1 captured 5 "payment_id":"p0"`)
			b.applyRules(readDoc(t, "examples/shop.yaml"))
			b.feed(`w - 30 "type":"wallet.topped_up","customer_id":"c1"`, `o1 - 50 "type":"order.paid","customer_id":"c1"`,
				`g - 40 "type":"gift_card.issued","gift_card_id":"g1"`)
			testkit.Check(t, b.verify())
			b.Do(sql)
			if err := b.verify(); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("after %s: %v", sql, err)
			}
		})
	}
}

func TestWhatOperatorsDecidedOutlastsANewField(t *testing.T) {
	b := newBooks(t)
	const why = `"why":"late","metadata":`
	b.feed(`r1 refunded 20 `+why+`{}`, `r1 refunded 20 `+why+`{"copy":1}`, `r2 refunded 500 `+why+`{}`, `r2 refunded 500 `+why+`{"copy":1}`,
		`r3 refunded 600 `+why+`{}`)
	b.discard(0, true)
	b.feed(`e1 captured 100`)
	b.exhaustRetries()
	b.applyRules("extends: standard\ntypes: {payment.refunded: {fields: {why: optional text}}}")
	b.replay(2, `r2 refunded 5`)
	b.rewindChangesNothing()

	b.feed(`r1 refunded 20 `+why+`{}`, `r3 refunded 600 `+why+`{"copy":2}`)
	b.exhaustRetries()
	b.expect(95, "exceeds")
}

func TestAWholeIndexIsKnownWithoutTheOldVersions(t *testing.T) {
	b := newBooks(t)
	// fill runs the filler of an instance that has just started.
	fill := func() {
		filler := lookups.Filler{Pool: b.Pool, Rules: new(rulebooks.Cache)}
		_, err := filler.Rules.Current(t.Context(), b.Pool)
		for more := true; more && err == nil; {
			more, err = filler.Pass(t.Context())
		}
		testkit.Check(t, err)
	}
	b.feed(`e1 captured 70 "reference":"A"`)
	b.applyRules("extends: platform")
	fill()
	b.applyRules("extends: platform\naccounts: {fees: revenue:commission}")
	fill()
	testkit.Equal(t, "rows", b.Count("lookups"), 1)

	b.Do(`SET session_replication_role = replica; UPDATE rulebooks SET whole = '[' WHERE version < 3; RESET ALL`)
	fill()
	cache := new(rulebooks.Cache)
	rules, err := cache.Current(t.Context(), b.Pool)
	testkit.Check(t, err)
	complete, err := lookups.Complete(t.Context(), b.Pool, cache, rules)
	testkit.Check(t, err)
	testkit.Equal(t, "complete", complete, true)
}
