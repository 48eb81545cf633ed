# A shop with customer wallets, gift cards and loyalty points. Run its examples with `ledger rules test`.
extends: standard

assets:
  PTS: 0 # loyalty points, which have no decimals

chart: closed # a journal may post only to the accounts named here and in standard

accounts:
  # No event can take a guarded account below zero.
  wallet: {name: "liabilities:wallets:{customer_id}", guard: true}
  gift_card: {name: "liabilities:gift_cards:{gift_card_id}", guard: true}
  points: {name: "liabilities:points:{customer_id}", guard: true}
  points_issued: equity:points
  rewards: expenses:rewards
  opening: equity:opening

subjects:
  gift_card:
    totals: {issued: sum, spent: sum, uses: count}
  payment:
    keeps:
      customer_id: {}
    totals: {from_wallet: sum, back_to_wallet: sum}

types:
  wallet.topped_up:
    key: customer_id
    fields: {customer_id: id, amount: money}
    lines:
      - {debit: cash, credit: wallet, amount: amount}

  gift_card.issued:
    of: gift_card
    fields: {amount: money}
    lines:
      - {debit: cash, credit: gift_card, amount: amount}
    totals: {issued: amount}

  # With too little on the card it is rejected for good, so the till can ask for another way to pay.
  gift_card.spent:
    of: gift_card
    fields: {merchant_id: id, amount: money}
    after: {gift_card.issued: issued > 0}
    if_short: [reject, wait]
    lines:
      - {debit: gift_card, credit: merchant, amount: amount}
    totals: {spent: amount, uses: 1}

  # The wallet pays what it can, and the card pays the rest. The customer gets a point for each 100 minor units.
  order.paid:
    of: payment
    once: true
    fields: {amount: money, fee: optional money}
    let:
      by_wallet: min(amount, funds.wallet)
      by_card: amount - by_wallet
    lines:
      - {debit: wallet, amount: by_wallet}
      - {debit: receivable, amount: by_card}
      - {credit: merchant, amount: amount - fee}
      - {credit: fees, amount: fee}
      - {debit: points_issued, credit: points, amount: amount / 100, currency: PTS}
    # The card's part is captured, so payment.settled and payment.disputed work on it as on any payment.
    totals: {captured: by_card, from_wallet: by_wallet}

  # The card is refunded first, and then the wallet. The customer keeps the points.
  order.refunded:
    of: payment
    once: true
    fields: {amount: money}
    after: {order.paid: captured + from_wallet > 0}
    let:
      to_card: min(amount, captured - refunded + refund_failed)
      to_wallet: amount - to_card
    lines:
      - {debit: merchant, amount: amount}
      - {credit: receivable, amount: to_card}
      - {credit: wallet, amount: to_wallet}
    totals: {refunded: to_card, back_to_wallet: to_wallet}
    caps:
      - {total: back_to_wallet, at_most: from_wallet, what: refunds to the wallet, limit: paid from it}

  # Each point puts one minor unit into the wallet, at the shop's cost.
  points.redeemed:
    key: customer_id
    fields:
      customer_id: id
      points: {type: money, in: PTS}
    if_short: [reject, wait]
    lines:
      - {debit: points, credit: points_issued, amount: points, currency: PTS}
      - {debit: rewards, credit: wallet, amount: points, currency: currency}

examples:
  - name: the wallet pays first, the card pays the rest, and the customer earns points
    events:
      - {type: wallet.topped_up, customer_id: c1, currency: USD, amount: 3000}
      - {type: order.paid, payment_id: p1, customer_id: c1, merchant_id: m1, currency: USD, amount: 5000, fee: 150}
      - {type: payment.settled, payment_id: p1, amount: 2000, fee: 60}
    balances:
      assets:cash USD: 4940
      expenses:processing USD: 60
      liabilities:merchants:m1 USD: 4850
      revenue:fees USD: 150
      liabilities:points:c1 PTS: 50
      equity:points PTS: -50

  - name: a refund goes to the card first, and stops at what was paid
    events:
      - {type: wallet.topped_up, customer_id: c1, currency: USD, amount: 30}
      - {type: order.paid, payment_id: p1, customer_id: c1, merchant_id: m1, currency: USD, amount: 50}
      - {type: order.refunded, payment_id: p1, amount: 35}
      - {type: order.refunded, payment_id: p1, amount: 16}
    balances:
      assets:cash USD: 30
      liabilities:wallets:c1 USD: 15
      liabilities:merchants:m1 USD: 15
    dead: [exceeds]

  - name: a gift card waits to be issued, and cannot be overdrawn
    events:
      - {type: gift_card.spent, gift_card_id: g1, merchant_id: m1, amount: 1500}
      - {type: gift_card.issued, gift_card_id: g1, currency: USD, amount: 2500}
      - {type: gift_card.spent, gift_card_id: g1, merchant_id: m1, amount: 1500}
    balances:
      assets:cash USD: 2500
      liabilities:gift_cards:g1 USD: 1000
      liabilities:merchants:m1 USD: 1500

  - name: points are redeemed only as far as they were earned
    events:
      - {type: order.paid, payment_id: p1, customer_id: c1, merchant_id: m1, currency: USD, amount: 10000}
      - {type: points.redeemed, customer_id: c1, currency: USD, points: 80}
      - {type: points.redeemed, customer_id: c1, currency: USD, points: 80}
    balances:
      assets:receivable USD: 10000
      liabilities:merchants:m1 USD: 10000
      expenses:rewards USD: 80
      liabilities:wallets:c1 USD: 80
      liabilities:points:c1 PTS: 20
      equity:points PTS: -20

  - name: a journal to a misspelt account is refused
    events:
      - type: journal.posted
        currency: USD
        lines: [{account: "assets:cahs", debit: 100}, {account: "equity:opening", credit: 100}]
    dead: [invalid]
