"""Writes, queries and follows the table typed with PyArrow. The arguments are a server's address, a user and a password."""
import base64, datetime, decimal, http.client, io, json, sys

import pyarrow as pa
import pyarrow.parquet as pq

address, user, password = sys.argv[1:]


def send(method, path, body=None):
    connection = http.client.HTTPConnection(address, timeout=60)
    connection.request(method, path, body, {"Authorization": "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()})
    reply = connection.getresponse()
    assert reply.status == 200, reply.read()
    return reply


rows = pa.table({
    "id": [1, 2],
    "at": pa.array([datetime.datetime(2024, 3, 1, tzinfo=datetime.UTC), None], pa.timestamp("us", "UTC")),
    "price": pa.array([decimal.Decimal("1.50"), None], pa.decimal128(10, 2)),
    "tags": [["a", None], []],
    "raw": [b"\x00\xff", None],
})
body = io.BytesIO()
with pa.ipc.new_stream(body, rows.schema) as writer:
    writer.write(rows)

following = pa.ipc.open_stream(send("GET", "/v1/tables/typed/changes?follow&format=arrow"))
for skipped in False, True:
    assert json.load(send("POST", "/v1/tables/typed/rows?stream=py&epoch=1", body.getvalue()))["skipped"] == skipped
assert sorted(next(batch for batch in following if batch.num_rows)["id"].to_pylist()) == [1, 2]

query = "SELECT * FROM typed ORDER BY id"
for got in (
    pa.ipc.open_stream(send("POST", "/v1/sql?format=arrow", query)).read_all(),
    pq.read_table(io.BytesIO(send("POST", "/v1/sql?format=parquet", query).read())),
    pa.ipc.open_stream(send("POST", "/v1/tables/typed/lookup?format=arrow", "[1, 2, 3]")).read_all(),
):
    assert got.to_pylist() == rows.to_pylist(), got

# Arrow takes a stream that ends between two batches for whole, so it is HTTP that must say otherwise.
try:
    pa.ipc.open_stream(send("POST", "/v1/sql?format=arrow", "SELECT if(i < 3000000, i, error('late')) FROM range(4000000) r(i)")).read_all()
except (http.client.IncompleteRead, OSError):
    pass
else:
    sys.exit("a reply that failed midway was taken for whole")
