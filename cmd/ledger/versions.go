package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/internal/store/rulebooks"
	"ledger/migrations"
)

// openBooks opens a database that has this binary's schema.
func openBooks(ctx context.Context, url string) (*pgxpool.Pool, error) {
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		return nil, err
	}
	if err = migrations.Check(ctx, pool); postgres.Denied(err) {
		err = fmt.Errorf("this role cannot read the books; see `ledger migrate --grant-to`: %w", err)
	}
	if err != nil {
		pool.Close()
		return nil, err
	}
	return pool, nil
}

// actorOf names whoever runs a command, for the audit trail.
func actorOf(pool *pgxpool.Pool) string {
	return cmp.Or(os.Getenv("USER"), pool.Config().ConnConfig.User)
}

type rulesShowCommand struct {
	Name        string `arg:"" optional:"" help:"A shipped name or a file; with --database-url, a version's number or name."`
	DatabaseURL string `placeholder:"URL" help:"Postgres, to show a stored version."`
	schemaFlag
}

func (c rulesShowCommand) Run(ctx context.Context) error {
	text, err := c.stored(ctx)
	if err != nil {
		return err
	}
	if text == "" {
		rules, err := readRules(cmp.Or(c.Name, "standard"))
		if err != nil {
			return err
		}
		text = rules.Text
	}
	if isTerminal(os.Stdout) {
		text = printable(text, '\n', '\r', '\t')
	}
	_, err = fmt.Print(text)
	return err
}

// stored gives the text of the last version that has the wanted number or name. It is empty if only a name is unknown.
func (c rulesShowCommand) stored(ctx context.Context) (string, error) {
	_, notNumber := strconv.Atoi(c.Name)
	if c.DatabaseURL == "" {
		if notNumber == nil {
			return "", usage("a version is stored in the books: give --database-url")
		}
		return "", nil
	}
	pool, err := openBooks(ctx, c.inSchema(c.DatabaseURL))
	if err != nil {
		return "", err
	}
	defer pool.Close()
	versions, err := rulebooks.List(ctx, pool)
	for _, v := range slices.Backward(versions) {
		if slices.Contains([]string{"", v.Name, fmt.Sprint(v.Number)}, c.Name) {
			if v, err = rulebooks.Find(ctx, pool, v.Number); err != nil {
				return "", err
			}
			fmt.Fprintf(os.Stderr, "This is version %d of %d in the books.\n", v.Number, len(versions))
			return v.Text, nil
		}
	}
	if err == nil && notNumber == nil {
		err = usage("there is no version %s: the last is %d", c.Name, len(versions))
	}
	return "", err
}

type rulesListCommand struct {
	databaseFlags
	outputFlags
}

func (c rulesListCommand) Run(ctx context.Context) error {
	pool, err := openBooks(ctx, c.DatabaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	versions, err := rulebooks.List(ctx, pool)
	return c.show(map[string]any{"items": postgres.Column(versions, api.ShowRulesVersion)}, err, func() {
		t := newTable(">VERSION", "NAME", "APPLIED", "BY", ">AFTER ENTRY")
		for _, v := range versions {
			t.add(v.Number, v.Name, v.AppliedAt, v.Actor, v.AfterSeq)
		}
		t.print("")
	})
}

type rulesApplyCommand struct {
	Rules  string `arg:"" help:"A shipped name or a file."`
	Note   string `help:"Why, for the audit trail."`
	DryRun bool   `help:"Check the rules against the books, and store nothing."`
	databaseFlags
	policyFlags
	outputFlags
}

// applied is the document that --json prints.
type applied struct {
	api.RulesVersion
	Changed  bool     `json:"changed"` // false if these rules were in force already
	DryRun   bool     `json:"dry_run"`
	Warnings []string `json:"warnings"`
}

func (c rulesApplyCommand) Run(ctx context.Context) error {
	rules, err := readRules(c.Rules)
	if err != nil {
		return err
	}
	if results, failed, err := c.runExamples(ctx, rules); err != nil {
		return err
	} else if failed > 0 {
		printExamples(os.Stderr, results)
		return exitError{fmt.Errorf("%s failed, so nothing was applied", plural(failed, "example")), exitDifferences}
	}
	result, err := c.apply(ctx, rules)
	if _, faulty := errors.AsType[*ledger.Fault](err); faulty {
		return usage("%w. Nothing was applied", err)
	} else if postgres.LockTimedOut(err) {
		return fmt.Errorf("a booking did not finish in time, and nothing was applied; try again: %w", err)
	}
	return c.show(result, err, result.print)
}

func (c rulesApplyCommand) apply(ctx context.Context, rules *ledger.Rulebook) (result applied, err error) {
	pool, err := openBooks(ctx, c.DatabaseURL)
	if err != nil {
		return result, err
	}
	defer pool.Close()
	tx, err := pool.BeginTx(ctx, rulebooks.Begin)
	if err != nil {
		return result, err
	}
	defer func() { _ = tx.Rollback(ctx) }()
	version, changed, err := rulebooks.Apply(ctx, tx, rulebooks.Change{Rules: rules, Actor: actorOf(pool), Note: c.Note})
	if err != nil {
		return result, err
	}
	result = applied{RulesVersion: api.ShowRulesVersion(version), Changed: changed, DryRun: c.DryRun}
	if changed && !version.EmptyBooks {
		result.Warnings, err = warningsOf(ctx, tx, rules, version.Number-1)
	}
	if err != nil || c.DryRun {
		return result, err
	}
	return result, tx.Commit(ctx)
}

// warningsOf lists the changes from an earlier version that leave someone more to do.
func warningsOf(ctx context.Context, tx pgx.Tx, rules *ledger.Rulebook, earlier int32) (warnings []string, err error) {
	before, err := rulebooks.Load(ctx, tx, earlier)
	if err != nil {
		return nil, err
	}
	for _, role := range slices.Sorted(maps.Keys(before.Accounts)) {
		if was, now := before.Accounts[role], rules.Accounts[role]; now != nil && now.Pattern != was.Pattern {
			warning := fmt.Sprintf("New entries go to %s. What is in %s stays there until you move it with a journal.", now.Pattern, was.Pattern)
			if now.Guarded {
				warning += " Until then it cannot be spent."
			}
			if rules.ClosedChart && !rules.InChart(was.Pattern) {
				warning += " The chart is closed, so first add the old name to it, under another role."
			}
			warnings = append(warnings, warning)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Types)) {
		if rules.Types[name] == nil {
			warnings = append(warnings, fmt.Sprintf("The type %s is removed: new events of it become dead letters.", name))
		}
	}
	return warnings, nil
}

func (a applied) print() {
	switch {
	case !a.Changed:
		fmt.Printf("These rules are already in force, as version %d.\n", a.Version)
	case a.DryRun:
		fmt.Printf("Dry run: these rules would be version %d. Nothing was stored.\n", a.Version)
	default:
		fmt.Printf("Version %d is in force, from journal entry %d on.\n", a.Version, a.AfterSeq+1)
	}
	for _, warning := range a.Warnings {
		fmt.Println(printable(warning))
	}
}
