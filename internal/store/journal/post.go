package journal

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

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

// Lock locks the head until the transaction ends. BookedAt is the time for new entries: it is read under the lock, so it
// never decreases along the journal.
func Lock(ctx context.Context, tx pgx.Tx) (Head, error) {
	return scanHead(tx.QueryRow(ctx, `WITH locked AS MATERIALIZED (SELECT * FROM head FOR UPDATE)
		SELECT seq, greatest(booked_at, clock_timestamp()), hash, earliest, latest, watermark FROM locked`))
}

// pageLines keeps a page within what Postgres stores in the row itself.
const pageLines = 100

// page is a block of consecutive lines on one statement. The lines of one entry never span two pages.
type page struct {
	forward *Balance
	seqs    []int64
	amounts []int64
}

// Change is what a posting did to one balance.
type Change struct{ Before, After *Balance }

// Post numbers entries and writes them after head, which the transaction must have locked.
// Each account is updated once, however many of the entries touch it.
func Post(ctx context.Context, tx pgx.Tx, head Head, entries []*Entry) ([]Change, error) {
	if len(entries) == 0 {
		return nil, nil
	}
	var keys []ledger.BalanceKey
	var filled []Stretch
	statements := map[ledger.BalanceKey]*[]page{}
	for _, e := range entries {
		head.Seq++
		e.Seq, e.BookedAt = head.Seq, head.BookedAt
		if e.Mirrors != nil {
			e.Reverses = e.Mirrors.Seq
		}
		hash := e.Chain(head.Hash)
		e.Seal, head.Hash = SealOf(hash), append(head.Hash[:0], hash[:]...)
		if head.Stretch.Add(e) {
			filled = append(filled, head.Stretch)
		}

		for i, account := range e.Accounts {
			key := ledger.BalanceKey{Account: account, Currency: e.Currency}
			statement := statements[key]
			if statement == nil {
				statement = &[]page{{}}
				statements[key], keys = statement, append(keys, key)
			}
			last := &(*statement)[len(*statement)-1]
			if n := len(last.seqs); n >= pageLines && last.seqs[n-1] != e.Seq {
				*statement = append(*statement, page{seqs: make([]int64, 0, pageLines), amounts: make([]int64, 0, pageLines)})
				last = &(*statement)[len(*statement)-1]
			}
			last.seqs, last.amounts = append(last.seqs, e.Seq), append(last.amounts, e.Amounts[i])
		}
	}

	before, err := Balances(ctx, tx, keys)
	if err != nil {
		return nil, err
	}
	var pages []page
	changes := make([]Change, len(keys))
	for i, key := range keys {
		running := before[key].Clone()
		for _, p := range *statements[key] {
			p.forward = running.Clone()
			for _, amount := range p.amounts {
				running.Add(amount)
			}
			pages = append(pages, p)
		}
		changes[i] = Change{before[key], running}
	}

	if err := insertEntries(ctx, tx, entries); err != nil {
		return nil, err
	}
	if err := insertPages(ctx, tx, pages); err != nil {
		return nil, err
	}
	var batch pgx.Batch
	queueStretches(&batch, filled)
	queueBalances(&batch, head, changes)
	return changes, tx.SendBatch(ctx, &batch).Close()
}

// Balances returns the current balance of each key, which is zero for one that was never used.
func Balances(ctx context.Context, db postgres.DB, keys []ledger.BalanceKey) (map[ledger.BalanceKey]*Balance, error) {
	balances := make(map[ledger.BalanceKey]*Balance, len(keys))
	if len(keys) == 0 {
		return balances, nil
	}
	found, err := postgres.Collect(ctx, db, (*Balance).Targets, `
		SELECT account, currency, coalesce(debits, 0), coalesce(credits, 0)
		FROM unnest($1::text[], $2::text[]) AS wanted (account, currency) LEFT JOIN balances USING (account, currency)`,
		postgres.Column(keys, func(p ledger.BalanceKey) string { return p.Account }),
		postgres.Column(keys, func(p ledger.BalanceKey) string { return p.Currency }))
	for _, balance := range found {
		balances[balance.BalanceKey] = balance
	}
	return balances, err
}

// Existing lists those of some accounts that anything was ever posted to.
func Existing(ctx context.Context, db postgres.DB, accounts []string) (found []string, err error) {
	if len(accounts) > 0 {
		err = db.QueryRow(ctx, `SELECT array_agg(DISTINCT account) FROM balances WHERE account = ANY($1)`, accounts).Scan(&found)
	}
	return found, err
}

func insertEntries(ctx context.Context, tx pgx.Tx, entries []*Entry) error {
	const columns = "seq, payment_number, event_number, booked_at, occurred_at, seal, reverses, currency, accounts, amounts"
	return postgres.CopyRows(ctx, tx, "journal", columns, entries, func(e *Entry, row *postgres.Row) {
		row.Bigint(e.Seq).Bigint(e.PaymentNumber).Bigint(e.EventNumber).Time(e.BookedAt).Time(e.OccurredAt).Bigint(e.Seal).
			BigintOrNull(e.Reverses).Text(e.Currency).Texts(e.Accounts).Bigints(e.Amounts)
	})
}

func insertPages(ctx context.Context, tx pgx.Tx, pages []page) error {
	const columns = "account, currency, last_seq, debits_forward, credits_forward, seqs, amounts"
	return postgres.CopyRows(ctx, tx, "pages", columns, pages, func(p page, row *postgres.Row) {
		row.Text(p.forward.Account).Text(p.forward.Currency).Bigint(p.seqs[len(p.seqs)-1]).
			Numeric(Numeric(&p.forward.Debits)).Numeric(Numeric(&p.forward.Credits)).Bigints(p.seqs).Bigints(p.amounts)
	})
}

func queueBalances(batch *pgx.Batch, head Head, changes []Change) {
	batch.Queue(`
		WITH moved AS (UPDATE head SET seq = $1, booked_at = $2, hash = $3, earliest = $4, latest = $5, watermark = $6)
		INSERT INTO balances SELECT * FROM unnest($7::text[], $8::text[], $9::numeric[], $10::numeric[])
		ON CONFLICT (account, currency) DO UPDATE SET debits = excluded.debits, credits = excluded.credits`,
		head.Seq, head.BookedAt, head.Hash, head.Stretch.Earliest, head.Stretch.Latest, head.Stretch.Watermark,
		postgres.Column(changes, func(c Change) string { return c.After.Account }),
		postgres.Column(changes, func(c Change) string { return c.After.Currency }),
		postgres.Column(changes, func(c Change) pgtype.Numeric { return Numeric(&c.After.Debits) }),
		postgres.Column(changes, func(c Change) pgtype.Numeric { return Numeric(&c.After.Credits) }))
}
