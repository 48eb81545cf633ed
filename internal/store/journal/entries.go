package journal

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
)

// selectEntries looks each entry's event up by itself. Left to choose a join, the planner may read all events.
const selectEntries = `SELECT j.seq, j.payment_number, j.event_number, e.id, e.source, e.type, e.payment_id, e.payout, j.booked_at,
	j.occurred_at, j.seal, j.reverses, j.currency, j.accounts, j.amounts
	FROM journal AS j, LATERAL (SELECT * FROM events WHERE (payment_number, number) = (j.payment_number, j.event_number) LIMIT 1) AS e `

func (e *Entry) targets() []any {
	return []any{
		&e.Seq, &e.PaymentNumber, &e.EventNumber, &e.Key.ID, &e.Key.Source, &e.Type,
		(*postgres.SubjectColumn)(&e.Subject), (*postgres.PayoutColumn)(&e.Subject), &e.BookedAt, &e.OccurredAt,
		&e.Seal, (*zeronull.Int8)(&e.Reverses), &e.Currency, &e.Accounts, &e.Amounts,
	}
}

// EntryBytes is SQL for about how much memory a row of the journal takes, once it is read and shown.
const EntryBytes = `500 + 100 * cardinality(amounts) + octet_length(array_to_string(accounts, ''))`

// After gives a page of the entries that follow seq. It may be short, though more follow.
func After(ctx context.Context, db postgres.DB, seq int64, limit int) (entries []*Entry, more bool, err error) {
	count, more, err := paging.Fit(ctx, db, limit, `SELECT `+EntryBytes+` FROM journal WHERE seq > $1 ORDER BY seq`, seq)
	if err != nil || count == 0 {
		return nil, false, err
	}
	entries, err = postgres.Collect(ctx, db, (*Entry).targets, selectEntries+`WHERE j.seq > $1 ORDER BY j.seq LIMIT $2`, seq, count)
	return entries, more, err
}

// firstOf gives a page of the entries that have some seqs, in the order of those.
func firstOf(ctx context.Context, db postgres.DB, seqs []int64, limit int) (entries []*Entry, more bool, err error) {
	count, more, err := paging.Fit(ctx, db, limit,
		`SELECT coalesce((SELECT `+EntryBytes+` FROM journal WHERE seq = wanted), 0) FROM unnest($1::bigint[]) AS wanted`, seqs)
	if err != nil || count == 0 {
		return nil, false, err
	}
	found, err := postgres.Collect(ctx, db, (*Entry).targets, selectEntries+`WHERE j.seq = ANY($1) ORDER BY j.seq + 0`, seqs[:count])
	if err != nil {
		return nil, false, err
	}
	for _, seq := range seqs[:count] {
		at, has := slices.BinarySearchFunc(found, seq, func(e *Entry, seq int64) int { return cmp.Compare(e.Seq, seq) })
		if !has {
			return nil, false, fmt.Errorf("entry %d is missing, or its event is: run `ledger verify`", seq)
		}
		entries = append(entries, found[at])
	}
	return entries, more, nil
}

// OfEvents lists the entries of some events.
func OfEvents(ctx context.Context, db postgres.DB, numbers []int64) ([]*Entry, error) {
	if len(numbers) == 0 {
		return nil, nil
	}
	return postgres.Collect(ctx, db, (*Entry).targets, selectEntries+`WHERE j.event_number = ANY($1) ORDER BY j.seq + 0`, numbers)
}

// Standing gives the entries of some events that no repair has reversed, by event number.
func Standing(ctx context.Context, db postgres.DB, numbers []int64) (map[int64][]*Entry, error) {
	entries, err := OfEvents(ctx, db, numbers)
	standing := map[int64][]*Entry{}
	for _, entry := range entries {
		if before := standing[entry.EventNumber]; entry.Reverses == 0 {
			standing[entry.EventNumber] = append(before, entry)
		} else {
			standing[entry.EventNumber] = slices.DeleteFunc(before, func(e *Entry) bool { return e.Seq == entry.Reverses })
		}
	}
	return standing, err
}

// Has reports whether the journal holds an entry with this seq and seal. After a restore it may hold another.
func Has(ctx context.Context, db postgres.DB, seq, seal int64) (has bool, err error) {
	err = db.QueryRow(ctx, `SELECT $1 = 0::bigint OR EXISTS (SELECT FROM journal WHERE seq = $1 AND seal = $2)`, seq, seal).Scan(&has)
	return has, err
}

// Head is the end of the journal.
type Head struct {
	Seq      int64
	BookedAt time.Time
	Hash     []byte
	Stretch  Stretch
}

func scanHead(row pgx.Row) (head Head, err error) {
	s := &head.Stretch
	err = row.Scan(&head.Seq, &head.BookedAt, &head.Hash,
		(*zeronull.Timestamptz)(&s.Earliest), (*zeronull.Timestamptz)(&s.Latest), (*zeronull.Timestamptz)(&s.Watermark))
	s.LastSeq = head.Seq
	return head, err
}

// ReadHead returns the journal's last entry.
func ReadHead(ctx context.Context, db postgres.DB) (Head, error) {
	return scanHead(db.QueryRow(ctx, `SELECT seq, booked_at, hash, earliest, latest, watermark FROM head`))
}

// SeqAt is the last entry that was booked by a moment. booked_at rises with seq, so a binary search finds it
// without an index of its own.
func SeqAt(ctx context.Context, db postgres.DB, moment time.Time) (seq int64, err error) {
	err = db.QueryRow(ctx, `
		WITH RECURSIVE search (low, high) AS (
			SELECT 0::bigint, seq FROM head
			UNION ALL
			SELECT CASE WHEN by_then THEN middle ELSE low END, CASE WHEN by_then THEN high ELSE middle - 1 END
			FROM search, LATERAL (SELECT seq AS middle, booked_at <= $1 AS by_then
				FROM journal WHERE seq = (low + high + 1) / 2 LIMIT 1) AS probe
			WHERE low < high)
		SELECT max(low) FROM search`, moment).Scan(&seq)
	return seq, err
}
