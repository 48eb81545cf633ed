package main

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
	"ledger/internal/broker/certs"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

type outputFlags struct {
	JSON bool `name:"json" help:"Print JSON, with amounts in minor units."`
}

// show prints a document as JSON or as text. It returns a given error unchanged, so a call's results can be passed in.
func (f outputFlags) show(document any, err error, forPeople func()) error {
	switch {
	case err != nil:
		return err
	case f.JSON:
		return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, api.Lenient, jsontext.WithIndent("  ")), document, api.Lenient)
	}
	forPeople()
	return nil
}

// apiFlags are those of every command that is a client of the API.
type apiFlags struct {
	URL   string    `name:"url" default:"http://127.0.0.1:8080" help:"The ledger's API."`
	Token string    `help:"An API token's secret. Prefer the environment variable."`
	CA    privateCA `name:"ca-file" placeholder:"FILE" help:"For an https URL, trust this PEM CA in place of the system's."`
	outputFlags
}

func (f apiFlags) client() client.Client {
	return client.Client{URL: f.URL, Token: f.Token, Transport: f.CA.trusting}
}

// showMoney is show for a document with amounts. Their decimals may be those of an asset in the rulebook.
func (f apiFlags) showMoney(ctx context.Context, document any, err error, forPeople func(ledger.Assets)) error {
	var rules api.Rules
	if err == nil && !f.JSON {
		rules, err = client.Get[api.Rules](ctx, f.client(), client.Path("rules"), nil)
		problem, answered := errors.AsType[*api.Problem](err)
		if answered && (problem.Status == http.StatusNotFound || problem.Status == http.StatusForbidden) {
			err = nil // an instance that has not been upgraded yet, or a merchant's token
		}
	}
	return f.show(document, err, func() { forPeople(rules.Assets) })
}

// privateCA is a flag that names a CA's file.
type privateCA struct{ trusting http.RoundTripper }

func (p *privateCA) UnmarshalText(path []byte) error {
	if len(path) == 0 {
		return nil
	}
	authorities, err := certs.Authorities(string(path))
	p.trusting = client.Trusting(authorities)
	return err
}

// printable escapes terminal control characters, except those in keep.
func printable(text string, keep ...rune) string {
	var safe strings.Builder
	for _, c := range text {
		if (unicode.IsControl(c) || unicode.Is(unicode.Bidi_Control, c)) && !slices.Contains(keep, c) {
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(c), "'"))
		} else {
			safe.WriteRune(c)
		}
	}
	return safe.String()
}

// table prints columns. A heading that begins with > aligns its column to the right.
type table struct {
	right []bool
	rows  [][]string
}

func newTable(headings ...string) *table {
	t := &table{rows: [][]string{nil}}
	for _, heading := range headings {
		heading, right := strings.CutPrefix(heading, ">")
		t.right, t.rows[0] = append(t.right, right), append(t.rows[0], heading)
	}
	return t
}

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		if moment, isTime := cell.(time.Time); isTime {
			cell = moment.UTC().Format(time.RFC3339)
		}
		row = append(row, printable(fmt.Sprint(cell)))
	}
	t.rows = append(t.rows, row)
}

// print shows the table, or ifEmpty if it has no rows.
func (t *table) print(ifEmpty string) {
	if len(t.rows) == 1 {
		if ifEmpty != "" {
			fmt.Println(ifEmpty)
		}
		return
	}
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	for _, row := range t.rows {
		var line string
		for i, cell := range row {
			if t.right[i] {
				line += fmt.Sprintf("%*s  ", widths[i], cell)
			} else {
				line += fmt.Sprintf("%-*s  ", widths[i], cell)
			}
		}
		if line = strings.TrimRight(line, " "); line != "" {
			fmt.Println(line)
		}
	}
}

// facts prints pairs of a name and a value, leaving out those whose value is empty.
func facts(pairs ...any) {
	t := newTable("", "")
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" && pair[1] != (time.Time{}) {
			t.add(pair...)
		}
	}
	t.print("")
}

// money shows minor units as a decimal, and zero as nothing.
func money(assets ledger.Assets, minor int64, currency string) string {
	if minor == 0 {
		return ""
	}
	return strings.TrimSpace(assets.Major(big.NewInt(minor), currency) + " " + currency)
}

// heading turns a name of the rulebook's, such as gift_card, into "Gift card".
func heading(name string) string {
	first := min(len(name), 1)
	return strings.ToUpper(name[:first]) + strings.ReplaceAll(name[first:], "_", " ")
}

func shorten(text string, most int) string {
	if utf8.RuneCountInString(text) <= most {
		return text
	}
	return fmt.Sprintf("%.*s…", most-1, text)
}

func plural[Count int | int64](count Count, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(count, " ", noun, "s")
}
