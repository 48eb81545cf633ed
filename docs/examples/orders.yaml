# Reads a shop's orders: each paid order is a capture, and its refunds come as a running total.
source: shop
when: message.order != null
id: key(message.shop, message.event_number)
type: message.topic
let:
  order: message.order
constants: {amount_unit: major}
fields:
  payment_id: key(message.shop, order.number) # two shops can have one order number
  merchant_id: message.shop
  currency: first(order.currency, 'EUR')
  occurred_at: order.updated_at
rules:
  - if: order.test
    ignore: a test order
  - on: orders/paid
    book: {type: payment.captured, amount: order.total}
  - on: orders/refunded
    book: {type: payment.refunded, amount: order.total_refunded, running: amount}
  - on: customers/*
    ignore: it carries no money
