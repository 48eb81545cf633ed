extends: platform

tables:
  plan:
    entries:
      default: {fee_percent: 9.5, fee_fixed: {USD: 30}, delay_days: 2}
      new_seller: {fee_percent: 12, fee_fixed: {USD: 30}, delay_days: 2, reserve_percent: 10, reserve_days: 21}
