package imports

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/bank"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/history"
	"ledger/internal/store/postgres"
	"ledger/internal/store/settings"
)

// Settings are what comparing items needs.
type Settings struct {
	Rules *ledger.Rulebook
	Flags ledger.Flags
	// PayoutDays is how long a payout may take to reach the bank.
	PayoutDays int
	// Zone gives that of the books, whose days a bank's are taken to be.
	Zone func() *time.Location
}

// Request is a file's name and options. Each may be empty.
type Request struct {
	Name                   string
	Processor, BankAccount string
	report.Options
}

// upload is a file on its way into the tables.
type upload struct {
	Request
	chart
	tx     pgx.Tx
	id     int64
	format string
	source string
	notice string
}

// Store reads a file and queues its items, in a transaction that the caller ends. A Worker then books them.
// A file that is wrong gives a report.Error.
func Store(ctx context.Context, tx pgx.Tx, file io.Reader, request Request, actor string, s Settings) (id int64, err error) {
	u := &upload{Request: request, chart: chart{s.Rules}, tx: tx}
	if err := cmp.Or(u.check(), checkName("processor", u.Processor), checkName("bank account", u.BankAccount)); err != nil {
		return 0, err
	}
	if _, err := tx.Exec(ctx, stagingTables); err != nil {
		return 0, err
	}
	hash := sha256.New()
	text := bufio.NewReaderSize(io.TeeReader(file, hash), bank.StartBytes)
	start, err := text.Peek(bank.StartBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	merge := u.mergeReport
	if format := bank.Detect(start); format != nil && u.Layout == nil {
		merge, err = u.mergeStatements, u.stageStatements(ctx, format, text)
	} else {
		err = u.stageReport(ctx, text)
	}
	if err != nil {
		return 0, err
	}

	// The file is whole and valid. Only now does anybody have to wait for it.
	if err := u.begin(ctx, hex.EncodeToString(hash.Sum(nil)), actor); err != nil {
		return 0, err
	}
	if err := merge(ctx); err != nil {
		return 0, err
	}
	return u.id, history.Append(ctx, tx, history.Step{
		At: time.Now(), Action: history.Import, Target: fmt.Sprint("imports/",
			u.id), Actor: actor, Note: report.Printable(u.Name),
	})
}

func checkName(what, name string) error {
	if len(name) > 100 || report.Printable(name) != name || name != "" && !ledger.WellFormed("assets:"+name) {
		return report.Error("the " + what + " becomes a part of accounts' names: give at most 100 bytes, on one line")
	}
	return nil
}

// withoutIDs ends the format of a report that lacks the ids by which its rows are usually known.
const withoutIDs = " without line ids"

func (u *upload) begin(ctx context.Context, digest, actor string) error {
	if _, err := u.tx.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = '30s'; ANALYZE staged`); err != nil {
		return err
	}
	if err := lock(ctx, u.tx); err != nil {
		return err
	}
	var head, otherSource string
	var otherForm bool
	if err := u.tx.QueryRow(ctx, `SELECT seq::text,
			coalesce((SELECT min(source) FROM imports WHERE digest = $1 AND lower(source) <> lower($2)), ''),
			EXISTS (SELECT FROM imports WHERE lower(source) = lower($2) AND (format || $4 = $3 OR format = $3 || $4))
		FROM head`, digest, u.source, u.format, withoutIDs).Scan(&head, &otherSource, &otherForm); err != nil {
		return err
	}
	if otherSource != "" {
		return refuse("this file was imported for %q before. For %q, each of its rows would be booked a second time",
			otherSource, u.source)
	}
	if otherForm {
		return refuse("of this file and an earlier one, only one has the column %s, so a row that is in both would be booked twice: "+
			"export it with the same columns", u.Layout.Columns.ID)
	}
	if _, err := settings.Remember(ctx, u.tx, followedSetting, head); err != nil {
		return err
	}
	return u.tx.QueryRow(ctx, `INSERT INTO imports (actor, name, digest, format, source, notice) VALUES ($1, $2, $3, $4,
		$5, $6) RETURNING id`,
		actor, report.Printable(u.Name), digest, u.format, u.source, u.notice).Scan(&u.id)
}

// spelling gives a name in the letter case that the accounts of a role already have it in, and otherwise as it is.
func (u *upload) spelling(ctx context.Context, role, name string) (string, error) {
	first, last := u.namesOf(role)
	accounts, err := postgres.Collect(ctx, u.tx, func(account *string) []any { return []any{account} },
		`SELECT DISTINCT account FROM balances WHERE account BETWEEN $1 AND $2 AND lower(account) = lower($3) ORDER BY 1 DESC`,
		first, last, u.account(role, name))
	found := name
	for _, account := range accounts {
		if id := u.Accounts[role].IDIn(*account); id == name {
			return name, err
		} else if strings.EqualFold(id, name) {
			found = id
		}
	}
	return found, err
}

// run executes statements in order. They may use @import and @source, and whatever more names.
func (u *upload) run(ctx context.Context, more pgx.NamedArgs, statements ...string) error {
	args := pgx.NamedArgs{"import": u.id, "source": u.source}
	for name, value := range more {
		args[name] = value
	}
	for _, statement := range statements {
		if _, err := u.tx.Exec(ctx, statement, args); err != nil {
			return err
		}
	}
	return nil
}
