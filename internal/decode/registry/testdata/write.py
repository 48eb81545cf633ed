"""Writes avro.json with fastavro (1.14.0), which shares no code with the reader. Run it in this folder."""
import base64
import io
import json
from datetime import datetime, timezone
from decimal import Decimal

import fastavro


def record(name, **fields):
    return {"type": "record", "name": name, "namespace": "com.example",
            "fields": [{"name": field, "type": kind} for field, kind in fields.items()]}


def logical(kind, meaning, **more):
    return {"type": kind, "logicalType": meaning, **more}


money = record("Money", value=logical("bytes", "decimal", precision=20, scale=2), currency="string")
schemas = {
    1: "string",
    2: record("Payment", eventId="string", type="string", merchantId=["null", "string"], amount="long", fee=["null", "int"],
              currency={"type": "enum", "name": "Currency", "symbols": ["EUR", "USD"]},
              occurredAt=logical("long", "timestamp-millis"), metadata=["null", {"type": "map", "values": "string"}]),
    3: record("Envelope", id="string", type="string", timestamp=["null", logical("long", "timestamp-micros")],
              data=record("Refund", payment_id="string", amount=logical("bytes", "decimal", precision=18, scale=0), fee="long")),
    4: record("Kinds", total="com.example.Money",
              back=logical("fixed", "decimal", name="Fixed8", size=8, precision=18, scale=3),
              local=logical("long", "local-timestamp-micros"), nanos=logical("long", "timestamp-nanos"), day=logical("int", "date"),
              doubles={"type": "array", "items": "double"}, single="float", flag="boolean", raw="bytes",
              next=["null", record("Link", next=["null", "Link"])]),
}
named = {}
fastavro.parse_schema(money, named)


def framed(schema_id, value):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, fastavro.parse_schema(schemas[schema_id], dict(named)), value)
    return base64.b64encode(b"\0" + schema_id.to_bytes(4, "big") + out.getvalue()).decode()


at = datetime(2026, 3, 1, 10, 0, 0, 123456, timezone.utc)
authorized = dict(eventId="evt_1", type="payment.authorized", merchantId="m_1", amount=10000, fee=None, currency="USD",
                  occurredAt=at, metadata=None)
captured = dict(authorized, eventId="evt_2", type="payment.captured", merchantId=None, fee=320, metadata={"note": "café"})
refunded = dict(id="evt_3", type="payment.refunded", timestamp=at, data=dict(payment_id="pay_1", amount=Decimal(2500), fee=80))
kinds = dict(total=dict(value=Decimal("90071992547409.93"), currency="USD"), back=Decimal("-1.005"), local=at.replace(tzinfo=None),
             nanos=1772359200123456789, day=at.date(), doubles=[1000.0, 10.1, float("nan")], single=0.1, flag=True, raw=b"\xff\0",
             next={"next": {"next": None}})

replies = {f"/schemas/ids/{number}": {"schema": json.dumps(schema)} for number, schema in schemas.items()}
replies["/schemas/ids/4"]["references"] = [{"name": "com.example.Money", "subject": "money", "version": 1}]
replies["/subjects/money/versions/1"] = {"subject": "money", "version": 1, "id": 5, "schema": json.dumps(money)}
with open("avro.json", "w") as file:
    json.dump({
        "Replies": replies,
        "Payment": [{"Key": framed(1, "pay_1"), "Value": framed(*event)} for event in [(2, authorized), (2, captured), (3, refunded)]],
        "Kinds": framed(4, kinds),
    }, file, indent=1)
    file.write("\n")
