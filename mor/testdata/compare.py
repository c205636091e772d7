"""Reads each Parquet file named with PyArrow and with DuckDB, and compares it with the Arrow stream beside it."""
import sys

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq


def bits(column):
    """Floats as integers, so that NaN equals itself and the two zeros differ."""
    column = column.combine_chunks()
    if pa.types.is_floating(column.type):
        return column.view(pa.int32() if column.type == pa.float32() else pa.int64())
    return column.storage if isinstance(column, pa.ExtensionArray) else column


db = duckdb.connect()
db.execute("SET TimeZone = 'UTC'")
for path in sys.argv[1:]:
    want = pa.ipc.open_stream(path + ".arrows").read_all()
    readers = {
        "PyArrow": pq.read_table(path, page_checksum_verification=True),
        "DuckDB": pa.table(db.execute("FROM read_parquet(?)", [path]).arrow()),
    }
    for reader, got in readers.items():
        assert got.column_names == want.column_names, (reader, got.column_names)
        for name in want.column_names:
            assert bits(got[name]).equals(bits(want[name])), (reader, name, got[name].type, want[name].type, len(want))
