package traffic

import (
	"maps"
	"strings"
)

// Effect is how booking an event changes balances, each on its normal side, by "account CURRENCY".
// It has the accounts of the standard rules, so all that a seller is owed counts as available.
func Effect(e Event) map[string]int64 {
	effect := map[string]int64{}
	add := func(currency string, changes map[string]int64) {
		for account, change := range changes {
			effect[account+" "+currency] += change
		}
	}
	const fees, cash, inTransit, suspense, conversion = "revenue:fees", "assets:cash", "assets:in_transit", "assets:suspense", "equity:conversion"
	at := func(account string) string { return strings.TrimSuffix(account+":"+e.Processor, ":") }
	merchant, receivable, costs := "liabilities:merchants:"+e.Merchant, at("assets:receivable"), at("expenses:processing")
	a, f := e.Amount, e.Fee
	if e.Splits != nil {
		for _, split := range e.Splits {
			e.Splits, e.Merchant, e.Amount, e.Fee = nil, split.Merchant, split.Amount, split.Fee
			for key, change := range Effect(e) {
				effect[key] += change
			}
		}
		return effect
	}
	var changes map[string]int64
	switch e.Type {
	case "payment.captured", "payment.refund_failed":
		changes = map[string]int64{receivable: a, merchant: a - f, fees: f}
	case "payment.refunded", "payment.capture_failed":
		changes = map[string]int64{receivable: -a, merchant: f - a, fees: -f}
	case "payment.disputed":
		changes = map[string]int64{receivable: -a, merchant: -a - f, fees: f}
	case "payment.dispute_won":
		changes = map[string]int64{receivable: a, merchant: a + f, fees: -f}
	case "payment.settled":
		changes = map[string]int64{receivable: -a, cash: a - f, costs: f}
	case "payment.settled_fx":
		changes = map[string]int64{receivable: -a, conversion: -a}
		add(e.SettledCurrency, map[string]int64{conversion: e.SettledAmount, cash: e.SettledAmount - e.SettledFee, costs: e.SettledFee})
	case "payout.sent":
		changes = map[string]int64{cash: -a, merchant: -a - f, fees: f}
	case "payout.returned":
		changes = map[string]int64{cash: a, merchant: a + f, fees: -f}
	case "transfer":
		changes = map[string]int64{"liabilities:merchants:" + e.From: -a, "liabilities:merchants:" + e.To: a}
	case "hold.captured":
		changes = map[string]int64{merchant: -a, "liabilities:merchants:" + e.To: a}
	case "processor.charged":
		changes = map[string]int64{cash: -a, costs: a}
	case "processor.reserved":
		changes = map[string]int64{cash: -a, at("assets:reserve"): a}
	case "processor.paid_out":
		changes = map[string]int64{cash: -a, inTransit: a}
	case "processor.adjusted":
		changes = map[string]int64{cash: a, suspense: -a}
	case "bank.posted":
		changes = map[string]int64{"assets:bank:" + e.BankAccount: a, map[bool]string{false: inTransit, true: suspense}[e.Unmatched]: -a}
	case "journal.posted":
		for _, line := range e.Lines {
			add(e.Currency, map[string]int64{line.Account: NormalSide(line.Account, line.Debit-line.Credit)})
		}
	case "journal.reversed":
		for key, change := range Effect(*e.Target) {
			effect[key] = -change
		}
	}
	add(e.Currency, changes)
	maps.DeleteFunc(effect, func(_ string, change int64) bool { return change == 0 })
	return effect
}

// NormalSide turns a debit into what it adds to an account's balance.
func NormalSide(account string, debit int64) int64 {
	if strings.HasPrefix(account, "assets") || strings.HasPrefix(account, "expenses") {
		return debit
	}
	return -debit
}
