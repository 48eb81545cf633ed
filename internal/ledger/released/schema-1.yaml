# The standard rulebook: payments with one seller each, payouts, transfers and journals.
#
# To change a part of it, write a file that begins with `extends: standard`. docs/rules.md is the tutorial.
# Amounts are in minor units. A line of zero is left out, and a negative line changes sides.

accounts:
  merchant: liabilities:merchants:{merchant_id} # what we owe a seller
  receivable: assets:receivable:{processor?} # what a processor owes us
  cash: assets:cash
  fees: revenue:fees # what we charge sellers
  costs: expenses:processing:{processor?} # what processors charge us

# A subject is what several events belong to. Each is named by <subject>_id, and keeps its currency.
subjects:
  payment:
    keeps:
      merchant_id: {default: flags.default_merchant, hint: or run with --default-merchant}
      # A payment that has moved money without a processor cannot gain one.
      processor: {fixed_when: payment.processor != "" || money_moved}
    fields:
      reference: optional id
    totals:
      authorized: highest
      captured: sum
      refunded: sum
      refund_failed: sum
      disputed: sum
      dispute_won: sum
      paid: sum # by the processor
      taken_back: sum # by the processor
      fees: balance of fees
      unsettled: balance of receivable
    caps:
      - {total: before.fees - fees, at_most: "max(before.fees, 0)", what: fees given back, limit: still charged}

  payout:
    keeps:
      merchant_id: {default: flags.default_merchant, hint: or run with --default-merchant}
    fields:
      reference: {type: id, same_as: payout_id}
    totals:
      sent: sum
      returned: sum
      fees: balance of fees
    caps:
      - {total: before.fees - fees, at_most: "max(before.fees, 0)", what: fees given back, limit: still charged}

types:
  # These four are history, and move no money.
  payment.created:
    of: payment
    fields: {amount: optional money, fee: optional money}
  payment.failed:
    of: payment
    fields: {amount: optional money, fee: optional money}
  payment.canceled:
    of: payment
    fields: {amount: optional money, fee: optional money}
  payment.dispute_lost:
    of: payment
    fields: {amount: optional money, fee: optional money}

  payment.authorized:
    of: payment
    fields: {amount: money, fee: optional money}
    totals: {authorized: amount}

  # A payment from before these books began. Its money is in the opening balances.
  payment.imported:
    of: payment
    counts_as: payment.captured
    moves_money: true
    fields:
      amount: money
      fee: optional money
      unsettled: {type: signed money, must: abs(unsettled) <= amount, hint: it cannot be larger than amount}
    totals: {captured: amount, fees: fee, unsettled: event.unsettled}

  payment.captured:
    of: payment
    once: true
    fields: {amount: money, fee: optional money}
    lines:
      - {debit: receivable, amount: amount}
      - {credit: merchant, amount: amount - fee}
      - {credit: fees, amount: fee}
    totals: {captured: amount}
    caps:
      - if: authorized > 0
        total: captured
        at_most: authorized * (100 + flags.overcapture_percent) / 100
        what: captures
        limit: authorized

  payment.refunded:
    of: payment
    once: true
    fields: {amount: money, fee: optional money}
    after: {capture: captured > 0}
    lines:
      - {debit: merchant, amount: amount - fee}
      - {debit: fees, amount: fee}
      - {credit: receivable, amount: amount}
    totals: {refunded: amount}
    caps:
      - {total: refunded - refund_failed, at_most: captured, what: refunds, limit: captured}

  payment.refund_failed:
    of: payment
    fields: {amount: money, fee: optional money}
    after: {refund: refunded > 0}
    lines:
      - {debit: receivable, amount: amount}
      - {credit: merchant, amount: amount - fee}
      - {credit: fees, amount: fee}
    totals: {refund_failed: amount}
    caps:
      - {total: refund_failed, at_most: refunded, what: failed refunds, limit: refunded}

  # It has no cap: a dispute can be larger than the charge.
  payment.disputed:
    of: payment
    fields: {amount: money, fee: optional money}
    after: {capture: captured > 0}
    lines:
      - {debit: merchant, amount: amount + fee}
      - {credit: receivable, amount: amount}
      - {credit: fees, amount: fee}
    totals: {disputed: amount}

  payment.dispute_won:
    of: payment
    fields: {amount: money, fee: optional money}
    after: {dispute: disputed > 0}
    lines:
      - {debit: receivable, amount: amount}
      - {debit: fees, amount: fee}
      - {credit: merchant, amount: amount + fee}
    totals: {dispute_won: amount}
    caps:
      - {total: dispute_won, at_most: disputed, what: won disputes, limit: disputed}

  # The processor paid us (amount > 0), took money back (amount < 0), or only charged a fee.
  payment.settled:
    of: payment
    once: true
    fields:
      amount:
        type: signed money
        must: amount != 0 || fee != 0
        hint: a settlement needs an amount or a fee that is not zero
      fee: signed money
    after:
      capture: amount <= 0 || captured > 0
      refund or dispute: amount >= 0 || refunded + disputed > 0
    lines:
      - {debit: cash, amount: amount - fee}
      - {debit: costs, amount: fee}
      - {credit: receivable, amount: amount}
    totals:
      paid: max(amount, 0)
      taken_back: max(-amount, 0)
    caps:
      - {if: amount >= 0, total: paid, at_most: captured + dispute_won + refund_failed, what: money paid, limit: owed}
      - if: amount < 0
        total: taken_back
        at_most: refunded + disputed
        what: money taken back
        limit: refunded or disputed

  payout.sent:
    of: payout
    once: true
    fields: {amount: money, fee: optional money}
    lines:
      - {debit: merchant, amount: amount + fee}
      - {credit: cash, amount: amount}
      - {credit: fees, amount: fee}
    totals: {sent: amount}

  payout.returned:
    of: payout
    fields: {amount: money, fee: optional money}
    after: {payout.sent: sent > 0}
    lines:
      - {debit: cash, amount: amount}
      - {debit: fees, amount: fee}
      - {credit: merchant, amount: amount + fee}
    totals: {returned: amount}
    caps:
      - {total: returned, at_most: sent, what: returns, limit: sent}

  # The only type that can be refused for lack of funds. The others report what has already happened.
  transfer:
    key: from
    fields:
      from: {type: id, hint: name the merchant that pays}
      to: {type: id, must: to != from, hint: "name another merchant, which is paid"}
      amount: money
      fee: {type: signed money, must: fee == 0, hint: a transfer charges no fee; book one with journal.posted}
    if_short: [wait, reject, overdraw]
    lines:
      - {debit: merchant(from), amount: amount, guard: true}
      - {credit: merchant(to), amount: amount}

  # A manual entry, which brings its own lines.
  journal.posted:
    role: operator
    fields: {lines: lines}

examples:
  - name: a payment from its capture to the seller's payout
    events:
      - {type: payment.captured, payment_id: p1, merchant_id: m1, currency: USD, amount: 10000, fee: 320}
      - {type: payment.refunded, payment_id: p1, amount: 2500, fee: 80}
      - {type: payment.settled, payment_id: p1, amount: 10000, fee: 210}
      - {type: transfer, from: m1, to: m2, currency: USD, amount: 1000}
      - {type: payout.sent, payout_id: o1, merchant_id: m1, currency: USD, amount: 5000}
    balances:
      assets:cash USD: 4790
      assets:receivable USD: -2500
      expenses:processing USD: 210
      liabilities:merchants:m1 USD: 1260
      liabilities:merchants:m2 USD: 1000
      revenue:fees USD: 240

  - name: a refund waits for its capture, and refunds stop at what was captured
    events:
      - {type: payment.refunded, payment_id: p1, amount: 600}
      - {type: payment.captured, payment_id: p1, merchant_id: m1, currency: USD, amount: 1000, processor: acme}
      - {type: payment.refunded, payment_id: p1, amount: 600}
    balances:
      assets:receivable:acme USD: 400
      liabilities:merchants:m1 USD: 400
    dead: [exceeds]
