package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"ledger/api"
	"ledger/internal/book"
	"ledger/internal/decode/jsonl"
	"ledger/internal/ledger"
)

type rulesCommand struct {
	Show   rulesShowCommand   `cmd:"" help:"Print a rulebook whole, ready to edit."`
	Test   rulesTestCommand   `cmd:"" help:"Check a rulebook, and run its examples."`
	Apply  rulesApplyCommand  `cmd:"" help:"Store a rulebook as the next version. Running instances use it at once."`
	List   rulesListCommand   `cmd:"" help:"List the stored versions."`
	Schema rulesSchemaCommand `cmd:"" help:"Print the JSON Schema of a rulebook, for an editor."`
}

// readRules takes a shipped name or a file.
func readRules(name string) (*ledger.Rulebook, error) {
	if shipped := strings.ToLower(name); slices.Contains(ledger.ShippedNames(), shipped) {
		return ledger.Shipped(shipped)
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, usage("there are no rules %q: give a file, or %s", name, strings.Join(ledger.ShippedNames(), " or "))
	} else if err != nil {
		return nil, usage("%w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(jsonl.Text(file), ledger.MaxRulebookBytes+1))
	if err != nil {
		return nil, usage("%w", err)
	}
	rules, err := ledger.Parse(name, text)
	if err != nil {
		return nil, usage("%w", err)
	}
	return rules, nil
}

type rulesSchemaCommand struct{}

func (rulesSchemaCommand) Run() error {
	_, err := os.Stdout.Write(api.RulebookSchema)
	return err
}

type rulesTestCommand struct {
	Rules string `arg:"" help:"A shipped name or a file."`
	policyFlags
	outputFlags
}

// exampleResult is what --json prints for one example.
type exampleResult struct {
	Name     string   `json:"name"`
	Place    string   `json:"place"`
	Failures []string `json:"failures"`
}

func (c rulesTestCommand) Run(ctx context.Context) error {
	rules, err := readRules(c.Rules)
	if err != nil {
		return err
	}
	results, failed, err := c.runExamples(ctx, rules)
	if err := c.show(map[string]any{"examples": results, "failed": failed}, err, func() {
		printExamples(os.Stdout, results)
		if failed == 0 {
			fmt.Printf("%s is valid, with %s and %s.\n", printable(rules.Name), plural(len(rules.Types), "type"), plural(len(results), "example"))
		}
	}); err != nil || failed == 0 {
		return err
	}
	return exitError{fmt.Errorf("%d of %s failed", failed, plural(len(results), "example")), exitDifferences}
}

func (f policyFlags) runExamples(ctx context.Context, rules *ledger.Rulebook) (results []exampleResult, failed int, err error) {
	flags, err := f.flags()
	if err != nil {
		return nil, 0, err
	}
	for _, example := range rules.Examples {
		failures, err := book.RunExample(ctx, rules, example, flags)
		if err != nil {
			return nil, 0, err
		}
		if results = append(results, exampleResult{example.Name, example.Place, failures}); len(failures) > 0 {
			failed++
		}
	}
	return results, failed, nil
}

func printExamples(to io.Writer, results []exampleResult) {
	for _, result := range results {
		line := "ok    " + result.Name
		if len(result.Failures) > 0 {
			line = fmt.Sprintf("FAIL  %s (%s)", result.Name, result.Place)
		}
		_, _ = fmt.Fprintln(to, printable(line))
		for _, failure := range result.Failures {
			_, _ = fmt.Fprintln(to, "      "+printable(failure))
		}
	}
}
