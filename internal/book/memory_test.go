package book_test

import (
	"slices"
	"testing"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

func TestMemoryAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	const size = 2000
	for seed := range uint64(20) {
		memory := book.NewMemory(book.Settings{Schedule: dlq.Schedule{MaxRetries: maxRetries}}, ledger.Standard())
		model, next := traffic.NewModel(), traffic.Chaos(seed, size)
		for offset := range int64(size) {
			e := next()
			model.Read(e)
			testkit.Check(t, memory.Read(t.Context(), book.Record{Message: broker.Message{Value: e.JSON()}, Origin: dlq.Origin{Offset: offset}}))
		}
		for range maxRetries {
			model.Retry()
		}

		report, err := memory.Finish()
		testkit.Check(t, err)
		balances, dead, counted := map[string]int64{}, []string{}, 0
		for _, b := range report.Balances {
			if net := b.Net().Int64(); net != 0 {
				balances[b.Account+" "+b.Currency] = net
			}
		}
		for _, letter := range report.Dead {
			dead = append(dead, string(letter.Reason))
		}
		for _, count := range report.Outcomes() {
			counted += count
		}
		slices.Sort(dead)
		testkit.Equal(t, "balances", balances, model.Balances())
		testkit.Equal(t, "dead letters", dead, model.Unbooked())
		testkit.Equal(t, "outcomes, and those that are dead", []int{counted, report.Outcomes()[ledger.Dead]}, []int{size, len(dead)})
	}
}
