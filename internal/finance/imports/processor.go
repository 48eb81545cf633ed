package imports

import (
	"context"
	"slices"
	"strings"

	"ledger/internal/dedup"
	"ledger/internal/finance/report"
	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
	"ledger/internal/store/totals"
)

// This file books the rows that belong to no payment. They are their own explanation, unless a webhook came first.

var typeOfKind = map[report.Kind]string{report.Cost: charged, report.Reserve: reserved, report.Payout: paidOut}

// eventReference is the one under which a webhook or a producer may have told of the same money.
func (it *item) eventReference() string {
	if it.Kind == report.Payout || it.Kind == batchKind {
		return it.Reference
	}
	return it.LineID
}

// told holds the standing events of processors that have some items' references.
type told map[[2]string][]*dedup.Record

func (t told) of(it *item, eventType string) *dedup.Record {
	events := t[[2]string{it.Source, it.eventReference()}]
	if at := slices.IndexFunc(events, func(e *dedup.Record) bool { return e.Type == eventType }); at >= 0 {
		return events[at]
	}
	return nil
}

func (p *planner) loadTold(ctx context.Context, items []*item) (told, error) {
	processors, err := totals.Load(slices.Compact(postgres.Column(items, func(it *item) string {
		return ledger.Subject{Kind: "processor", ID: it.Source}.StoredID()
	}))).From(ctx, p.tx)
	if err != nil {
		return nil, err
	}
	var references []dedup.Reference
	for _, processor := range processors {
		for _, it := range items {
			if it.Source == processor.Subject.ID && it.eventReference() != "" {
				references = append(references, dedup.Reference{PaymentNumber: processor.Number, Name: it.eventReference()})
			}
		}
	}
	records, err := dedup.LoadReferenced(references).From(ctx, p.tx)
	found := told{}
	for _, e := range records {
		if key := [2]string{e.Subject.ID, e.Reference}; stands(e) {
			found[key] = append(found[key], e)
		}
	}
	return found, err
}

func (p *planner) processorRows(ctx context.Context, items []*item) error {
	if err := p.take(ctx, items); err != nil {
		return err
	}
	told, err := p.loadTold(ctx, items)
	if err != nil {
		return err
	}
	for _, it := range items {
		var explained int64
		switch it.Kind {
		case report.Carry: // it stays at the processor
			explained = it.Net
		case repeatKind:
			it.blame(Repeated, "%s, of %s", it.Text, p.money(it.Amount, it.Currency))
		case report.Unexplained:
			if it.Net != 0 {
				it.blame(Unexplained, "no event corresponds to a row of the type %q", it.Word)
			}
		default:
			explained = p.bookMovement(it, told)
		}
		p.closeRow(it, explained)
	}
	return nil
}

// bookMovement gives what the books have for a cost, a reserve or a payout, as a change to cash.
func (p *planner) bookMovement(it *item, told told) (explained int64) {
	moved := it.Gross
	if it.Kind == report.Cost {
		moved -= it.Fee
	} else {
		explained = -p.ensure(it, it.event(feeSuffix, charged, it.Fee))
	}
	e := it.event("", typeOfKind[it.Kind], -moved)
	e.Reference = it.eventReference()
	switch other := told.of(it, e.Type); {
	case other == nil && e.Reference != "": // a later row of this page may have the same reference
		sent, key := new(dedup.Record), [2]string{it.Source, e.Reference}
		sent.ID, sent.Type = e.ID, e.Type
		told[key] = append(told[key], sent)
	case other == nil, other.ID == e.ID:
	case strings.HasPrefix(other.ID, idPrefix):
		e.ID, e.Reference = it.eventID(againSuffix), ""
	case other.Currency != it.NetCurrency:
		it.blame(Differs, "event %q has this reference in %s", other.ID, other.Currency).eventID = other.ID
		return explained
	default:
		if other.Amount != e.Amount {
			it.blame(Differs, "it is for %s, and event %q for %s", p.money(e.Amount, it.NetCurrency), other.ID,
				p.money(other.Amount, it.NetCurrency)).eventID = other.ID
		}
		it.watches = append(it.watches, other.ID) // it may be reversed
		return explained - other.Amount
	}
	return explained - p.ensure(it, e)
}

// closeRow puts the part of a row's net that nothing explains in suspense, and says what is wrong with the row.
func (p *planner) closeRow(it *item, explained int64) {
	money := func(amount int64) string { return p.money(amount, it.NetCurrency) }
	if explained += it.leftOver(); it.fault == nil && explained != it.Gross-it.Fee && explained != it.Net {
		it.blame(Differs, "its net is %s, against the booked %s", money(it.Net), money(explained))
	}
	if it.Gross-it.Fee != it.Net {
		it.blame(DoesNotAddUp, "%s less a fee of %s is not its net of %s", money(it.Gross), money(it.Fee), money(it.Net))
	}
	p.adjust(it, adjusted, it.Net-explained)
	p.conclude(it, it.Net-explained, p.suspense())
}
