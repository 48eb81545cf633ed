package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"ledger/internal/finance/merchants"
	"ledger/internal/ledger"
	"ledger/internal/store/journal"
	"ledger/internal/store/lookups"
	"ledger/internal/store/totals"
)

// Subjects can be found by these without an index: a merchant's accounts list its entries, and references are scanned.
const byMerchant, byReference = "merchant_id", "reference"

// found is a subject, with its place in its list.
type found struct {
	subject ledger.Subject
	place   int64
}

func foundOf(row *lookups.Row) found { return found{row.Subject, row.Number} }

// FindSubjects implements ServerInterface.
func (s *Server) FindSubjects(w http.ResponseWriter, r *http.Request, kindName string, params FindSubjectsParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, pageErr := readPage(params.Limit, params.Cursor)
		rules, err := s.Rules.Current(ctx, tx)
		if err := cmp.Or(pageErr, err); err != nil {
			return nil, err
		}
		kind, list, before := rules.Kind(kindName), FoundList{Complete: true}, cmp.Or(page.After, math.MaxInt64)
		if kind == nil {
			return nil, problem(http.StatusNotFound, "the rules have no subject %q: /v1/rules lists them", kindName)
		}
		var all []found
		isAsked := func(by string) bool { return by == params.By || by == ledger.MetadataPrefix+params.By }
		switch at := slices.IndexFunc(kind.FindBy, isAsked); {
		case params.By == byMerchant:
			var firsts []*journal.Entry
			firsts, err = merchants.New(params.Value, rules, s.Rules).Subjects(ctx, tx, kind.Name, before, page.fetchLimit())
			all = each(firsts, func(e *journal.Entry) found { return found{e.Subject, e.Seq} })
		case params.By == byReference && at < 0:
			var rows []*lookups.Row
			rows, list.Complete, err = lookups.ScanReferences(ctx, tx, params.Value, before, page.fetchLimit())
			all = each(rows, foundOf)
		case at < 0:
			return nil, problem(http.StatusBadRequest, "by is %q, and a %s is found by %s: add others to the rulebook, under that "+
				"subject's find_by", params.By, kind.Name, strings.Join(slices.Compact(append([]string{byMerchant, byReference}, kind.FindBy...)), ", "))
		default:
			var rows []*lookups.Row
			if list.Complete, err = lookups.Complete(ctx, tx, s.Rules, rules); err == nil {
				rows, err = lookups.Find(ctx, tx, kind, kind.FindBy[at], params.Value, before, page.fetchLimit())
			}
			all = each(rows, foundOf)
		}
		if err != nil {
			return nil, err
		}
		all, list.Next = cut(page, all, func(last found) cursor { return cursor{After: last.place} })
		list.Items, err = showFound(ctx, tx, kind, slices.DeleteFunc(all, func(f found) bool { return f.subject.Kind != kind.Name }))
		return list, err
	})
}

func showFound(ctx context.Context, tx pgx.Tx, kind *ledger.Kind, all []found) ([]Found, error) {
	const atOnce = 50 // a subject with many parts is large
	shown := map[ledger.Subject]Found{}
	for some := range slices.Chunk(all, atOnce) {
		stored, err := totals.Load(each(some, func(f found) string { return f.subject.StoredID() })).From(ctx, tx)
		if err != nil {
			return nil, err
		}
		for _, p := range stored {
			money, _ := totalsOf(p.Totals, kind)
			shown[p.Subject] = Found{ID: p.Subject.ID, MerchantID: p.MerchantID, Currency: p.Currency,
				Processor: p.Processor, Totals: money}
		}
	}
	return each(all, func(f found) Found { return shown[f.subject] }), nil
}
