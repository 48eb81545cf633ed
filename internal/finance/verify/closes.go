package verify

import (
	"context"
	"fmt"
	"slices"

	"ledger/internal/finance/financials"
	"ledger/internal/finance/periods"
	"ledger/internal/ledger"
)

// closedReports recomputes the stored reports of each close.
func (r *run) closedReports(ctx context.Context) error {
	if r.After > 0 {
		return nil
	}
	if _, err := r.tx.Exec(ctx, `SAVEPOINT reports; SET LOCAL enable_seqscan = on`); err != nil {
		return err
	}
	for i, closed := range r.calendar.Closes {
		r.Progress("closed months", int64(i), int64(len(r.calendar.Closes)))
		days, err := periods.ParseDays(closed.Month, "", "")
		if err != nil || r.versions[closed.RulesVersion] == nil {
			return fault("the close of %q names no month, or no version of the rules", closed.Month)
		}
		for _, kind := range financials.Kinds {
			if err := r.closedReport(ctx, financials.Request{
				Kind: kind, Period: r.calendar.Period(days), Rules: r.versions[closed.RulesVersion].rules, Codes: new(ledger.Rulebook),
				Depth: financials.DefaultDepth,
			}); err != nil {
				return err
			}
		}
	}
	_, err := r.tx.Exec(ctx, `ROLLBACK TO reports`)
	return err
}

func (r *run) closedReport(ctx context.Context, request financials.Request) error {
	if request.Kind.Name == financials.Ageing { // a payment that is imported later, with an earlier date, would change it
		return nil
	}
	stored, found, err := request.Stored(ctx, r.tx)
	if err != nil || !found {
		return err
	}
	computed, err := request.Compute(ctx, r.tx)
	if err == nil && !slices.Equal(asText(stored), asText(computed)) {
		return fault("the stored %s of %s is not what its entries give", request.Kind.Name, request.Period.Month())
	}
	return err
}

func asText(lines []*financials.Line) (texts []string) {
	for _, line := range lines {
		texts = append(texts, fmt.Sprint(*line))
	}
	return texts
}
