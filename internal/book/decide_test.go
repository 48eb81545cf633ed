package book

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/internal/broker"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/test/testkit/traffic"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func shopRules() *ledger.Rulebook {
	return must(ledger.Parse("shop.yaml", must(os.ReadFile("../../docs/examples/shop.yaml"))))
}

// ShopTraffic mixes events of the example rulebook's own types into chaos. It is exported for the tests on Postgres.
func ShopTraffic(seed uint64, size int) (events []string) {
	random, chaos := rand.New(rand.NewPCG(seed, 9)), traffic.Chaos(seed, size)
	types := []string{"wallet.topped_up", "gift_card.issued", "gift_card.spent", "order.paid", "order.refunded", "points.redeemed"}
	for i := range size {
		switch roll := random.IntN(10); {
		case roll < 4:
			events = append(events, string(chaos().JSON()))
		case roll == 4 && i%3 == 0:
			events = append(events, fmt.Sprintf(`{"id":"x%d","type":"journal.reversed","reverses":"e%d"}`, i, random.IntN(i*2/5+5)))
		case roll == 4 && i > 0:
			events = append(events, events[random.IntN(i)])
		default:
			subject := random.IntN(size/20 + 1)
			events = append(events, fmt.Sprintf(`{"id":"s%d","type":%q,"payment_id":"o%d","gift_card_id":"o%[3]d","customer_id":"c%d",`+
				`"merchant_id":"m1","currency":"USD","amount":%d,"points":%d,"reference":"r%d"}`, random.IntN(20*size),
				types[random.IntN(len(types))], subject, subject%5, 100*(1+random.IntN(5)), 1+random.IntN(9), random.IntN(6)))
		}
	}
	return events
}

func recordsOf(events []string) (records []Record) {
	for i, event := range events {
		records = append(records, Record{broker.Message{Value: []byte(event)}, dlq.Origin{Offset: int64(i)}})
	}
	return records
}

var (
	twoRetries = Settings{Schedule: dlq.Schedule{MaxRetries: 2}}
	noon       = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
)

// describe gives equal text for equal decisions.
func describe(d *Decision) string {
	return string(must(json.Marshal([]any{
		d.Verdicts, d.Subjects, d.Records, d.Entries, d.Letters, d.Steps, d.Outgoing, d.Outcomes,
	}, json.Deterministic(true))))
}

func copyAnswers[K comparable, V any](to, from map[K]V, keys []K) {
	for _, key := range keys {
		to[key] = from[key]
	}
}

// answer copies from some whole books exactly what a decision lacked.
func (s *Snapshot) answer(missing *NotLoaded, whole *Snapshot) {
	copyAnswers(s.subjects, whole.subjects, missing.subjects)
	copyAnswers(s.funds, whole.funds, missing.funds)
	copyAnswers(s.records, whole.records, missing.keys)
	copyAnswers(s.references, whole.references, missing.references)
	copyAnswers(s.histories, whole.histories, missing.histories)
	copyAnswers(s.standing, whole.standing, missing.standing)
	for _, found := range slices.Concat(slices.Collect(maps.Values(s.references)), slices.Collect(maps.Values(s.histories))) {
		for _, record := range found {
			s.records[record.Key] = record
		}
	}
	for _, lookup := range missing.letters {
		s.asked[lookup] = true
		for _, id := range whole.filed[lookup] {
			s.addLetter(whole.letters[id])
		}
	}
	copyAnswers(s.signatures, whole.signatures, missing.signatures)
	if missing.approvalRequired {
		s.approvalRequired = new(false)
	}
}

func TestDecideRefusesToReadWhatIsNotLoaded(t *testing.T) {
	snapshot := newSnapshot(twoRetries, ledger.Standard(), 0)
	batch := Batch{Inputs: must(snapshot.decode(t.Context(), recordsOf([]string{
		`{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"USD","amount":5}`,
		`{"id":"e2","type":"transfer","from":"m1","to":"m2","currency":"USD","amount":5}`,
	})))}
	decision, err := Decide(snapshot, batch, noon)
	missing, is := errors.AsType[*NotLoaded](err)
	if decision != nil || !is || !slices.Contains(missing.keys, ledger.Key{ID: "e1"}) ||
		!slices.Equal(missing.subjects, []ledger.Subject{{Kind: "payment", ID: "p1"}}) ||
		!slices.Equal(missing.funds, []ledger.BalanceKey{{Account: "liabilities:merchants:m1", Currency: "USD"}}) {
		t.Fatalf("from an empty snapshot: %v, %+v", decision, missing)
	}
}

// A decision is the same from a snapshot that holds only what it asked for as from the whole books, and the same twice.
func TestDecideDependsOnlyOnWhatItReads(t *testing.T) {
	rules := shopRules()
	for seed := range uint64(8) {
		memory := NewMemory(twoRetries, rules)
		memory.now = noon
		for records := range slices.Chunk(recordsOf(ShopTraffic(seed, 1000)), 1+7*int(seed)) {
			batch := Batch{Inputs: must(memory.books.decode(t.Context(), records))}
			want := describe(must(Decide(memory.books, batch, noon)))

			partial := newSnapshot(twoRetries, rules, 0)
			partial.lastNumber = memory.books.lastNumber
			decision, err := Decide(partial, batch, noon)
			for rounds := 1; err != nil; rounds++ {
				missing, is := errors.AsType[*NotLoaded](err)
				if !is || rounds > maxRounds {
					t.Fatalf("seed %d, in round %d: %v", seed, rounds, err)
				}
				partial.answer(missing, memory.books)
				decision, err = Decide(partial, batch, noon)
			}
			if describe(decision) != want || describe(must(Decide(memory.books, batch, noon))) != want {
				t.Fatalf("seed %d: one batch is decided in two ways:\n%s\n%s", seed, want, describe(decision))
			}
			if err := memory.book(batch); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestDecideGivesOneResultInBatchesOfAnySize(t *testing.T) {
	rules := shopRules()
	for seed := range uint64(8) {
		var first string
		for _, size := range []int{1, 13, 1000} {
			memory := NewMemory(twoRetries, rules)
			for records := range slices.Chunk(recordsOf(ShopTraffic(seed, 1000)), size) {
				if err := memory.book(Batch{Inputs: must(memory.books.decode(t.Context(), records))}); err != nil {
					t.Fatal(err)
				}
			}
			report := must(memory.Finish())
			if result := fmt.Sprint(report.Fates, report.Nets()); size == 1 {
				first = result
			} else if result != first {
				t.Errorf("seed %d gives another result in batches of %d", seed, size)
			}
			if outcomes := report.Outcomes(); len(outcomes) != 5 {
				t.Errorf("seed %d meets only %v", seed, outcomes)
			}
		}
	}
}

func TestDecideHoldsFundsToTheRangeThatItReliedOn(t *testing.T) {
	memory := NewMemory(twoRetries, shopRules())
	decide := func(events ...string) Batch {
		return Batch{Inputs: must(memory.books.decode(t.Context(), recordsOf(events)))}
	}
	const transfer = `{"id":%q,"type":"transfer","from":"m1","to":"m2","currency":"USD","amount":%d,"if_short":"reject"}`
	if err := memory.book(decide(`{"id":"e1","type":"payment.captured","payment_id":"p1","merchant_id":"m1","currency":"USD","amount":100}`,
		`{"id":"e2","type":"wallet.topped_up","customer_id":"c1","currency":"USD","amount":30}`)); err != nil {
		t.Fatal(err)
	}
	decision := must(Decide(memory.books, decide(fmt.Sprintf(transfer, "t1", 60), fmt.Sprintf(transfer, "t2", 70),
		`{"id":"e3","type":"order.paid","payment_id":"p2","customer_id":"c1","merchant_id":"m3","currency":"USD","amount":50}`), noon))
	got := map[string]string{}
	for key, allowed := range decision.Funds {
		got[key.Account] = fmt.Sprint(allowed.Least, " to ", allowed.Most)
	}
	if want := "map[liabilities:merchants:m1:60 to 129 liabilities:wallets:c1:30 to 30]"; fmt.Sprint(got) != want {
		t.Errorf("wanted %s, got %v", want, got)
	}
}
