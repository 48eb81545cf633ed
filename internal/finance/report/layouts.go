package report

import (
	"cmp"
	"slices"
	"strings"
)

// The types of event that a report's rows settle.
const (
	Captured     = "payment.captured"
	Refunded     = "payment.refunded"
	RefundFailed = "payment.refund_failed"
	Disputed     = "payment.disputed"
	DisputeWon   = "payment.dispute_won"
)

// Direction is 1 for each type that brings money in, and -1 for each that takes it back.
var Direction = map[string]int64{Captured: 1, Refunded: -1, RefundFailed: 1, Disputed: -1, DisputeWon: 1}

// noPayment stands for a fee, a payout and the like, even on a row that names a payment.
const noPayment = "-"

// layout is one kind of report.
type layout struct {
	name      string
	columns   []string // by which it is known
	idColumns func(header) []string
	typeIn    string
	types     map[string]string // by the report's word, folded
	read      func(c *cells, row *Row)
	byHand    bool // people write it, and leave off empty cells
}

func (l *layout) fits(h header, idColumn string) bool {
	return !slices.ContainsFunc(l.columns, func(name string) bool {
		return h.find(name) == absent && (name != "payment_id" || idColumn == "")
	})
}

// adyenFee is what Adyen kept from a row. A row has the first of these columns, or the other three. Only an emitted
// settlement needs them, so they cannot fail a comparison.
func (c *cells) adyenFee(currency string) (fee int64) {
	earlier := c.err
	for _, column := range []string{"Commission (NC)", "Markup (NC)", "Scheme Fees (NC)", "Interchange (NC)"} {
		fee += c.money(column, currency)
	}
	c.emitError, c.err = cmp.Or(c.emitError, c.err), earlier
	return fee
}

var layouts = []*layout{
	{
		name:      "Adyen settlement details",
		columns:   []string{"Type", "Gross Currency", "Gross Debit (GC)", "Gross Credit (GC)", "Net Currency", "Net Debit (NC)", "Net Credit (NC)"},
		idColumns: func(header) []string { return []string{"Merchant Reference", "Psp Reference"} },
		typeIn:    "Type",
		types: map[string]string{
			"settled": Captured, "refunded": Refunded, "refundedreversed": RefundFailed, "refundfailed": RefundFailed,
			"chargeback": Disputed, "secondchargeback": Disputed, "chargebackreversed": DisputeWon,
			"fee": noPayment, "paymentcost": noPayment, "merchantpayout": noPayment,
		},
		read: func(c *cells, row *Row) {
			row.NetCurrency = c.currency("Net Currency")
			row.Net = c.money("Net Credit (NC)", row.NetCurrency) - c.money("Net Debit (NC)", row.NetCurrency)
			row.Currency = row.NetCurrency
			if c.text("Gross Credit (GC)")+c.text("Gross Debit (GC)") != "" {
				row.Currency = c.currency("Gross Currency")
				row.Amount = c.money("Gross Credit (GC)", row.Currency) - c.money("Gross Debit (GC)", row.Currency)
			}
			if row.Currency != row.NetCurrency {
				row.ConvertedFee = c.adyenFee(row.NetCurrency)
			}
			if row.OfPayment {
				row.Reference = c.id("Modification Reference")
				row.LineID = row.Reference
			}
			if fold(c.text("Type")) == "secondchargeback" && row.LineID != "" {
				row.LineID += " second" // it may share the first one's reference
			}
			if row.Type == Captured {
				row.Alias = c.candidateID("Psp Reference")
			}
			if c.text("Booking Date") != "" {
				c.date(row, "Booking Date", c.text("Booking Date TimeZone"))
			} else {
				c.date(row, "Creation Date", c.text("TimeZone"))
			}
		},
	},
	{
		name:      "Stripe itemized report",
		columns:   []string{"reporting_category", "currency", "gross", "net"},
		idColumns: stripeIDs("payment_intent_id", "charge_id", "source_id"),
		typeIn:    "reporting_category",
		types:     stripeTypes,
		read:      func(c *cells, row *Row) { readStripe(c, row, "balance_transaction_id", "source_id", "gross") },
	},
	{
		name:      "Stripe balance history",
		columns:   []string{"Type", "Source", "Amount", "Net", "Currency"},
		idColumns: stripeIDs("Source", "payment_intent_id", "charge_id"),
		typeIn:    "Type",
		types:     stripeTypes,
		read: func(c *cells, row *Row) {
			readStripe(c, row, "id", "Source", "Amount")
			// Here a dispute is an adjustment whose source is the dispute or the charge.
			if fold(row.Type) == "adjustment" && hasPrefix(c.text("Source"), "dp_", "du_", "ch_", "py_") {
				if row.Type = Disputed; row.Amount > 0 {
					row.Type = DisputeWon
				}
			}
		},
	},
	{
		name:      "plain report",
		byHand:    true,
		columns:   []string{"payment_id", "type", "amount", "currency"},
		idColumns: func(header) []string { return []string{"payment_id"} },
		typeIn:    "type",
		types: spellings(map[string]string{
			Captured: "captured capture charge payment sale settled", Refunded: "refunded refund", RefundFailed: "refundfailed refundfailure",
			Disputed: "disputed dispute chargeback", DisputeWon: "disputewon disputereversal chargebackreversed",
			noPayment: "fee payout payoutsent",
		}),
		read: func(c *cells, row *Row) {
			if row.OfPayment && Direction[row.Type] == 0 {
				c.refuse("type", "write capture, refund, refund_failed, dispute, dispute_won, fee or payout")
			}
			row.Currency = c.currency("currency")
			row.Amount = c.requiredMoney("amount", row.Currency)
			if Direction[row.Type] < 0 { // people write a refund with either sign
				row.Amount = min(row.Amount, -row.Amount)
			}
			fee := cmp.Or(c.money("fee", row.Currency), c.money("fees", row.Currency))
			row.NetCurrency, row.Net = row.Currency, row.Amount-fee
			if c.text("net") != "" {
				if row.Net = c.money("net", row.Currency); Direction[row.Type] < 0 {
					row.Net = min(row.Net, -row.Net)
				}
			} else if fee < 0 && row.Type == Captured && c.emitError == nil {
				c.emitError = refuse("row %d has a negative fee, which would add to cash: write what the processor kept as positive, or add the column net", c.line)
			}
			row.Reference = c.id("reference")
			row.LineID = row.Reference
			c.date(row, "date", "")
		},
	},
}

// spellings accepts each word with and without the prefix "payment.".
func spellings(words map[string]string) map[string]string {
	types := map[string]string{}
	for eventType, list := range words {
		for word := range strings.FieldsSeq(list) {
			types[word], types["payment"+word] = eventType, eventType
		}
	}
	return types
}

var stripeTypes = spellings(map[string]string{
	Captured: "charge payment", Refunded: "refund", RefundFailed: "refundfailure", Disputed: "dispute", DisputeWon: "disputereversal",
	noPayment: "fee stripefee networkcost tax payout payoutreversal payoutcancel payoutfailure transfer topup",
})

// stripeIDs adds the columns of metadata, where many teams keep their own id.
func stripeIDs(names ...string) func(header) []string {
	return func(h header) []string {
		metadata := slices.DeleteFunc(slices.Clone(h.names), func(name string) bool { return !strings.Contains(fold(name), "metadata") })
		return slices.Concat(names, metadata)
	}
}

func readStripe(c *cells, row *Row, lineID, source, gross string) {
	row.NetCurrency = c.currency("currency")
	row.Currency, row.Amount, row.Net = row.NetCurrency, c.requiredMoney(gross, row.NetCurrency), c.requiredMoney("net", row.NetCurrency)
	// The payment was booked in the currency that the customer paid in.
	if paidIn := c.text("customer_facing_currency"); paidIn != "" && !strings.EqualFold(paidIn, row.NetCurrency) {
		row.Currency, row.ConvertedFee = c.currency("customer_facing_currency"), row.Amount-row.Net
		row.Amount = c.requiredMoney("customer_facing_amount", row.Currency)
	}
	row.LineID, row.Reference = c.id(lineID), c.id(source)
	// Some exports give the charge as the source of its refunds and disputes too.
	if row.Type != Captured && hasPrefix(row.Reference, "ch_", "py_") {
		row.Reference = ""
	}
	dates := []string{"available_on_utc", "available_on", "created_utc", "created"}
	c.date(row, dates[max(slices.IndexFunc(dates, func(name string) bool { return c.text(name) != "" }), 0)], "")
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// row reads the fields common to all reports, and then those of this layout.
func (c *cells) row() (*Row, error) {
	word := c.id(c.layout.typeIn)
	row := &Row{Line: int64(c.line), Type: cmp.Or(c.layout.types[fold(word)], word)}
	if row.Type == noPayment {
		row.Type = word
	} else {
		for _, column := range c.IDColumns {
			row.PaymentIDs = append(row.PaymentIDs, c.candidateID(column))
		}
		// A row of an unknown type that names a payment must not be treated as a fee.
		row.OfPayment = Direction[row.Type] != 0 || cmp.Or(row.PaymentIDs...) != ""
	}
	if word == "" {
		c.refuse(c.layout.typeIn, "every row needs one; if this is a row of totals, delete it")
	}
	c.layout.read(c, row)
	return row, c.err
}
