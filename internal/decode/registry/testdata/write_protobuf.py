"""Writes protobuf.json with Confluent's Python client (2.16.2) and grpcio-tools. Run it in this folder."""
import base64
import importlib
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable

from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer, prefix_schema_id_serializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

FILES = {
    "shop/party.proto": 'syntax = "proto3"; package shop; enum Currency { EUR = 0; USD = 1; } message Key { string payment_id = 1; }',
    "shop/events.proto": """syntax = "proto3"; package shop;
        import "shop/party.proto"; import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
        message Payment {
          string id = 1; string type = 2; string merchant_id = 3; int64 amount = 4; optional int32 fee = 5; Currency currency = 6;
          google.protobuf.Timestamp occurred_at = 7; map<string, string> metadata = 8;
        }
        message Later {
          message Unused {}
          message Refund { string id = 1; string type = 2; string payment_id = 3; uint64 amount = 4; google.protobuf.Int64Value fee = 5; }
        }""",
}

with tempfile.TemporaryDirectory() as folder:
    Path(folder, "shop").mkdir()
    for name, text in FILES.items():
        Path(folder, name).write_text(text)
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", "-I.", "--python_out=.", *FILES], cwd=folder, check=True)
    sys.path.insert(0, folder)
    party, events = importlib.import_module("shop.party_pb2"), importlib.import_module("shop.events_pb2")

registry = SchemaRegistryClient.new_client({"url": "mock://"})


def encoded(raw: bytes | None) -> str | None:
    return None if raw is None else base64.b64encode(raw).decode()


def record(key: Any, value: Any, place_id: Callable[..., bytes]) -> dict[str, Any]:
    headers: list[tuple[str, bytes]] = []

    def write(message: Any, field: MessageField) -> bytes | None:
        serializer = ProtobufSerializer(type(message), registry, {"schema.id.serializer": place_id, "subject.name.strategy.type": "TOPIC"})
        return serializer(message, SerializationContext("payments", field, headers))

    parts = {"Key": encoded(key and write(key, MessageField.KEY)), "Value": encoded(write(value, MessageField.VALUE))}
    return {**parts, "Headers": [{"Name": name, "Value": encoded(raw)} for name, raw in headers]}


key = party.Key(payment_id="pay_1")
payment = {"merchant_id": "m_1", "amount": 10000, "currency": party.USD, "occurred_at": {"seconds": 1772359200, "nanos": 123000000}}
values = [
    (key, events.Payment(id="evt_1", type="payment.authorized", **payment)),
    (key, events.Payment(id="evt_2", type="payment.captured", fee=320, metadata={"note": "café"}, **payment)),
    (None, events.Later.Refund(id="evt_3", type="payment.refunded", payment_id="pay_1", amount=2500, fee={"value": 80})),
]
written: dict[str, Any] = {
    "Payment": [record(*pair, prefix_schema_id_serializer) for pair in values],
    "InHeaders": [record(*pair, header_schema_id_serializer) for pair in values],
    "Replies": {},
}
for subject in sorted(registry.get_subjects()):
    for version in registry.get_versions(subject):
        found = registry.get_version(subject, version)
        for path in f"/schemas/ids/{found.schema_id}", f"/schemas/guids/{found.guid}", f"/subjects/{subject}/versions/{version}":
            written["Replies"][path] = found.schema.to_dict()
Path("protobuf.json").write_text(json.dumps(written, indent=1))
