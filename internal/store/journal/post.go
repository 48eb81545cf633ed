package journal

import (
	"context"
	"math/big"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// A page is a block of consecutive lines on one account's statement. The lines of one entry never span two pages.
//
// An account's last few lines wait in its row of balances, which each posting rewrites anyway. Otherwise an event that
// is booked alone would cost a page for each of its lines. The view statement_pages shows them as a last page.
type page struct {
	forward *Balance
	seqs    []int64
	amounts []int64
}

const (
	maxPageLength = 100 // keeps a page within what Postgres stores in the row itself
	minPageLength = 16  // more would make each posting write more to the log than the pages save
)

// account is a row of balances, as a posting changes it.
type account struct {
	Balance
	pages []page // the first begins with the lines that were waiting in the row
}

func (a *account) targets() []any {
	a.pages = make([]page, 1)
	return append(a.Targets(), &a.pages[0].seqs, &a.pages[0].amounts)
}

// Posting is some entries on their way into the journal.
type Posting struct {
	// WholePages leaves no line in balances. It is for books that the binary of schema 1 may still use.
	WholePages bool

	head     Head
	entries  []*Entry
	accounts map[ledger.BalanceKey]*account
	lines    []*account // of each line of the entries
}

// Lock has tx lock the head until it ends, and then read the balances of some entries and of some other keys.
// The time for new entries is read under the lock, so it never decreases along the journal.
func Lock(tx *postgres.Pipeline, entries []*Entry, keys []ledger.BalanceKey) *Posting {
	p := &Posting{entries: entries, accounts: map[ledger.BalanceKey]*account{}}
	tx.Queue(`WITH locked AS MATERIALIZED (SELECT * FROM head FOR UPDATE)
		SELECT seq, greatest(booked_at, clock_timestamp()), hash, earliest, latest, watermark FROM locked`).
		QueryRow(func(row pgx.Row) (err error) {
			p.head, err = scanHead(row)
			return err
		})
	for _, key := range keys {
		p.accounts[key] = new(account)
	}
	p.lines = make([]*account, 0, 3*len(entries))
	for _, e := range entries {
		for _, name := range e.Accounts {
			key := ledger.BalanceKey{Account: name, Currency: e.Currency}
			a := p.accounts[key]
			if a == nil {
				a = new(account)
				p.accounts[key], keys = a, append(keys, key)
			}
			p.lines = append(p.lines, a)
		}
	}
	if len(keys) > 0 {
		const columns = `account, currency, coalesce(debits, 0), coalesce(credits, 0), last_seqs, last_amounts`
		postgres.Rows((*account).targets, `SELECT `+columns+ofKeys, keyArgs(keys)...).Queue(tx, func(found []*account) {
			for _, a := range found {
				*p.accounts[a.BalanceKey] = *a
			}
		})
	}
	return p
}

// Net is a balance as it was read under the lock.
func (p *Posting) Net(key ledger.BalanceKey) *big.Int { return p.accounts[key].Net() }

// Change is what a posting did to one balance.
type Change struct{ Before, After *Balance }

// Post numbers the entries and writes them, once tx has been flushed. Each account is updated once, however many of
// the entries touch it.
func (p *Posting) Post(ctx context.Context, tx *postgres.Pipeline) ([]Change, error) {
	if len(p.entries) == 0 {
		return nil, nil
	}
	touched, filled := p.number()
	var full, waiting []page
	changes := make([]Change, len(touched))
	for i, a := range touched {
		changes[i] = Change{&a.Balance, a.carryForward(p.entries[0].Seq)}
		var rest page
		if last := a.pages[len(a.pages)-1]; len(last.seqs) < minPageLength && !p.WholePages {
			rest, a.pages = last, a.pages[:len(a.pages)-1]
		}
		full, waiting = append(full, a.pages...), append(waiting, rest)
	}

	if err := insertEntries(ctx, tx, p.entries); err != nil {
		return nil, err
	}
	if err := insertPages(ctx, tx, full); err != nil {
		return nil, err
	}
	queueStretches(tx, filled)
	queueBalances(tx, p.head, changes, waiting)
	return changes, nil
}

// number chains the entries to the head, and adds their lines to the pages of their accounts.
func (p *Posting) number() (touched []*account, filled []Stretch) {
	head, first, lines := &p.head, p.head.Seq+1, p.lines
	for _, e := range p.entries {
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

		for i, a := range lines[:len(e.Accounts)] {
			last := &a.pages[len(a.pages)-1]
			switch n := len(last.seqs); {
			case n == 0 || last.seqs[n-1] < first:
				touched = append(touched, a)
			case n >= maxPageLength && last.seqs[n-1] != e.Seq:
				a.pages = append(a.pages, page{seqs: make([]int64, 0, maxPageLength), amounts: make([]int64, 0, maxPageLength)})
				last = &a.pages[len(a.pages)-1]
			}
			last.seqs, last.amounts = append(last.seqs, e.Seq), append(last.amounts, e.Amounts[i])
		}
		lines = lines[len(e.Accounts):]
	}
	return touched, filled
}

// carryForward gives each page the totals before it, and returns those after the last. The stored balance already
// counts the lines before the entry first.
func (a *account) carryForward(first int64) *Balance {
	var counted Balance
	older, _ := slices.BinarySearch(a.pages[0].seqs, first)
	for _, amount := range a.pages[0].amounts[:older] {
		counted.Add(amount)
	}
	running := &Balance{BalanceKey: a.BalanceKey}
	running.Debits.Sub(&a.Debits, &counted.Debits)
	running.Credits.Sub(&a.Credits, &counted.Credits)
	for i := range a.pages {
		a.pages[i].forward = running.Clone()
		for _, amount := range a.pages[i].amounts {
			running.Add(amount)
		}
	}
	return running
}

func insertEntries(ctx context.Context, tx postgres.Tx, entries []*Entry) error {
	const columns = "seq, payment_number, event_number, booked_at, occurred_at, seal, reverses, currency, accounts, amounts"
	return postgres.Insert(ctx, tx, "journal", columns, entries, func(e *Entry, row postgres.Row) {
		row.Bigint(e.Seq).Bigint(e.PaymentNumber).Bigint(e.EventNumber).Time(e.BookedAt).Time(e.OccurredAt).Bigint(e.Seal).
			BigintOrNull(e.Reverses).Text(e.Currency).Texts(e.Accounts).Bigints(e.Amounts)
	})
}

func insertPages(ctx context.Context, tx postgres.Tx, pages []page) error {
	const columns = "account, currency, last_seq, debits_forward, credits_forward, seqs, amounts"
	return postgres.Insert(ctx, tx, "pages", columns, pages, func(p page, row postgres.Row) {
		row.Text(p.forward.Account).Text(p.forward.Currency).Bigint(p.seqs[len(p.seqs)-1]).
			Numeric(Numeric(&p.forward.Debits)).Numeric(Numeric(&p.forward.Credits)).Bigints(p.seqs).Bigints(p.amounts)
	})
}

// queueBalances sends the waiting lines of all accounts as one array, of which each account has a slice.
func queueBalances(tx *postgres.Pipeline, head Head, changes []Change, waiting []page) {
	var seqs, amounts []int64
	var starts, ends []int32
	for _, p := range waiting {
		starts = append(starts, int32(len(seqs)+1))
		seqs, amounts = append(seqs, p.seqs...), append(amounts, p.amounts...)
		ends = append(ends, int32(len(seqs)))
	}
	tx.Queue(`
		WITH moved AS (UPDATE head SET seq = $1, booked_at = $2, hash = $3, earliest = $4, latest = $5, watermark = $6)
		INSERT INTO balances
		SELECT account, currency, debits, credits, nullif(($13::bigint[])[first:last], '{}'), nullif(($14::bigint[])[first:last], '{}')
		FROM unnest($7::text[], $8::text[], $9::numeric[], $10::numeric[], $11::integer[], $12::integer[])
			AS n (account, currency, debits, credits, first, last)
		ON CONFLICT (account, currency) DO UPDATE SET (debits, credits, last_seqs, last_amounts) =
			(excluded.debits, excluded.credits, excluded.last_seqs, excluded.last_amounts)`,
		head.Seq, head.BookedAt, head.Hash, head.Stretch.Earliest, head.Stretch.Latest, head.Stretch.Watermark,
		postgres.Column(changes, func(c Change) string { return c.After.Account }),
		postgres.Column(changes, func(c Change) string { return c.After.Currency }),
		postgres.Column(changes, func(c Change) pgtype.Numeric { return Numeric(&c.After.Debits) }),
		postgres.Column(changes, func(c Change) pgtype.Numeric { return Numeric(&c.After.Credits) }),
		starts, ends, seqs, amounts)
}
