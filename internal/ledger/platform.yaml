# The platform rulebook: orders of several sellers, fee plans, money that becomes available later, holds and payouts.
#
# It uses nothing that your own file cannot. docs/marketplace.md is the guide.
# A type with `split` is booked once for each seller, in that seller's amounts and totals. Its caps also hold for each.

extends: standard

accounts:
  pending: liabilities:pending:{merchant_id} # a seller's money that is not available yet
  reserved: liabilities:reserve:{merchant_id} # the part of it that a plan keeps back for longer
  held: liabilities:held:{merchant_id}
  payouts: liabilities:payouts:{merchant_id} # requested, and not sent yet
  cash: assets:processors:{processor?} # what each processor has settled, and holds for us

tables:
  # Add your plans under entries. A capture names one in `plan`, and gets the row that was in force when it occurred.
  plan:
    columns:
      fee_percent: percent
      fee_fixed: money
      rounding: rounding # of both percentages; half_up unless a plan says otherwise
      keeps_fee: boolean # a refund that sends no fee gives none of the plan's back
      delay_days: integer
      until_settled: boolean
      reserve_percent: percent
      reserve_days: integer
    entries:
      default: {}

subjects:
  payment:
    totals:
      available: balance of merchant
      pending: balance of pending
      reserved: balance of reserved
      # The most that may still be pending or reserved, before any refund.
      delayed: timer of payment.released for pending
      awaiting_settlement: timer of payment.released for pending
      withheld: timer of payment.released for reserved
      plan_fees: sum
      returnable_fees: sum # the part of those that refunds are still to give back
    parts:
      by: merchant_id
      list: splits
      fields: [amount, fee, fee_waived, plan, available_at]
      totals: [captured, capture_failed, refunded, refund_failed, disputed, dispute_won, transferred, transfer_reversed, fees,
        available, pending, reserved, delayed, awaiting_settlement, withheld, plan_fees, returnable_fees]
    find_by: [reference, metadata.order_id]

  payout:
    keeps:
      processor: {fixed_when: payout.processor != "" || wired > 0}
    totals:
      requested: sum
      requests: count
      cancellations: count
      wired: sum # sent from our own bank
      set_aside: balance of payouts

  hold:
    keeps:
      merchant_id: {default: flags.default_merchant, hint: or run with --default-merchant}
    fields:
      reference: {type: id, same_as: hold_id}
    totals:
      placed: sum
      taken: sum
      held: balance of held
      unexpired: timer of hold.expired for held

types:
  payment.captured:
    split: named
    fields:
      fee_waived: {type: optional boolean, if_zero: fee}
      plan: optional id
      available_at: optional time
    let:
      sends_fee: fee > 0 || event.fee > 0 || fee_waived
      plan_fee: "sends_fee ? 0 : min(percent(amount, plan.fee_percent, plan.rounding) + plan.fee_fixed, amount)"
      net: amount - fee - plan_fee
      due: "is_set(available_at) ? available_at : occurred_at + days(plan.delay_days)"
      to_reserve: "net > 0 && plan.reserve_days > 0 ? percent(net, plan.reserve_percent, plan.rounding) : 0"
      awaits_settlement: plan.until_settled && !is_set(available_at)
      to_pending: "net > 0 && (awaits_settlement || due > occurred_at) ? net - to_reserve : 0"
    lines:
      - {debit: receivable, amount: amount}
      - {credit: [reserved up to to_reserve, pending up to to_pending, merchant], amount: net}
      - {credit: fees, amount: fee + plan_fee}
    totals:
      delayed: {amount: "due > occurred_at ? to_pending : 0", until: due}
      awaiting_settlement: "awaits_settlement ? to_pending : 0"
      withheld:
        amount: to_reserve
        until: "due > occurred_at + days(plan.reserve_days) ? due : occurred_at + days(plan.reserve_days)"
      plan_fees: plan_fee
      returnable_fees: "plan.keeps_fee ? 0 : plan_fee"

  # The ledger books this itself. It makes available whatever has no reason left to wait.
  payment.released:
    of: payment
    automatic: awaiting_settlement > 0
    split: all
    let:
      must_wait: "unsettled > 0 ? delayed + awaiting_settlement : delayed"
    lines:
      - {debit: pending, credit: merchant, amount: "pending - min(max(pending, 0), must_wait)"}
      - {debit: reserved, credit: merchant, amount: "reserved - min(max(reserved, 0), withheld)"}
    cancels: {awaiting_settlement: unsettled <= 0}

  # These three take this payment's pending money, then its reserve, then what is available.
  payment.refunded:
    split: {amount: captured - capture_failed - refunded + refund_failed, fee: fees}
    fields:
      fee_waived: {type: optional boolean, if_zero: fee}
    let:
      sends_fee: fee > 0 || event.fee > 0 || fee_waived
      left: max(captured - capture_failed - refunded + refund_failed, amount)
      plan_fee: "sends_fee || amount == 0 ? 0 : share(max(min(returnable_fees, fees), 0), amount, left)"
    lines:
      - {debit: [pending up to payment.pending, reserved up to payment.reserved, merchant], amount: amount - fee - plan_fee}
      - {debit: fees, amount: fee + plan_fee}
      - {credit: receivable, amount: amount}
    totals: {returnable_fees: -plan_fee}

  payment.disputed:
    split: {amount: captured - capture_failed, fee: captured - capture_failed}
    lines:
      - {debit: [pending up to payment.pending, reserved up to payment.reserved, merchant], amount: amount + fee}
      - {credit: receivable, amount: amount}
      - {credit: fees, amount: fee}
    caps:
      - {if: captured == 0, total: disputed, at_most: captured, what: disputes, limit: captured}

  payment.transferred:
    split: named
    lines:
      - {debit: [pending up to payment.pending, reserved up to payment.reserved, merchant], credit: cash, amount: amount}
    caps:
      - {if: captured == 0, total: amount, at_most: captured, what: transfers, limit: captured}

  # A capture that fails whole ends its own delay and reserve. It leaves alone what other captures have there.
  payment.capture_failed:
    split: undone
    fields:
      fee_waived: {type: optional boolean, if_zero: fee}
    let:
      sends_fee: fee > 0 || event.fee > 0 || fee_waived
      failed_fee: "amount == 0 ? 0 : share(undone.plan_fees, amount, max(undone.amount, amount))"
      plan_fee: "sends_fee ? 0 : max(min(failed_fee, fees), 0)"
      from_pending: "amount < undone.amount ? pending : pending - delayed"
      from_reserve: "amount < undone.amount ? reserved : reserved - withheld"
    lines:
      - {debit: [pending up to from_pending, reserved up to from_reserve, merchant], amount: amount - fee - plan_fee}
      - {debit: fees, amount: fee + plan_fee}
      - {credit: receivable, amount: amount}
    totals: {plan_fees: -failed_fee, returnable_fees: "-min(failed_fee, min(undone.returnable_fees, returnable_fees))"}

  # These three give it back in the opposite order, as far as the reserve and the delay still last.
  payment.refund_failed:
    split: undone
    fields:
      fee_waived: {type: optional boolean, if_zero: fee}
    let:
      sends_fee: fee > 0 || event.fee > 0 || fee_waived
      returned_fee: "amount == 0 ? 0 : share(-undone.returnable_fees, amount, max(undone.amount, amount))"
      plan_fee: "sends_fee ? 0 : returned_fee"
    lines:
      - {debit: receivable, amount: amount}
      - amount: amount - fee - plan_fee
        credit:
          - merchant up to -available
          - reserved up to withheld - reserved
          - pending up to delayed + awaiting_settlement - pending
          - merchant
      - {credit: fees, amount: fee + plan_fee}
    totals: {returnable_fees: returned_fee}

  payment.dispute_won:
    split: undone
    lines:
      - {debit: receivable, amount: amount}
      - {debit: fees, amount: fee}
      - amount: amount + fee
        credit:
          - merchant up to -available
          - reserved up to withheld - reserved
          - pending up to delayed + awaiting_settlement - pending
          - merchant

  payment.transfer_reversed:
    split: undone
    lines:
      - amount: amount
        debit: cash
        credit:
          - merchant up to -available
          - reserved up to withheld - reserved
          - pending up to delayed + awaiting_settlement - pending
          - merchant

  payment.fee_collected:
    split: named
    caps:
      - {if: captured == 0, total: amount, at_most: captured, what: collected fees, limit: captured}

  payment.fee_refunded:
    split: {amount: fees}

  # Sets money aside, so that no other request can spend it. If the payout is sent already, there is nothing to set aside.
  payout.requested:
    of: payout
    once: true
    fields: {amount: money, fee: optional money}
    if_short: [wait, reject, overdraw]
    lines:
      - {debit: merchant, credit: payouts, amount: amount + fee, if: sent == 0, guard: true}
    totals: {requested: amount, requests: 1}
    caps:
      - if: returned > 0 && (requests > 1 || amount > sent)
        total: amount
        at_most: 0
        what: a new request
        limit: "that a returned payout allows: give it a new payout_id"

  payout.canceled:
    of: payout
    undoes: payout.requested
    fields: {amount: optional money}
    after: {request: requested > 0}
    lines:
      - {debit: payouts, credit: merchant, amount: set_aside}
    totals: {requested: -requested, cancellations: 1}
    caps:
      - {if: amount > 0, total: before.requested, at_most: amount, what: the cancellation, limit: "sent: a request is canceled whole"}

  # It ends the request. If that was for another amount, the difference goes to or from what is available.
  payout.sent:
    lines:
      - {debit: payouts, amount: set_aside}
      - {debit: merchant, amount: amount + fee - set_aside}
      - {credit: in_transit, amount: amount, if: processor == ""}
      - {credit: cash, amount: amount, if: processor != ""}
      - {credit: fees, amount: fee}
    totals: {wired: 'processor == "" ? amount : 0'}

  payout.returned:
    lines:
      - {debit: in_transit, amount: amount, if: processor == ""}
      - {debit: cash, amount: amount, if: processor != ""}
      - {debit: fees, amount: fee}
      - {credit: merchant, amount: amount + fee}

  # The ledger books this itself, if a repair or a reversal leaves money set aside for a request that has ended.
  payout.corrected:
    of: payout
    automatic: set_aside < 0
    lines:
      - {debit: payouts, credit: merchant, amount: set_aside, if: sent > 0 || cancellations >= requests}

  # A hold keeps available money from being spent. Without expires_at, it lasts until it is captured or voided.
  hold.placed:
    of: hold
    once: true
    fields: {amount: money, expires_at: optional time}
    if_short: [wait, reject, overdraw]
    lines:
      - {debit: merchant, credit: held, amount: amount, guard: true}
    totals:
      placed: amount
      unexpired: {amount: amount, until: expires_at}

  hold.captured:
    of: hold
    once: true
    fields:
      amount: money
      to: {type: id, hint: name the merchant that is paid}
    after: {hold.placed: placed > 0}
    lines:
      - {debit: held, amount: held}
      - {credit: merchant(to), amount: amount}
      - {credit: merchant, amount: held - amount}
    totals: {taken: amount}
    cancels: unexpired
    caps:
      - {total: amount, at_most: before.held, what: the capture, limit: still held}

  hold.voided:
    of: hold
    after: {hold.placed: placed > 0}
    lines:
      - {debit: held, credit: merchant, amount: held}
    cancels: unexpired

  # The ledger books this itself.
  hold.expired:
    of: hold
    automatic: true
    lines:
      - {debit: held, credit: merchant, amount: "held - min(max(held, 0), unexpired)"}

examples:
  - name: an order of two sellers, and a refund that they share
    events:
      - type: payment.captured
        payment_id: p1
        currency: USD
        amount: 10000
        splits: [{merchant_id: a, amount: 6000, fee: 600}, {merchant_id: b, amount: 4000, fee: 200}]
      - {type: payment.refunded, payment_id: p1, amount: 1000, fee: 80}
    balances:
      assets:receivable USD: 9000
      liabilities:merchants:a USD: 4860
      liabilities:merchants:b USD: 3420
      revenue:fees USD: 720

  - name: a failed refund goes back to the seller who bore it
    events:
      - type: payment.captured
        payment_id: p1
        currency: USD
        amount: 200
        splits: [{merchant_id: a, amount: 100}, {merchant_id: b, amount: 100}]
      - {type: payment.refunded, payment_id: p1, reference: r1, amount: 40, splits: [{merchant_id: a, amount: 40}]}
      - {type: payment.refunded, payment_id: p1, reference: r2, amount: 40, splits: [{merchant_id: b, amount: 40}]}
      - {type: payment.refund_failed, payment_id: p1, reference: r2, amount: 40}
    balances:
      assets:receivable USD: 160
      liabilities:merchants:a USD: 60
      liabilities:merchants:b USD: 100

  - name: each capture is released at its own time, less what was refunded
    events:
      - {type: payment.captured, payment_id: p1, merchant_id: m1, currency: USD, amount: 1000,
        occurred_at: 2026-03-01, available_at: 2026-03-08}
      - {type: payment.captured, payment_id: p1, amount: 500, occurred_at: 2026-03-02, available_at: 2999-01-01}
      - {type: payment.refunded, payment_id: p1, amount: 200, occurred_at: 2026-03-03}
    balances:
      assets:receivable USD: 1300
      liabilities:merchants:m1 USD: 800
      liabilities:pending:m1 USD: 500

  - name: a payout is requested and sent, and a second request finds too little
    events:
      - {type: payment.captured, payment_id: p1, merchant_id: m1, currency: USD, amount: 1000}
      - {type: payout.requested, payout_id: o1, merchant_id: m1, currency: USD, amount: 900, fee: 25}
      - {type: payout.requested, payout_id: o2, merchant_id: m1, currency: USD, amount: 900, if_short: reject}
      - {type: payout.sent, payout_id: o1, amount: 900, fee: 25}
    balances:
      assets:in_transit USD: -900
      assets:receivable USD: 1000
      liabilities:merchants:m1 USD: 75
      revenue:fees USD: 25

  - name: one hold is captured in part, and one has expired by the time of its capture
    events:
      - {type: payment.captured, payment_id: p1, merchant_id: m1, currency: USD, amount: 1000}
      - {type: hold.placed, hold_id: h1, merchant_id: m1, currency: USD, amount: 600, occurred_at: 2026-03-01, expires_at: 2026-03-08}
      - {type: hold.placed, hold_id: h2, merchant_id: m1, currency: USD, amount: 300, occurred_at: 2026-03-01, expires_at: 2026-03-08}
      - {type: hold.captured, hold_id: h1, to: m2, amount: 500, occurred_at: 2026-03-07}
      - {type: hold.captured, hold_id: h2, to: m2, amount: 300, occurred_at: 2026-03-09}
    balances:
      assets:receivable USD: 1000
      liabilities:merchants:m1 USD: 500
      liabilities:merchants:m2 USD: 500
    dead: [exceeds]
