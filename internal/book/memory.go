package book

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
)

// Memory is a ledger without a database: one state that is never written, and so holds every key and payment.
type Memory struct {
	state    *state
	outcomes map[ledger.Outcome]int // of the messages that did not become letters
	letters  []*dlq.Letter          // in the order of their arrival
}

// Report is what some records come to.
type Report struct {
	Outcomes map[ledger.Outcome]int // one for each record
	Dead     []*dlq.Letter          // in the order of their arrival
	Balances []*journal.Balance     // by account and currency
}

// NewMemory makes an empty ledger.
func NewMemory(settings Settings) *Memory {
	s := newState(&settings, mode{}, 0)
	s.now, s.holdsAllFunds = time.Now(), true
	return &Memory{state: s, outcomes: map[ledger.Outcome]int{}}
}

// Read decides the next record. It fails only if the schema registry does.
func (m *Memory) Read(ctx context.Context, record Record) error {
	records := []Record{record}
	if err := m.state.fetchSchemas(ctx, records); err != nil {
		return err
	}
	if outcome := m.state.read(m.state.decode(records)[0]); outcome != ledger.Waiting && outcome != ledger.Dead {
		m.outcomes[outcome]++
	}
	m.dropWrites()
	return nil
}

// dropWrites lets go of what a transaction would store. A letter is among the writes only once, as it stays dirty.
func (m *Memory) dropWrites() {
	s := m.state
	m.letters = append(m.letters, s.writes.letters...)
	for _, owner := range s.writes.owners {
		owner.Metadata = nil // a slice of its message, which it would keep alive
	}
	s.writes, s.fundsChecks, s.receipt.Died = writes{}, nil, nil
}

// Finish gives the waiting events all their retries, and reports.
func (m *Memory) Finish() Report {
	s := m.state
	for waiting := slices.Clone(m.letters); len(waiting) > 0; {
		s.now = s.now.Add(longestDelay)
		for _, letter := range waiting {
			s.obey(Command{LetterID: letter.ID, Action: history.Retry}, s.now)
			m.dropWrites()
		}
		waiting = slices.DeleteFunc(waiting, func(letter *dlq.Letter) bool { return letter.State != dlq.Waiting })
	}

	report := Report{Outcomes: maps.Clone(m.outcomes)}
	for _, letter := range m.letters {
		report.Outcomes[letter.Outcome()]++
		if letter.Pending() {
			report.Dead = append(report.Dead, letter)
		}
	}
	report.Balances = slices.SortedFunc(maps.Values(s.funds), func(a, b *journal.Balance) int {
		return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.Currency, b.Currency))
	})
	return report
}
