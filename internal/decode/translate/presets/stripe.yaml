# Stripe's webhooks, as they come. docs/webhooks.md explains the accounting, and docs/mapping.md this form.
#
# To change a part, write a file that begins with `extends: stripe`. Its rules are tried before these.

source: stripe
when: message.object == 'event' && message.data.object != null
id: message.id
type: message.type

# Where Stripe's minor unit is not that of ISO 4217.
decimals: {ISK: 2, UGX: 2, MGA: 0}

let:
  object: message.data.object
  live: message.livemode
  connected: message.account != null # it happened on a seller's own account
  destination: first(object.transfer_data.destination.id, object.transfer_data.destination, object.destination)
  application_fee: first(object.application_fee_amount, 0)
  # Before API version 2025-03-31, the part of a charge that is not captured comes back as a refund. The whole amount is
  # then booked, as in Stripe's reports, and that refund takes the rest off again.
  old_api: message.api_version != null && message.api_version < '2025-03-31'
  rest_is_refunded: object.amount_refunded != 0 && object.amount_refunded == object.amount - object.amount_captured
  multicapture: object.payment_method_details.card.multicapture.status == 'available'
  captured: "rest_is_refunded && !multicapture ? object.amount : object.amount_captured"
  # A movement is dated when it was made, so that a late copy is not taken for a new one.
  made_at: first(object.created, message.created)
  # A dispute's money, in the settlement currency.
  transactions: object.balance_transactions
  withdrawn: -min(transactions[0].amount, transactions[1].amount)
  reinstated: max(transactions[0].amount, transactions[1].amount)

constants: {processor: stripe, amount_unit: minor}

fields:
  currency: object.currency
  occurred_at: message.created
  metadata:
    order_id: first(object.metadata.order_id, object.transfer_group)
    payment_intent: object.payment_intent
    stripe_type: message.type
    stripe_metadata: object.metadata

ignore_if: "!live"

rules:
  # A direct charge is the seller's own money, and only our fee reaches us.
  - on: [charge.succeeded, charge.captured]
    if: connected && object.captured && application_fee > 0 && object.source_transfer == null
    book:
      type: payment.captured
      payment_id: object.id
      merchant_id: message.account
      reference: object.id
      amount: application_fee
      fee: application_fee
      running: [amount, fee]
      metadata: {direct_charge_amount: object.amount_captured}

  - if: connected
    ignore: the seller's own money, such as a transfer that arrives or a payout to the seller's bank

  - on: charge.succeeded
    if: "!object.captured"
    book: {type: payment.authorized, payment_id: object.id, merchant_id: destination, amount: object.amount}

  - on: charge.captured
    if: old_api && multicapture && rest_is_refunded
    refuse: >-
      what is refunded may be a refund, or the part that was not captured. If it is that part, correct amount_captured to the
      whole amount. If not, correct amount_refunded to 0

  # An authorization may have been raised, or overcaptured, without an event of its own.
  - on: charge.captured
    book:
      - type: payment.authorized
        suffix: authorized
        payment_id: object.id
        merchant_id: destination
        amount: max(object.amount, object.amount_captured)
      - type: payment.captured
        payment_id: object.id
        merchant_id: destination
        reference: object.id
        amount: captured
        fee: application_fee + object.amount_captured - first(object.transfer_data.amount, object.amount_captured)
        running: [amount, fee]

  - on: charge.succeeded
    book:
      type: payment.captured
      payment_id: object.id
      merchant_id: destination
      reference: object.id
      amount: object.amount_captured
      fee: application_fee + object.amount_captured - first(object.transfer_data.amount, object.amount_captured)
      running: [amount, fee]

  # This moves no money, but is a dead letter if the charge was booked as captured.
  - on: charge.failed
    if: object.failure_balance_transaction != null
    book: {type: payment.failed, payment_id: object.id, reference: object.id}

  # Before API version 2025-03-31, an authorization that is canceled or expires also gives a refund.
  - on: refund.created
    if: >-
      object.reason == 'expired_uncaptured_charge' ||
      old_api && object.status == 'succeeded' && 'balance_transaction' in object && object.balance_transaction == null
    ignore: nothing was captured

  - on: refund.created
    if: object.status in ['failed', 'canceled']
    book:
      - {type: payment.refunded, payment_id: object.charge, reference: object.id, amount: object.amount, occurred_at: made_at}
      - {type: payment.refund_failed, suffix: failed, payment_id: object.charge, reference: object.id, amount: object.amount}

  - on: refund.created
    book: {type: payment.refunded, payment_id: object.charge, reference: object.id, amount: object.amount, occurred_at: made_at}

  - on: [refund.failed, refund.updated, charge.refund.updated]
    if: message.type == 'refund.failed' || object.status in ['failed', 'canceled']
    book: {type: payment.refund_failed, payment_id: object.charge, reference: object.id, amount: object.amount}

  - on: charge.dispute.*
    if: first(object.status, '').startsWith('warning_') && transactions[1] == null
    ignore: an inquiry moves no money

  - on: charge.dispute.funds_withdrawn
    book: {type: payment.disputed, payment_id: object.charge, reference: object.id, amount: object.amount}

  # A part may be won, and only the balance transactions tell. In another currency, rates move too.
  - on: charge.dispute.funds_reinstated
    if: transactions[1] != null && transactions[1].currency != object.currency && reinstated < share(withdrawn, 9, 10)
    refuse: only a part is won, and it is stated in another currency. Correct amount to that part, and remove balance_transactions

  - on: charge.dispute.funds_reinstated
    book:
      type: payment.dispute_won
      payment_id: object.charge
      reference: object.id
      amount: "transactions[1].currency == object.currency ? reinstated : object.amount"

  # A transfer takes from its charge's merchant: the seller of a destination charge, and otherwise --default-merchant.
  - on: transfer.created
    if: object.source_transaction != null
    book:
      type: payment.transferred
      payment_id: object.source_transaction
      reference: object.id
      amount: object.amount
      occurred_at: made_at
      metadata: {destination: destination}

  - on: transfer.reversed
    if: object.source_transaction != null
    book:
      type: payment.transfer_reversed
      payment_id: object.source_transaction
      reference: object.id
      amount: object.amount_reversed
      running: amount
      metadata: {destination: destination}

  - on: transfer.created
    book: {type: payout.sent, payout_id: object.id, amount: object.amount, occurred_at: made_at, metadata: {destination: destination}}

  - on: transfer.reversed
    book:
      type: payout.returned
      payout_id: object.id
      amount: object.amount_reversed
      running: amount
      metadata: {destination: destination}

  # The fee is revenue from the capture on. But Stripe transfers a destination charge whole, and then takes the fee back.
  - on: application_fee.created
    if: object.originating_transaction != null
    book: {type: payment.fee_collected, payment_id: object.originating_transaction, reference: object.id, amount: object.amount}

  - on: application_fee.refunded
    book:
      type: payment.fee_refunded
      payment_id: first(object.originating_transaction, object.charge)
      reference: object.id
      amount: object.amount_refunded
      running: amount

  - on: payout.paid
    book: {type: processor.paid_out, reference: object.id, amount: object.amount}

  # A payout can fail before or after it is called paid. If it was, the first of these is a duplicate.
  - on: payout.failed
    book:
      - {type: processor.paid_out, suffix: paid, reference: object.id, amount: object.amount}
      - {type: processor.paid_out, reference: "key(object.id, 'failed')", amount: -object.amount}

  - on: topup.succeeded
    book: {type: processor.paid_out, reference: object.id, amount: -object.amount}

  - on: topup.reversed
    book:
      - {type: processor.paid_out, suffix: succeeded, reference: object.id, amount: -object.amount}
      - {type: processor.paid_out, reference: "key(object.id, 'reversed')", amount: object.amount}

  # The families above are listed in full, so that a new type in one of them is a dead letter.
  - on: [application_fee.created, application_fee.refund.updated, charge.refunded, charge.refund.updated, charge.updated,
      charge.dispute.created, charge.dispute.updated, charge.dispute.closed, refund.updated, transfer.updated, payout.updated,
      payout.reconciliation_completed, payment_intent.*, checkout.*, invoice.*, invoice_payment.*, credit_note.*]
    ignore: another event books the same money

  - on: [charge.pending, charge.failed, charge.expired, payout.created, payout.canceled, topup.created, topup.failed, topup.canceled]
    ignore: no money has moved

  - on: [climate.*, issuing_*, treasury.*, reserve.*, cash_balance.*, customer_cash_balance_transaction.*]
    ignore: not a payment; what reaches the balance is in Stripe's report

  - on: [account.*, balance.*, balance_settings.*, billing.*, billing_portal.*, capability.*, coupon.*, customer.*, entitlements.*,
      file.*, financial_connections.*, identity.*, invoiceitem.*, mandate.*, payment_link.*, payment_method.*, person.*, plan.*,
      price.*, product.*, promotion_code.*, quote.*, radar.*, reporting.*, review.*, setup_intent.*, sigma.*, source.*,
      subscription_schedule.*, tax.*, tax_rate.*, terminal.*, test_helpers.*]
    ignore: it carries no money
