"""write DIR makes files of random nested data. compare DIR FILE... checks that DIR has each file's rows in both formats."""

import datetime
import decimal
import os
import random
import sys

import pyarrow as pa
import pyarrow.parquet as pq

r = random.Random(1)
WORDS = ["", "a", "A", "é\n", 'q"', "null", "a.b", "longer than twelve bytes"]
KEYS = {
    pa.string(): lambda: r.choice(WORDS),
    pa.large_string(): lambda: r.choice(WORDS),
    pa.binary(): lambda: r.randbytes(r.randrange(4)),
    pa.bool_(): lambda: r.random() < 0.5,
    pa.int8(): lambda: r.randrange(-128, 128),
    pa.uint32(): lambda: r.getrandbits(32),
    pa.int64(): lambda: r.getrandbits(64) - 2**63,
    pa.float32(): lambda: r.randrange(-99, 99) / 4,
    pa.float64(): lambda: r.choice([r.random(), float("inf"), 1e300]),
    pa.decimal128(30, 4): lambda: decimal.Decimal(r.randrange(-(10**27), 10**27)).scaleb(-4),
    pa.date32(): lambda: datetime.date(1970, 1, 1) + datetime.timedelta(r.randrange(-9999, 9999)),
    pa.time64("us"): lambda: datetime.time(r.randrange(24), 5, 0, r.randrange(10**6)),
    pa.timestamp("ms"): lambda: datetime.datetime(r.randrange(1900, 2100), 3, 1, 10, 0, 0, 1000),
}
LEAVES = {**KEYS, pa.null(): lambda: None, pa.dictionary(pa.int32(), pa.string()): lambda: r.choice(WORDS)}


def random_type(depth, fixed):
    def part():
        return random_type(depth - 1, fixed) if depth > 1 and r.random() < 0.7 else r.choice(list(LEAVES))

    kind = r.randrange(5)
    if kind == 0:
        return pa.map_(r.choice(list(KEYS)), part())
    if kind == 1:
        return pa.list_(part(), 2) if fixed else pa.large_list(part())
    if kind == 2:
        return pa.list_(part())
    return pa.struct([(name, part()) for name in r.sample(["a", "A", "b c", "d.e", "key", "é"], r.randrange(1, 4))])


def random_value(t, nulls):
    if r.random() < nulls:
        return None
    size = r.choice([0, 1, 1, 2, 3])
    if pa.types.is_map(t):
        return [(key, random_value(t.item_type, nulls)) for key in dict.fromkeys(KEYS[t.key_type]() for _ in range(size))]
    if pa.types.is_struct(t):
        return {f.name: random_value(f.type, nulls) for f in t}
    if pa.types.is_nested(t):
        return [random_value(t.value_type, nulls) for _ in range(getattr(t, "list_size", size))]
    return LEAVES[t]()


def random_table(rows, fixed):
    types = [random_type(4, fixed) for _ in range(6)]
    nulls = [0, 0.1, 0.2, 0.3, 0.7, 1]
    return pa.table({f"c{i}": pa.array([random_value(t, nulls[i]) for _ in range(rows)], t) for i, t in enumerate(types)})


def write(folder):
    for i, rows in enumerate([1, 100, 100, 100, 100, 3000]):
        options = {"data_page_version": r.choice(["1.0", "2.0"]), "use_dictionary": i % 2 == 0, "use_compliant_nested_type": i % 3 > 0}
        pq.write_table(random_table(rows, False), f"{folder}/{i}.parquet", data_page_size=512, write_batch_size=50, **options)
        table = random_table(rows + 3, True).slice(3)
        with pa.ipc.new_stream(f"{folder}/{i}.arrow", table.schema) as out:
            out.write_table(table, 70)
    deep = 1
    for level in range(30):
        deep = [deep] if level % 2 else {"a": deep}
    pq.write_table(pa.table({"deep": [deep, None, []], "long": [list(range(20000)), [], [1]]}), f"{folder}/deep.parquet", row_group_size=2)


def rows_of(path):
    table = pq.ParquetFile(path).read() if path.endswith(".parquet") else pa.ipc.open_stream(path).read_all()
    return sorted(map(repr, table.to_pylist()))


def compare(folder, paths):
    for path in paths:
        want = rows_of(path)
        for suffix in (".parquet", ".arrow"):
            for got, wanted in zip(rows_of(os.path.join(folder, os.path.basename(path) + suffix)), want, strict=True):
                if got != wanted:
                    sys.exit(f"{path} as {suffix}:\n{got:.2000}\nwant\n{wanted:.2000}")


if sys.argv[1] == "write":
    write(sys.argv[2])
else:
    compare(sys.argv[2], sys.argv[3:])
