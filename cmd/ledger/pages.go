package main

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"os"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
	"ledger/internal/ledger"
	"ledger/internal/service/client"
)

// openList begins to read a list. It gives the start of it, and its items: all if limit is 0, and otherwise that many.
// The start has a Next only if the limit left items out.
func openList[Item any](
	ctx context.Context, f apiFlags, path string, query client.Query, limit int,
) (start client.List[Item], items iter.Seq2[Item, error], err error) {
	paged := client.Query{"limit": "1000"}
	maps.Copy(paged, query)
	var rest *string
	if limit > 0 {
		start, err = client.GetAll[Item](ctx, f.client(), path, query, limit)
	} else {
		start, err = client.Get[client.List[Item]](ctx, f.client(), path, paged)
		rest, start.Next = start.Next, nil
	}
	return start, client.Follow(ctx, f.client(), path, paged, start.Items, rest), err
}

// showPaged is showMoney for a document whose list of Items may not fit in memory. The items are fetched while they are
// printed: as JSON in place of that list, and otherwise by forPeople.
func showPaged[Item any](
	ctx context.Context, f apiFlags, document any, items iter.Seq2[Item, error], forPeople func(ledger.Assets, iter.Seq[Item]),
) error {
	var pageErr error
	fetched := func(yield func(Item) bool) {
		for item, err := range items {
			if pageErr = err; err != nil || !yield(item) {
				return
			}
		}
	}
	if f.JSON {
		return printJSON(document, json.WithMarshalers(json.MarshalToFunc(func(to *jsontext.Encoder, _ []Item) error {
			err := to.WriteToken(jsontext.BeginArray)
			for item := range fetched {
				if err = json.MarshalEncode(to, item); err != nil {
					break
				}
			}
			if err = cmp.Or(err, pageErr); err != nil {
				return err // the JSON stays open, so that it cannot be taken for the whole list
			}
			return to.WriteToken(jsontext.EndArray)
		})))
	}
	err := f.showMoney(ctx, nil, nil, func(assets ledger.Assets) { forPeople(assets, fetched) })
	return cmp.Or(err, pageErr)
}

func printJSON(document any, options json.Options) error {
	return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, api.Lenient, jsontext.WithIndent("  ")), document, api.Lenient, options)
}

// longTable is a table that is printed in parts, each with its headings, once it is too large to hold.
type longTable struct {
	*table
	bytes int
}

func newLongTable(headings ...string) *longTable { return &longTable{table: newTable(headings...)} }

func (t *longTable) add(cells ...any) {
	const maxBytes, cellBytes = 8 << 20, 16
	if t.bytes > maxBytes {
		t.print("")
		t.rows, t.bytes = slices.Delete(t.rows, 1, len(t.rows)), 0
	}
	t.table.add(cells...)
	for _, cell := range t.rows[len(t.rows)-1] {
		t.bytes += cellBytes + len(cell)
	}
}
