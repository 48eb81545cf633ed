"""Posts a capture and reads it back. docs/producers.md says how to generate ledger_client."""

import os

from ledger_client import AuthenticatedClient
from ledger_client.api.default import get_event, list_balances, post_event
from ledger_client.models import Accepted, BalanceList, Event, PaymentCapturedEvent, PaymentCapturedEventType


def main() -> None:
    ledger = AuthenticatedClient(os.environ.get("LEDGER_URL", "http://127.0.0.1:8080"), token=os.environ.get("LEDGER_TOKEN", "none"))
    capture = PaymentCapturedEvent(
        id="evt_1", type_=PaymentCapturedEventType.PAYMENT_CAPTURED, payment_id="pay_1", merchant_id="cafe", amount=450, currency="USD"
    )
    posted = post_event.sync(client=ledger, body=capture)
    assert isinstance(posted, Accepted), posted

    event = get_event.sync(posted.id, client=ledger, wait="30s")
    balances = list_balances.sync(client=ledger, prefix="liabilities:merchants:")
    assert isinstance(event, Event) and isinstance(balances, BalanceList), (event, balances)
    for balance in balances.items:
        print(event.outcome, balance.account, balance.balance, balance.currency)


main()
