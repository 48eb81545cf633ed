package book_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/ledger"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func recordsOfLife(events []traffic.Event) (records []book.Record, text string) {
	for offset, e := range events {
		records, text = append(records, recordAt(offset, e.JSON())), text+"\n"+string(e.JSON())
	}
	return records, text
}

func TestDecideLivesInOrderAreAllRight(t *testing.T) {
	t.Parallel()
	for seed := range uint64(1000) {
		life := traffic.NewLife(rand.New(rand.NewPCG(seed, 14)), "p")
		undated := slices.Clone(life.Events)
		for i := range undated {
			undated[i].OccurredAt = traffic.Event{}.OccurredAt
		}
		for _, events := range [][]traffic.Event{life.Events, undated, life.WithRepeats()} {
			records, text := recordsOfLife(events)
			if balances, dead := inMemory(t, ledger.Standard(), records); len(dead) > 0 || !maps.Equal(balances, life.Balances()) {
				t.Fatalf("seed %d gives %v and the dead letters %v, not %v:%s", seed, balances, dead, life.Balances(), text)
			}
		}
	}
}

// Run it with -v for the share that ends right.
func TestDecideShuffledLivesAreRightOrSaySo(t *testing.T) {
	t.Parallel()
	const lives = 5000
	unaided, reasons := 0, map[string]int{}
	for seed := range uint64(lives) {
		random := rand.New(rand.NewPCG(seed, 14))
		life := traffic.NewLife(random, "p")
		events := life.WithRepeats()
		random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		records, text := recordsOfLife(events)
		switch balances, dead := inMemory(t, ledger.Standard(), records); {
		case len(dead) > 0:
			reasons[strings.Join(slices.Compact(dead), "+")]++
		case maps.Equal(balances, life.Balances()):
			unaided++
		default:
			t.Fatalf("seed %d gives %v and no dead letter, not %v:%s", seed, balances, life.Balances(), text)
		}
	}
	t.Logf("%d of %d end right unaided; the others have dead letters: %v", unaided, lives, reasons)
	if unaided < lives*3/4 {
		t.Errorf("only %d of %d end right unaided", unaided, lives)
	}
}

func TestDecideARefundItsCopyItsFailureAndItsRetryInEveryOrder(t *testing.T) {
	const r1 = `"reference":"r1","occurred_at":"2026-03-0%d"`
	var permute func(done, rest []string)
	orders := 0
	permute = func(done, rest []string) {
		for i := range rest {
			permute(append(slices.Clip(done), rest[i]), slices.Delete(slices.Clone(rest), i, i+1))
		}
		if len(rest) == 0 {
			balances, dead := inMemory(t, ledger.Standard(), recordsOfStory(done))
			testkit.Equal(t, fmt.Sprint(done), []any{balances, len(dead)}, []any{parseBalances("m1=70 receivable=70"), 0})
			orders++
		}
	}
	permute(nil, []string{
		`c captured 100`, fmt.Sprintf(`r refunded 30 `+r1, 2), fmt.Sprintf(`copy refunded 30 `+r1, 2),
		fmt.Sprintf(`f refund_failed 30 `+r1, 3), fmt.Sprintf(`retry refunded 30 `+r1, 4),
	})
	testkit.Equal(t, "orders", orders, 120)
}

// balancesByLife sums the journal for each payment and payout.
func (b *books) balancesByLife() map[string]map[string]int64 {
	return testkit.Value[map[string]map[string]int64](b.Database, `
		SELECT json_object_agg(payment_id, balances) FROM (
			SELECT payment_id, json_object_agg(key, balance) AS balances FROM (
				SELECT payment_id, account || ' ' || j.currency AS key,
					sum(CASE WHEN account ~ '^(assets|expenses)' THEN line.amount ELSE -line.amount END) AS balance
				FROM journal AS j JOIN events ON number = event_number, unnest(accounts, amounts) AS line (account, amount)
				GROUP BY 1, 2) AS sums
			WHERE balance <> 0 GROUP BY 1) AS lives`)
}

// Partitions are read at once, each in batches of its own size. Every third life stays in order, on one partition.
func TestLivesOverPartitionsAndBatchSizes(t *testing.T) {
	for seed, batchSizes := range [][]int{{3, 17, 40}, {100, 250, 5000}} {
		t.Run(fmt.Sprint(batchSizes), func(t *testing.T) {
			b, random := newBooks(t), rand.New(rand.NewPCG(uint64(seed), 15))
			partitions, lives := []*books{b, b.another(), b.another()}, make([]*traffic.Life, 300)
			var unsent [][]traffic.Event
			for i := range lives {
				lives[i] = traffic.NewLife(random, fmt.Sprint("p", i))
				events := lives[i].WithRepeats()
				if unsent = append(unsent, events); i%3 > 0 {
					random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
				}
			}
			for slices.ContainsFunc(unsent, func(events []traffic.Event) bool { return len(events) > 0 }) {
				i, to := random.IntN(len(unsent)), random.IntN(len(partitions))
				if i%3 == 0 {
					to = i / 3 % len(partitions)
				}
				if len(unsent[i]) > 0 {
					partitions[to].append(broker.Message{Value: unsent[i][0].JSON()})
					unsent[i] = unsent[i][1:]
				}
			}
			var readers sync.WaitGroup
			for i, partition := range partitions {
				readers.Go(func() { partition.insist(batchSizes[i]) })
			}
			readers.Wait()
			b.exhaustRetries()

			balances, unaided := b.balancesByLife(), 0
			told := testkit.Value[[]string](b.Database, `SELECT array_agg(split_part(event_id, '-', 1)) FROM letters WHERE state = 'open'`)
			for i, life := range lives {
				right, dead := maps.Equal(balances[life.Name], life.Balances()), slices.Contains(told, life.Name)
				if !right && !dead || i%3 == 0 && dead {
					t.Errorf("%s has %v and not %v; it has a dead letter: %t", life.Name, balances[life.Name], life.Balances(), dead)
				} else if i%3 > 0 && !dead {
					unaided++
				}
			}
			t.Logf("%d of %d shuffled lives end right unaided", unaided, len(lives)*2/3)
			testkit.Check(t, b.verify())
			for _, partition := range partitions {
				partition.rewindChangesNothing()
			}
		})
	}
}
