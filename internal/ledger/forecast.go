package ledger

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Outflow is money that will leave an account when a timer ends.
type Outflow struct {
	Due      time.Time
	Role     string // of the account. Unlike its name, that is the same in every version of the rules.
	Owner    string // what fills its placeholders, joined by colons
	Currency string
	Amount   int64
}

// Forecast says when a subject's timers will let go of the balances that they are for, if nothing else happens to it.
// At each time, that is all of a balance beyond what the remaining timers hold. The kind may be nil.
func (k *Kind) Forecast(state *State) (outflows []Outflow) {
	if k == nil || len(state.Timers) == 0 {
		return nil
	}
	// The whole subject comes last, for the totals that are not kept by part.
	parts := append(k.PartsOf(state), Part{Totals: state.Totals})
	for i := range parts {
		parts[i].Totals = slices.Clone(parts[i].Totals)
	}
	outflows = make([]Outflow, 0, len(parts))
	for _, timer := range state.Timers {
		for _, timed := range timer.Amounts {
			total := k.Total(timed.Total)
			if total == nil || total.holds == nil {
				continue
			}
			balance, part := total.holds, &parts[len(parts)-1]
			if balance.byPart {
				id := cmp.Or(timed.Part, state.Text(k.Division.By))
				part = &parts[slices.IndexFunc(parts, func(p Part) bool { return p.ID == id || p.ID == "" })]
			}
			part.Totals.Add(timed.Total, -timed.Amount)
			amount := part.Totals.Get(balance.Name)
			for _, other := range balance.heldBy {
				amount -= part.Totals.Get(other.Name)
			}
			if amount > 0 {
				part.Totals.Add(balance.Name, -amount)
				owner := k.ownerOf(balance.follows, state, part.ID)
				outflows = append(outflows, Outflow{timer.Due, balance.follows.Role, owner, state.Currency, amount})
			}
		}
	}
	return outflows
}

func (k *Kind) ownerOf(account *Account, state *State, part string) string {
	values := make([]string, 0, 2)
	for _, placeholder := range account.placeholders {
		if part != "" && placeholder.text == k.Division.By {
			values = append(values, part)
		} else {
			values = append(values, state.Text(placeholder.text))
		}
	}
	return strings.Join(values, ":")
}
