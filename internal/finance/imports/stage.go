package imports

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"ledger/internal/finance/bank"
	"ledger/internal/finance/report"
	"ledger/internal/store/postgres"
)

// A file goes into a temporary table a page at a time, so memory does not grow with it.

const (
	stagingTables = `SET LOCAL jit = off;
	CREATE TEMPORARY TABLE staged (
		place bigint GENERATED ALWAYS AS IDENTITY, key bytea, day_first_key bytea, day_first timestamptz,
		kind text COLLATE "C", source text COLLATE "C", line bigint, date timestamptz, currency text COLLATE "C", amount bigint,
		net_currency text COLLATE "C", gross bigint, fee bigint, net bigint, account text COLLATE "C", batch text COLLATE "C",
		reference text COLLATE "C", alias text, line_id text, word text, description text, names text[] COLLATE "C",
		ends_batch boolean, repeats bigint) ON COMMIT DROP;
	CREATE TEMPORARY TABLE staged_statements (
		key bytea, account text COLLATE "C", currency text COLLATE "C", number bigint, opened_on text, closed_on text, balanced boolean,
		opening bigint, entries bigint, closing bigint) ON COMMIT DROP`
	// rowColumns are those that staged and import_items share.
	rowColumns = "kind, source, line, date, currency, amount, net_currency, gross, fee, net, account, batch, reference, alias, " +
		"line_id, word, description, names, ends_batch"

	stagedRows  = 2000
	stagedNames = 16_000
)

type stagedRow struct {
	*report.Row
	source           string
	key, dayFirstKey []byte
}

func (u *upload) copy(ctx context.Context, rows []stagedRow) error {
	return postgres.Insert(ctx, u.tx, "staged", "key, day_first_key, day_first, "+rowColumns, rows,
		func(r stagedRow, to postgres.Row) {
			to.Bytes(r.key).Bytes(r.dayFirstKey).Time(r.DayFirst).Text(string(r.Kind)).Text(r.source).Bigint(r.Line).Time(r.Date).
				Text(r.Currency).Bigint(r.Amount).Text(r.NetCurrency).Bigint(r.Gross).Bigint(r.Fee).Bigint(r.Net).Text(r.Account).
				Text(r.Batch).Text(r.Reference).Text(r.Alias).Text(r.LineID).Text(r.Word).Text(r.Text).
				Texts(r.PaymentIDs).Boolean(r.EndsBatch)
		})
}

func (u *upload) stageReport(ctx context.Context, text io.Reader) (err error) {
	u.ForBooking = true
	file, err := report.Open(text, u.Options)
	if err != nil {
		return err
	}
	defer file.Close()
	if u.Layout, u.format = file.Layout(), file.Layout().Name; u.BankAccount != "" {
		return report.Error("a bank account is only for a bank statement, and this is a processor's report: " + u.format)
	}
	processor := cmp.Or(u.Processor, u.Layout.Processor, Unnamed)
	if strings.EqualFold(processor, u.Layout.Processor) {
		processor = u.Layout.Processor
	}
	if processor == Unnamed && u.cashIsPerProcessor() {
		return report.Error("these books keep each processor's money apart, and this report does not say whose it is: give --processor")
	}
	if u.Layout.Processor != "" && u.Layout.Columns.ID != "" && !file.HasLineIDs() {
		u.format += withoutIDs
	}
	if err := checkName("processor", processor); err != nil {
		return err
	}
	if u.source, err = u.spelling(ctx, "receivable", processor); err != nil {
		return err
	}

	count := 0
	for ended := false; !ended; {
		var rows []stagedRow
		for names := 0; len(rows) < stagedRows && names < stagedNames; names += len(file.IDColumns) {
			row, err := file.Next()
			if ended = errors.Is(err, io.EOF); ended {
				break
			} else if err != nil {
				return err
			}
			rows = append(rows, u.stagedRowOf(row))
		}
		if count += len(rows); count == 0 {
			return report.ErrNoRows
		}
		if err := u.copy(ctx, rows); err != nil {
			return err
		}
	}
	if file.Dates.ZoneAssumed {
		u.notice = "the file does not name the zone of its times, so they were read as UTC; no zone would give a row another month"
	}
	if err := file.EmitError(); err != nil || !file.Dates.DayFirst {
		return err
	}
	return u.run(ctx, nil, `UPDATE staged SET key = day_first_key, date = day_first WHERE day_first_key IS NOT NULL`)
}

func (u *upload) stagedRowOf(row *report.Row) stagedRow {
	processor := strings.ToLower(u.source)
	staged := stagedRow{Row: row, source: u.source, key: keyOf("row", processor, row.Identity(row.Date))}
	if !row.DayFirst.Equal(row.Date) {
		staged.dayFirstKey = keyOf("row", processor, row.Identity(row.DayFirst))
	}
	// A reference in a plain report may be unique only within its payment.
	if row.Kind.OfPayment() && u.Layout.Processor != "" {
		row.PaymentIDs = append(row.PaymentIDs, row.Reference)
	}
	var names []string
	for _, name := range row.PaymentIDs {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	row.PaymentIDs = names
	return staged
}

const maxStatements = 20_000 // in one file

func (u *upload) stageStatements(ctx context.Context, format *bank.Format, text io.Reader) error {
	if u.format = format.Name; u.Processor != "" {
		return report.Error("a processor is only for its report, and this is a bank statement: " + u.format)
	}
	accounts, seen := map[string]string{}, map[string]bool{}
	err := format.Read(text, u.Options, func(s *bank.Statement) (err error) {
		if accounts[s.Account] == "" {
			if err := checkName("statement's account", s.Account); err != nil {
				return err
			}
			if accounts[s.Account], err = u.spelling(ctx, "bank", cmp.Or(u.BankAccount, s.Account)); err != nil {
				return err
			}
		}
		s.Account = accounts[s.Account]
		key := statementKey(s)
		if seen[string(key)] {
			return nil
		}
		if seen[string(key)] = true; len(seen) > maxStatements {
			return report.Error("a file may have at most 20,000 statements: split it")
		}
		return u.stageStatement(ctx, s, key)
	})
	if len(accounts) > 1 && u.BankAccount != "" {
		return report.Error("this file has the statements of several accounts, and one name cannot stand for all of them: " +
			"import it under their own numbers, or split it")
	}
	u.source = report.Printable(strings.Join(slices.Sorted(maps.Values(accounts)), ", "))
	return err
}

func day(moment time.Time) string { return moment.Format(time.DateOnly) }

// statementKey leaves out the entries, so that a corrected copy takes the place of one that did not add up.
func statementKey(s *bank.Statement) []byte {
	entries := []int64{}
	if !s.Balanced || s.Opening.Amount == s.Closing.Amount { // then the balances do not tell two statements of a day apart
		entries = postgres.Column(s.Lines, func(l bank.Line) int64 { return l.Amount })
	}
	return keyOf("statement", strings.ToLower(s.Account), s.Currency, day(s.Opening.Date), day(s.Closing.Date), s.Opening.Amount,
		s.Closing.Amount, entries)
}

func (u *upload) stageStatement(ctx context.Context, s *bank.Statement, key []byte) error {
	// Some banks date an opening balance on the day of the last closing one, and some on the first day of the statement.
	last := day(s.Closing.Date)
	first := min(day(s.Opening.Date.AddDate(0, 0, 1)), last)
	for lines := range slices.Chunk(s.Lines, stagedRows) {
		if err := u.copy(ctx, postgres.Column(lines, func(l bank.Line) stagedRow {
			// The key has no text, since each format of the same statement has another.
			return stagedRow{source: s.Account, key: keyOf("line", strings.ToLower(s.Account), s.Currency, day(l.Date),
				l.Amount), Row: &report.Row{
				Kind: lineKind, Line: l.Line, Date: l.Date, Currency: s.Currency, Amount: l.Amount, NetCurrency: s.Currency, Gross: l.Amount,
				Net: l.Amount, Batch: min(max(day(l.Date), first), last), Text: l.Text, PaymentIDs: wordsOf(l.Words),
			}}
		})); err != nil {
			return err
		}
	}
	if _, err := u.tx.Exec(ctx, `INSERT INTO staged_statements VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`, key, s.Account,
		s.Currency, s.Number, day(s.Opening.Date), last, s.Balanced, s.Opening.Amount, s.Sum, s.Closing.Amount); err != nil {
		return err
	}
	return u.copy(ctx, []stagedRow{{source: s.Account, key: key, Row: &report.Row{
		Kind: statementKind, Line: s.Line, Date: s.Opening.Date, Currency: s.Currency, NetCurrency: s.Currency,
		Text: "the statement from " + day(s.Opening.Date) + " to " + last,
	}}})
}
