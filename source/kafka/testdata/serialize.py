"""Sends one message of Avro or of Protobuf, and one with a tombstone, with Confluent's own serializers."""
import datetime
import decimal
import json
import sys
import uuid

from confluent_kafka import Producer
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent import meta_pb2
from confluent_kafka.schema_registry.confluent.types import decimal_pb2
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from google.protobuf import duration_pb2, struct_pb2, timestamp_pb2, wrappers_pb2  # the pool must have them
from google.type import date_pb2, timeofday_pb2

kind, brokers, topic, url = sys.argv[1:]
registry = SchemaRegistryClient({"url": url})
noon = datetime.datetime(2024, 3, 1, 12, 0, 0, 123456, datetime.timezone.utc)


def avro():
    def record(name, fields):
        return json.dumps({"type": "record", "name": name, "namespace": "shop", "fields": [{"name": n, "type": t} for n, t in fields.items()]})

    def logical(plain, name, **more):
        return {"type": plain, "logicalType": name, **more}

    registry.register_schema("place", Schema(record("Place", {"city": "string", "since": logical("int", "date")}), "AVRO"))
    order = Schema(record("Order", {
        "id": "long", "note": ["null", "string"], "raw": "bytes", "ratio": "double", "state": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
        "price": logical("bytes", "decimal", precision=9, scale=3), "at": logical("long", "timestamp-micros"),
        "local": logical("long", "local-timestamp-millis"), "clock": logical("long", "time-micros"), "uuid": logical("string", "uuid"),
        "places": {"type": "array", "items": "shop.Place"}, "counts": {"type": "map", "values": "int"}, "either": ["int", "string"],
    }), "AVRO", [SchemaReference("shop.Place", "place", 1)])
    value = {
        "id": 1, "note": 'é"\n', "raw": b"\x00\xff", "ratio": float("nan"), "state": "PAID", "price": decimal.Decimal("-0.050"), "at": noon,
        "local": noon.replace(tzinfo=None), "clock": noon.time(), "uuid": uuid.UUID(int=1),
        "places": [{"city": "Oslo", "since": noon.date()}], "counts": {"a": -1}, "either": "12",
    }
    return AvroSerializer(registry, record("Key", {"id": "long"})), AvroSerializer(registry, order), {"id": 2}, [value, {**value, "id": 2}]


def protobuf():
    pool = descriptor_pool.Default()

    def add(text):
        return pool.AddSerializedFile(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString())

    add('''name: "place.proto" package: "shop" syntax: "proto3" dependency: "google/type/date.proto"
        message_type { name: "Place"
          field { name: "city" number: 1 type: TYPE_STRING }
          field { name: "since" number: 2 type: TYPE_MESSAGE type_name: ".google.type.Date" } }''')
    add(f'''name: "order.proto" package: "shop" syntax: "proto3"
        dependency: ["place.proto", "{meta_pb2.DESCRIPTOR.name}", "{decimal_pb2.DESCRIPTOR.name}", "google/type/timeofday.proto",
          "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto", "google/protobuf/struct.proto", "google/protobuf/duration.proto"]
        enum_type {{ name: "State" value {{ name: "NEW" number: 0 }} }}
        message_type {{ name: "Key" field {{ name: "id" number: 1 type: TYPE_SINT64 }} }}
        message_type {{ name: "Outer" nested_type {{ name: "Order"
          field {{ name: "id" number: 1 type: TYPE_INT64 }}
          field {{ name: "big" number: 2 type: TYPE_UINT64 }}
          field {{ name: "state" number: 3 type: TYPE_ENUM type_name: ".shop.State" }}
          field {{ name: "price" number: 4 type: TYPE_MESSAGE type_name: ".confluent.type.Decimal"
            options {{ [confluent.field_meta] {{ params {{ key: "precision" value: "9" }} params {{ key: "scale" value: "3" }} }} }} }}
          field {{ name: "at" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }}
          field {{ name: "clock" number: 6 type: TYPE_MESSAGE type_name: ".google.type.TimeOfDay" }}
          field {{ name: "set" number: 7 type: TYPE_MESSAGE type_name: ".google.protobuf.Int32Value" }}
          field {{ name: "unset" number: 8 type: TYPE_MESSAGE type_name: ".google.protobuf.StringValue" }}
          field {{ name: "doc" number: 9 type: TYPE_MESSAGE type_name: ".google.protobuf.Struct" }}
          field {{ name: "took" number: 10 type: TYPE_MESSAGE type_name: ".google.protobuf.Duration" }}
          field {{ name: "places" number: 11 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".shop.Place" }} }} }}''')
    Key, Order = (message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in ("shop.Key", "shop.Outer.Order"))
    values = [Order(
        id=n, big=2**64 - 1, price={"value": (-50).to_bytes(1, "big", signed=True), "scale": 3}, at=noon, clock={"hours": 12, "nanos": 1000},
        set={"value": 0}, doc={"b": [1, None], "a": "x"}, took=datetime.timedelta(seconds=-1.5),
        places=[{"city": "Oslo", "since": {"year": 2024, "month": 3, "day": 1}}],
    ) for n in (1, 2)]
    return ProtobufSerializer(Key, registry), ProtobufSerializer(Order, registry), Key(id=2), values


keys, values, deleted, messages = {"avro": avro, "protobuf": protobuf}[kind]()
producer = Producer({"bootstrap.servers": brokers})
for message in messages:
    producer.produce(topic, values(message, SerializationContext(topic, MessageField.VALUE)), partition=0)
producer.produce(topic, None, keys(deleted, SerializationContext(topic, MessageField.KEY)), partition=0)
sys.exit(producer.flush(30))
