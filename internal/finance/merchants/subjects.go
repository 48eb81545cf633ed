package merchants

import (
	"context"
	"slices"

	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

// Subjects lists the subjects of a kind that have moved the merchant's money, the newest first, from those that began
// before the entry past. It gives the first entry of each. Only an empty page is the end.
func (m *Merchant) Subjects(ctx context.Context, db postgres.DB, kind string, past int64, limit int) ([]*journal.Entry, error) {
	var firsts []*journal.Entry
	for walk := (journal.Walk{Accounts: m.Accounts(), Past: past, NewestFirst: true}); len(firsts) < limit; {
		entries, err := walk.Next(ctx, db, max(limit, journal.StretchEntries))
		if err != nil || len(entries) == 0 {
			return firsts, err
		}
		walk.Past = entries[len(entries)-1].Seq
		entries = slices.DeleteFunc(entries, func(e *journal.Entry) bool { return e.Subject.Kind != kind })
		numbers := postgres.Column(entries, func(e *journal.Entry) int64 { return e.PaymentNumber })
		seqs, err := journal.FirstSeqs(ctx, db, numbers, walk.Accounts)
		if err != nil {
			return nil, err
		}
		for i, entry := range entries {
			if seqs[i] == entry.Seq && len(firsts) < limit {
				entry.Accounts, entry.Amounts = nil, nil // so that a page of large entries stays small
				firsts = append(firsts, entry)
			}
		}
	}
	return firsts, nil
}
