package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math/big"
	"net/url"
	"regexp"
	"strings"
	"time"

	"ledger/internal/store/journal"
)

// Without this, hledger has to guess whether 1.000 BHD is one or a thousand.
const hledgerHeader = "decimal-mark .\n"

// syntax matches what hledger would not read as part of a name: two spaces end an account, and a semicolon begins a
// comment. The percent sign is escaped too, so that different names stay different.
var syntax = regexp.MustCompile(`[%;|]|[\pZ\s]{2,}|[\pZ\s]$|[^\PZ ]|[^\S ]`)

func escaped(name string) string { return syntax.ReplaceAllStringFunc(name, url.PathEscape) }

func (b Books) posting(account string, minor *big.Int, currency string) string {
	return fmt.Sprintf("    %-40s  %14s %s\n", escaped(account), b.total(minor, currency), currency)
}

func (b Books) balancePosting(balance *journal.Balance) string {
	return b.posting(balance.Account, new(big.Int).Sub(&balance.Debits, &balance.Credits), balance.Currency)
}

func (b Books) writeTransaction(to io.Writer, e *journal.Entry) error {
	day, tags := e.OccurredAt.UTC().Format(time.DateOnly), ""
	if !b.Period.IsZero() {
		var late bool
		day, late = b.Period.Calendar.DateOf(e)
		if tags = "  ; event:" + e.Type; late {
			tags += ", late:" + e.OccurredAt.In(b.Period.Calendar.Zone).Format(time.DateOnly)
		}
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s (%d) %s %s%s\n", day, e.Seq, e.Type, escaped(cmp.Or(e.Subject.ID, e.Key.ID)), tags)
	for i, account := range e.Accounts {
		text.WriteString(b.posting(account, big.NewInt(e.Amounts[i]), e.Currency))
	}
	_, err := io.WriteString(to, text.String())
	return err
}

// begin writes the header, and the opening balances as a transaction on the day before the period.
func (b Books) begin(ctx context.Context, to io.Writer) error {
	if _, err := io.WriteString(to, hledgerHeader); err != nil {
		return err
	}
	heading := fmt.Sprintf("\n%s opening balances\n", b.Period.First.AddDate(0, 0, -1).Format(time.DateOnly))
	if b.Account != "" {
		heading += "    equity:opening\n" // hledger gives it whatever balances the transaction
	}
	return b.eachOpening(ctx, func(balance *journal.Balance) error {
		_, err := io.WriteString(to, heading+b.balancePosting(balance))
		heading = ""
		return err
	})
}

// JournalHledger writes a transaction for each entry, dated by when it counts and coded by its seq.
func (b Books) JournalHledger(ctx context.Context, to io.Writer) error {
	if err := b.begin(ctx, to); err != nil {
		return err
	}
	return b.eachEntry(ctx, func(e *journal.Entry) error { return b.writeTransaction(to, e) })
}

// LateHledger writes the entries that came too late for the period.
func (b Books) LateHledger(ctx context.Context, to io.Writer) error {
	if _, err := io.WriteString(to, hledgerHeader); err != nil {
		return err
	}
	return b.eachLate(ctx, func(e *journal.Entry) error { return b.writeTransaction(to, e) })
}

// StatementHledger writes the entries that touch one account, with all their lines: hledger needs them to balance.
func (b Books) StatementHledger(ctx context.Context, to io.Writer) error {
	if err := b.begin(ctx, to); err != nil {
		return err
	}
	return b.eachLine(ctx, func(line journal.StatementLine) error {
		if line.Nth > 1 {
			return nil
		}
		return b.writeTransaction(to, line.Entry)
	})
}

// TrialBalanceHledger writes one transaction that opens every account at its balance.
func (b Books) TrialBalanceHledger(ctx context.Context, to io.Writer) error {
	date := cmp.Or(b.Period.Last, b.Period.Closing.EffectiveAt, time.Now()).UTC().Format(time.DateOnly)
	heading := fmt.Sprintf("%s\n%s (%d) trial balance\n", hledgerHeader, date, b.Period.Closing.Seq)
	if b.Prefix != "" {
		heading += "    equity:opening\n"
	}
	if _, err := io.WriteString(to, heading); err != nil {
		return err
	}
	return b.eachBalance(ctx, func(r journal.Rolled) error {
		_, err := io.WriteString(to, b.balancePosting(r.Balance))
		return err
	})
}
