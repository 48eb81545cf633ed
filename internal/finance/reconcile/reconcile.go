// Package reconcile compares a settlement report with the books, and changes nothing.
//
// The report's rows go into a temporary table and are read back a few payments at a time to be matched (match.go). The
// findings go into a second table. So Postgres does the sorting, and memory does not grow with the report.
package reconcile

import (
	"context"
	"fmt"
	"math/big"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/dedup"
	"ledger/internal/dlq"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

const (
	batchRows      = 2000
	batchIDs       = 16_000 // of up to 255 bytes; a row has one for each column that may name its payment
	maxPaymentRows = 20_000
)

// Options are the optional parts of a reconciliation.
type Options struct {
	Period           // unless it is zero, what occurred in it and is not in the report is a difference too
	Processor string // if set, only its payments are expected there
	Emit      bool
	Rules     *ledger.Rulebook // they say what a type counts as
}

// countsAs gives the type by which a report's rows know an event.
func (o Options) countsAs(eventType string) string {
	if t := o.Rules.Types[eventType]; t != nil && t.CountsAs != "" {
		return t.CountsAs
	}
	return eventType
}

// Period runs from From until before To.
type Period struct{ From, To time.Time }

func (p Period) holds(moment time.Time) bool { return !moment.Before(p.From) && moment.Before(p.To) }

// Comparison is the result of a reconciliation. It is valid only until the callback that receives it returns.
type Comparison struct {
	IDColumn          string
	Seq               int64
	Rows, Differences int64
	Totals            []*Total

	tx pgx.Tx
}

// Total sums the rows of one result. A row's amount and its net each count under their own currency.
type Total struct {
	Result      Result
	Currency    string
	Count       int64
	Amount, Net big.Int
}

// Compare checks a report against one snapshot of the books. An invalid report gives a report.Error.
func Compare(ctx context.Context, pool *pgxpool.Pool, file *report.Reader, options Options, use func(*Comparison) error) error {
	tx, err := pool.BeginTx(ctx, pgx.TxOptions{BeginQuery: `BEGIN ISOLATION LEVEL REPEATABLE READ; SET LOCAL jit = off;` + tables})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback(ctx) }() // it never commits
	c := &Comparison{tx: tx}
	head, err := journal.ReadHead(ctx, tx)
	if c.Seq = head.Seq; err != nil {
		return err
	}

	if c.Rows, err = stage(ctx, tx, file); err != nil {
		return err
	}
	if err := file.EmitError(); err != nil && options.Emit {
		return err
	}
	column, err := chooseIDColumn(ctx, tx)
	if err != nil {
		return err
	}
	c.IDColumn = file.IDColumns[column]
	if err := matchAll(ctx, tx, column, &file.Dates, options); err != nil {
		return err
	}
	if !options.To.IsZero() {
		if err := addUnreported(ctx, tx, options); err != nil {
			return err
		}
	}

	if c.Totals, err = sumUp(ctx, tx); err != nil {
		return err
	}
	for _, total := range c.Totals {
		if total.Result != Matched && total.Result != NoPayment {
			c.Differences += total.Count
		}
	}
	return use(c)
}

func matchAll(ctx context.Context, tx pgx.Tx, idColumn int, dates *report.Dates, options Options) error {
	if err := declareSorted(ctx, tx, idColumn, dates); err != nil {
		return err
	}
	var held []*Finding
	for last := false; !last; {
		fetched, err := fetchSorted(ctx, tx)
		if err != nil {
			return err
		}
		held, last = append(held, fetched...), len(fetched) < batchRows
		// The last payment's rows may continue in the next batch.
		whole := len(held)
		if !last && held[whole-1].PaymentID != "" {
			id := held[whole-1].PaymentID
			whole = slices.IndexFunc(held, func(f *Finding) bool { return f.PaymentID == id })
			if len(held)-whole > maxPaymentRows {
				return report.Error(fmt.Sprintf("more than %d rows name the payment %q: is the id column the right one?", maxPaymentRows, id))
			}
		}
		if err := matchBatch(ctx, tx, held[:whole], options); err != nil {
			return err
		}
		held = slices.Clone(held[whole:])
	}
	return nil
}

func matchBatch(ctx context.Context, tx pgx.Tx, findings []*Finding, options Options) error {
	rows := map[string][]*Finding{}
	var ids []string
	for _, f := range findings {
		switch {
		case !f.OfPayment:
			f.Result = NoPayment
		case f.PaymentID == "":
			f.Result, f.Note = MissingFromLedger, "the row names no payment"
		default:
			if rows[f.PaymentID] == nil {
				ids = append(ids, f.PaymentID)
			}
			rows[f.PaymentID] = append(rows[f.PaymentID], f)
		}
	}
	for len(ids) > 0 {
		count, _, err := paging.Fit(ctx, tx, len(ids), booksBytes, ids)
		if err != nil {
			return err
		}
		if err := matchPayments(ctx, tx, ids[:count], rows, options); err != nil {
			return err
		}
		ids = ids[count:]
	}
	return store(ctx, tx, findings)
}

// booksBytes is SQL for about how much memory load takes for each of some payments.
const booksBytes = `SELECT coalesce((
		SELECT ` + totals.StoredBytes + ` + coalesce((SELECT sum(` + dedup.RecordBytes + `) FROM events WHERE payment_number = p.number), 0)
		FROM payments AS p WHERE id = wanted AND NOT payout), 0)
	+ coalesce((SELECT sum(` + dlq.ListedBytes + `) FROM letters WHERE payment_id = wanted AND payment_id <> ''), 0)
	FROM unnest($1::text[]) AS wanted`

func matchPayments(ctx context.Context, tx pgx.Tx, ids []string, rows map[string][]*Finding, options Options) error {
	byID := map[string]*books{}
	for _, id := range ids {
		byID[id] = &books{reversed: map[string]bool{}}
	}
	if err := load(ctx, tx, ids, byID, options); err != nil {
		return err
	}
	for id, b := range byID {
		match(rows[id], b, options.Period)
		if options.Emit {
			if err := settle(rows[id], b, options.Rules.Types[settledFX] != nil); err != nil {
				return err
			}
		}
		for _, f := range rows[id] {
			f.paired = nil // it would keep the event in memory until the batch is stored
		}
	}
	return nil
}

func load(ctx context.Context, tx pgx.Tx, ids []string, byID map[string]*books, options Options) error {
	payments, err := totals.Load(ctx, tx, ids)
	if err != nil {
		return err
	}
	payments = slices.DeleteFunc(payments, func(p *totals.Stored) bool { return p.Subject.Kind != ledger.PaymentKind })
	for _, p := range payments {
		byID[p.Subject.ID].totals = p.Totals
	}
	events, err := dedup.OfPayments(ctx, tx, postgres.Column(payments, func(p *totals.Stored) int64 { return p.Number }))
	if err != nil {
		return err
	}
	for _, e := range events {
		if b := byID[e.Subject.ID]; e.Reversal != nil {
			b.reversed[e.ID] = true
		} else if e.Outcome == ledger.Applied {
			e.Type, b.events = options.countsAs(e.Type), append(b.events, e)
		}
	}
	letters, err := dlq.OfPayments(ctx, tx, ids)
	for _, l := range letters {
		if b := byID[l.Subject.PaymentID()]; b != nil {
			l.Type, b.letters = options.countsAs(l.Type), append(b.letters, l)
		}
	}
	return err
}
