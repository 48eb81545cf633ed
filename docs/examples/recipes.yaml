# Ways to divide and to draw money that a marketplace often needs. Run them with `ledger rules test`.

extends: platform

accounts:
  bonus: liabilities:bonus:{merchant_id} # credit that we have granted
  outside: assets:outside # where money comes from in these examples

types:
  # A commission of some percent, but no more than a cap.
  sale.priced:
    fields: {merchant_id: id, amount: money, rate: integer, cap: money}
    lines:
      - {debit: outside, amount: amount}
      - {credit: ["fees up to min(share(amount, rate, 100), cap)", merchant], amount: amount}

  # The bonus pays if it can pay all, or else the balance if that can, or else both in that order.
  purchase.made:
    fields: {merchant_id: id, amount: money}
    if_short: [reject]
    let:
      from_bonus: "funds.bonus < amount && funds.merchant >= amount ? 0 : funds.bonus"
    lines:
      - {debit: [bonus up to from_bonus, merchant], amount: amount, guard: true}
      - {credit: outside, amount: amount}

  # Two sponsors pay 10% and 20% of a prize, we pay the rest, and two winners share it. Each part is rounded down, and
  # the units that are left over go to the first parts. With allocate they would go to the largest remainders.
  prize.awarded:
    fields: {amount: money, sponsor: id, second_sponsor: id, winner: id, second_winner: id}
    let:
      left_over: amount - share(amount, 10, 100) - share(amount, 20, 100) - share(amount, 70, 100)
      first: share(amount, 10, 100) + min(left_over, 1)
      second: share(amount, 20, 100) + max(left_over - 1, 0)
      halves: allocate(amount, [1, 1])
    lines:
      - {debit: [merchant(sponsor) up to first, merchant(second_sponsor) up to second, outside], amount: amount}
      - {credit: merchant(winner), amount: "halves[0]"}
      - {credit: merchant(second_winner), amount: "halves[1]"}

  # Moves all that there is, up to a limit.
  balance.swept:
    fields: {merchant_id: id, to: id, cap: money}
    lines:
      - {debit: merchant, credit: merchant(to), amount: "max(min(funds.merchant, cap), 0)"}

  # A gift that may not take the balance past a limit.
  balance.topped_up:
    fields: {merchant_id: id, from: id, amount: money, cap: money}
    let: {room: cap - funds.merchant}
    lines:
      - {debit: merchant(from), credit: merchant, amount: amount, guard: true}
    caps:
      - {total: amount, at_most: room, what: the top-up, limit: that there is room for}

  # Pays off whatever a merchant owes.
  debt.forgiven:
    fields: {merchant_id: id}
    lines:
      - {debit: outside, credit: merchant, amount: "max(-funds.merchant, 0)"}

  # The whole amount goes to the first of two debts that is at least that large, or else nowhere.
  debt.paid:
    fields: {merchant_id: id, amount: money}
    lines:
      - {debit: outside, credit: merchant, amount: amount, if: -funds.merchant >= amount}
      - {debit: outside, credit: bonus, amount: amount, if: -funds.merchant < amount && -funds.bonus >= amount}

  # A withdrawal needs the merchant's own money, and enough of ours behind it.
  balance.withdrawn:
    fields: {merchant_id: id, to: id, amount: money}
    if_short: [reject]
    let: {ours: funds.outside}
    lines:
      - {debit: merchant, credit: merchant(to), amount: amount, guard: true}
    caps:
      - {total: amount, at_most: ours, what: the withdrawal, limit: that we hold}

  # Gives the examples their opening balances.
  books.opened:
    fields: {merchant_id: id, amount: signed money, granted: signed money}
    lines:
      - {debit: outside, credit: merchant, amount: amount}
      - {debit: outside, credit: bonus, amount: granted}

examples:
  - name: a commission below its cap, and one at it
    events:
      - {type: sale.priced, merchant_id: a, currency: USD, amount: 10, rate: 10, cap: 10}
      - {type: sale.priced, merchant_id: b, currency: USD, amount: 500, rate: 10, cap: 10}
    balances: {assets:outside USD: 510, revenue:fees USD: 11, liabilities:merchants:a USD: 9, liabilities:merchants:b USD: 490}

  - name: the bonus pays, the balance pays, both pay, and together they have too little
    events:
      - {type: books.opened, merchant_id: a, currency: USD, granted: 999}
      - {type: books.opened, merchant_id: b, currency: USD, granted: 9, amount: 999}
      - {type: books.opened, merchant_id: c, currency: USD, granted: 6, amount: 9}
      - {type: books.opened, merchant_id: d, currency: USD, granted: 5, amount: 4}
      - {type: purchase.made, merchant_id: a, currency: USD, amount: 10}
      - {type: purchase.made, merchant_id: b, currency: USD, amount: 10}
      - {type: purchase.made, merchant_id: c, currency: USD, amount: 10}
      - {type: purchase.made, merchant_id: d, currency: USD, amount: 10}
    balances:
      assets:outside USD: 2001
      liabilities:bonus:a USD: 989
      liabilities:bonus:b USD: 9
      liabilities:merchants:b USD: 989
      liabilities:merchants:c USD: 5
      liabilities:bonus:d USD: 5
      liabilities:merchants:d USD: 4

  - name: three pay and two are paid
    events:
      - {type: prize.awarded, currency: USD, amount: 77, sponsor: a, second_sponsor: b, winner: c, second_winner: d}
    balances:
      liabilities:merchants:a USD: -8
      liabilities:merchants:b USD: -16
      assets:outside USD: 53
      liabilities:merchants:c USD: 39
      liabilities:merchants:d USD: 38

  - name: a sweep stops at its limit, or at what there is
    events:
      - {type: books.opened, merchant_id: a, currency: USD, amount: 999}
      - {type: books.opened, merchant_id: b, currency: USD, amount: 42}
      - {type: balance.swept, merchant_id: a, to: c, currency: USD, cap: 100}
      - {type: balance.swept, merchant_id: b, to: d, currency: USD, cap: 100}
    balances: {assets:outside USD: 1041, liabilities:merchants:a USD: 899, liabilities:merchants:c USD: 100, liabilities:merchants:d USD: 42}

  - name: a top-up fits, just fits, and is one unit too large
    events:
      - {type: books.opened, merchant_id: giver, currency: EUR, amount: 9999}
      - {type: books.opened, merchant_id: b, currency: EUR, amount: 50}
      - {type: books.opened, merchant_id: c, currency: EUR, amount: 51}
      - {type: balance.topped_up, merchant_id: a, from: giver, currency: EUR, amount: 100, cap: 150}
      - {type: balance.topped_up, merchant_id: b, from: giver, currency: EUR, amount: 100, cap: 150}
      - {type: balance.topped_up, merchant_id: c, from: giver, currency: EUR, amount: 100, cap: 150}
    balances:
      assets:outside EUR: 10100
      liabilities:merchants:giver EUR: 9799
      liabilities:merchants:a EUR: 100
      liabilities:merchants:b EUR: 150
      liabilities:merchants:c EUR: 51
    dead: [exceeds]

  - name: a debt is forgiven, and a balance is left alone
    events:
      - {type: books.opened, merchant_id: a, currency: EUR, amount: -100}
      - {type: books.opened, merchant_id: b, currency: EUR, amount: 100}
      - {type: debt.forgiven, merchant_id: a, currency: EUR}
      - {type: debt.forgiven, merchant_id: b, currency: EUR}
    balances: {assets:outside EUR: 100, liabilities:merchants:b EUR: 100}

  - name: with no debt, with two large ones, with a small and a large one, and with two small ones
    events:
      - {type: books.opened, merchant_id: a, currency: EUR, amount: 100, granted: 200}
      - {type: books.opened, merchant_id: b, currency: EUR, amount: -120, granted: -120}
      - {type: books.opened, merchant_id: c, currency: EUR, amount: -80, granted: -120}
      - {type: books.opened, merchant_id: d, currency: EUR, amount: -10, granted: -20}
      - {type: debt.paid, merchant_id: a, currency: EUR, amount: 100}
      - {type: debt.paid, merchant_id: b, currency: EUR, amount: 100}
      - {type: debt.paid, merchant_id: c, currency: EUR, amount: 100}
      - {type: debt.paid, merchant_id: d, currency: EUR, amount: 100}
    balances:
      assets:outside EUR: 30
      liabilities:merchants:a EUR: 100
      liabilities:bonus:a EUR: 200
      liabilities:merchants:b EUR: -20
      liabilities:bonus:b EUR: -120
      liabilities:merchants:c EUR: -80
      liabilities:bonus:c EUR: -20
      liabilities:merchants:d EUR: -10
      liabilities:bonus:d EUR: -20

  - name: a withdrawal in each of three currencies, where both have enough, only we have, and only the merchant has
    events:
      - {type: books.opened, merchant_id: a, currency: EUR, amount: 100}
      - {type: books.opened, merchant_id: a, currency: USD, amount: 50, granted: 50}
      - {type: books.opened, merchant_id: a, currency: GBP, amount: 100, granted: -50}
      - {type: balance.withdrawn, merchant_id: a, to: b, currency: EUR, amount: 100}
      - {type: balance.withdrawn, merchant_id: a, to: b, currency: USD, amount: 100}
      - {type: balance.withdrawn, merchant_id: a, to: b, currency: GBP, amount: 100}
    balances:
      assets:outside EUR: 100
      liabilities:merchants:b EUR: 100
      assets:outside USD: 100
      liabilities:merchants:a USD: 50
      liabilities:bonus:a USD: 50
      assets:outside GBP: 50
      liabilities:merchants:a GBP: 100
      liabilities:bonus:a GBP: -50
    dead: [exceeds]
