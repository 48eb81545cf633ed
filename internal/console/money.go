package console

import (
	"html/template"
	"ledger/api"
	"ledger/internal/finance/merchants"
	"ledger/internal/ledger"
	"maps"
	"math/big"
	"slices"
)

// rulebook gives the rules in force, which say how many decimals an asset has, and which fields and totals are money.
type rulebook func() *ledger.Rulebook

func (r rulebook) functions() template.FuncMap {
	return template.FuncMap{
		"figure": r.figure, "money": r.money, "change": r.change, "ownFields": r.ownFields,
		"merchantAccount": func(id string) string { return r().Merchant().Name(id) }, "merchantLink": r.merchantLink,
	}
}

// merchantLink leads to a merchant's account if it has only one, and otherwise to its position.
func (r rulebook) merchantLink(id string) string {
	if accounts := merchants.New(id, r(), nil).Accounts(); len(accounts) > 1 {
		return link("/merchant", "id", id)
	}
	return link("/account", "name", r().Merchant().Name(id))
}

// figure writes minor units, an int64 or a *big.Int, in major units with thousands separators.
func (r rulebook) figure(minor any, currency string) string {
	total, isTotal := minor.(*big.Int)
	if !isTotal {
		total = big.NewInt(minor.(int64))
	}
	return group(r().Assets.Major(total, currency))
}

// money is a figure with its currency. Without one, where the decimal point goes is not known.
func (r rulebook) money(minor any, currency string) string {
	if currency == "" {
		return r.figure(minor, "") + " minor units"
	}
	return r.figure(minor, currency) + "\u00a0" + currency
}

// change is money with its sign.
func (r rulebook) change(minor *big.Int, currency string) string {
	if minor.Sign() > 0 {
		return "+" + r.money(minor, currency)
	}
	return r.money(minor, currency)
}

type field struct{ Name, Text string }

// ownFields writes the fields that only a team's rulebook has, in the order of their names.
func (r rulebook) ownFields(e api.Event) (fields []field) {
	content := ledger.Fields{Currency: e.Currency, More: e.Fields}
	for _, name := range slices.Sorted(maps.Keys(e.Fields)) {
		text := e.Fields.Text(name)
		if currency, isMoney := r().Types[e.Type].CurrencyOf(name, &content); isMoney {
			text = r.money(content.Int(name), currency)
		}
		fields = append(fields, field{name, text})
	}
	return fields
}
