"""Usage: pyarrow_files.py OUT [PARQUET...]

Writes sample Parquet and Arrow files into OUT. For those, and for each PARQUET, it also writes
OUT/NAME.expected: the rows that PyArrow reads, as JSON Lines in tarn's spelling.
"""

import base64
import datetime as dt
import decimal
import json
import math
import os
import random
import struct
import sys
import uuid

import pyarrow as pa
import pyarrow.parquet as pq

T = pa.types


def float32(x):
    bits = struct.pack("f", x)
    return next(s for s in ("%.*g" % (n, x) for n in range(1, 10)) if struct.pack("f", float(s)) == bits)


def clock(x):
    text = x.replace(tzinfo=None).isoformat()
    return text.rstrip("0") if "." in text else text


def spell(x, t):
    """Returns the JSON of a value of type t."""
    if x is None:
        return "null"
    if T.is_dictionary(t) or T.is_run_end_encoded(t):
        return spell(x, t.value_type)
    if T.is_map(t):
        keys = (spell(k, t.key_type) for k, _ in x)
        keys = (k if k[0] == '"' else json.dumps(k) for k in keys)
        return "{%s}" % ",".join(k + ":" + spell(v, t.item_type) for k, (_, v) in zip(keys, x))
    if T.is_struct(t):
        return "{%s}" % ",".join(json.dumps(f.name) + ":" + spell(x[f.name], f.type) for f in t)
    if isinstance(x, list):
        return "[%s]" % ",".join(spell(e, t.value_type) for e in x)
    if isinstance(t, pa.JsonType) or isinstance(x, decimal.Decimal):
        return str(x)
    if isinstance(x, float) and not math.isfinite(x):
        return json.dumps("NaN" if math.isnan(x) else "Inf" if x > 0 else "-Inf")
    if isinstance(x, float) and not T.is_float64(t):
        return float32(x)
    if isinstance(x, bytes):
        return json.dumps(base64.b64encode(x).decode())
    if isinstance(x, dt.datetime) and x.tzinfo:
        return json.dumps(clock(x.astimezone(dt.timezone.utc)) + "Z")
    if isinstance(x, (dt.datetime, dt.time)):
        return json.dumps(clock(x))
    if isinstance(x, (dt.date, uuid.UUID)):
        return json.dumps(str(x))
    return json.dumps(x, ensure_ascii=False)


def expect(out, path, table):
    row = pa.struct(table.schema)
    with open(os.path.join(out, os.path.basename(path) + ".expected"), "w") as f:
        f.writelines(spell(r, row) + "\n" for r in table.to_pylist())


def sample(rows):
    r = random.Random(rows)
    number = lambda bits: r.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1))
    word = lambda: r.choice(["", "é", "a\n\"b\"", "prefix-%d" % r.randrange(1000), "x" * r.randrange(80)])
    scaled = lambda digits, scale: decimal.Decimal("%de-%d" % (r.randrange(1 - 10**digits, 10**digits), scale))
    maybe = lambda make: None if r.random() < 0.2 else make()
    some = lambda make: [maybe(make) for _ in range(r.randrange(4))]
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    columns = {
        "bool": (pa.bool_(), lambda: r.random() < 0.5),
        "int8": (pa.int8(), lambda: number(8)),
        "int32": (pa.int32(), lambda: number(32)),
        "int64": (pa.int64(), lambda: number(r.choice([4, 40, 64]))),
        "uint32": (pa.uint32(), lambda: r.getrandbits(32)),
        "uint64": (pa.uint64(), lambda: r.getrandbits(64)),
        "float16": (pa.float16(), lambda: number(8) / 8),
        "float32": (pa.float32(), r.random),
        "float64": (pa.float64(), lambda: r.choice([r.random(), math.nan, -math.inf])),
        "short": (pa.decimal128(7, 2), lambda: scaled(7, 2)),
        "long": (pa.decimal128(38, 10), lambda: scaled(38, 10)),
        "string": (pa.string(), word),
        "binary": (pa.binary(), lambda: r.randbytes(r.randrange(5))),
        "fixed": (pa.binary(3), lambda: r.randbytes(3)),
        "uuid": (pa.uuid(), lambda: r.randbytes(16)),
        "json": (pa.json_(), lambda: json.dumps({"a": [word()]}, separators=(",", ":"))),
        "date": (pa.date32(), lambda: number(16)),
        "time": (pa.time64("us"), lambda: r.randrange(86400 * 10**6)),
        "millis": (pa.timestamp("ms", "UTC"), lambda: number(42)),
        "nanos": (pa.timestamp("ns"), lambda: number(50) * 1000),
        "null": (pa.null(), lambda: None),
        "lists": (pa.list_(pa.list_(pa.int64())), lambda: some(lambda: some(lambda: number(8)))),
        "points": (pa.list_(point), lambda: some(lambda: {"x": maybe(lambda: 1), "tags": maybe(lambda: some(word))})),
        "map": (pa.map_(pa.int32(), pa.date32()), lambda: list(enumerate(some(lambda: number(8))))),
    }
    table = pa.table({name: pa.array([maybe(make) for _ in range(rows)], t) for name, (t, make) in columns.items()})
    return table.append_column(pa.field("required", pa.int64(), False), pa.array(range(rows), pa.int64()))


def write_parquet(out):
    delta = {"int32": "DELTA_BINARY_PACKED", "int64": "DELTA_BINARY_PACKED", "required": "DELTA_BINARY_PACKED",
             "string": "DELTA_BYTE_ARRAY", "fixed": "DELTA_BYTE_ARRAY", "binary": "DELTA_LENGTH_BYTE_ARRAY", "bool": "RLE"}
    split = dict.fromkeys(["int32", "int64", "float16", "float32", "float64", "long", "fixed"], "BYTE_STREAM_SPLIT")
    for name, rows, options in [
        ("default", 4200, {}),
        ("empty", 0, {}),
        ("plain", 300, dict(compression="none", use_dictionary=False, write_page_checksum=True)),
        ("small-pages", 700, dict(compression="gzip", data_page_size=64, write_batch_size=13, row_group_size=333,
                                  dictionary_pagesize_limit=200)),
        ("delta", 700, dict(compression="zstd", use_dictionary=False, column_encoding=delta, data_page_version="2.0")),
        ("split", 300, dict(compression="lz4", use_dictionary=False, column_encoding=split)),
        ("legacy", 300, dict(compression="brotli", store_decimal_as_integer=True, use_compliant_nested_type=False,
                             use_deprecated_int96_timestamps=True, store_schema=False)),
    ]:
        path = os.path.join(out, name + ".parquet")
        pq.write_table(sample(rows), path, **options)
        expect(out, path, pq.read_table(path))


def write_arrow(out):
    table = sample(300)
    words = table["string"].combine_chunks()
    table = table.append_column("dictionary", words.dictionary_encode()).append_column("view", words.cast(pa.string_view()))
    for name, create, compression in [("stream", pa.ipc.new_stream, "zstd"), ("file", pa.ipc.new_file, "lz4")]:
        path = os.path.join(out, name + ".arrow")
        with create(path, table.schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as w:
            w.write_table(table, max_chunksize=77)
        expect(out, path, table)


if __name__ == "__main__":
    write_parquet(sys.argv[1])
    write_arrow(sys.argv[1])
    for path in sys.argv[2:]:
        expect(sys.argv[1], path, pq.read_table(path))
