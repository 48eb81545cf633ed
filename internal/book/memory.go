package book

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/journal"
	"ledger/internal/store/timers"
)

const (
	memoryBatch      = 500
	memoryBatchBytes = 4 << 20
)

// Memory is a ledger without a database: a snapshot that is whole, and that takes in each decision.
// It is for records that are each read once, and keeps nothing for repairs.
type Memory struct {
	books    *Snapshot
	now      time.Time
	pending  []Input
	size     int // of the pending messages
	verdicts []Verdict
	unread   decode.Tally
	letters  []string // in the order of their arrival
	started  time.Time
	alarms   []*timers.Alarm // that were due by then
}

// NewMemory makes an empty ledger.
func NewMemory(settings Settings, rules *ledger.Rulebook) *Memory {
	books := newSnapshot(settings, rules, 0)
	books.whole = true
	now := time.Now().Truncate(time.Microsecond)
	return &Memory{books: books, now: now, started: now}
}

// Events is how many have been read. A record may have several.
func (m *Memory) Events() int { return len(m.verdicts) + len(m.pending) }

// Read takes the next record. It fails only if the schema registry does.
func (m *Memory) Read(ctx context.Context, record Record) error {
	inputs, err := m.books.decode(ctx, []Record{record})
	m.pending, m.size = append(m.pending, inputs...), m.size+record.Size()
	if err != nil || len(m.pending) < memoryBatch && m.size < memoryBatchBytes {
		return err
	}
	return m.flush()
}

func (m *Memory) flush() error {
	batch := Batch{Inputs: m.pending}
	m.pending, m.size = nil, 0
	return m.book(batch)
}

// book decides a batch, and stores the result as the transaction would.
func (m *Memory) book(batch Batch) error {
	d, err := Decide(m.books, batch, m.now)
	if err != nil {
		return err
	}
	books := m.books
	books.lastNumber, m.verdicts = books.lastNumber+numberBlock, append(m.verdicts, d.Verdicts...)
	for _, p := range d.Subjects {
		p.Version++
		books.subjects[p.Subject] = p
	}
	for _, record := range d.Records {
		record.Metadata = nil // a slice of its message, which it would keep alive
		if books.records[record.Key] = record; record.Subject.ID != "" {
			books.histories[record.PaymentNumber] = append(books.histories[record.PaymentNumber], record)
		}
		if record.Reference != "" {
			books.references[record.Movement()] = append(books.references[record.Movement()], record)
		}
	}
	for _, reversed := range d.Repairs {
		*books.records[reversed.Key] = *reversed.Record
	}
	m.unread.Merge(d.Unread)
	isLater := func(alarm *timers.Alarm) bool { return alarm.Due.After(m.started) }
	m.alarms = append(m.alarms, slices.DeleteFunc(d.Alarms, isLater)...)
	for _, entry := range d.Entries {
		for i, account := range entry.Accounts {
			key := ledger.BalanceKey{Account: account, Currency: entry.Currency}
			if books.funds[key] == nil {
				books.funds[key], books.accounts[account] = &journal.Balance{BalanceKey: key}, true
			}
			books.funds[key].Add(entry.Amounts[i])
		}
	}
	for _, letter := range d.Letters {
		if letter.Version++; letter.Version == 1 {
			m.letters = append(m.letters, letter.ID)
			letter.Arrival = int64(len(m.letters))
		}
		kept := *letter // a copy, which keeps no input alive
		if kept.Reason == ledger.TooLarge {
			kept.Message = broker.Message{} // no retry will read it
		}
		books.addLetter(&kept)
	}
	return nil
}

// runAlarms books the events that are due by now.
func (m *Memory) runAlarms() error {
	slices.SortStableFunc(m.alarms, func(a, b *timers.Alarm) int { return a.Due.Compare(b.Due) })
	for len(m.alarms) > 0 {
		count := min(len(m.alarms), memoryBatch)
		batch := Batch{Alarms: m.alarms[:count]}
		m.alarms = m.alarms[count:]
		if err := m.book(batch); err != nil {
			return err
		}
	}
	return nil
}

// Finish books what is due by now, gives the waiting events all their retries, and reports.
func (m *Memory) Finish() (Report, error) {
	if err := cmp.Or(m.flush(), m.runAlarms()); err != nil {
		return Report{}, err
	}
	for retries := m.retries(); len(retries) > 0; retries = m.retries() {
		m.now = m.now.Add(dlq.LongestDelay)
		for commands := range slices.Chunk(retries, memoryBatch) {
			if err := cmp.Or(m.book(Batch{Commands: commands, ReadThrough: m.now}), m.runAlarms()); err != nil {
				return Report{}, err
			}
		}
	}

	report := Report{Fates: make([]Fate, len(m.verdicts)), Unread: m.unread.Findings()}
	second := map[ledger.Key]*dlq.Letter{} // of events that were decided again
	for _, id := range m.letters {
		letter := m.books.letters[id]
		if letter.Pending() {
			report.Dead = append(report.Dead, letter)
		}
		if letter.Pending() && letter.Key.IsAgain() {
			second[letter.Key] = letter
		}
	}
	for i, verdict := range m.verdicts {
		fate, key := Fate{Outcome: verdict.Outcome}, verdict.Key
		if letter := m.books.letters[verdict.LetterID]; letter != nil {
			fate, key = Fate{letter.Outcome(), letter.PendingReason()}, letter.Key
		}
		if fate.Outcome == ledger.Applied || fate.Outcome == ledger.Duplicate {
			if record := m.books.records[key.Again()]; record != nil {
				fate.Outcome = record.Outcome
			} else if letter := second[key.Again()]; letter != nil {
				fate = Fate{letter.Outcome(), letter.Reason}
			}
		}
		report.Fates[i] = fate
	}
	report.Subjects = slices.Collect(maps.Values(m.books.subjects))
	report.Balances = slices.SortedFunc(maps.Values(m.books.funds), func(a, b *journal.Balance) int { return a.Compare(b.BalanceKey) })
	return report, nil
}

func (m *Memory) retries() (commands []Command) {
	for _, id := range m.letters {
		if m.books.letters[id].State == dlq.Waiting {
			commands = append(commands, Command{LetterID: id, Action: history.Retry})
		}
	}
	return commands
}
