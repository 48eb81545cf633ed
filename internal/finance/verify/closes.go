package verify

import (
	"context"
	"fmt"
	"slices"

	"ledger/internal/finance/financials"
	"ledger/internal/finance/periods"
)

// closedReports recomputes the stored reports of each close.
func (r *run) closedReports(ctx context.Context) error {
	if r.After > 0 {
		return nil
	}
	if _, err := r.tx.Exec(ctx, `SAVEPOINT reports; SET LOCAL enable_seqscan = on`); err != nil {
		return err
	}
	kept, err := financials.ListKept(ctx, r.tx)
	if err != nil {
		return err
	}
	for i, report := range kept {
		r.Progress("closed months' reports", int64(i), int64(len(kept)))
		request, made := r.requestFor(report)
		if !made {
			return fault("the stored %q of %q is of no closed month, or of no version of the rules", report.Report, report.Month)
		}
		if err := r.closedReport(ctx, request); err != nil {
			return err
		}
	}
	_, err = r.tx.Exec(ctx, `ROLLBACK TO reports`)
	return err
}

// requestFor finds the request that a report was stored for. Its codes may be those of any version.
func (r *run) requestFor(kept *financials.Kept) (_ financials.Request, found bool) {
	days, daysErr := periods.ParseDays(kept.Month, "", "")
	kind, kindErr := financials.KindOf(kept.Report)
	request := financials.Request{Kind: kind, Period: r.calendar.Period(days), Depth: financials.DefaultDepth}
	if daysErr != nil || kindErr != nil || request.Period.Close == nil || r.versions[request.Period.Close.RulesVersion] == nil {
		return request, false
	}
	request.Rules = r.versions[request.Period.Close.RulesVersion].rules
	for _, version := range r.versions {
		if request.Codes = version.rules; request.Grouping() == kept.Grouping {
			return request, true
		}
	}
	return request, false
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
