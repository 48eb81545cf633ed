package periods

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"ledger/internal/consume/offsets"
	"ledger/internal/dlq"
	"ledger/internal/finance/imports"
	"ledger/internal/ledger"
	"ledger/internal/ops/status"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
	"ledger/internal/store/timers"
)

// Check is one way in which a month may be incomplete.
type Check struct {
	Name   string `json:"name"`
	Clear  bool   `json:"clear"`
	Count  int64  `json:"count"`
	Detail string `json:"detail,omitzero"` // what is wrong, unless it is clear
}

// Checklist is what stands between a month and its close.
type Checklist struct {
	Period
	Checks []Check

	rulesVersion int32
}

// Check looks for what concerns a month, or an earlier one, and is not in the books. unread must be from before db's
// snapshot, so that each record is counted there or here.
func (p Period) Check(ctx context.Context, db postgres.DB, rules *ledger.Rulebook, unread status.Unread) (*Checklist, error) {
	letters, lettersErr := dlq.UnbookedBefore(ctx, db, p.Until)
	gaps, gapsErr := offsets.CountGaps(ctx, db)
	due, dueErr := timers.DueBefore(ctx, db, p.Until)
	importing, importingErr := imports.Backlog(ctx, db)
	differences, differencesErr := imports.OpenBefore(ctx, db, p.Until)
	suspense, suspenseErr := p.suspense(ctx, db, rules)

	list := &Checklist{Period: p, rulesVersion: rules.Version}
	add := func(name string, count int64, what string) {
		check := Check{Name: name, Clear: count == 0, Count: count}
		if !check.Clear {
			check.Detail = what
		}
		list.Checks = append(list.Checks, check)
	}
	counted := func(name string, count int64, what string) { add(name, count, fmt.Sprint(count, " ", what)) }
	if unread.BrokerError != nil {
		list.Checks = []Check{{Name: "lag", Detail: "unknown, since the broker is unavailable"}}
	} else {
		counted("lag", unread.Count, "not read from the broker yet")
	}
	counted("waiting", letters.Retries, "waiting for a retry")
	counted("dead_letters", letters.Dead, "to correct, replay or discard")
	counted("approvals", letters.Approvals, "waiting for a second operator")
	counted("gaps", gaps, "not acknowledged")
	counted("timers", due, "due, and not run yet")
	counted("imports", importing, "not compared or booked yet")
	counted("differences", differences, "still open")
	add("suspense", int64(len(suspense)), strings.Join(suspense, ", ")+" at the month's end")
	return list, cmp.Or(lettersErr, gapsErr, dueErr, importingErr, differencesErr, suspenseErr)
}

// suspense lists the amounts that are not explained at the period's end.
func (p Period) suspense(ctx context.Context, db postgres.DB, rules *ledger.Rulebook) (amounts []string, err error) {
	account := rules.Accounts["suspense"]
	if account == nil {
		return nil, nil
	}
	filter := journal.Filter{Prefix: strings.TrimSuffix(account.Prefix(), ":"), Pattern: account.Expression()}
	balances, err := journal.List(ctx, db, p.Closing, filter, ledger.MaxLines)
	for _, b := range balances {
		if b.Net().Sign() != 0 {
			amounts = append(amounts, rules.Assets.Major(b.Net(), b.Currency)+" "+b.Currency)
		}
	}
	return amounts, err
}

// Unclear describes the checks that are not clear.
func (l *Checklist) Unclear() []string {
	unclear := []string{}
	for _, check := range l.Checks {
		if !check.Clear {
			unclear = append(unclear, strings.ReplaceAll(check.Name, "_", " ")+" ("+check.Detail+")")
		}
	}
	return unclear
}
