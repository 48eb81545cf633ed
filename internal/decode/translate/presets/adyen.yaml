# Adyen's standard webhooks, in JSON, for an account that captures with its own request and so gets CAPTURE.
# With automatic capture, which is Adyen's default, use adyen-auto-capture.
#
# To change a part, write a file that begins with `extends: adyen`. Its rules are tried before these.

source: adyen
when: message.notificationItems != null || bank_notice
each: "bank_notice ? [] : message.notificationItems"
id: key(notice.eventCode, notice.pspReference)
type: notice.eventCode

# Where Adyen's minor unit is not that of ISO 4217.
decimals: {CVE: 0, IDR: 0, CLP: 2, ISK: 2}

let:
  bank_notice: message.type in ['ach.notificationOfChange', 'eft.notificationOfChange'] # it has no items, and no money
  notice: item.NotificationRequestItem
  live: lower(message.live) == 'true'
  payment: first(notice.originalReference, notice.pspReference)
  action: lower(notice.additionalData['modification.action'])

constants: {processor: adyen, amount_unit: minor}

fields:
  merchant_id: notice.merchantAccountCode
  amount: notice.amount.value
  currency: notice.amount.currency
  occurred_at: notice.eventDate
  metadata:
    order_id: notice.merchantReference
    payment_method: notice.paymentMethod
    adyen_type: notice.eventCode
    adyen_metadata: members(notice.additionalData, 'metadata.')

ignore_if: "!live || lower(notice.success) != 'true'"

rules:
  # An adjustment states the new total.
  - on: [AUTHORISATION, AUTHORISATION_ADJUSTMENT]
    book: {type: payment.authorized, payment_id: payment}

  - on: CAPTURE
    book: {type: payment.captured, payment_id: payment, reference: notice.pspReference}

  - on: CAPTURE_FAILED
    book: {type: payment.capture_failed, payment_id: payment, reference: notice.pspReference}

  - on: REFUND
    book: {type: payment.refunded, payment_id: payment, reference: notice.pspReference}

  - on: CANCEL_OR_REFUND
    if: action == 'refund'
    book: {type: payment.refunded, payment_id: payment, reference: notice.pspReference}

  - on: CANCEL_OR_REFUND
    if: action == 'cancel'
    ignore: nothing was captured

  - on: [REFUND_FAILED, REFUNDED_REVERSED]
    book: {type: payment.refund_failed, payment_id: payment, reference: notice.pspReference}

  - on: CHARGEBACK
    book: {type: payment.disputed, payment_id: payment, reference: notice.pspReference}

  # It has the pspReference of the first, and is never a copy of that.
  - on: SECOND_CHARGEBACK
    book: {type: payment.disputed, payment_id: payment}

  - on: CHARGEBACK_REVERSED
    book: {type: payment.dispute_won, payment_id: payment, reference: notice.pspReference}

  # Money that goes out with no capture behind it.
  - on: [REFUND_WITH_DATA, PAYOUT_THIRDPARTY]
    book: {type: payout.sent, payout_id: notice.pspReference}

  - on: [VOID_PENDING_REFUND, PAIDOUT_REVERSED, PAYOUT_DECLINE, PAYOUT_EXPIRE]
    book: {type: payout.returned, payout_id: payment}

  - on: [CANCELLATION, TECHNICAL_CANCEL, EXPIRE, OFFER_CLOSED]
    ignore: nothing was captured

  - on: [NOTIFICATION_OF_*, REQUEST_FOR_INFORMATION, INFORMATION_SUPPLIED, DISPUTE_DEFENSE_PERIOD_ENDED, ISSUER_*,
      PREARBITRATION_*, SCHEME_ARBITRATION*]
    ignore: a step of a dispute; the chargebacks book its money

  - on: [ACH_NOTIFICATION_OF_CHANGE, DIRECT_DEBIT_NOTICE_*, AUTHENTICATION, AUTORESCUE, CANCEL_AUTORESCUE, HANDLED_EXTERNALLY,
      MANUAL_REVIEW_*, ORDER_*, POSTPONED_REFUND, RECURRING_CONTRACT, REPORT_AVAILABLE]
    ignore: it carries no money, although it has an amount
