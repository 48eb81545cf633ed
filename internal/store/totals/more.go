package totals

import (
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/ledger"
)

// more holds what has no column. This is its stored form, so a name here must never change.
type more struct {
	Totals map[string]int64 `json:"totals"`
	Fields ledger.Values    `json:"fields"`
	Parts  []struct {
		ID     string           `json:"id"`
		Totals map[string]int64 `json:"totals"`
	} `json:"parts"`
	Timers []struct {
		ID      string    `json:"id"`
		Type    string    `json:"type"`
		Due     time.Time `json:"due"`
		Amounts []struct {
			Total  string `json:"total"`
			Part   string `json:"part"`
			Amount int64  `json:"amount"`
		} `json:"amounts"`
	} `json:"timers"`
}

// readMore adds the column to a state.
func readMore(text []byte, state *ledger.State) error {
	var m more
	err := json.Unmarshal(text, &m)
	state.Totals, state.More = totalsOf(m.Totals), m.Fields
	for _, part := range m.Parts {
		state.Parts = append(state.Parts, ledger.Part{ID: part.ID, Totals: totalsOf(part.Totals)})
	}
	for _, stored := range m.Timers {
		timer := ledger.Timer{ID: stored.ID, Type: stored.Type, Due: stored.Due}
		for _, timed := range stored.Amounts {
			timer.Amounts = append(timer.Amounts, ledger.TimedAmount(timed))
		}
		state.Timers = append(state.Timers, timer)
	}
	return err
}

func totalsOf(amounts map[string]int64) (totals ledger.Totals) {
	for name, amount := range amounts {
		totals.Set(name, amount)
	}
	return totals
}

// writeMore gives the column for a state, of which it has some totals. It is nil if there is nothing to hold.
// Every split order has one, and writing it by reflection takes a tenth of the service's time.
func writeMore(state *ledger.State, totals ledger.Totals) []byte {
	if len(totals)+len(state.More)+len(state.Parts)+len(state.Timers) == 0 {
		return nil
	}
	to := make(jsonText, 0, 64+200*len(state.Parts)).add(`{"totals":`).totals(totals)
	if len(state.More) > 0 {
		to = append(state.More.AppendMembers(to.add(`,"fields":{`)), '}')
	}
	to = appendList(to, `,"parts":`, state.Parts, func(to jsonText, part ledger.Part) jsonText {
		return to.add(`"id":`).quote(part.ID).add(`,"totals":`).totals(part.Totals)
	})
	to = appendList(to, `,"timers":`, state.Timers, func(to jsonText, timer ledger.Timer) jsonText {
		to = to.add(`"id":`).quote(timer.ID).add(`,"type":`).quote(timer.Type).add(`,"due":`).quote(timer.Due.UTC().Format(time.RFC3339Nano))
		return appendList(to, `,"amounts":`, timer.Amounts, func(to jsonText, timed ledger.TimedAmount) jsonText {
			return to.add(`"total":`).quote(timed.Total).add(`,"part":`).quote(timed.Part).add(`,"amount":`).number(timed.Amount)
		})
	})
	return to.add("}")
}

type jsonText []byte

func (to jsonText) add(text string) jsonText { return append(to, text...) }

func (to jsonText) number(n int64) jsonText { return strconv.AppendInt(to, n, 10) }

func (to jsonText) quote(text string) jsonText {
	to, _ = jsontext.AppendQuote(to, text) // checked text cannot fail
	return to
}

func (to jsonText) totals(totals ledger.Totals) jsonText {
	to = to.add("{")
	for i, total := range totals {
		if i > 0 {
			to = to.add(",")
		}
		to = to.quote(total.Name).add(":").number(total.Amount)
	}
	return to.add("}")
}

// appendList adds a list of objects after its name, unless it is empty.
func appendList[T any](to jsonText, name string, items []T, members func(jsonText, T) jsonText) jsonText {
	if len(items) == 0 {
		return to
	}
	to = to.add(name).add("[")
	for _, item := range items {
		to = members(to.add("{"), item).add("},")
	}
	return to[:len(to)-1].add("]")
}
