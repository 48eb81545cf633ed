# Adyen's standard webhooks, for an account that captures automatically. An authorization is then the capture.

extends: adyen

rules:
  # An account can have CAPTURE sent as well. It has the same reference here, and so is a duplicate.
  - on: [AUTHORISATION, CAPTURE]
    book: {type: payment.captured, payment_id: payment, reference: payment}

  # With a capture delay, a payment can still be canceled after it was booked.
  - on: [CAPTURE_FAILED, CANCELLATION, TECHNICAL_CANCEL, EXPIRE]
    book: {type: payment.capture_failed, payment_id: payment, reference: payment}

  - on: CANCEL_OR_REFUND
    if: action == 'cancel'
    book: {type: payment.capture_failed, payment_id: payment, reference: payment}

  - on: AUTHORISATION_ADJUSTMENT
    refuse: only a payment that is captured by hand can be adjusted, so its authorization was not its capture. Use the preset adyen
