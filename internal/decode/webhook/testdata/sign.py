"""Writes signed.json with the processors' own libraries: stripe 17.2.0 and Adyen 16.0.0. Run it in this folder."""
import json
from typing import Any

import stripe
from Adyen.util import generate_notification_sig, generate_payload_sig

STRIPE_SECRET = "whsec_not_a_real_secret"
ADYEN_KEY = "00112233445566778899AABBCCDDEEFF" * 2
SIGNED_AT = 1_780_000_000


def item(code: str, reference: str, value: int, **more: str) -> dict[str, Any]:
    fields: dict[str, Any] = {
        "eventCode": code, "pspReference": reference, "success": "true", "amount": {"value": value, "currency": "EUR"},
        "merchantAccountCode": "Shop", "merchantReference": "café:7\\8", "eventDate": "2026-06-01T10:00:00+02:00", **more}
    fields["additionalData"] = {"hmacSignature": generate_notification_sig(fields, ADYEN_KEY).decode()}
    return {"NotificationRequestItem": fields}


charge = json.dumps({"id": "evt_1", "object": "event", "livemode": True, "type": "customer.created",
                     "data": {"object": {"name": "Zoë"}}}, indent=2, ensure_ascii=False)
items = [item("AUTHORISATION", "A1", 1000), item("CAPTURE", "C1", 800, originalReference="A1")]
notice = json.dumps({"type": "ach.notificationOfChange", "data": {"pspReference": "A1"}})
with open("signed.json", "w", encoding="utf-8") as out:
    json.dump({
        "StripeSecret": STRIPE_SECRET, "AdyenKey": ADYEN_KEY, "SignedAt": SIGNED_AT,
        "Stripe": charge, "StripeHeader": stripe.WebhookSignature.generate_signature_header(charge, STRIPE_SECRET, SIGNED_AT),
        "Adyen": json.dumps({"live": "true", "notificationItems": items}),
        "AdyenNotice": notice, "AdyenHeader": generate_payload_sig(notice.encode(), ADYEN_KEY).decode(),
    }, out, indent=1)
