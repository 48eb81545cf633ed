package book_test

import (
	"slices"
	"strings"
	"testing"

	"ledger/internal/book"
	"ledger/internal/broker"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/test/testkit"
	"ledger/test/testkit/traffic"
)

// inMemory books records without a database, and gives the result as the database's helpers do.
func inMemory(t *testing.T, rules *ledger.Rulebook, records []book.Record) (balances map[string]int64, dead []string) {
	t.Helper()
	memory := book.NewMemory(book.Settings{Schedule: dlq.Schedule{MaxRetries: maxRetries}}, rules)
	for _, record := range records {
		testkit.Check(t, memory.Read(t.Context(), record))
	}
	report, err := memory.Finish()
	testkit.Check(t, err)
	balances = map[string]int64{}
	for key, net := range report.Nets() {
		balances[key.Account+" "+key.Currency] = net.Int64()
	}
	for _, letter := range report.Dead {
		dead = append(dead, string(letter.Reason))
	}
	slices.Sort(dead)
	testkit.Equal(t, "outcomes, and those that are dead", []int{len(report.Fates), report.Outcomes()[ledger.Dead]}, []int{len(records), len(dead)})
	return balances, dead
}

func recordAt(offset int, value []byte) book.Record {
	return book.Record{Message: broker.Message{Value: value}, Origin: dlq.Origin{Offset: int64(offset)}}
}

func recordsOfStory(events []string) (records []book.Record) {
	for offset, event := range events {
		records = append(records, recordAt(offset, []byte(short(event))))
	}
	return records
}

func TestDecideTheStories(t *testing.T) {
	for _, story := range stories {
		balances, dead := inMemory(t, ledger.Standard(), recordsOfStory(story.events))
		testkit.Equal(t, story.name+": balances", balances, parseBalances(story.balances))
		testkit.Equal(t, story.name+": dead letters", dead, strings.Fields(story.dead))
	}
}

func TestDecideAgreesWithTheModel(t *testing.T) {
	t.Parallel()
	const size = 2000
	for seed := range uint64(20) {
		model, next := traffic.NewModel(), traffic.Chaos(seed, size)
		var records []book.Record
		for offset := range size {
			e := next()
			model.Read(e)
			records = append(records, recordAt(offset, e.JSON()))
		}
		for range maxRetries {
			model.Retry()
		}
		balances, dead := inMemory(t, ledger.Standard(), records)
		testkit.Equal(t, "balances", balances, model.Balances())
		testkit.Equal(t, "dead letters", dead, model.Unbooked())
	}
}
